//! The fences that a node has seen. A record with a lower one shows that the store lost state.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::time::Instant;

/// How many keys one generation holds. It fills a hash table of 2^16 slots exactly.
const GENERATION: usize = 57_344;

/// A bounded memory: when the young generation is full, the old one is forgotten.
#[derive(Debug, Default)]
pub(crate) struct Fences {
    /// Keys are kept as hashes, since each may be 4 KiB long.
    hasher: RandomState,
    young: HashMap<u64, Sighting>,
    old: HashMap<u64, Sighting>,
}

#[derive(Debug, Clone, Copy)]
struct Sighting {
    fence: u64,
    at: Instant,
}

impl Fences {
    /// The highest fence seen for `key`, or 0. A record that expires lasts at least `retention` after
    /// a call has met it. Forgetting it well before then keeps an expiry from passing for a loss.
    pub fn recall(&self, key: &str, retention: Option<Duration>, now: Instant) -> u64 {
        let hash = self.hasher.hash_one(key);
        let sighting = self.young.get(&hash).or_else(|| self.old.get(&hash));
        let recent =
            sighting.filter(|seen| retention.is_none_or(|retention| now - seen.at < retention / 2));
        recent.map_or(0, |seen| seen.fence)
    }

    pub fn remember(&mut self, key: &str, fence: u64, now: Instant) {
        if self.young.len() == GENERATION {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        let seen =
            self.young.entry(self.hasher.hash_one(key)).or_insert(Sighting { fence, at: now });
        if fence >= seen.fence {
            *seen = Sighting { fence, at: now };
        }
    }
}
