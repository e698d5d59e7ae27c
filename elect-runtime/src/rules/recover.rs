//! Puts back what a store has lost: from a node's copy of the record, or from the win that it holds.
//!
//! The store may have forgotten a later run too, so each loss starts a hold. Only an [`expiry`] is no loss.

use std::sync::Arc;

use super::advance::{after, drop_ticks};
use super::claim::{Claim, Event};
use super::next_run::{self, left_undone};
use super::tally;
use crate::record::missed::{MissReason, Stretch};
use crate::record::plan::{Cron, Plan, Policy, Schedule};
use crate::record::time::Micros;
use crate::record::win::{Reason, Win};
use crate::record::{Gap, Orders, Record};

/// A record as a node last saw it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Seen {
    pub fence: u64,
    pub written: Micros,
    pub at: Micros,
    pub paused: Option<Micros>,
    /// As JSON, which takes half the room. With no schedule and no pause, the fence is all that matters.
    pub head: Option<Arc<str>>,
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
    /// Takes in a reading of the record, unless that is older than the last one or has lost something.
    /// `state` is the record's JSON, which one in format 1 lacks.
    pub fn learn(&mut self, record: &Record, state: Option<&Arc<str>>, now: Micros) {
        if self.is_ahead_of(record) {
            return;
        }
        let spell = || serde_json::to_string(record).unwrap_or_default().into();
        let is_worth_keeping = record.plan.is_some() || record.orders.paused.is_some();
        self.head = is_worth_keeping.then(|| state.map_or_else(spell, Arc::clone));
        // Format 1 has no time of writing, so its reading has the present. A rival that is converting
        // the record may store an earlier time, which would then look like a lost write.
        self.written = state.map_or(self.written, |_| record.written);
        (self.fence, self.at) = (record.fence, now);
        self.paused = record.orders.paused;
    }

    /// Whether the node has seen a write that the record lacks.
    pub fn is_ahead_of(&self, record: &Record) -> bool {
        let is_in_gap = |gap: Gap| gap.from < self.written && self.written < gap.until;
        self.fence > record.fence
            || self.written > record.written
            || record.gap.is_some_and(is_in_gap)
            // Only `resume` and `forget` end a pause, whatever has been written since.
            || record.orders.paused.is_none() && self.paused > record.orders.resumed
    }
}

pub(super) fn from_memory(
    record: &mut Record,
    claim: &Claim,
    seen: &Seen,
    now: Micros,
    events: &mut Vec<Event>,
) {
    if claim.hold_if_missing && record.is_blank() {
        start_hold(record, now + claim.ttl());
    }
    if !seen.is_ahead_of(record) {
        return;
    }
    // A record that another node has made since knows when the loss was over. Otherwise that is now.
    let gap = record
        .gap
        .filter(|gap| gap.from < seen.written && seen.written < gap.until.min(record.written + 1));
    let until = gap.map_or(now, |gap| gap.until);
    start_hold(record, until + claim.ttl());
    let mut copy: Record =
        seen.head.as_deref().and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
    merge_orders(&mut record.orders, &copy.orders, seen.written);

    let is_newer =
        seen.fence > record.fence || seen.written > record.written || record.win.is_none();
    let followed_from = claim.start.earliest.saturating_sub(claim.trouble_for + claim.ttl());
    let unknown_until =
        if is_newer { followed_from.min(until) } else { until.saturating_sub(claim.ttl()) };
    list_what_may_have_run(&mut copy, record, seen.at, unknown_until, is_newer, events);
    if is_newer && copy.plan.is_some() {
        replace_head(record, copy, events);
    } else {
        add_to_head(record, copy, seen.fence > record.fence);
    }
    (record.fence, record.written) =
        (record.fence.max(seen.fence), record.written.max(seen.written));
    record.gap = Some(Gap { from: seen.written, until });
}

/// A trigger or a rerun is not put back, as another node may have obeyed it.
fn merge_orders(orders: &mut Orders, copy: &Orders, copied: Micros) {
    orders.resumed = orders.resumed.max(copy.resumed);
    if orders.paused.is_none() && copy.paused > orders.resumed {
        // An operator may have resumed the job after the copy was made.
        (orders.paused, orders.is_pause_restored) = (copy.paused, true);
    }
    orders.paused.take_if(|since| Some(*since) < orders.resumed);
    orders.is_pause_restored &= orders.paused.is_some();
    orders.triggered.take_if(|ordered| *ordered <= copied && copy.triggered.is_none());
    orders.reruns.retain(|it| it.not_before > copied || copy.reruns.contains(it));
}

/// Lists as unrecorded, in the copy, the work that other nodes may have done since it was seen. Say that a
/// node saw Monday's tick owed, and next calls on Friday: the ticks up to Thursday may all have run.
fn list_what_may_have_run(
    copy: &mut Record,
    record: &Record,
    seen_at: Micros,
    unknown_until: Micros,
    is_newer: bool,
    events: &mut Vec<Event>,
) {
    let latest = record.win.as_ref();
    let calendar = copy.cron().and_then(Cron::calendar);
    let due = next_run::due(copy, seen_at).or_else(|| calendar.as_ref()?.next(seen_at));
    let was_away = due.is_some_and(|due| due.max(seen_at) < unknown_until);
    let is_open = copy.running(seen_at).is_some()
        || (left_undone(copy, copy.policy, seen_at).is_some() && (was_away || !is_newer));
    if let Some(run) =
        copy.win.take_if(|run| is_open && latest.is_none_or(|it| it.fence != run.fence))
    {
        copy.tally.last_tick = copy.tally.last_tick.max(run.tick);
        let tick = run
            .tick
            .filter(|tick| !run.was_ordered() && latest.is_none_or(|it| it.tick != Some(*tick)));
        drop_ticks(
            copy,
            tick.map(|tick| tally::one_missed(copy, tick, MissReason::Unrecorded)),
            events,
        );
    }
    let Some((calendar, cron)) = calendar.zip(copy.cron()).filter(|_| was_away) else { return };
    // A tick's place in a `spread` may lie after the tick itself.
    let edge = calendar.latest(unknown_until).unwrap_or(0);
    let is_followed = next_run::starts(cron, copy.policy, edge) >= unknown_until;
    let end = if is_followed { edge } else { after(&calendar, edge) };
    let taken = latest.filter(|_| !is_newer).and_then(|last| last.tick);
    let end = [taken, copy.skips_ticks_from()].into_iter().flatten().fold(end, Micros::min);
    if let Some(ticks) = Stretch::between(&calendar, cron.due, end, MissReason::Unrecorded) {
        copy.set_due(after(&calendar, ticks.last));
        drop_ticks(copy, Some(ticks), events);
    }
}

/// For a copy that has seen later than the record.
fn replace_head(record: &mut Record, copy: Record, events: &mut Vec<Event>) {
    let undone =
        record.win.as_ref().filter(|last| last.reason == Reason::Due && last.ending.is_none());
    let taken = undone.and_then(|last| last.tick);
    let Record { plan, policy, win, mut tally, missed, change, runner, has_scheduler, .. } = copy;
    match win.filter(|win| record.win.as_ref().is_none_or(|last| last.fence <= win.fence)) {
        Some(win) if record.win.as_ref().is_some_and(|last| last.fence == win.fence) => {
            record.win = record.win.take().filter(|_| win.ending.is_none()).or(Some(win));
        }
        Some(win) => record.install(win),
        // Whatever became of the record's last run, the copy's tally has it.
        None => {
            record.win.iter_mut().for_each(Win::make_final);
            tally.has_latest = record.win.is_some();
        }
    }
    (record.plan, record.policy, record.tally, record.missed) = (plan, policy, tally, missed);
    (record.change, record.runner, record.has_scheduler) = (change, runner, has_scheduler);
    // The copy saw a win undone that the record still has. A tick that the record has taken stays taken.
    if let Some((tick, cron)) = taken.zip(record.cron()).filter(|(tick, cron)| *tick >= cron.due)
        && let Some(calendar) = cron.calendar()
    {
        drop_ticks(
            record,
            Stretch::between(&calendar, cron.due, tick + 1, MissReason::Unrecorded),
            events,
        );
        record.set_due(after(&calendar, tick));
    }
}

/// For a record that has had a run since the copy was made, or a copy with no schedule.
fn add_to_head(record: &mut Record, mut copy: Record, saw_later_run: bool) {
    match (&mut record.win, copy.win.clone()) {
        (Some(last), Some(seen)) if last.fence == seen.fence => {
            if last.ending.is_none() && seen.ending.is_some() {
                *last = seen;
            }
        }
        (Some(last), _) if saw_later_run => {
            last.make_final();
            tally::count_latest(record, true, &mut Vec::new());
        }
        _ => tally::count_latest(&mut copy, false, &mut Vec::new()),
    }
    let (tally, known) = (&mut record.tally, &copy.tally);
    tally.last_success = tally.last_success.max(known.last_success);
    tally.last_tick = tally.last_tick.max(known.last_tick);
    tally.has_run_once |= known.has_run_once;
    if let Some((cron, known)) = record.cron().zip(copy.cron()).filter(|(a, b)| a.text == b.text) {
        record.set_due(cron.due.max(known.due));
    }
    copy.missed.0.into_iter().for_each(|ticks| record.missed.add(ticks));
}

pub(super) fn own_win(record: &mut Record, held: &Held, now: Micros) {
    let mut win = held.win.clone();
    if record.fence > win.fence || record.win.as_ref().is_some_and(|last| last.fence >= win.fence) {
        return;
    }
    start_hold(record, now + held.ttl);
    if record.gap.is_none_or(|gap| gap.until <= win.at) {
        record.gap = Some(Gap { from: record.written.min(win.at - 1), until: now });
    }
    // If a rival has succeeded at the same tick meanwhile, this run needs no further attempt.
    let has_done_it =
        |other: &Win| other.succeeded() && win.tick.is_some() && other.tick == win.tick;
    if record.win.as_ref().is_some_and(has_done_it) {
        win.make_final();
    }
    record.orders.triggered.take_if(|ordered| win.used_trigger && *ordered <= win.at);
    record.orders.reruns.retain(|rerun| !win.is_rerun || win.tick != Some(rerun.tick));
    // How the win before this one ended was lost too, so that is no failure.
    tally::count_latest(record, true, &mut Vec::new());
    // A rival's copy may have listed the tick as unrecorded.
    win.tick.filter(|_| !win.was_ordered()).into_iter().for_each(|tick| record.missed.remove(tick));
    record.install(win);
    (record.plan, record.policy) = (held.plan.clone(), held.policy);
}

/// Say that Monday's tick runs, the store forgets that, and a new node wins Monday again. A third node then
/// puts back the tally that it saw. If the new node's win is undone now, Monday must not be owed again.
pub(super) fn may_have_run_before_loss(record: &Record, tick: Micros) -> bool {
    record.tally.last_tick >= Some(tick)
        && record.gap.is_some_and(|gap| gap.from > 0 && gap.until >= tick)
}

fn start_hold(record: &mut Record, until: Micros) {
    record.hold = record.hold.max(Some(until));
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
