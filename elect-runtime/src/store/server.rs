//! What this crate's own database stores can do, beyond load, swap and list.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use futures_util::future::BoxFuture;

use crate::error::{Cause, StoreError};
use crate::record::time::Micros;

/// A store's answer, boxed so that a trait object can give it.
pub(crate) type StoreFuture<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

/// What a store can do beyond load, swap and list, from [`Store::capabilities`](super::Store::capabilities).
///
/// Redis and PostgreSQL can wait for [replicas](crate::Builder::replica_acks), have their settings
/// [checked](crate::Elector::check), and take many requests at once. The default is none of that.
///
/// ```
/// use elect_runtime::{RedisStore, Store};
///
/// let capabilities = RedisStore::new("redis://localhost")?.capabilities();
/// assert!(format!("{capabilities:?}").contains("Redis at localhost:6379"));
/// # Ok::<(), elect_runtime::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Capabilities {
    pub(super) server: Option<Arc<dyn Server>>,
    /// Whether the store's time is that of the caller's runtime, which a test may have paused.
    pub(super) follows_callers_clock: bool,
}

impl Capabilities {
    pub(super) fn of_server(server: impl Server + 'static) -> Self {
        Self { server: Some(Arc::new(server)), follows_callers_clock: false }
    }
}

impl fmt::Debug for Capabilities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Capabilities")
            .field("server", &self.server.as_deref().map(Server::label))
            .field("follows_callers_clock", &self.follows_callers_clock)
            .finish()
    }
}

/// Redis or PostgreSQL.
pub(crate) trait Server: Send + Sync {
    /// Such as `Redis at host:6379`, with no password.
    fn label(&self) -> String;

    /// How many requests of one runtime the server can take at once, and still answer each promptly.
    fn max_in_flight(&self) -> usize;

    /// How long the user has asked to wait for a connection, as for a server that sleeps.
    fn connect_timeout(&self) -> Duration {
        Duration::ZERO
    }

    /// Called on the runtime that renews leases, which is never blocked and never ends.
    fn renew_from_this_runtime(&self) {}

    /// Names that start with `prefix`, enough for a trial election to reach every primary.
    fn trial_names<'a>(&'a self, prefix: &'a str) -> StoreFuture<'a, Vec<String>>;

    /// Reads the settings that can cost a run. `replicas` is `replica_acks`.
    fn examine(&self, replicas: usize) -> BoxFuture<'_, Vec<Finding>>;

    /// The rights that elections work without, but less safely or more slowly.
    fn missing_rights<'a>(&'a self, _namespace: &'a str) -> BoxFuture<'a, Option<Finding>> {
        Box::pin(async { None })
    }

    /// Waits briefly for this many replicas to have this version of a record, and says whether they do.
    fn confirm<'a>(
        &'a self,
        _name: &'a str,
        _version: &'a str,
        _replicas: usize,
    ) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }

    /// What an operator can do about a failure, for `elect check`.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    fn remedy(&self, cause: Cause, namespace: &str) -> Option<String>;
}

/// What a Redis server says of itself at a load. Other stores leave it blank.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ServerState {
    /// When it started, if it has no append-only file.
    pub started: Option<Micros>,
    /// Names the promotion that made it a primary, if one did.
    pub promotion: Option<u64>,
    /// When a node first noticed that promotion.
    pub promoted: Option<Micros>,
    /// `None` if no replica is online.
    pub replicas: Option<Replicas>,
}

/// How far a primary's writes have reached its replicas, in bytes of its stream.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Replicas {
    pub online: usize,
    /// What the slowest of them has confirmed.
    pub confirmed: u64,
    pub written: u64,
    pub as_of: Micros,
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
