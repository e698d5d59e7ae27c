//! The steps that the rules are tried with.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use crate::format::fields::{FORMAT, Fields};
use crate::store::{Expiry, Snapshot, Store, StoreError, Swap, Swapped};
use crate::{Cause, lock};

pub(super) const SECOND: u64 = 1_000_000;
pub(super) const HOUR: u64 = 3600 * SECOND;
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(20);
const TRIES: usize = 20;
const AT_ONCE: usize = 16;

/// The error says what the store did.
pub(super) type Tried<T = ()> = Result<T, String>;

macro_rules! ensure {
    ($condition:expr, $($evidence:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($evidence)+));
        }
    };
}
pub(super) use ensure;

/// The store under a random prefix, so that each rule starts with no records.
pub(super) struct Trial<S> {
    store: Arc<S>,
    prefix: String,
    written: Mutex<BTreeSet<String>>,
}

/// A swap to make.
pub(super) struct TrialSwap {
    pub version: Option<String>,
    pub deadline: u64,
    pub changes: Fields,
    pub expiry: Expiry,
}

impl TrialSwap {
    /// A timely swap of what was `seen`.
    pub fn over(seen: &Snapshot) -> Self {
        Self {
            version: seen.version.clone(),
            deadline: seen.now + HOUR,
            changes: Fields::from_iter([(FORMAT, "2"), ("fence", &fastrand::u64(..).to_string())]),
            expiry: Expiry::Never,
        }
    }

    pub fn setting(mut self, field: &str, value: &str) -> Self {
        self.changes.merge(&Fields::from_iter([(field.to_owned(), value)]));
        self
    }

    pub fn expiring(self, expiry: Expiry) -> Self {
        Self { expiry, ..self }
    }
}

impl<S: Store> Trial<S> {
    pub fn new(store: Arc<S>) -> Self {
        let prefix = format!("elect:conformance:{}:", Uuid::new_v4().simple());
        Self { store, prefix, written: Mutex::default() }
    }

    pub fn name(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    /// Repeats a request that had no effect, as the library does: for one, when a row was locked.
    async fn ask<T, F>(&self, name: &str, request: impl Fn() -> F) -> Tried<T>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        let once = || async {
            self.store.connect(name).await?;
            request().await
        };
        let asking = async {
            for _ in 1..TRIES {
                match once().await {
                    Err(error) if error.cause == Cause::Unreachable => sleep(PAUSE).await,
                    answer => return answer,
                }
            }
            once().await
        };
        match timeout(PATIENCE, asking).await {
            Ok(answer) => answer.map_err(|error| format!("a request failed: {error}")),
            Err(_) => Err(format!("a request had no answer in {PATIENCE:?}")),
        }
    }

    pub async fn load(&self, key: &str) -> Tried<Snapshot> {
        self.load_with(key, true).await
    }

    pub async fn load_with(&self, key: &str, history: bool) -> Tried<Snapshot> {
        let name = self.name(key);
        self.ask(&name, || self.store.load(&name, history)).await
    }

    pub async fn swap(&self, key: &str, write: &TrialSwap) -> Tried<Swapped> {
        lock(&self.written).insert(key.to_owned());
        let name = self.name(key);
        let swap = Swap {
            name: &name,
            version: write.version.as_deref(),
            deadline: write.deadline,
            changes: &write.changes,
            expiry: write.expiry,
            replicas: 0,
        };
        self.ask(&name, || self.store.swap(&swap)).await
    }

    /// Makes a swap that must succeed, and gives the record as it must be afterwards.
    pub async fn write(
        &self,
        key: &str,
        seen: &Snapshot,
        adjust: impl FnOnce(TrialSwap) -> TrialSwap,
    ) -> Tried<Snapshot> {
        let write = adjust(TrialSwap::over(seen));
        match self.swap(key, &write).await? {
            Swapped::Written { now, version } => {
                let mut fields = seen.fields.clone();
                fields.merge(&write.changes);
                Ok(Snapshot::new(now, version, fields))
            }
            refusal => Err(format!("a timely swap of the current version gave {refusal:?}")),
        }
    }

    /// Loads a record and writes over it.
    pub async fn put(
        &self,
        key: &str,
        adjust: impl FnOnce(TrialSwap) -> TrialSwap,
    ) -> Tried<Snapshot> {
        self.write(key, &self.load(key).await?, adjust).await
    }

    pub async fn put_all(&self, keys: BTreeSet<String>, expiry: Expiry) -> Tried {
        let put = |key: String| async move {
            self.put(&key, |write| write.expiring(expiry)).await.map(drop)
        };
        stream::iter(keys).map(put).buffer_unordered(AT_ONCE).try_collect().await
    }

    pub async fn expect(&self, key: &str, expected: &Snapshot) -> Tried {
        same(&self.load(key).await?, expected)
    }

    /// Waits until the record's clock has passed `time`.
    pub async fn wait_past(&self, key: &str, time: u64) -> Tried {
        let ahead = Duration::from_micros(time.saturating_sub(self.load(key).await?.now));
        let waiting = async {
            while self.load(key).await?.now <= time {
                sleep(PAUSE).await;
            }
            Ok(())
        };
        let waited = timeout(ahead + PATIENCE, waiting).await;
        waited.unwrap_or_else(|_| Err(format!("the clock took too long to advance by {ahead:?}")))
    }

    /// The records on all pages, by key.
    pub async fn list(&self, start: &str) -> Tried<BTreeMap<String, Snapshot>> {
        let prefix = self.name(start);
        let (mut records, mut cursors) = (BTreeMap::new(), HashSet::new());
        let mut cursor = None;
        loop {
            let listing = || self.store.list(&prefix, cursor.as_deref());
            let page = self.ask(&prefix, listing).await?;
            for (name, record) in page.records {
                let key = name.strip_prefix(&self.prefix).ok_or("it listed another prefix")?;
                let record = record.map_err(|error| format!("it cannot read a record: {error}"))?;
                records.insert(key.to_owned(), record);
            }
            let Some(next) = page.next else { return Ok(records) };
            ensure!(cursors.insert(next.clone()), "it gave the cursor {next:?} twice");
            cursor = Some(next);
        }
    }

    pub async fn clear(&self) -> Tried {
        let keys = std::mem::take(&mut *lock(&self.written));
        self.put_all(keys, Expiry::At(SECOND)).await
    }
}

/// Whether two readings show one state. A cleared field may be empty or left out.
pub(super) fn same(found: &Snapshot, expected: &Snapshot) -> Tried {
    let (version, wanted) = (&found.version, &expected.version);
    ensure!(version == wanted, "the version is {version:?}, and should be {wanted:?}");
    for (field, _) in found.fields.iter().chain(expected.fields.iter()) {
        let [value, wanted] = [found, expected].map(|it| it.fields.get(field).unwrap_or_default());
        ensure!(value == wanted, "`{field}` is {value:?}, and should be {wanted:?}");
    }
    Ok(())
}
