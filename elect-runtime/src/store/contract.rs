//! What a store does. It knows nothing of elections.

use std::fmt;

use super::login::Callback;
use super::server::{Capabilities, ServerState};
use crate::error::StoreError;
use crate::format::fields::Fields;

/// Where a fleet keeps its records: a map of versioned cells, with a clock.
///
/// Every time is in microseconds since the Unix epoch, on one clock that all nodes share for a given
/// record. A record that has expired counts as missing.
///
/// A store tries each request once. The library retries, limits how many are in flight, and drops
/// the future of one that takes too long. Requests come from the callers' runtimes and from the
/// library's own, which renews leases, so a request must not depend on a task of another runtime.
///
/// ```
/// use elect_runtime::{Elector, Error, MemoryStore, Store};
///
/// fn elector_on(store: impl Store) -> Result<Elector, Error> {
///     Elector::builder().store(store).namespace("billing").build()
/// }
/// elector_on(MemoryStore::new())?;
/// # Ok::<(), Error>(())
/// ```
pub trait Store: fmt::Debug + Send + Sync + 'static {
    /// Reads the latest state of a record, and the time.
    ///
    /// Give all of its fields. `history` only lets this crate's stores leave some out.
    fn load(
        &self,
        name: &str,
        history: bool,
    ) -> impl Future<Output = Result<Snapshot, StoreError>> + Send;

    /// In one atomic step: writes the changes if the version is the expected one and the deadline
    /// has not passed.
    fn swap(&self, swap: &Swap<'_>) -> impl Future<Output = Result<Swapped, StoreError>> + Send;

    /// Gives a page of the records whose names start with `prefix`, in any order. `cursor` is the
    /// `next` of the page before.
    fn list(
        &self,
        prefix: &str,
        cursor: Option<&str>,
    ) -> impl Future<Output = Result<Page, StoreError>> + Send;

    /// Gets ready for a request about `name` from the current runtime. It comes before every
    /// request, and its time does not count as the request's. By default it does nothing.
    fn connect(&self, name: &str) -> impl Future<Output = Result<(), StoreError>> + Send {
        _ = name;
        async { Ok(()) }
    }

    /// What the store can do beyond these requests. By default, nothing.
    ///
    /// A wrapper gives those of the store inside it, and so keeps
    /// [`replica_acks`](crate::Builder::replica_acks) and all of [`check`](crate::Elector::check).
    /// It must then hand each [`Swap`] on to that store, and give back its errors.
    ///
    /// ```
    /// use elect_runtime::store::{Capabilities, Page, Snapshot, StoreError, Swap, Swapped};
    /// use elect_runtime::{Elector, RedisStore, Store};
    ///
    /// #[derive(Debug)]
    /// struct Logged<S>(S);
    ///
    /// impl<S: Store> Store for Logged<S> {
    ///     fn capabilities(&self) -> Capabilities {
    ///         self.0.capabilities()
    ///     }
    ///     async fn connect(&self, name: &str) -> Result<(), StoreError> {
    ///         self.0.connect(name).await
    ///     }
    ///     async fn load(&self, name: &str, history: bool) -> Result<Snapshot, StoreError> {
    ///         self.0.load(name, history).await
    ///     }
    ///     async fn swap(&self, swap: &Swap<'_>) -> Result<Swapped, StoreError> {
    ///         println!("writing {}", swap.name);
    ///         self.0.swap(swap).await
    ///     }
    ///     async fn list(&self, prefix: &str, cursor: Option<&str>) -> Result<Page, StoreError> {
    ///         self.0.list(prefix, cursor).await
    ///     }
    /// }
    ///
    /// let store = Logged(RedisStore::new("redis://localhost")?);
    /// let elector = Elector::builder().store(store).replica_acks(1).build()?;
    /// # Ok::<(), elect_runtime::Error>(())
    /// ```
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// The same store with another login, for `Builder::credentials`. It is not a capability, as a
    /// wrapper that passed it on would be replaced by the store inside.
    #[doc(hidden)]
    fn with_login(&self, _login: Callback) -> Option<Self>
    where
        Self: Sized,
    {
        None
    }
}

/// A record at one moment.
///
/// ```
/// use elect_runtime::store::{Fields, Snapshot};
///
/// let found = Snapshot::new(1_700_000_000_000_000, "7", Fields::from_iter([("a", "1")]));
/// assert_eq!(found.version.as_deref(), Some("7"));
/// assert_eq!(Snapshot::missing(found.now).version, None);
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Snapshot {
    /// The store's time at the reading.
    pub now: u64,
    /// Text that each swap changes, and that the record never has again, even after it has expired.
    /// `None` if there is no record.
    pub version: Option<String>,
    /// What the swaps have written.
    pub fields: Fields,
    pub(crate) server: ServerState,
}

impl Snapshot {
    /// A record that exists.
    pub fn new(now: u64, version: impl Into<String>, fields: Fields) -> Self {
        Self { now, version: Some(version.into()), fields, server: ServerState::default() }
    }

    /// No record, or one that has expired.
    pub fn missing(now: u64) -> Self {
        Self { now, version: None, fields: Fields::default(), server: ServerState::default() }
    }
}

/// A conditional write. See [`Store::swap`].
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Swap<'a> {
    /// The record's name: up to 4,297 bytes, with no control characters.
    pub name: &'a str,
    /// The version that the record must have, or `None` if it must be missing.
    pub version: Option<&'a str>,
    /// The last time at which the write may happen.
    pub deadline: u64,
    /// The fields to set. All others stay.
    pub changes: &'a Fields,
    /// When the record goes.
    pub expiry: Expiry,
    /// How many replicas must have the write before it counts as written.
    pub(crate) replicas: usize,
}

/// How long a record lasts after a [`Swap`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expiry {
    /// For ever.
    Never,
    /// Until this time. If that has passed, the record is gone at once.
    At(u64),
    /// As long as before. The record exists.
    Unchanged,
}

/// The answer to a [`Swap`].
#[derive(Debug, Clone)]
pub enum Swapped {
    /// The changes are stored.
    Written {
        /// The store's time at the write.
        now: u64,
        /// The record's new version.
        version: String,
    },
    /// Nothing was written, as the record has another version. This is its state.
    Conflict(Snapshot),
    /// Nothing was written, as the deadline had passed. This is the record's state.
    Late(Snapshot),
}

/// One page of [`Store::list`]. A record may appear on more than one.
#[derive(Debug, Clone)]
pub struct Page {
    /// Each record's whole name, with its state or with why it cannot be read.
    pub records: Vec<(String, Result<Snapshot, StoreError>)>,
    /// The cursor of the next page, or `None` after the last.
    pub next: Option<String>,
}
