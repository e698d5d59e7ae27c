//! A bounded map, for what a node remembers of each key.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher, RandomState};

/// How many keys one generation holds. It fills a hash table of 2^16 slots exactly.
const GENERATION: usize = 57_344;

/// When the young generation is full, the old one is forgotten.
#[derive(Debug)]
pub(crate) struct Recent<V> {
    /// Keys are kept as hashes, since each may be 4 KiB long.
    hasher: RandomState,
    young: ByHash<V>,
    old: ByHash<V>,
    /// These belong to no generation.
    kept: ByHash<V>,
}

type ByHash<V> = HashMap<u64, V, BuildHasherDefault<Unchanged>>;

/// Spares a key that is a hash from being hashed again.
#[derive(Default)]
struct Unchanged(u64);

impl Hasher for Unchanged {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.try_into().map_or(0, u64::from_ne_bytes);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

impl<V> Default for Recent<V> {
    fn default() -> Self {
        Self {
            hasher: RandomState::new(),
            young: ByHash::default(),
            old: ByHash::default(),
            kept: ByHash::default(),
        }
    }
}

impl<V: Clone> Recent<V> {
    pub fn get(&self, key: impl Hash) -> Option<V> {
        let hash = self.hasher.hash_one(key);
        [&self.kept, &self.young, &self.old].into_iter().find_map(|map| map.get(&hash)).cloned()
    }

    pub fn insert(&mut self, key: impl Hash, value: V) {
        let hash = self.hasher.hash_one(key);
        match self.kept.get_mut(&hash) {
            Some(kept) => *kept = value,
            None => self.insert_young(hash, value),
        }
    }

    /// Inserts a value that is not forgotten until [`stop_keeping`](Self::stop_keeping).
    pub fn keep(&mut self, key: impl Hash, value: V) {
        self.kept.insert(self.hasher.hash_one(key), value);
    }

    pub fn stop_keeping(&mut self, key: impl Hash) {
        let hash = self.hasher.hash_one(key);
        if let Some(value) = self.kept.remove(&hash) {
            self.insert_young(hash, value);
        }
    }

    fn insert_young(&mut self, hash: u64, value: V) {
        if self.young.len() == GENERATION {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.insert(hash, value);
    }
}
