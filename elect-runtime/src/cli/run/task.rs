//! A job whose body is a command.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use elect_grammar::{Calendar, Due, Options};

use super::channel::{Leftovers, Moment, Streams};
use crate::Job;
use crate::record::time::{micros, system_time};
use crate::secrets::Secrets;

pub(super) struct Task {
    pub job: Job,
    pub options: Options,
    pub command: Vec<OsString>,
    /// Added to the variables of this process.
    pub variables: Vec<(OsString, OsString)>,
    /// `None` for the directory of this process.
    pub directory: Option<PathBuf>,
    /// `None` for the standard input of this process.
    pub input: Option<Vec<u8>>,
    pub streams: Streams,
    /// How long a run may go on before it gets the SIGTERM that this process got.
    pub grace: Duration,
}

impl Task {
    pub fn program(&self) -> &OsStr {
        &self.command[0]
    }

    pub fn secrets(&self) -> Secrets {
        Secrets::among(self.command.clone(), env::vars_os().chain(self.variables.clone()))
    }

    /// For a run of `tick` that is starting. `now` and `time` are the present on the two clocks.
    pub fn leftovers(&self, tick: Option<SystemTime>, now: Moment, time: SystemTime) -> Leftovers {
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
