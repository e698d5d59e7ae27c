//! What cron takes from the host.

use std::env;

use nix::unistd::{User, getuid};

use super::line::Variables;
use crate::cli::run::zone;

pub(super) struct ThisHost {
    pub zone: Option<String>,
    /// All that a command gets, besides the file's.
    pub variables: Variables,
}

impl ThisHost {
    pub fn this() -> Self {
        // A container may run under an id that has no user.
        let (name, home) = match User::from_uid(getuid()) {
            Ok(Some(user)) => (user.name, user.dir),
            _ => (getuid().to_string(), env::home_dir().unwrap_or_default()),
        };
        let home = home.to_string_lossy();
        let variables =
            [("SHELL", "/bin/sh"), ("PATH", "/usr/bin:/bin"), ("HOME", &home), ("LOGNAME", &name)];
        Self {
            zone: zone::of_this_host(),
            variables: variables.map(|(a, b)| (a.into(), b.into())).into(),
        }
    }
}

/// Whether the command starts with a system crontab's user column. `mail` is a user and a program.
pub(super) fn starts_with_a_user(command: &str, path: &str) -> bool {
    command.trim_end().split_once(char::is_whitespace).is_some_and(|(word, rest)| {
        !word.contains('/')
            && !rest.trim_start().starts_with(['-', '<', '>', '|', '&'])
            && !env::split_paths(path).any(|directory| directory.join(word).is_file())
            && User::from_name(word).is_ok_and(|user| user.is_some())
    })
}
