//! A scheduler's place on the roster, and when it renews that. A renewal also reads the bell, and is all
//! that an idle node asks of the store.

use std::time::Duration;

use elect_grammar::DEFAULT_TTL;

use crate::record::bell::Bell;
use crate::record::node::Node;
use crate::record::roster::{Member, Share};
use crate::record::time::{Micros, micros};

/// After this many renewals, one entry is read again, to find an order whose ring was lost.
const RENEWALS_FOR_A_VISIT: u32 = 6;

pub(super) struct Seat {
    pub number: u32,
    /// Empty if the roster cannot be read.
    pub roster: Vec<Member>,
    shortest_ttl: Option<Duration>,
    heard: Option<u64>,
    last_asked: Option<Micros>,
    is_asking: bool,
    /// The period that the latest renewal told the others of.
    promised: Micros,
    renewals: u32,
    failures: u32,
}

impl Seat {
    pub fn new(number: u32) -> Self {
        let (roster, shortest_ttl, heard, last_asked, is_asking, promised, renewals, failures) =
            Default::default();
        Self {
            number,
            roster,
            shortest_ttl,
            heard,
            last_asked,
            is_asking,
            promised,
            renewals,
            failures,
        }
    }

    /// Entries wait for this, or a ring could fall between their first call and the first reading.
    pub fn has_tried(&self) -> bool {
        self.heard.is_some() || self.failures > 0
    }

    pub fn met_ttl(&mut self, ttl: Option<Duration>) {
        self.shortest_ttl = self.shortest_ttl.into_iter().chain(ttl).min();
    }

    pub fn period(&self) -> Micros {
        micros(self.shortest_ttl.unwrap_or(DEFAULT_TTL))
    }

    /// `None` during a renewal. The members take turns in the order of their seats, so that their writes
    /// do not meet. One that `has_news` for the others does not wait for its turn.
    pub fn next_renewal(&self, has_news: bool) -> Option<Micros> {
        let Some(last) = self.last_asked else { return Some(0).filter(|_| !self.is_asking) };
        let period = self.period();
        let place = self.roster.partition_point(|it| it.seat < self.number) as u64;
        let phase = period / self.roster.len().max(1) as u64 * place;
        // A clock that is set back a little must not bring the same turn again.
        let after = last + period / 100;
        let turn = after + period - (after + period - phase) % period;
        let is_urgent = self.failures == 0 && (has_news || period != self.promised);
        let soon = last + period.min(self.promised) / 10;
        Some(if is_urgent { turn.min(soon) } else { turn }).filter(|_| !self.is_asking)
    }

    /// Gives the change that renews the seat, which returns what [`Bell::renew`] does.
    pub fn begin_renewal(
        &mut self,
        node: &Node,
        lists: Vec<Share>,
        now: Micros,
    ) -> impl FnMut(&mut Bell, Micros) -> Renewed + use<> {
        (self.last_asked, self.is_asking, self.promised) = (Some(now), true, self.period());
        let (release, lifetime, heard) =
            (env!("CARGO_PKG_VERSION").to_owned(), self.promised * 3 / 2, self.heard);
        let mut member =
            Member { node: node.clone(), seat: self.number, release, until: 0, heard: 0, lists };
        move |bell, now| {
            (member.until, member.heard) = (now + lifetime, heard.unwrap_or(bell.rings));
            let was_listed = bell.roster.iter().any(|it| it.seat == member.seat);
            let tones = bell.renew(&member, now).filter(|_| heard.is_some());
            Renewed { tones, was_listed, rings: bell.rings, roster: bell.roster.clone() }
        }
    }

    /// Gives whether an entry is to be visited.
    pub fn renewed(&mut self, renewed: &Renewed, asked: Micros) -> bool {
        // After the roster is lost, the others need a period to come back. Meanwhile this node would take
        // itself for the first of every entry.
        if renewed.was_listed || self.roster.is_empty() {
            self.roster.clone_from(&renewed.roster);
        }
        (self.heard, self.last_asked, self.is_asking, self.failures) =
            (Some(renewed.rings), Some(asked), false, 0);
        self.renewals += 1;
        self.renewals.is_multiple_of(RENEWALS_FOR_A_VISIT)
    }

    /// Gives whether the renewal before this one worked. After two failures, any member may be gone.
    pub fn failed(&mut self) -> bool {
        (self.is_asking, self.failures) = (false, self.failures.saturating_add(1));
        if self.failures > 1 {
            self.roster.clear();
        }
        self.failures == 1
    }
}

/// What a renewal has shown.
pub(super) struct Renewed {
    /// `None` if any order may have been missed.
    pub tones: Option<Vec<u32>>,
    was_listed: bool,
    rings: u64,
    roster: Vec<Member>,
}
