//! What one row of a crontab says, by the rules of Debian's cron.

use elect_grammar::Calendar;
use shlex::Shlex;

use crate::cli::run::task::program_name;

pub(super) enum FileRow<'a> {
    /// An empty row, or a comment.
    Blank,
    /// What follows `# elect:`.
    Flags(&'a str),
    Variable(&'a str, &'a str),
    /// A time, which may not be valid, and all that follows it.
    Timed(String, &'a str),
}

pub(super) fn row(text: &str) -> Result<FileRow<'_>, &'static str> {
    let text = text.trim_start();
    if let Some(comment) = text.strip_prefix('#') {
        let flags = comment.split_once(':').filter(|it| it.0.trim().eq_ignore_ascii_case("elect"));
        return Ok(flags.map_or(FileRow::Blank, |(_, flags)| FileRow::Flags(flags)));
    }
    if text.is_empty() {
        return Ok(FileRow::Blank);
    }
    let is_name = |name: &str| !name.is_empty() && !name.contains(char::is_whitespace);
    if let Some((name, value)) = text.split_once('=').filter(|(name, _)| is_name(name.trim_end())) {
        return Ok(FileRow::Variable(unquote(name)?, unquote(value)?));
    }
    let (mut fields, mut rest) = (Vec::new(), text);
    for _ in 0..if text.starts_with('@') { 1 } else { 5 } {
        let (field, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        fields.push(field);
        rest = after.trim_start();
    }
    Ok(FileRow::Timed(fields.join(" "), rest))
}

/// Nothing is expanded, and a `#` is part of the value.
fn unquote(text: &str) -> Result<&str, &'static str> {
    let text = text.trim();
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        return Ok(text);
    };
    text[1..].strip_suffix(quote).ok_or("close the variable's quote, and put nothing after it")
}

/// Cuts at the first `%`. Each later one is a line break in the input, and `\%` is a plain `%`.
pub(super) fn command_and_input(text: &str) -> (String, String) {
    let (mut command, mut rest) = (String::new(), text.chars().peekable());
    while let Some(c) = rest.next().filter(|c| *c != '%') {
        command.push(rest.next_if(|next| c == '\\' && matches!(next, '%' | '\\')).unwrap_or(c));
    }
    let mut input = String::new();
    while let Some(c) = rest.next() {
        let plain = rest.next_if(|next| c == '\\' && *next == '%');
        input.push(plain.unwrap_or(if c == '%' { '\n' } else { c }));
    }
    if !input.is_empty() && !input.ends_with('\n') {
        input.push('\n');
    }
    (command, input)
}

/// Refuses what was written for another reader than cron, which would run only a part of it.
pub(super) fn check_command(command: &str, whole: &str) -> Result<(), &'static str> {
    let first = command.split_whitespace().next().ok_or("write a command after the time")?;
    let backslashes = whole.trim_end().chars().rev().take_while(|c| *c == '\\').count();
    if Calendar::from_crontab(&format!("0 0 * * {first}"), None).is_ok() {
        Err(
            "a crontab's time has five fields, and this one has six: remove the seconds or the year",
        )
    } else if backslashes % 2 == 1 {
        Err("a crontab cannot continue a line with `\\`: join the lines")
    } else {
        Ok(())
    }
}

/// The name of the program, after any `NAME=value` and `cd DIRECTORY &&`.
pub(super) fn program(command: &str) -> String {
    let mut words = Shlex::new(command.trim_start_matches(['(', '{', ' ']));
    while let Some(word) = words.next() {
        let is_variable = word.contains('=');
        // In `PASSWORD=$(echo secret) backup`, the next word is no program.
        if is_variable && word.contains(['(', '{', '`']) {
            break;
        } else if word == "cd" {
            words.find(|word| word.ends_with(';') || word.ends_with("&&"));
        } else if !is_variable {
            return program_name(&word).into();
        }
    }
    program_name("").into()
}

#[test]
fn percent_signs_and_backslashes_mean_what_they_do_to_cron() {
    for (text, command, input) in [
        (r"date +\%F", "date +%F", ""),
        ("mail joe%Joe,%%Hello%", "mail joe", "Joe,\n\nHello\n"),
        (r"cat %100\% \n", "cat ", "100% \\n\n"),
        (r"printf 'a\n\\'%", r"printf 'a\n\'", ""),
        (r"echo \\%in", r"echo \", "in\n"),
    ] {
        assert_eq!(command_and_input(text), (command.into(), input.into()), "{text}");
    }
}

#[test]
fn a_programs_name_has_no_part_of_an_argument_or_a_variable() {
    for (command, name) in [
        ("/usr/bin/backup.sh secret", "backup.sh"),
        ("${HOME}/bin/sync>/secret", "sync"),
        ("A='a secret' B=se/cret pg_dump app", "pg_dump"),
        ("(cd /srv/secret && ./manage.py clean)", "manage.py"),
        ("A=$(echo secret) backup", "command"),
        ("A='secret backup", "command"),
        ("> /secret backup", "command"),
    ] {
        assert_eq!(program(command), name, "{command}");
    }
}
