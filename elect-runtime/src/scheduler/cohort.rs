//! The nodes that have the same list, and which of them asks about each entry.
//!
//! Each node scores each entry by a hash of the two, and the highest scores go first. So when one of 30
//! nodes leaves, only its own entries move, and they spread over all the others.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use crate::record::roster::Member;
use crate::record::time::Micros;

/// The same in every process of one build. Builds that hash differently have different digests too.
pub(super) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Calls when the entry is due.
    First,
    /// Checks a little later, and watches the run.
    Second,
    /// Calls when it has nothing else to do, as all the nodes before it are behind.
    Helper,
}

#[derive(Clone, Copy, PartialEq)]
struct Peer {
    seat: u32,
    is_behind: bool,
}

#[derive(Default)]
pub(super) struct Cohort {
    seat: u32,
    /// Of the hashes of all jobs that the entries call. It covers keys and options, as one function may
    /// make other keys on another node, from its region for instance.
    sum: u64,
    /// Counts the digests so far.
    version: u32,
    digest: Option<u64>,
    /// Nodes read a list at different moments. So for a while, the entries that a change has left alone
    /// are still shared with the nodes that have the digest before it.
    previous: Option<(u64, Micros)>,
    /// The other nodes with this digest, and those with either.
    exact: Vec<Peer>,
    near: Vec<Peer>,
}

impl Cohort {
    pub fn new(seat: u32) -> Self {
        Self { seat, ..Self::default() }
    }

    /// Gives the version of the first digest that will have the job.
    pub fn add(&mut self, job: u64) -> u32 {
        self.sum = self.sum.wrapping_add(job);
        self.version + 1
    }

    pub fn remove(&mut self, job: u64) {
        self.sum = self.sum.wrapping_sub(job);
    }

    pub fn has_changed(&self) -> bool {
        self.digest.unwrap_or(0) != self.sum
    }

    /// Takes the jobs that there are now for the list, and gives whether they have changed. The last
    /// digest counts until `until`.
    pub fn settle(&mut self, until: Micros) -> bool {
        let has_changed = self.has_changed();
        if has_changed {
            self.previous = self.digest.replace(self.sum).map(|last| (last, until));
            self.version += 1;
        }
        has_changed
    }

    pub fn digests(&mut self, now: Micros) -> Vec<u64> {
        self.previous.take_if(|(_, until)| *until <= now);
        self.digest.into_iter().chain(self.previous.map(|(last, _)| last)).collect()
    }

    /// Gives whether that has changed any peer.
    pub fn meet(&mut self, roster: &[Member]) -> bool {
        let with = |digests: [Option<u64>; 2]| -> Vec<_> {
            let peer = |member: &Member| {
                let is_wanted = |digest: &u64| digests.contains(&Some(*digest));
                let list = member.lists.iter().find(|it| it.digests.iter().any(is_wanted))?;
                Some(Peer { seat: member.seat, is_behind: list.is_behind })
            };
            roster.iter().filter(|it| it.seat != self.seat).filter_map(peer).collect()
        };
        let peers =
            (with([self.digest, None]), with([self.digest, self.previous.map(|(last, _)| last)]));
        let has_changed = (&self.exact, &self.near) != (&peers.0, &peers.1);
        (self.exact, self.near) = peers;
        has_changed
    }

    /// This node's role for an entry of that rank, whose jobs came with that version.
    pub fn role(&self, rank: u64, version: u32) -> Option<Role> {
        let peers = match version.cmp(&self.version) {
            std::cmp::Ordering::Less => &self.near[..],
            std::cmp::Ordering::Equal => &self.exact,
            std::cmp::Ordering::Greater => &[],
        };
        let own = hash((rank, self.seat));
        let mut before = peers.iter().filter(|peer| hash((rank, peer.seat)) > own);
        match (before.next(), before.next()) {
            (None, _) => Some(Role::First),
            (_, None) => Some(Role::Second),
            (Some(a), Some(b)) => {
                [a, b].into_iter().chain(before).all(|it| it.is_behind).then_some(Role::Helper)
            }
        }
    }
}
