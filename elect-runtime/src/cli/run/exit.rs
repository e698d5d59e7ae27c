//! How a command can end, and the exit code for each way. The codes are those of `timeout(1)`.

use std::ffi::OsStr;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

pub(super) const TIMED_OUT: u8 = 124;
pub(in crate::cli) const ELECTION_FAILED: u8 = 125;

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Exit {
    Code(i32),
    Signal(i32),
    /// It was passed a signal to stop, and then ended with this code.
    Stopped {
        signal: i32,
        code: u8,
    },
    /// It succeeded, but this process of it was still there when the next run was due.
    LeftRunning(String),
    NotFound,
    CannotRun(String),
    /// The watchdog stopped it, so its own exit code does not count.
    LeaseRanOut,
    NoWatchdog(String),
}

impl Exit {
    pub fn code(&self) -> u8 {
        match self {
            Self::Code(code) => u8::try_from(*code).unwrap_or(u8::MAX),
            Self::Signal(signal) => u8::try_from(128 + signal).unwrap_or(u8::MAX),
            Self::Stopped { signal, code: 0 } => Self::Signal(*signal).code(),
            Self::Stopped { code, .. } => *code,
            Self::LeftRunning(_) => TIMED_OUT,
            Self::NotFound => 127,
            Self::CannotRun(_) => 126,
            Self::LeaseRanOut | Self::NoWatchdog(_) => ELECTION_FAILED,
        }
    }

    /// For the history. It leaves out the arguments, which may hold passwords.
    pub fn describe(&self, program: &OsStr) -> String {
        let how = match self {
            Self::Code(code) => format!("exited with {code}"),
            Self::Signal(signal) => format!("was ended by {}", name(*signal)),
            Self::Stopped { signal, .. } => format!("was stopped with {}", name(*signal)),
            Self::LeftRunning(process) => {
                format!("left {process} running, which was stopped as the next run was due")
            }
            Self::NotFound => "was not found".into(),
            Self::CannotRun(reason) => format!("cannot be run: {reason}"),
            Self::LeaseRanOut => "was stopped, as its lease was running out".into(),
            Self::NoWatchdog(reason) => format!("cannot run without its watchdog: {reason}"),
        };
        // A variable, or a whole command line in quotes, is taken for the program's name.
        let program = program.to_string_lossy();
        let has_started = !matches!(self, Self::NotFound | Self::CannotRun(_));
        let is_name = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let variable = program.split_once('=').map(|(name, _)| name).filter(is_name);
        match (variable, program.split_once(char::is_whitespace)) {
            (Some(name), _) if !has_started => {
                format!("`{name}` is a variable, and no program: write `env` before it")
            }
            (_, Some((first, _))) if !has_started => {
                format!("`{first} …` {how}: for a line of shell, write `-- sh -c '…'`")
            }
            _ => format!("`{program}` {how}"),
        }
    }
}

fn name(signal: i32) -> String {
    Signal::try_from(signal).map_or_else(|_| format!("signal {signal}"), |it| it.to_string())
}
