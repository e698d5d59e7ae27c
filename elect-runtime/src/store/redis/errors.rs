//! What Redis's errors mean for a request.
//!
//! They are told apart by their text, because Redis 6 wraps an error inside a script in plain `ERR`.

use redis::{ServerError, Value};

use crate::error::{Cause, StoreError};

/// How each version of Redis and Valkey words a missing ACL right.
const DENIALS: [&str; 4] =
    ["NOPERM", "The user executing the script", "ACL failure", "No permissions"];

/// Refusals that leave the record as it was: the server's words, their cause, and ours.
const REFUSALS: [(&str, Cause, &str); 18] = [
    ("WRONGPASS", Cause::Login, "authentication failed: wrong password or user name"),
    ("nvalid password", Cause::Login, "authentication failed: wrong password or user name"),
    ("without any password", Cause::Login, "authentication failed: the server has no password"),
    ("NOAUTH", Cause::Login, "authentication is required: put the password in the URL"),
    // A protocol error, for a long command before `AUTH`.
    ("unauthenticated", Cause::Login, "authentication is required: put the password in the URL"),
    ("DENIED", Cause::Login, "the server is in protected mode"),
    ("READONLY", Cause::ReadOnly, "the server is a replica"),
    ("NOREPLICAS", Cause::ReadOnly, "the server has fewer replicas than min-replicas-to-write"),
    ("OOM command", Cause::Full, "the server is out of memory"),
    ("MISCONF", Cause::Full, "the server cannot save to disk"),
    ("LOADING", Cause::Unreachable, "the server is starting"),
    ("BUSY", Cause::Unreachable, "the server is busy"),
    ("MASTERDOWN", Cause::Unreachable, "the server is a replica"),
    ("CLUSTERDOWN", Cause::Unreachable, "the cluster is down"),
    ("TRYAGAIN", Cause::Unreachable, "the key's slot is moving"),
    ("max number of clients", Cause::Unreachable, "the server is at its maxclients"),
    (
        "cluster support disabled",
        Cause::Unsupported,
        "the server is not part of a cluster: use a redis:// URL",
    ),
    ("unknown command", Cause::Unsupported, "the server lacks a command"),
];

/// Why a server did not answer as hoped.
pub(super) enum Setback {
    /// Another server of a cluster has the key.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    Redirect {
        /// `ASK`, for this request only, and not `MOVED`.
        is_temporary: bool,
        /// The slot, and then the host and port.
        target: String,
    },
    NoScript,
    Store(StoreError),
}

impl From<&ServerError> for Setback {
    fn from(error: &ServerError) -> Self {
        match error.code() {
            code @ ("MOVED" | "ASK") => Self::Redirect {
                is_temporary: code == "ASK",
                target: error.details().unwrap_or_default().to_owned(),
            },
            "NOSCRIPT" => Self::NoScript,
            _ => Self::Store(classify(error)),
        }
    }
}

impl From<StoreError> for Setback {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<Setback> for StoreError {
    fn from(failure: Setback) -> Self {
        match failure {
            Setback::Redirect { .. } => Self::new(
                Cause::Unsupported,
                "the server is part of a cluster: use a redis+cluster:// URL",
            ),
            Setback::NoScript => Self::new(Cause::Unreachable, "the server lost the script"),
            Setback::Store(error) => error,
        }
    }
}

pub(super) fn classify(error: &ServerError) -> StoreError {
    let text = format!("{} {}", error.code(), error.details().unwrap_or_default());
    // A server that does not know `AUTH` repeats its arguments.
    let text = text.split(", with args").next().unwrap_or_default().replace(char::is_control, " ");
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if text.contains("WRONGTYPE") {
        return StoreError::foreign_record();
    }
    if DENIALS.iter().any(|denial| text.contains(denial)) {
        let reason = match denied_command(&text) {
            Some(command) => format!("the user lacks the ACL right +{command} ({text})"),
            None => format!("the user lacks an ACL right ({text})"),
        };
        return StoreError::new(Cause::Permission, reason);
    }
    match REFUSALS.iter().find(|(words, ..)| text.contains(words)) {
        Some((_, cause, meaning)) => StoreError::new(*cause, format!("{meaning} ({text})")),
        None => StoreError::new(Cause::Other, text),
    }
}

/// The server names it as `the 'x' command`, and so does our script where the server does not.
fn denied_command(text: &str) -> Option<String> {
    let (before, _) = text.split_once("' command")?;
    let (_, command) = before.rsplit_once('\'')?;
    Some(command.to_lowercase())
}

pub(super) fn unexpected_reply() -> StoreError {
    StoreError::new(Cause::Other, "the server's reply is not what Redis would send")
}

/// Reads a reply of a known shape.
pub(super) fn parse<T: redis::FromRedisValue>(reply: Value) -> Result<T, StoreError> {
    match reply {
        Value::ServerError(error) => Err(classify(&error)),
        reply => T::from_redis_value(reply).map_err(|_| unexpected_reply()),
    }
}

/// Puts the place that an error comes from before its reason.
pub(super) fn at(place: impl std::fmt::Display, error: &StoreError) -> StoreError {
    StoreError::new(error.cause, format!("{place}: {error}"))
}

pub(super) fn shutting_down() -> StoreError {
    StoreError::new(Cause::Unreachable, "the runtime is shutting down")
}
