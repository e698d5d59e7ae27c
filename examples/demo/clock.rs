//! A view of a store from another time, so that days of history can be made in a moment.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, SystemTime};

use elect_runtime::Store;
use elect_runtime::store::{Expiry, Fields, Page, Snapshot, StoreError, Swap, Swapped};

/// Clones share the clock.
#[derive(Debug, Clone)]
pub struct Shifted<S> {
    store: S,
    micros_ahead: Arc<AtomicI64>,
    /// Writes records as a later release might, which this one cannot read.
    pub writes_newer_format: bool,
}

impl<S> Shifted<S> {
    pub fn to(time: SystemTime, store: S) -> Self {
        let shifted = Self { store, micros_ahead: Arc::default(), writes_newer_format: false };
        shifted.go_to(time);
        shifted
    }

    pub fn go_to(&self, time: SystemTime) {
        let ahead = time.duration_since(SystemTime::now());
        let ahead = ahead.map_or_else(|behind| -micros(behind.duration()), micros);
        self.micros_ahead.store(ahead, Ordering::SeqCst);
    }

    pub fn skip(&self, time: Duration) {
        self.micros_ahead.fetch_add(micros(time), Ordering::SeqCst);
    }

    fn ahead(&self) -> i64 {
        self.micros_ahead.load(Ordering::SeqCst)
    }

    fn shift(&self, mut snapshot: Snapshot) -> Snapshot {
        snapshot.now = snapshot.now.saturating_add_signed(self.ahead());
        snapshot
    }
}

fn micros(time: Duration) -> i64 {
    time.as_micros().try_into().expect("a time within some years")
}

impl<S: Store> Store for Shifted<S> {
    async fn connect(&self, name: &str) -> Result<(), StoreError> {
        self.store.connect(name).await
    }

    async fn load(&self, name: &str, history: bool) -> Result<Snapshot, StoreError> {
        Ok(self.shift(self.store.load(name, history).await?))
    }

    async fn swap(&self, swap: &Swap<'_>) -> Result<Swapped, StoreError> {
        let mut changes = swap.changes.clone();
        if self.writes_newer_format {
            changes.merge(&Fields::from_iter([("v", "3")]));
        }
        let mut swap = *swap;
        swap.deadline = swap.deadline.saturating_add_signed(-self.ahead());
        (swap.changes, swap.expiry) = (&changes, Expiry::Never);
        Ok(match self.store.swap(&swap).await? {
            Swapped::Written { now, version } => {
                Swapped::Written { now: now.saturating_add_signed(self.ahead()), version }
            }
            Swapped::Conflict(snapshot) => Swapped::Conflict(self.shift(snapshot)),
            Swapped::Late(snapshot) => Swapped::Late(self.shift(snapshot)),
        })
    }

    async fn list(&self, prefix: &str, cursor: Option<&str>) -> Result<Page, StoreError> {
        let Page { records, next } = self.store.list(prefix, cursor).await?;
        let shift = |(name, found): (_, Result<_, _>)| (name, found.map(|it| self.shift(it)));
        Ok(Page { records: records.into_iter().map(shift).collect(), next })
    }
}
