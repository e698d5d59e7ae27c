//! Rings and reads the [bell](crate::record::bell).

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::client::Client;
use super::request::{Lane, Lifetime, Request};
use crate::error::{Cause, StoreError};
use crate::orders::bell;
use crate::record::bell::Bell;
use crate::record::time::{Micros, micros};
use crate::store::{Expiry, Swap, Swapped};
use crate::{lock, telemetry};

const PATIENCE: Duration = Duration::from_secs(3);
/// Each conflict is another node's ring that got through.
const MOST_CONFLICTS: u32 = 100;

pub(crate) struct BellClient {
    client: Arc<Client>,
    name: String,
    /// Keys that wait for `ringing`. They go in one write, so a node's orders do not conflict.
    unrung: Mutex<Vec<String>>,
    ringing: tokio::sync::Mutex<()>,
}

/// The bell, and the store's clock.
pub(crate) struct Heard {
    pub bell: Bell,
    pub arrived: Instant,
    /// What the store's clock can have read at `arrived`.
    pub store_time: RangeInclusive<Micros>,
}

impl BellClient {
    pub fn new(client: Arc<Client>, name: String) -> Self {
        Self { client, name, unrung: Mutex::default(), ringing: tokio::sync::Mutex::default() }
    }

    /// Tells schedulers that the records of these keys have changed. A failure is only logged, as the
    /// change itself is stored.
    pub async fn ring(&self, keys: impl IntoIterator<Item = String>) {
        lock(&self.unrung).extend(keys);
        let _turn = self.ringing.lock().await;
        let keys = std::mem::take(&mut *lock(&self.unrung));
        if let Some(first) = keys.first()
            && let Err(error) = self.update_or_repeat(&keys).await
        {
            telemetry::scheduler::ring_failed(first, keys.len(), &error.reason);
        }
    }

    /// Makes the bell if it is missing, so that its loss can be noticed.
    pub async fn listen(&self) -> Result<Heard, StoreError> {
        self.update_or_repeat(&[]).await
    }

    /// An idle connection may have gone stale, and a key that is rung twice does no harm.
    async fn update_or_repeat(&self, keys: &[String]) -> Result<Heard, StoreError> {
        match self.update(keys).await {
            Err(error) if !error.cause.is_lasting() => self.update(keys).await,
            answer => answer,
        }
    }

    async fn update(&self, keys: &[String]) -> Result<Heard, StoreError> {
        let Self { client, name, .. } = self;
        client.connect(&mut Request::new(name, Lifetime::Forever, Lane::Holder, PATIENCE)).await?;
        let mut asked = Instant::now();
        let mut found = client.answer(PATIENCE, client.store.load(name, false)).await?;
        for _ in 0..MOST_CONFLICTS {
            let (version, arrived) = (found.version.as_deref(), Instant::now());
            let mut bell = match version {
                Some(_) => Bell::read(&found.fields)?,
                None => bell::new(found.now),
            };
            bell::ring(&mut bell, keys);
            let store_time = found.now..=found.now + micros(arrived - asked);
            let heard = Heard { bell, arrived, store_time };
            if version.is_some() && keys.is_empty() {
                return Ok(heard);
            }

            let swap = Swap {
                name,
                version,
                deadline: heard.store_time.end() + micros(PATIENCE),
                changes: &heard.bell.fields(),
                expiry: Expiry::Never,
                replicas: 0,
            };
            asked = Instant::now();
            match client.answer(PATIENCE, client.store.swap(&swap)).await? {
                Swapped::Written { .. } => return Ok(heard),
                Swapped::Conflict(newer) | Swapped::Late(newer) => found = newer,
            }
        }
        Err(StoreError::new(Cause::Unreachable, "other nodes keep ringing the bell"))
    }
}
