//! What this crate's own database stores can say, beyond load, swap and list.

use std::pin::Pin;
use std::time::Duration;

use crate::error::{Cause, StoreError};

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

pub(crate) trait Server: Send + Sync {
    /// Such as `Redis at host:6379`, with no password.
    fn label(&self) -> String;

    /// How many requests of one runtime it can take at once, and still answer each promptly.
    fn max_in_flight(&self) -> usize;

    /// How long the user has asked to wait for a connection, as for a server that sleeps.
    fn connect_timeout(&self) -> Duration {
        Duration::ZERO
    }

    /// Called on the runtime that renews leases, which is never blocked and never ends.
    fn renew_from_this_runtime(&self) {}

    /// Names that start with `prefix`, enough for a trial election to reach every primary.
    fn trial_names<'a>(&'a self, prefix: &'a str)
    -> BoxFuture<'a, Result<Vec<String>, StoreError>>;

    /// Reads the settings that can cost a run. `replicas` is `replica_acks`.
    fn examine(&self, replicas: usize) -> BoxFuture<'_, Vec<Finding>>;

    /// What an operator can do about a failure, for `elect check`.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    fn remedy(&self, cause: Cause, namespace: &str) -> Option<String>;
}

/// One line of `elect check`.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub(crate) struct Finding {
    pub check: &'static str,
    pub level: Level,
    /// For a problem, what is wrong and then its remedy.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Level {
    Ok,
    /// Elections work. Only `elect check` mentions it.
    Advice,
    /// Elections work, but a win or a run can be lost. `Elector::check` logs it too.
    Risk,
    /// Elections cannot work.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    Failed,
    /// The server would not say.
    Unknown,
}

impl Finding {
    pub fn new(check: &'static str, level: Level, message: impl Into<String>) -> Self {
        Self { check, level, message: message.into() }
    }
}
