//! A job's options as the user wrote them.

use std::time::Duration;

use crate::name::Name;

/// What is known of an option's value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Value<T> {
    /// The option is not set.
    #[default]
    Unset,
    /// A literal, or any value at run time.
    Known(T),
    /// An expression at compile time. The rules that need its value wait for the call.
    Unknown,
}

impl<T> Value<T> {
    /// Whether the user wrote the option.
    pub fn is_set(&self) -> bool {
        !matches!(self, Self::Unset)
    }

    /// The value, if it is set and known.
    pub fn known(&self) -> Option<&T> {
        match self {
            Self::Known(value) => Some(value),
            Self::Unset | Self::Unknown => None,
        }
    }
}

/// Options that have not been checked yet.
#[derive(Clone, Debug, Default, Hash)]
#[expect(missing_docs, clippy::struct_excessive_bools, reason = "each is the option of its name")]
pub struct Settings {
    pub ttl: Value<Duration>,
    pub once_per: Value<Duration>,
    pub cron: Value<String>,
    /// Whether `cron` is the time of a crontab's line.
    pub is_crontab: bool,
    pub tz: Value<String>,
    pub catch_up: Value<Duration>,
    pub backfill: Value<Duration>,
    pub spread: Value<Duration>,
    pub always: bool,
    pub once: bool,
    pub attempts: Value<u32>,
    pub backoff: Value<Duration>,
    pub timeout: Value<Duration>,
    pub retry_for: Value<Duration>,
    pub finish_on_lease_lost: bool,
    pub sticky: bool,
    pub vote: Value<Duration>,
    pub takeover: bool,
    pub every_call: bool,
    pub after: Vec<String>,
    pub limit: Value<u32>,
    pub limit_key: Value<String>,
}

/// Why some settings are not valid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The option to point at.
    pub option: Name,
    /// What is wrong, and what to write.
    pub reason: String,
}

impl Refusal {
    pub(crate) fn new(option: Name, reason: impl Into<String>) -> Self {
        Self { option, reason: reason.into() }
    }

    /// The reason for a command line, with `--once-per 5m` in place of `once_per = "5m"`.
    #[must_use]
    pub fn with_flags(&self) -> String {
        let pieces = self.reason.split('`').map(|piece| as_flag(piece).unwrap_or(piece.into()));
        pieces.collect::<Vec<_>>().join("`")
    }
}

/// The flag for `code`, if that is an option, with or without a value.
fn as_flag(code: &str) -> Option<String> {
    let (name, value) = code.split_once(" = ").unwrap_or((code, ""));
    let flag = Name::ALL.iter().find(|it| it.as_str() == name)?.as_str().replace('_', "-");
    let value = if value.contains(' ') { value } else { value.trim_matches('"') };
    Some(format!("--{flag} {value}").trim_end().into())
}
