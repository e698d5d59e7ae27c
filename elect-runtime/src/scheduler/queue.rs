//! The sleeping entries of one group, and which of them goes next.
//!
//! Ordered entries go first, then those that are due, by this node's role, and last those that are only
//! to be read. Within each line, the one that has waited longest goes first.
//!
//! When thousands share a tick, nodes that ask about the same entries should not all try the same ones.
//! So after a win a node goes on to the next entry in the order that all nodes share, and after a loss it
//! jumps to a random place. Each slot of each node then works through a stretch of its own, until it
//! reaches where another began.

use std::collections::{BTreeSet, VecDeque};
use std::hash::Hash;

use super::cohort::hash;
use crate::record::time::Micros;

pub(super) type Key = std::sync::Arc<str>;

/// Names an entry, and gives it a place in an order that all nodes of one build share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id {
    pub rank: u64,
    /// The entries of one `each` are a group, and all other jobs are one more.
    pub group: usize,
    /// Tells apart the entries of a group that have one rank.
    pub serial: usize,
}

impl Id {
    pub fn new(group: usize, item: &impl Hash, serial: usize) -> Self {
        Self { rank: hash(item), group, serial }
    }

    /// A place in the order, just before the entries of that rank.
    pub const fn place(rank: u64) -> Self {
        Self { rank, group: 0, serial: 0 }
    }
}

/// In the order in which they are served.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Line {
    Ordered,
    First,
    Second,
    Helper,
    ToRead,
}

pub(super) struct Queue {
    lines: [BTreeSet<(Micros, Id)>; 5],
    /// Entries that this node has just won, and not yet gone on from.
    wins: VecDeque<Id>,
    random: fastrand::Rng,
}

impl Queue {
    pub fn new(random: fastrand::Rng) -> Self {
        Self { lines: Default::default(), wins: VecDeque::new(), random }
    }

    pub fn insert(&mut self, (line, wake): (Line, Micros), id: Id) {
        self.lines[line as usize].insert((wake, id));
    }

    pub fn remove(&mut self, (line, wake): (Line, Micros), id: Id) {
        self.lines[line as usize].remove(&(wake, id));
    }

    pub fn won(&mut self, id: Id) {
        self.wins.push_back(id);
    }

    /// The earliest wake in this line and those before it.
    pub fn first_wake(&self, last: Line) -> Option<Micros> {
        self.lines[..=last as usize].iter().filter_map(|line| Some(line.first()?.0)).min()
    }

    /// The entry to call now, from this line or one after it.
    pub fn next_due(&mut self, first: Line, now: Micros) -> Option<Id> {
        let mut lines = self.lines[first as usize..].iter();
        let Some((line, oldest)) =
            lines.find_map(|line| Some((line, line.first().filter(|it| it.0 <= now)?)))
        else {
            // With every slot taken only `ToRead` is asked for, and the wins still count.
            self.wins.retain(|_| first == Line::ToRead);
            return None;
        };
        let place = self.wins.pop_front().unwrap_or_else(|| Id::place(self.random.u64(..)));
        let equal = line.range((oldest.0, place)..).next().filter(|next| next.0 == oldest.0);
        // After the last of the equals comes the first.
        Some(equal.unwrap_or(oldest).1)
    }
}
