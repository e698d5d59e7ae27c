//! The bell: one record in each namespace that lists the keys of the latest orders. A scheduler reads
//! it in place of the records of all its jobs.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::client::Client;
use crate::client::request::{Lane, PATIENCE, Request};
use crate::error::{Cause, StoreError};
use crate::record::time::{Micros, micros};
use crate::store::{Expiry, Swap, Swapped};
use crate::{format, lock, telemetry};

/// It has a space, which no job's key can have.
pub(crate) const KEY: &str = "all schedulers";
/// Every node loads the bell in each `ttl`, so it is kept small.
const MOST_KEYS: usize = 100;
const MOST_BYTES: usize = 16 * 1024;
/// Each conflict is another node's ring that got through.
const MOST_CONFLICTS: u32 = 100;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Bell {
    /// Rises by one for each key that is rung.
    pub rings: u64,
    /// The keys of the latest rings, oldest first.
    keys: Vec<String>,
}

impl Bell {
    /// The count starts at the store's time, far above that of any bell that this one replaces. So
    /// nodes take the loss of a bell for a great many rings that they have missed.
    fn new(now: Micros) -> Self {
        Self { rings: now, keys: Vec::new() }
    }

    fn ring(&mut self, keys: &[String]) {
        self.rings = self.rings.wrapping_add(keys.len() as u64);
        self.keys.extend_from_slice(keys);
        let mut bytes = 0;
        let kept = self.keys.iter().rev().take(MOST_KEYS).take_while(|key| {
            bytes += key.len();
            bytes <= MOST_BYTES
        });
        let forgotten = self.keys.len() - kept.count();
        self.keys.drain(..forgotten);
    }

    /// The keys rung since the count was `heard`, or `None` if the bell does not have them all.
    pub fn news(&self, heard: Option<u64>) -> Option<&[String]> {
        let unheard = usize::try_from(self.rings.checked_sub(heard?)?).ok()?;
        self.keys.get(self.keys.len().checked_sub(unheard)?..)
    }
}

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
        client.connect(&mut Request::new(name, Lane::Holder)).await?;
        let mut asked = Instant::now();
        let mut found = client.answer(PATIENCE, client.store.load(name, false)).await?;
        for _ in 0..MOST_CONFLICTS {
            let (version, arrived) = (found.version.as_deref(), Instant::now());
            let mut bell = match version {
                Some(_) => format::state(&found.fields)?,
                None => Bell::new(found.now),
            };
            bell.ring(keys);
            let store_time = found.now..=found.now + micros(arrived - asked);
            let heard = Heard { bell, arrived, store_time };
            if version.is_some() && keys.is_empty() {
                return Ok(heard);
            }

            let swap = Swap {
                name,
                version,
                deadline: heard.store_time.end() + micros(PATIENCE),
                changes: &format::with_state(&heard.bell),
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

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(count: usize, length: usize) -> Vec<String> {
        (0..count).map(|number| format!("{number:0length$}")).collect()
    }

    #[test]
    fn a_reader_gets_the_keys_rung_since_its_last_reading() {
        let mut bell = Bell::new(500);
        assert_eq!(bell.news(Some(500)), Some(&[][..]));
        bell.ring(&keys(3, 1));
        assert_eq!(bell.news(Some(501)), Some(&["1".to_owned(), "2".to_owned()][..]));
    }

    #[test]
    fn a_first_reading_and_a_bell_that_was_replaced_or_rolled_back_tell_nothing() {
        let mut bell = Bell::new(500);
        bell.ring(&keys(3, 1));
        for heard in [None, Some(499), Some(504)] {
            assert_eq!(bell.news(heard), None, "{heard:?}");
        }
    }

    #[test]
    fn the_bell_forgets_its_oldest_keys() {
        for (length, kept) in [(3, 100), (4096, 4)] {
            let (mut bell, keys) = (Bell::new(0), keys(150, length));
            bell.ring(&keys);
            assert_eq!(bell.news(Some(150 - kept as u64)), Some(&keys[150 - kept..]));
            assert_eq!(bell.news(Some(149 - kept as u64)), None);
        }
    }
}
