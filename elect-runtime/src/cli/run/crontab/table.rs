//! Turns a crontab's text into lines, each with its key and with what the rows above it have set.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use elect_grammar::{Calendar, key};

use super::host::{ThisHost, starts_with_a_user};
use super::line::{CronLine, Variables};
use super::syntax::{self, FileRow};

const MOST_LINES: usize = 10_000;
/// Each line has a copy of the variables, so their size counts 10,000 times.
const MOST_VARIABLES: usize = 200;
const MOST_VARIABLE_BYTES: usize = 32 * 1024;

#[derive(Default)]
pub(super) struct CronTable {
    /// Each after its number in the file.
    pub lines: Vec<(usize, Arc<CronLine>)>,
    pub asks_for_mail: bool,
}

struct Reader<'a> {
    host: &'a ThisHost,
    table: CronTable,
    variables: Arc<Variables>,
    /// The `# elect:` comments since the last timed line, and the number of the first.
    comment: Option<(usize, String)>,
    keys: HashSet<String>,
    /// How many lines have asked for each key that is made from a command.
    repeats: HashMap<String, usize>,
}

/// A bad line is kept, with its fault. Only a file that is past a limit gives an error.
pub(super) fn read(text: &str, host: &ThisHost) -> Result<CronTable, String> {
    let (table, keys, repeats) = Default::default();
    let variables = Arc::new(host.variables.clone());
    let mut reader = Reader { host, table, variables, comment: None, keys, repeats };
    for (number, row) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        let is_text = !row.contains(['\0', char::REPLACEMENT_CHARACTER]);
        let fault = (!is_text).then_some("it is not UTF-8 text: save the file as UTF-8");
        match (syntax::row(row), fault) {
            (Ok(FileRow::Blank), _) => {}
            (Ok(FileRow::Flags(flags)), _) => {
                reader.comment.get_or_insert((number, String::new())).1.extend([flags, "\n"]);
            }
            (Ok(FileRow::Timed(time, rest)), _) => reader.add_timed(number, time, rest, fault),
            (Err(fault), _) | (_, Some(fault)) => reader.add_stray(number, fault),
            (Ok(FileRow::Variable(name, value)), _) => reader.set(name, value)?,
        }
        if reader.table.lines.len() > MOST_LINES {
            return Err(format!("it has over {MOST_LINES} jobs: split it"));
        }
    }
    if let Some((number, _)) = reader.comment {
        reader.add_stray(number, "no line follows this `# elect:` comment: put it above its line");
    }
    Ok(reader.table)
}

impl Reader<'_> {
    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        self.table.asks_for_mail |= name == "MAILTO" && !value.is_empty();
        // Cron does not let a file change it.
        if name != "LOGNAME" {
            Arc::make_mut(&mut self.variables).insert(name.into(), value.into());
        }
        let bytes: usize =
            self.variables.iter().map(|(name, value)| name.len() + value.len()).sum();
        if self.variables.len() > MOST_VARIABLES || bytes > MOST_VARIABLE_BYTES {
            return Err(format!(
                "it has over {MOST_VARIABLES} variables, or over {MOST_VARIABLE_BYTES} bytes of them"
            ));
        }
        Ok(())
    }

    /// A bad row that has no command.
    fn add_stray(&mut self, number: usize, fault: &str) {
        let key = self.unused_key(&format!("line-{number}"));
        self.add(number, CronLine { key, ..CronLine::default() }, Some(fault.into()));
    }

    fn add_timed(&mut self, number: usize, time: String, rest: &str, fault: Option<&str>) {
        let (command, input) = syntax::command_and_input(rest);
        let flags = self.comment.take().map_or(Some(Vec::new()), |(_, text)| shlex::split(&text));
        let zone = self.variables.get("CRON_TZ").filter(|it| !it.is_empty());
        let mut line = CronLine {
            program: syntax::program(&command),
            time,
            zone: zone.or(self.host.zone.as_ref()).cloned(),
            flags: flags.clone().unwrap_or_default(),
            command,
            input,
            variables: self.variables.clone(),
            ..CronLine::default()
        };
        let bad_time =
            Calendar::from_crontab(&line.time, None).err().filter(|_| !line.is_for_reboot());
        if bad_time.is_some() && line.time.contains(char::is_alphabetic) {
            // With a field missing, the word in the program's place is an argument.
            line.program = "line".into();
        }
        let named = named_key(&line.flags).map(|key| self.take_key(key));
        let fault = (fault.map(str::to_owned))
            .or(bad_time.map(|refusal| refusal.with_flags()))
            .or(syntax::check_command(&line.command, rest).err().map(Into::into))
            .or(flags.is_none().then(|| "close the quote in the `# elect:` comment".into()))
            .or(named.clone().and_then(Result::err))
            .or(starts_with_a_user(&line.command, &line.variables["PATH"]).then(|| {
                "this is a system crontab, with a user after the time: remove that column, and run \
                 `elect crontab` as that user"
                    .into()
            }));
        line.key = named.and_then(Result::ok).unwrap_or_else(|| {
            let hash = sha1_smol::Sha1::from(rest.trim_end()).digest().to_string();
            self.unused_key(&format!("{}-{}", line.program, &hash[..8]))
        });
        let fault = fault.or_else(|| line.task().err());
        self.add(number, line, fault);
    }

    fn add(&mut self, number: usize, line: CronLine, fault: Option<String>) {
        let fault = fault.map(|fault| format!("line {number}: {fault}"));
        self.table.lines.push((number, Arc::new(CronLine { fault, ..line })));
    }

    fn take_key(&mut self, key: &str) -> Result<String, String> {
        key::check_name("key", key)?;
        let is_new = self.keys.insert(key.into());
        is_new
            .then(|| key.into())
            .ok_or(format!("an earlier line has the key `{key}`: give each its own"))
    }

    /// `name`, or else `name-2`, `name-3` and so on.
    fn unused_key(&mut self, name: &str) -> String {
        let count = self.repeats.entry(name.into()).or_default();
        loop {
            *count += 1;
            let key = if *count == 1 { name.into() } else { format!("{name}-{count}") };
            if self.keys.insert(key.clone()) {
                return key;
            }
        }
    }
}

/// Found without clap, so that a slip in another flag shows under the line's own key.
fn named_key(flags: &[String]) -> Option<&str> {
    let mut flags =
        flags.iter().map(|it| &**it).skip_while(|it| it.split('=').next() != Some("--key"));
    flags.next()?.strip_prefix("--key=").or(flags.next())
}
