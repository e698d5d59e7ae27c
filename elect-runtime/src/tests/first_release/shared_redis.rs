//! One Redis for both releases, with the documented ACL line and a clock that a test can set.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use elect_harness::{Server, Setup};

use super::scripts::OldNode;
use crate::record::time::{Micros, micros};
use crate::store::{Page, Snapshot, StoreError, Swap, Swapped};
use crate::{Elector, RedisStore, Store};

const RIGHTS: &str = "~elect:* +eval +evalsha +time +exists +hmget +hset +pexpire +persist";
/// 02:00 UTC on a day in 2100.
const FIRST_NIGHT: Duration = Duration::from_secs(4_102_452_000);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(24 * 3600);
/// So long that no lease runs out on a busy machine.
pub const TTL: Duration = HOUR;

pub struct SharedRedis {
    server: Server,
    /// How far the clock that nodes see is ahead of the server's.
    ahead: Arc<AtomicU64>,
}

/// The store of a new node.
struct Shifted<F> {
    redis: RedisStore,
    ahead: Arc<AtomicU64>,
    before_request: F,
}

pub fn night(number: u32) -> SystemTime {
    SystemTime::UNIX_EPOCH + FIRST_NIGHT + DAY * number
}

impl SharedRedis {
    pub fn start() -> Self {
        let server = Server::start_with(Setup::new().user("jobs", "secret", RIGHTS));
        Self { server, ahead: Arc::default() }
    }

    /// The clock goes on from there.
    pub fn set_clock(&self, time: SystemTime) {
        self.ahead.store(micros(time.duration_since(SystemTime::now()).unwrap()), Relaxed);
    }

    pub fn old_node(&self, name: &str, key: &str) -> OldNode {
        OldNode::new(&self.server.url(), self.ahead.clone(), name, key)
    }

    pub fn new_node(&self, name: &str) -> Elector {
        self.new_node_with(name, || {})
    }

    pub fn new_node_with(
        &self,
        name: &str,
        before_request: impl Fn() + Send + Sync + 'static,
    ) -> Elector {
        let redis = RedisStore::new(&self.server.url()).unwrap();
        let store = Shifted { redis, ahead: self.ahead.clone(), before_request };
        Elector::builder().store(store).namespace("elect").node_name(name).build().unwrap()
    }
}

impl<F> Shifted<F> {
    fn ahead(&self) -> Micros {
        self.ahead.load(Relaxed)
    }
}

impl<F: Fn() + Send + Sync + 'static> Store for Shifted<F> {
    async fn load(&self, name: &str, history: bool) -> Result<Snapshot, StoreError> {
        (self.before_request)();
        let snapshot = self.redis.load(name, history).await?;
        Ok(Snapshot { now: snapshot.now + self.ahead(), ..snapshot })
    }

    async fn swap(&self, swap: &Swap<'_>) -> Result<Swapped, StoreError> {
        (self.before_request)();
        let swap = Swap { deadline: swap.deadline.saturating_sub(self.ahead()), ..*swap };
        let mut swapped = self.redis.swap(&swap).await?;
        let (Swapped::Written { now, .. }
        | Swapped::Conflict(Snapshot { now, .. })
        | Swapped::Late(Snapshot { now, .. })) = &mut swapped;
        *now += self.ahead();
        Ok(swapped)
    }

    async fn list(&self, prefix: &str, cursor: Option<&str>) -> Result<Page, StoreError> {
        self.redis.list(prefix, cursor).await
    }

    async fn connect(&self, name: &str) -> Result<(), StoreError> {
        self.redis.connect(name).await
    }
}

impl<F> fmt::Debug for Shifted<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.redis.fmt(f)
    }
}
