use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::sleep;
use tracing::subscriber::DefaultGuard;

use crate::call::executor::Executor;
use crate::record::bell;
use crate::store::{Expiry, Page, Snapshot, StoreError, Swap, Swapped};
use crate::{Cause, Elector, Job, MemoryStore, Store, lock};

pub const SECOND: Duration = Duration::from_secs(1);
pub const HOUR: Duration = Duration::from_secs(3600);

/// One node's way to a store.
#[derive(Debug, Clone)]
pub struct Wire {
    store: MemoryStore,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
pub struct State {
    pub one_way: Duration,
    /// Every request fails at once.
    pub down: Option<Cause>,
    /// Swaps are written, and then fail.
    pub swaps_fail: Option<Cause>,
    /// Whether the store goes down once a swap has failed.
    pub then_down: bool,
    /// How far the store's clock has stepped back, in microseconds.
    pub behind: u64,
    /// Swaps of the bell fail, and write nothing.
    pub loses_rings: bool,
    /// So do those of limits.
    pub loses_permits: bool,
    /// Stands in for the store, which has restarted empty.
    pub restarted: Option<MemoryStore>,
    pub requests: usize,
    pub swaps: usize,
    pub in_flight: usize,
    pub most_in_flight: usize,
}

struct InFlight<'a>(&'a Wire);

impl Wire {
    pub fn to(store: &MemoryStore) -> Self {
        Self { store: store.clone(), state: Arc::default() }
    }

    pub fn with<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        change(&mut lock(&self.state))
    }

    pub fn node(&self, name: &str) -> Elector {
        let mut builder = Elector::builder().store(self.clone()).namespace("elect").node_name(name);
        builder.executor = Some(Executor::callers());
        builder.build().unwrap()
    }

    fn store(&self) -> MemoryStore {
        self.with(|state| state.restarted.as_ref().unwrap_or(&self.store).clone())
    }

    async fn carry<T>(
        &self,
        request: impl AsyncFnOnce() -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let _in_flight = InFlight(self);
        let (one_way, down) = self.with(|state| {
            state.requests += 1;
            state.in_flight += 1;
            state.most_in_flight = state.most_in_flight.max(state.in_flight);
            (state.one_way, state.down)
        });
        if let Some(cause) = down {
            return Err(StoreError::new(cause, "down"));
        }
        sleep(one_way).await;
        let answer = request().await;
        sleep(one_way).await;
        answer
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.with(|state| state.in_flight -= 1);
    }
}

impl Store for Wire {
    async fn load(&self, name: &str, history: bool) -> Result<Snapshot, StoreError> {
        let mut snapshot = self.carry(async || self.store().load(name, history).await).await?;
        snapshot.now -= self.with(|state| state.behind);
        Ok(snapshot)
    }

    async fn swap(&self, swap: &Swap<'_>) -> Result<Swapped, StoreError> {
        let (behind, loses_rings) = self.with(|state| {
            state.swaps += 1;
            (state.behind, state.loses_rings)
        });
        let loses_permits = self.with(|state| state.loses_permits) && swap.name.contains("limit ");
        if loses_permits || loses_rings && swap.name.ends_with(bell::KEY) {
            return Err(StoreError::new(Cause::Unreachable, "the ring was lost"));
        }
        let expiry = if let Expiry::At(time) = swap.expiry {
            Expiry::At(time + behind)
        } else {
            swap.expiry
        };
        let swap = Swap { deadline: swap.deadline + behind, expiry, ..*swap };
        let mut swapped = self.carry(async || self.store().swap(&swap).await).await?;
        match &mut swapped {
            Swapped::Written { now, .. } => *now -= behind,
            Swapped::Conflict(snapshot) | Swapped::Late(snapshot) => snapshot.now -= behind,
        }
        self.with(|state| match state.swaps_fail {
            None => Ok(swapped),
            Some(cause) => {
                state.down = state.then_down.then_some(Cause::Unreachable);
                Err(StoreError::new(cause, "the swap failed"))
            }
        })
    }

    async fn list(&self, prefix: &str, cursor: Option<&str>) -> Result<Page, StoreError> {
        self.store().list(prefix, cursor).await
    }
}

pub fn node(store: &MemoryStore, name: &str) -> Elector {
    Elector::builder().store(store.clone()).namespace("elect").node_name(name).build().unwrap()
}

pub async fn runs(node: &Elector, job: &Job) -> bool {
    node.run(job, async {}).await.unwrap().ran().is_some()
}

/// This thread's warnings and errors.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    pub fn collect() -> (Self, DefaultGuard) {
        let log = Self::default();
        let writer = log.clone();
        let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
        (
            log,
            tracing::subscriber::set_default(
                subscriber.with_writer(move || writer.clone()).finish(),
            ),
        )
    }

    pub fn count(&self, text: &str) -> usize {
        String::from_utf8_lossy(&lock(&self.0)).matches(text).count()
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
