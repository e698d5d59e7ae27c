//! A job whose body is a command.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use elect_grammar::{Calendar, Due, Options};

use super::channel::{Leftovers, SharedInstant, Streams};
use crate::Job;
use crate::record::time::{micros, system_time};
use crate::secrets::Secrets;

/// It leaves room in a key for what follows the name.
const LONGEST_NAME: usize = 100;

pub(super) struct CommandJob {
    pub job: Job,
    pub options: Options,
    pub command: Vec<OsString>,
    /// `None` for the variables of this process.
    pub variables: Option<Vec<(OsString, OsString)>>,
    /// `None` for the directory of this process.
    pub directory: Option<PathBuf>,
    /// `None` for the standard input of this process.
    pub input: Option<Vec<u8>>,
    pub streams: Streams,
    /// How long a run may go on before it gets the SIGTERM that this process got.
    pub grace: Duration,
}

impl CommandJob {
    pub fn program(&self) -> &OsStr {
        &self.command[0]
    }

    pub fn secrets(&self) -> Secrets {
        let variables = env::vars_os().chain(self.variables.iter().flatten().cloned());
        Secrets::among(self.command.clone(), variables)
    }

    /// For a run of `tick` that is starting. `now` and `time` are the present on the two clocks.
    pub fn leftovers(
        &self,
        tick: Option<SystemTime>,
        now: SharedInstant,
        time: SystemTime,
    ) -> Leftovers {
        let until_next_tick = |calendar: &Calendar| {
            // This host's clock may be behind the store's, and so before the run's own tick.
            let after = time.max(tick?).duration_since(UNIX_EPOCH).ok()?;
            system_time(calendar.next(micros(after))?).duration_since(time).ok()
        };
        let wait = match &self.options.due {
            Due::Always => return Leftovers::Stop,
            Due::Cron { calendar, .. } => until_next_tick(calendar),
            Due::OncePer(period) => Some(*period),
            Due::EveryCall | Due::Once => None,
        };
        Leftovers::Wait(wait.map(|wait| now + wait))
    }
}

/// A name that may be stored, such as `backup` for `/usr/bin/backup`. It ends where an argument or a
/// variable's value might begin, as those may hold passwords.
pub(super) fn program_name(word: &str) -> &str {
    let is_in_path = |c: char| c.is_alphanumeric() || "/._-+~${}".contains(c);
    let path = word.split(|c| !is_in_path(c)).next().unwrap_or_default();
    let name = path.rsplit(['/', '$', '{', '}']).find(|it| !it.is_empty());
    name.filter(|name| name.len() <= LONGEST_NAME).unwrap_or("command")
}
