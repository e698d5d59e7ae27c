//! Writes a caller's schedule into the record: for a new job, after a deploy, or in a conflict.

use elect_grammar::{Calendar, Due};

use super::advance::{after, drop_ticks, nearest, tick_taken};
use super::claim::{Caller, Claim, Event};
use super::next_run::starts;
use crate::record::Record;
use crate::record::missed::{MissReason, Stretch};
use crate::record::plan::{Change, Cron, Period, Plan, Schedule};
use crate::record::time::{Micros, micros};

pub(super) fn adopt(record: &mut Record, claim: &Claim, now: Micros, events: &mut Vec<Event>) {
    let Some(policy) = claim.policy() else { return };
    (record.pace, record.invalid) = (None, None);
    let scheduler = scheduler_of(claim);
    record.has_scheduler |= scheduler.is_some();
    if let Some(runner) = claim.runner.filter(|runner| record.runner != *runner) {
        let before = std::mem::replace(&mut record.runner, runner.to_owned());
        let change =
            Change::after(record.runner_change.as_deref(), [&before, runner], scheduler, now);
        record.runner_change = Some(change.into()).filter(|_| !before.is_empty());
    }
    let had_backfill = std::mem::replace(&mut record.policy, policy).backfill.is_some();
    let schedule = match (&claim.options.due, record.schedule()) {
        (Due::Cron { calendar, .. }, Some(Schedule::Cron(old)))
            if old.text == calendar.as_str() =>
        {
            // A node with other rules for the zone may have stored the tick an hour off.
            record.set_due(nearest(calendar, old.due));
            return agree(record, claim);
        }
        (Due::Cron { calendar, .. }, _) => {
            Schedule::Cron(Cron::new(calendar.as_str(), first_tick(record, claim, calendar, now)))
        }
        (Due::OncePer(length), _) => {
            let length = micros(*length);
            // The first win starts the periods. A new length counts from the last win.
            let due = match &record.win {
                Some(last) => last.at + length,
                None if claim.may_start => return record.plan = None,
                None => now,
            };
            let same = record.period().filter(|period| period.length == length);
            Schedule::OncePer(same.unwrap_or(Period { length, due }))
        }
        (Due::Always, _) => Schedule::Always,
        _ => Schedule::Once,
    };
    if record.schedule() == Some(&schedule) {
        agree(record, claim);
    } else {
        replace(record, Plan { schedule, ttl: claim.ttl() }, scheduler, had_backfill, now, events);
    }
}

fn scheduler_of<'a>(claim: &Claim<'a>) -> Option<&'a str> {
    (claim.caller == Caller::Scheduler).then(|| claim.node.id())
}

/// A conflict is over when the node whose schedule was replaced has the new one too.
fn agree(record: &mut Record, claim: &Claim) {
    let is_overruled = |it: &&mut Change| it.nodes[0].as_deref() == Some(claim.node.id());
    if let Some(change) = record.change.as_deref_mut().filter(is_overruled) {
        change.conflict_since = None;
    }
}

/// Whether a tick of the new schedule stands for a run of the old one, given how far `apart` the two are
/// and the `gap` between runs.
fn is_same_run(apart: Micros, gap: Micros) -> bool {
    apart <= gap / 4
}

/// The first tick that a calendar owes, when the record has another schedule or none.
///
/// Say that `0 6 1 * *` becomes `0 0 1 * *` at 03:00 on the 1st. The run of 06:00 was due, and the
/// one before it was a month earlier. The new schedule's 00:00 is earlier by less than a quarter of
/// that month, so it stands for the same run, and is owed.
fn first_tick(record: &Record, claim: &Claim, calendar: &Calendar, now: Micros) -> Micros {
    let latest = calendar.latest(now).unwrap_or(0);
    // A job owes nothing from before its first call, but a timer may fire a little after its tick.
    let is_meant = now - latest < claim.ttl() && early_for(claim, calendar, now).is_none();
    // A tick that is already past `catch_up` was never owed, so it must not show as missed.
    let start = || starts(&Cron::new(calendar.as_str(), latest), record.policy, latest);
    let is_in_time = record.policy.catch_up.is_none_or(|limit| now <= start() + limit);
    let for_new_job = if is_meant && is_in_time { latest } else { after(calendar, now) };
    let due_and_gap = match record.schedule() {
        Some(Schedule::Cron(old)) => {
            Some((old.due, old.tick_before_due().map_or(0, |before| old.due - before)))
        }
        Some(Schedule::OncePer(period)) => Some((period.due, period.length)),
        _ => None,
    };
    let tick = due_and_gap.map_or(for_new_job, |(due, gap)| match calendar.latest(due.min(now)) {
        Some(tick) if is_same_run(due - tick, gap) => tick,
        _ if due <= now => after(calendar, due),
        _ => for_new_job,
    });
    let taken = record.win.as_ref().and_then(|last| tick_taken(last, calendar, claim.ttl()));
    let taken = taken.max(record.tally.last_tick);
    taken.map_or(tick, |taken| tick.max(tick_after(taken, record.cron(), calendar)))
}

/// The new calendar's first tick after one that the `old` calendar has run.
///
/// Say that `0 2 * * *` becomes `5 2 * * *` at 02:02. Today's 02:05 follows the run of 02:00 by less than
/// a quarter of either schedule's gap, so it stands for that run, and the next is tomorrow's.
fn tick_after(taken: Micros, old: Option<&Cron>, calendar: &Calendar) -> Micros {
    let next = after(calendar, taken);
    let old_gap =
        old.and_then(|old| Some(old.due - old.tick_before_due().filter(|it| *it >= taken)?));
    let gap = old_gap.unwrap_or(0).min(next.saturating_sub(calendar.latest(taken).unwrap_or(0)));
    if is_same_run(next.saturating_sub(taken), gap) { after(calendar, next) } else { next }
}

/// The tick that a timer means if it fires a little early. A scheduler comes back for it instead.
pub(super) fn early_for(claim: &Claim, calendar: &Calendar, now: Micros) -> Option<Micros> {
    let (start, latest, next) = (claim.start.latest, calendar.latest(now)?, after(calendar, now));
    let is_early = next.abs_diff(start) < latest.abs_diff(start).min(claim.ttl());
    (is_early && claim.caller == Caller::Direct).then_some(next)
}

fn replace(
    record: &mut Record,
    plan: Plan,
    scheduler: Option<&str>,
    had_backfill: bool,
    now: Micros,
    events: &mut Vec<Event>,
) {
    let (to, due) = (plan.schedule.to_string(), plan.schedule.due());
    let from = record.schedule().map(Schedule::to_string);
    if let Some((old, calendar)) = record.cron().and_then(|old| Some((old, old.calendar()?))) {
        // The ticks that were owed are lost, but for those that the new schedule runs in their place.
        let end = match &plan.schedule {
            _ if due.is_some_and(|due| due > now) => now + 1,
            Schedule::Cron(_) => 0,
            _ => calendar.latest(now).unwrap_or(0),
        };
        let end =
            record.orders.paused.filter(|_| !had_backfill).map_or(end, |paused| paused.min(end));
        let lost = Stretch::between(&calendar, old.due, end, MissReason::ScheduleChanged);
        drop_ticks(record, lost, events);
    }
    record.plan = Some(plan);
    let from = from.or_else(|| record.win.as_ref().map(|_| "none".to_owned()));
    let Some(from) = from.filter(|from| *from != to) else { return };
    let change = Change::after(record.change.as_deref(), [&from, &to], scheduler, now);
    let is_conflict = change.conflict_since.is_some();
    record.change = Some(Box::new(change));
    events.push(Event::ScheduleChanged { from, to, due, is_conflict });
}
