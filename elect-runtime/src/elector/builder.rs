//! Sets a node up, from code and from the environment.

use std::env::{self, VarError};
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::Elector;
use crate::call::engine::{Engine, NodeSettings};
use crate::call::executor::Executor;
use crate::call::rig::Rig;
use crate::error::Error;
use crate::record::node::Node;
use crate::store::login::{Callback, Credentials};
use crate::store::shared::SharedStore;
use crate::store::{MemoryStore, RedisStore, Store};
use crate::telemetry;

const URL_VARIABLE: &str = "ELECT_URL";
const REDIS_URL_VARIABLE: &str = "ELECT_REDIS_URL";
const NAMESPACE_VARIABLE: &str = "ELECT_NAMESPACE";
const NODE_NAME_VARIABLE: &str = "ELECT_NODE_NAME";

const DAY: u64 = 24 * 60 * 60;
const DEFAULT_RETENTION: Duration = Duration::from_secs(7 * DAY);
const RETENTION_RANGE: RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(3660 * DAY);
const MAX_NODE_NAME_BYTES: usize = 255;

/// Sets up an [`Elector`]. What is not set here is read from the environment.
///
/// ```
/// let elector = elect_runtime::Elector::builder()
///     .url("redis://localhost:6379")
///     .namespace("billing")
///     .replica_acks(1)
///     .build()?;
/// # Ok::<(), elect_runtime::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Builder {
    source: Source,
    credentials: Option<Callback>,
    namespace: Option<String>,
    node_name: Option<String>,
    retention: Option<Duration>,
    hold_missing_records: bool,
    replica_acks: Option<usize>,
    omit_error_text: bool,
    pub(crate) executor: Option<Executor>,
    pub(crate) rig: Option<Arc<Rig>>,
}

#[derive(Default)]
enum Source {
    #[default]
    Environment,
    Url(String),
    Store(SharedStore),
}

impl Elector {
    /// Starts to set up a node.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A new node, set up by `ELECT_URL`, `ELECT_NAMESPACE` and `ELECT_NODE_NAME`.
    ///
    /// # Errors
    ///
    /// [`Error::Config`] if the URL is not set, or a variable is not valid.
    pub fn from_env() -> Result<Self, Error> {
        Self::builder().build()
    }
}

impl Builder {
    /// Elects through the store at this URL: Redis, PostgreSQL, or `memory://` for one process.
    /// The default is `ELECT_URL`, or else `ELECT_REDIS_URL`.
    pub fn url(mut self, url: impl AsRef<str>) -> Self {
        self.source = Source::Url(url.as_ref().to_owned());
        self
    }

    /// Elects through this store, in place of a URL.
    pub fn store(mut self, store: impl Store) -> Self {
        self.source = Source::Store(Arc::new(store));
        self
    }

    /// Calls `fetch` for the login of each new connection to Redis or PostgreSQL, in place of the
    /// URL's password. Use it for tokens that expire. It has 5 s to answer.
    ///
    /// ```
    /// use elect_runtime::{Credentials, Elector};
    ///
    /// let elector = Elector::builder()
    ///     .url("redis://jobs@localhost")
    ///     .credentials(|| async { std::env::var("REDIS_TOKEN").map(Credentials::password) })
    ///     .build()?;
    /// # Ok::<(), elect_runtime::Error>(())
    /// ```
    pub fn credentials<F, E>(mut self, fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Credentials, E>> + Send + 'static,
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        self.credentials = Some(Callback::new(fetch));
        self
    }

    /// What goes before `:<key>` in the store. It obeys the grammar of literal keys.
    /// The default is `ELECT_NAMESPACE`, or else `elect`.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = Some(namespace.into());
        self
    }

    /// The node's label in logs and history: 1 to 255 bytes, with no control characters.
    /// The default is `ELECT_NODE_NAME`, or else the host name.
    pub fn node_name(mut self, name: impl Into<String>) -> Self {
        self.node_name = Some(name.into());
        self
    }

    /// How long the record of a run-time key is kept once its run is over and its next one
    /// is due. From 1 s to 10 years; the default is 7 days.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.retention = Some(retention);
        self
    }

    /// Waits `ttl` before running a job that has no record, in case the store has lost one whose
    /// run is in progress. This guards against `FLUSHALL` and eviction, which by default only a node
    /// that has seen the record notices.
    pub fn hold_missing_records(mut self) -> Self {
        self.hold_missing_records = true;
        self
    }

    /// Counts a win or a renewal only once this many replicas have it, so that a failover cannot
    /// lose a lease. With fewer replicas in reach, no job runs.
    ///
    /// By default a win on Redis waits for the replicas that are online, a renewal waits for none, and
    /// a promoted replica holds each job for its `ttl`. Any number here replaces that, so 0 turns it off.
    pub fn replica_acks(mut self, replicas: usize) -> Self {
        self.replica_acks = Some(replicas);
        self
    }

    /// Keeps the text of errors and panics out of the store, for when it may hold private data.
    /// It is still logged.
    pub fn omit_error_text(mut self) -> Self {
        self.omit_error_text = true;
        self
    }

    /// Makes a new node. It connects when it is first used; [`Elector::check`] does so at once.
    ///
    /// # Errors
    ///
    /// [`Error::Config`] if a setting is not valid, or if there is no store. It never falls back to
    /// one of its own: with a store each, every node would win.
    pub fn build(self) -> Result<Elector, Error> {
        let mut store = match self.source {
            Source::Environment => store_from_env(self.credentials.is_some())?,
            Source::Url(url) => store_at(&url, self.credentials.is_some())?,
            Source::Store(store) => store,
        };
        if let Some(callback) = self.credentials {
            let refusal = "`credentials` needs Redis or PostgreSQL; under a wrapper, call `credentials` on the store inside";
            store = store.with_login(callback).ok_or_else(|| Error::config(refusal))?;
        }
        if self.replica_acks > Some(0) && store.server().is_none() {
            return Err(Error::config(
                "`replica_acks` needs Redis or PostgreSQL; a wrapper must pass on `Store::capabilities`",
            ));
        }
        let retention = self.retention.unwrap_or(DEFAULT_RETENTION);
        if !RETENTION_RANGE.contains(&retention) {
            return Err(Error::config(format!(
                "`retention` is {retention:?}, and must be from 1 s to 10 years"
            )));
        }
        let settings = NodeSettings {
            namespace: namespace(self.namespace)?,
            node: Node::new(&uuid::Uuid::new_v4().to_string(), &node_name(self.node_name)?),
            retention,
            hold_missing_records: self.hold_missing_records,
            replica_acks: self.replica_acks,
            stores_errors: !self.omit_error_text,
        };
        let executor = match self.executor {
            Some(executor) => executor,
            None if store.follows_callers_clock() => Executor::callers(),
            None => Executor::thread()?,
        };
        if let (Executor::Thread(_), Some(server)) = (&executor, store.server()) {
            executor.spawn(Box::pin(async move { server.renew_from_this_runtime() }));
        }
        Ok(Elector(Arc::new(Engine::new(store, executor, settings, self.rig))))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A URL may hold a password.
        let store = if let Source::Store(store) = &self.source { Some(store) } else { None };
        f.debug_struct("Builder")
            .field("store", &store)
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}

fn namespace(given: Option<String>) -> Result<String, Error> {
    let (what, namespace) = match given {
        Some(namespace) => ("namespace".to_owned(), namespace),
        None => (
            format!("namespace in {NAMESPACE_VARIABLE}"),
            variable(NAMESPACE_VARIABLE)?.unwrap_or("elect".into()),
        ),
    };
    elect_grammar::key::check_name(&what, &namespace).map_err(Error::config)?;
    // Not refused, since a whole fleet may have been given the quotes, as by Docker's `--env-file`.
    if namespace.starts_with(['"', '\'']) {
        telemetry::warning(format_args!(
            "the {what} is `{namespace}`, quotes and all, so it shares no jobs with the one without them: \
             remove the quotes, unless every node has them"
        ));
    }
    Ok(namespace)
}

fn node_name(given: Option<String>) -> Result<String, Error> {
    let name = match given {
        Some(name) => name,
        None => variable(NODE_NAME_VARIABLE)?
            .unwrap_or_else(|| gethostname::gethostname().to_string_lossy().into_owned()),
    };
    if name.is_empty() || name.len() > MAX_NODE_NAME_BYTES || name.contains(char::is_control) {
        return Err(Error::config(format!(
            "the node name {name:?} must be 1 to {MAX_NODE_NAME_BYTES} bytes with no control characters: set {NODE_NAME_VARIABLE} or `node_name`"
        )));
    }
    Ok(name)
}

static PROCESS_MEMORY: LazyLock<MemoryStore> = LazyLock::new(|| {
    telemetry::warning(format_args!(
        "memory:// keeps elections inside this process, so every process runs every job: use it only for local work"
    ));
    MemoryStore::new()
});

fn store_from_env(expects_callback: bool) -> Result<SharedStore, Error> {
    let (name, url) = match (variable(URL_VARIABLE)?, variable(REDIS_URL_VARIABLE)?) {
        (Some(url), Some(other)) if url != other => {
            return Err(Error::config(format!(
                "{URL_VARIABLE} and {REDIS_URL_VARIABLE} are both set, and differ: unset one"
            )));
        }
        (Some(url), _) => (URL_VARIABLE, url),
        (None, Some(url)) => (REDIS_URL_VARIABLE, url),
        (None, None) => {
            return Err(Error::config(format!(
                "{URL_VARIABLE} or {REDIS_URL_VARIABLE} is not set: set one to the store that all nodes share, \
                 such as redis://host:6379 or postgres://user:password@host/database"
            )));
        }
    };
    store_at(&url, expects_callback).map_err(|error| match error {
        Error::Config { reason } => Error::config(format!("{name}: {reason}")),
        other => other,
    })
}

fn store_at(url: &str, expects_callback: bool) -> Result<SharedStore, Error> {
    let url = url.trim();
    if url.starts_with(['"', '\'', '`']) {
        return Err(Error::config(
            "the URL is in quotes: remove them, as files such as Docker's --env-file keep them in the value",
        ));
    }
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    match scheme.to_ascii_lowercase().as_str() {
        "memory" if rest.is_empty() => Ok(Arc::new(PROCESS_MEMORY.clone())),
        "memory" => Err(Error::config("the URL memory:// takes nothing after its scheme")),
        #[cfg(feature = "postgres")]
        _ if is_meant_for_postgres(url) => Ok(Arc::new(crate::PostgresStore::new(url)?)),
        #[cfg(not(feature = "postgres"))]
        _ if is_meant_for_postgres(url) => {
            Err(Error::config("the URL needs the cargo feature `postgres` of elect-runtime"))
        }
        _ => Ok(Arc::new(RedisStore::open(url, expects_callback)?)),
    }
}

/// Also in other clients' spellings, such as `jdbc:postgresql://` and `host=db dbname=app`, so that
/// the error is about PostgreSQL.
fn is_meant_for_postgres(url: &str) -> bool {
    let url = url.to_ascii_lowercase();
    match url.split_once("://") {
        Some((scheme, _)) => scheme == "pg" || scheme.contains("postg") || scheme.contains("pgsql"),
        None => ["postg", "pgsql:", "host=", "dbname="].iter().any(|word| url.contains(word)),
    }
}

/// A blank variable counts as unset, since that is what deployment templates leave behind.
fn variable(name: &str) -> Result<Option<String>, Error> {
    match env::var(name) {
        Ok(value) => Ok(Some(value.trim().to_owned()).filter(|value| !value.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(Error::config(format!("{name} is not valid UTF-8"))),
    }
}
