//! The sleeping entries of one group, and which of them goes next.
//!
//! The one that has waited longest goes first. When thousands share a tick, the nodes should not all
//! try the same ones. So after a win a node goes on to the next entry in the order that all nodes
//! share, and after a loss it jumps to a random place. Each slot of each node then works through a
//! stretch of its own, until it reaches where another began. The entries that others ran are left for
//! last.

use std::collections::{BTreeSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use crate::record::time::Micros;

pub(super) type Key = Arc<str>;

/// Names an entry, and gives it a place in an order that all nodes of one build share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id {
    rank: u64,
    /// The entries of one `each` are a group, and all other jobs are one more.
    pub group: usize,
    /// Tells apart the entries of a group that have one rank.
    pub serial: usize,
}

impl Id {
    pub fn new(group: usize, item: &impl Hash, serial: usize) -> Self {
        // Unlike a `RandomState`, this is the same in every process.
        let mut hasher = DefaultHasher::new();
        item.hash(&mut hasher);
        Self { rank: hasher.finish(), group, serial }
    }

    /// A place in the order, just before the entries of that rank.
    pub const fn place(rank: u64) -> Self {
        Self { rank, group: 0, serial: 0 }
    }
}

pub(super) struct Queue {
    sleepers: BTreeSet<(Micros, Id)>,
    /// Entries that this node has just won, and not yet gone on from.
    wins: VecDeque<Id>,
    random: fastrand::Rng,
    /// How many entries the group has, asleep or not.
    pub entries: usize,
    /// The entries that have never been called.
    pub new: BTreeSet<Id>,
    /// Whether the keys that its entries leave are kept from retiring.
    pub keeps_keys: bool,
    /// Keys that have lost their last caller, which was of this group.
    pub unused: BTreeSet<Key>,
}

impl Queue {
    pub fn new(random: fastrand::Rng) -> Self {
        Self {
            sleepers: BTreeSet::new(),
            wins: VecDeque::new(),
            random,
            entries: 0,
            new: BTreeSet::new(),
            keeps_keys: false,
            unused: BTreeSet::new(),
        }
    }

    pub fn insert(&mut self, wake: Micros, id: Id) {
        self.sleepers.insert((wake, id));
    }

    pub fn remove(&mut self, wake: Micros, id: Id) {
        self.sleepers.remove(&(wake, id));
    }

    pub fn won(&mut self, id: Id) {
        self.wins.push_back(id);
    }

    pub fn first_wake(&self) -> Option<Micros> {
        self.sleepers.first().map(|(wake, _)| *wake)
    }

    pub fn pop_due(&mut self, now: Micros) -> Option<Id> {
        let Some(&first) = self.sleepers.first().filter(|(wake, _)| *wake <= now) else {
            self.wins.clear();
            return None;
        };
        let place = self.wins.pop_front().unwrap_or_else(|| Id::place(self.random.u64(..)));
        let equal = self.sleepers.range((first.0, place)..).next().filter(|next| next.0 == first.0);
        // After the last of the equals comes the first.
        let next = *equal.unwrap_or(&first);
        self.sleepers.remove(&next);
        Some(next.1)
    }
}
