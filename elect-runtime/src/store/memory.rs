use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use tokio::time::Instant;

use super::contract::{Expiry, Page, Snapshot, Store, Swap, Swapped};
use super::server::Capabilities;
use crate::error::StoreError;
use crate::format::fields::Fields;
use crate::lock;
use crate::record::time::{Micros, micros, store_time};

const PAGE: usize = 1000;

/// A store inside this process, for tests and demonstrations. Clones share their records.
///
/// It follows tokio's clock, so it works under `start_paused`. Leases are renewed on the caller's
/// runtime, so a body that blocks that runtime loses its lease.
///
/// ```
/// use elect_runtime::{Elector, MemoryStore};
///
/// let store = MemoryStore::new();
/// let a = Elector::builder().store(store.clone()).node_name("a").build()?;
/// let b = Elector::builder().store(store).node_name("b").build()?;
/// # Ok::<(), elect_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct MemoryStore {
    created: Instant,
    created_at: Micros,
    table: Arc<Mutex<MemoryTable>>,
}

#[derive(Default)]
struct MemoryTable {
    rows: BTreeMap<String, Row>,
    writes: u64,
    /// Expired rows are dropped when there are more rows than this.
    sweep_above: usize,
}

struct Row {
    version: String,
    fields: Fields,
    expires: Micros,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::starting_at(SystemTime::now())
    }

    pub(crate) fn starting_at(time: SystemTime) -> Self {
        Self { created: Instant::now(), created_at: store_time(time), table: Arc::default() }
    }

    fn now(&self) -> Micros {
        self.created_at + micros(self.created.elapsed())
    }
}

impl MemoryTable {
    fn snapshot(&self, name: &str, now: Micros) -> Snapshot {
        match self.rows.get(name).filter(|row| row.expires > now) {
            Some(row) => Snapshot::new(now, &row.version, row.fields.clone()),
            None => Snapshot::missing(now),
        }
    }

    fn swap(&mut self, swap: &Swap<'_>, now: Micros) -> Swapped {
        let mut current = self.snapshot(swap.name, now);
        if current.version.as_deref() != swap.version {
            return Swapped::Conflict(current);
        }
        if now > swap.deadline {
            return Swapped::Late(current);
        }
        current.fields.merge(swap.changes);
        let expires = match swap.expiry {
            Expiry::Never => Micros::MAX,
            Expiry::At(time) => time,
            Expiry::Unchanged => self.rows.get(swap.name).map_or(Micros::MAX, |row| row.expires),
        };
        self.writes += 1;
        let version = self.writes.to_string();
        let row = Row { version: version.clone(), fields: current.fields, expires };
        self.rows.insert(swap.name.to_owned(), row);
        if self.rows.len() > self.sweep_above {
            self.rows.retain(|_, row| row.expires > now);
            self.sweep_above = self.rows.len() * 2;
        }
        Swapped::Written { now, version }
    }

    fn list(&self, prefix: &str, cursor: Option<&str>, now: Micros) -> Page {
        let from = cursor.map_or(Bound::Included(prefix), Bound::Excluded);
        let records: Vec<_> = self
            .rows
            .range::<str, _>((from, Bound::Unbounded))
            .take_while(|(name, _)| name.starts_with(prefix))
            .filter(|(_, row)| row.expires > now)
            .take(PAGE)
            .map(|(name, _)| (name.clone(), Ok(self.snapshot(name, now))))
            .collect();
        Page { next: records.get(PAGE - 1).map(|(name, _)| name.clone()), records }
    }
}

impl Store for MemoryStore {
    fn capabilities(&self) -> Capabilities {
        Capabilities { server: None, follows_callers_clock: true }
    }

    async fn load(&self, name: &str, _: bool) -> Result<Snapshot, StoreError> {
        Ok(lock(&self.table).snapshot(name, self.now()))
    }

    async fn swap(&self, swap: &Swap<'_>) -> Result<Swapped, StoreError> {
        Ok(lock(&self.table).swap(swap, self.now()))
    }

    async fn list(&self, prefix: &str, cursor: Option<&str>) -> Result<Page, StoreError> {
        Ok(lock(&self.table).list(prefix, cursor, self.now()))
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}
