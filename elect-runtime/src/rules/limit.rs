//! How the permits of a limit are leased to nodes.
//!
//! A node uses its permits for one run after another, and gives back those for which it has no work. So
//! that no node starves, a busy one also gives up a permit for each node that has waited for `ttl`.

use crate::record::node::Node;
use crate::record::time::Micros;
use crate::record::waiting::Stake;
use crate::record::{Record, Writing};

pub(crate) struct Demand<'a> {
    pub node: &'a Node,
    pub seat: u64,
    pub limit: u32,
    pub ttl: Micros,
    /// The permits that the node may be using. The record is made to show them, even if it has lost them.
    pub held: u32,
    pub wanted: u32,
    /// Whether the node has given a permit to a run since it last asked.
    pub has_passed_one: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Grant {
    pub permits: u32,
    /// How many of them to give up as runs end.
    pub to_yield: u32,
}

pub(crate) fn ask(record: &mut Record, demand: &Demand, now: Micros) -> Grant {
    let Demand { node, seat, limit, ttl, held, wanted, has_passed_one } = *demand;
    record.stakes.retain(|stake| stake.until > now);
    let place = record.stakes.iter().position(|stake| stake.seat == seat);
    let own = place.map(|place| record.stakes.remove(place));
    // A node that has just got or given up a permit goes to the back of the line.
    let in_line_since =
        own.as_ref().filter(|it| it.permits == held).and_then(|it| it.wants_since).unwrap_or(now);
    let waited_by = |time: Micros| {
        let ahead = record
            .stakes
            .iter()
            .filter(|it| it.wants_since.is_some_and(|since| since + ttl <= time));
        u32::try_from(ahead.count()).unwrap_or(u32::MAX)
    };
    let others = record.stakes.iter().fold(0, |sum: u32, stake| sum.saturating_add(stake.permits));
    let room = limit.saturating_sub(others);
    let permits = room.saturating_sub(waited_by(in_line_since)).min(wanted).max(held);
    let to_yield = permits.saturating_sub(room.saturating_sub(waited_by(now)));
    // A permit that has just come is used at least once.
    let to_yield = to_yield.min(held);

    if wanted > 0 {
        let wants_since =
            (wanted > permits).then_some(if permits == held { in_line_since } else { now });
        // Runs renew their own leases up to a third of `ttl` later than this, and must end first.
        let until = now + ttl * 7 / 5;
        // A node with no permit asks often, and writes only to keep its place in the line.
        let is_fresh = |it: &&Stake| permits == 0 && it.permits == 0 && it.until > now + ttl / 2;
        let until = own.as_ref().filter(is_fresh).map_or(until, |it| it.until);
        let stake = Stake { node: node.clone(), seat, permits, wants_since, until };
        record.stakes.insert(place.unwrap_or(record.stakes.len()), stake);
    }
    if permits > 0 {
        record.writing = Writing::Lease;
    }
    if has_passed_one {
        record.permit_passed = Some(now);
    }
    Grant { permits, to_yield }
}
