//! Puts back what a store has lost: from what a node last saw, or from the win that it holds.
//!
//! The store may have forgotten a later run too, so each loss starts a hold. Only an [`expiry`] is no loss.

use super::claim::Claim;
use super::next_run::left_undone;
use super::tally;
use crate::record::Record;
use crate::record::plan::{Cron, Plan, Policy, Schedule};
use crate::record::time::Micros;
use crate::record::win::Win;

/// What a node last saw in a record.
#[derive(Debug, Default)]
pub(crate) struct Seen {
    pub fence: u64,
    pub ticks: Option<SeenTicks>,
}

/// What a `cron` job owed.
#[derive(Debug, Clone, Default)]
pub(crate) struct SeenTicks {
    due: Micros,
    first_tick: Option<Micros>,
    /// The latest tick that had been taken, which no change of schedule may owe again.
    last_tick: Option<Micros>,
    /// The last run, if its work was owed again. Boxed, as that is rare.
    unfinished: Option<Box<Win>>,
}

/// All that a winner wrote.
#[derive(Debug, Clone)]
pub(crate) struct Held {
    pub win: Win,
    pub plan: Option<Plan>,
    pub policy: Policy,
    pub ttl: Micros,
}

impl Seen {
    /// Whether the store has lost state. Before the first win, a later first tick shows that a new
    /// node has replaced the lost record with one that does not owe the tick that this node saw.
    pub fn is_ahead_of(&self, record: &Record) -> bool {
        let first_tick = self.ticks.as_ref().and_then(|ticks| ticks.first_tick);
        let lacks = |tick| record.fence == 0 && record.first_tick.is_none_or(|first| first > tick);
        self.fence > record.fence || first_tick.is_some_and(lacks)
    }
}

impl SeenTicks {
    /// Also gives the calendar that they hold for.
    pub fn of(record: &Record, now: Micros) -> Option<(&str, Self)> {
        let Cron { text, due, .. } = record.cron()?;
        let undone = left_undone(record, record.policy, now).and(record.win.as_ref());
        let unfinished = undone.cloned().map(Box::new);
        let last_tick = record.tally.last_tick.max(record.win.as_ref().and_then(|last| last.tick));
        Some((text, Self { due: *due, first_tick: record.first_tick, last_tick, unfinished }))
    }
}

pub(super) fn from_memory(record: &mut Record, claim: &Claim, seen: &Seen, now: Micros) {
    let is_lost = seen.is_ahead_of(record) || (claim.hold_if_missing && record.is_blank());
    if !is_lost {
        return;
    }
    start_hold(record, claim.ttl(), now);
    if let (Some(calendar), Some(ticks)) = (claim.options.calendar(), &seen.ticks) {
        // The node has seen a later record than the store's, so it knows better which run is owed.
        match &ticks.unfinished {
            Some(run) if record.win.as_ref().is_some_and(|last| last.fence >= run.fence) => {}
            Some(run) => supersede(record, Win::clone(run)),
            None => {
                record.win.iter_mut().for_each(Win::make_final);
                tally::count_latest(record, true, &mut Vec::new());
            }
        }
        record.plan = Some(Plan {
            schedule: Schedule::Cron(Cron::new(calendar.as_str(), ticks.due)),
            ttl: claim.ttl(),
        });
        record.first_tick = ticks.first_tick;
        record.tally.last_tick = record.tally.last_tick.max(ticks.last_tick);
    }
    record.raise_fence(record.fence.max(seen.fence));
}

pub(super) fn own_win(record: &mut Record, held: &Held, now: Micros) {
    let mut win = held.win.clone();
    if record.fence > win.fence || record.win.as_ref().is_some_and(|last| last.fence >= win.fence) {
        return;
    }
    start_hold(record, held.ttl, now);
    // If a rival has succeeded at the same tick meanwhile, this run needs no further attempt.
    let has_done_it =
        |other: &Win| other.succeeded() && win.tick.is_some() && other.tick == win.tick;
    if record.win.as_ref().is_some_and(has_done_it) {
        win.make_final();
    }
    record.orders.triggered.take_if(|ordered| win.used_trigger && *ordered <= win.at);
    record.orders.reruns.retain(|rerun| !win.is_rerun || win.tick != Some(rerun.tick));
    supersede(record, win);
    (record.plan, record.policy) = (held.plan.clone(), held.policy);
}

/// Installs a win that the store had lost. How the win before it ended was lost too, so that is no failure.
fn supersede(record: &mut Record, win: Win) {
    tally::count_latest(record, true, &mut Vec::new());
    record.install(win);
}

fn start_hold(record: &mut Record, ttl: Micros, now: Micros) {
    record.hold = record.hold.max(Some(now + ttl));
    record.orders.is_forgotten = false;
}

/// When a record that expires may go: `retention` after the last thing that it waits for.
pub(crate) fn expiry(record: &Record, retention: Micros, now: Micros) -> Micros {
    let win = record.win.as_ref().map(|win| win.term_closes().max(win.until));
    let vote = record.vote.as_ref().map(|vote| vote.closes);
    let due = record.schedule().and_then(Schedule::due);
    let again = left_undone(record, record.policy, now).map(|next| next.not_before);
    let last_deadline =
        [win, vote, due, again, record.hold].into_iter().flatten().fold(now, Micros::max);
    last_deadline + record.cron().and(record.policy.backfill).unwrap_or(0) + retention
}
