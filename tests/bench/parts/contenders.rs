//! The ways to guard an empty job on Redis.

use std::time::{Duration, Instant};

use elect_runtime::{Elector, Error, single_node};
use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{Client, IntoConnectionInfo};
use rslock::{LockError, LockManager};

/// Longer than the benchmark, so that a held key stays held.
pub const TTL: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub enum Contender {
    /// A bare `SET NX PX`, which is never released.
    Floor(MultiplexedConnection),
    Rslock(LockManager),
    Elect(Elector),
}

/// An empty job. It gives the moment at which its body started, if it won.
#[single_node(key = "current:{id}", ttl = ttl, elector = elector)]
pub async fn job(elector: &Elector, id: u64, ttl: Duration) -> Result<Option<Instant>, Error> {
    Ok(Some(Instant::now()))
}

impl Contender {
    pub async fn all(url: &str) -> [Self; 3] {
        let settings = TcpSettings::default().set_nodelay(true);
        let client =
            Client::open(url.into_connection_info().unwrap().set_tcp_settings(settings)).unwrap();
        let floor = client.get_multiplexed_async_connection().await.unwrap();
        let mut rslock = LockManager::from_clients(vec![client]);
        // One try, with no sleep after it.
        rslock.set_retry(1, Duration::from_millis(1));
        [
            Self::Floor(floor),
            Self::Rslock(rslock),
            Self::Elect(Elector::builder().url(url).build().unwrap()),
        ]
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Floor(_) => "`SET NX PX`",
            Self::Rslock(_) => "rslock",
            Self::Elect(_) => "elect",
        }
    }

    /// When the body started, if the call won.
    pub async fn call(&mut self, id: u64) -> Option<Instant> {
        match self {
            Self::Floor(redis) => {
                let mut set = redis::cmd("SET");
                set.arg(format!("floor:{id}")).arg("node").arg("NX").arg("PX").arg(TTL.as_millis());
                set.query_async::<Option<()>>(redis).await.unwrap().map(|()| Instant::now())
            }
            Self::Rslock(manager) => {
                match manager.lock(format!("rslock:{id}").as_bytes(), TTL).await {
                    Ok(lock) => {
                        let started = Instant::now();
                        manager.unlock(&lock).await;
                        Some(started)
                    }
                    Err(LockError::Unavailable) => None,
                    Err(error) => panic!("{error}"),
                }
            }
            Self::Elect(elector) => job(elector, id, TTL).await.unwrap(),
        }
    }

    /// Takes the key, so that other contenders of this kind lose it.
    pub async fn hold(&mut self, id: u64) {
        match self {
            Self::Rslock(manager) => std::mem::forget(
                manager.lock(format!("rslock:{id}").as_bytes(), TTL).await.unwrap(),
            ),
            _ => assert!(self.call(id).await.is_some()),
        }
    }

    /// A key that this contender wins on the `round`th call of a task. The floor never releases, so
    /// it needs a new one each time. The others reuse theirs, as a scheduled job does.
    pub fn free_key(&self, task: u32, round: u32) -> u64 {
        let round = if matches!(self, Self::Floor(_)) { round } else { 0 };
        (1 << 40) + (u64::from(task) << 24) + u64::from(round)
    }
}
