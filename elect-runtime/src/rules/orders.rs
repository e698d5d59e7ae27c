//! What an operator does to a record. Each is safe to repeat, and an `Err` says why it is refused.

use super::advance::{advance, after, credit_unscheduled_run, list_ticks_away};
use super::claim::Event;
use super::next_run::{Terms, decide, left_undone};
use super::{jumps, pace, tally};
use crate::record::missed::Stretch;
use crate::record::plan::{Cron, Pace, Schedule};
use crate::record::time::Micros;
use crate::record::win::{Reason, Win};
use crate::record::{Invalid, Orders, Record, Rerun, Tally};

pub(crate) const MOST_RERUNS: usize = 100;
pub(crate) const NO_CALENDAR: &str =
    "this build of elect cannot read its schedule, and may lack the feature `cron`";

/// Brings a record up to date as the next call will, but for the caller's own options.
pub(crate) fn refresh(record: &mut Record, now: Micros, events: &mut Vec<Event>) {
    credit_unscheduled_run(record, events);
    list_ticks_away(record, now);
    if record.held_until(now).is_none() {
        advance(record, now, events);
    }
    tally::settle(record, Terms::of(record, now).policy, now, events);
}

pub(crate) fn pause(record: &mut Record, now: Micros) {
    // A trigger adds nothing to an `always` job that is not paused, and must not restart it now.
    if record.orders.paused.is_none() && record.schedule() == Some(&Schedule::Always) {
        record.orders.triggered = None;
    }
    record.orders.paused.get_or_insert(now);
    record.orders.is_pause_restored = false;
}

/// Moves the schedule past the ticks or periods that fell in the pause, unless `backfill` owes them.
pub(crate) fn resume(
    record: &mut Record,
    now: Micros,
    events: &mut Vec<Event>,
) -> Result<(), String> {
    let Some(paused) = record.orders.paused else { return Ok(()) };
    let calendar = record.cron().map(|cron| cron.calendar().ok_or(NO_CALENDAR)).transpose()?;
    credit_unscheduled_run(record, events);
    list_ticks_away(record, now);
    advance(record, now, events);
    if let Some(period) = record.period().filter(|period| period.due <= now) {
        let latest = now - (now - period.due) % period.length.max(1);
        if latest >= paused {
            record.set_due(latest + period.length);
            record.win.iter_mut().for_each(Win::make_final);
        }
    }
    if let Some((calendar, cron)) = calendar.zip(record.cron())
        && record.policy.backfill.is_none()
        && calendar.latest(now).is_some_and(|latest| latest >= paused.max(cron.due))
    {
        record.set_due(after(&calendar, now));
    }
    (record.orders.paused, record.orders.resumed) = (None, Some(now));
    record.orders.is_pause_restored = false;
    Ok(())
}

pub(crate) fn trigger(record: &mut Record, now: Micros) {
    record.orders.triggered.get_or_insert(now);
}

/// The fence of the last run of the work that a trigger began, once that is over. The trigger was given
/// when the record's fence was `before`. The history must have been loaded.
pub(crate) fn end_of_trigger(
    record: &Record,
    before: u64,
    now: Micros,
) -> Result<Option<u64>, String> {
    let mut since =
        record.past.iter().rev().chain(&record.win).filter(|run| run.fence > before).peekable();
    let Some(mut last) = since.next() else {
        return record
            .orders
            .triggered
            .map(|_| None)
            .ok_or_else(|| "its trigger is gone, and it has not run".into());
    };
    while let Some(next) = since.next_if(|run| run.reason.continues()) {
        last = next;
    }
    // In a pause no further attempt starts.
    let goes_on =
        left_undone(record, record.policy, now).is_some() && record.orders.paused.is_none();
    Ok(Some(last.fence).filter(|_| since.peek().is_some() || !(last.is_running(now) || goes_on)))
}

/// Orders the ticks from `first` to `last`, and gives how many they are. The record must have been
/// refreshed, here and for the next three.
pub(crate) fn trigger_ticks(
    record: &mut Record,
    [first, last]: [Micros; 2],
    now: Micros,
) -> Result<usize, String> {
    let calendar = cron(record)?.calendar().ok_or(NO_CALENDAR)?;
    if last < first {
        return Err(format!("the last tick, {}, is before the first", calendar.format_time(last)));
    }
    let ticks = std::iter::successors(Some(first), |tick| calendar.next(*tick))
        .take_while(|tick| *tick <= last);
    ticks
        .map(|tick| trigger_tick(record, tick, now))
        .try_fold(0, |count, ordered| ordered.map(|()| count + 1))
}

pub(crate) fn trigger_tick(record: &mut Record, tick: Micros, now: Micros) -> Result<(), String> {
    let cron = cron(record)?;
    let calendar = cron.calendar().ok_or(NO_CALENDAR)?;
    let (before, time) = (calendar.latest(tick), calendar.format_time(tick));
    if before != Some(tick) && !record.missed.contains(tick) {
        let nearest: Vec<_> = before
            .into_iter()
            .chain(calendar.next(tick))
            .map(|it| calendar.format_time(it))
            .collect();
        return Err(format!(
            "{time} is not one of its ticks: the nearest are {}",
            nearest.join(" and ")
        ));
    }
    let unfinished = record.running(now).map(|run| run.tick);
    let unfinished = unfinished.or(left_undone(record, record.policy, now).map(|next| next.tick));
    if tick > now {
        Err(format!("the tick {time} has not come yet"))
    } else if unfinished == Some(Some(tick)) {
        Err(format!("the tick {time} is running, or waits for its next attempt"))
    } else if tick < cron.due {
        add_reruns(record, &[tick], now)
    } else if decide(record, Terms::of(record, now), now)
        .next_run()
        .is_some_and(|it| it.reason != Reason::Trigger)
    {
        Err(format!("the tick {time} is still owed, and will run by itself"))
    } else {
        Err(format!("the tick {time} waits for the end of a pause: resume the job first"))
    }
}

/// Gives how many ticks it has ordered. It leaves out those that may have run.
pub(crate) fn trigger_missed(record: &mut Record, now: Micros) -> Result<usize, String> {
    cron(record)?;
    let in_progress =
        record.running(now).is_some() || left_undone(record, record.policy, now).is_some();
    let busy = record.win.as_ref().filter(|_| in_progress).and_then(|last| last.tick);
    let stretches = record.missed.0.iter().filter(|it| it.can_be_rerun());
    let ticks = stretches.flat_map(Stretch::ticks).filter(|tick| Some(*tick) != busy);
    let ticks: Vec<_> = ticks.take(MOST_RERUNS + 1).collect();
    add_reruns(record, &ticks, now).map(|()| ticks.len())
}

pub(crate) fn dismiss(record: &mut Record, now: Micros) {
    (record.tally.failure, record.orders.is_pause_restored) = (None, false);
    record.invalid.iter_mut().for_each(|invalid| invalid.is_dismissed = true);
    record.waiting.take_if(|_| record.plan.is_none());
    // A job with only `key` that is late is taken to be called no more.
    if pace::deadline(record, now).is_some_and(|deadline| deadline < now) {
        record
            .pace
            .iter_mut()
            .for_each(|pace| **pace = Pace { first: now, last: now, ..Pace::default() });
    }
    record.missed.0.iter_mut().for_each(|ticks| ticks.is_dismissed = true);
}

fn cron(record: &Record) -> Result<&Cron, String> {
    record.cron().ok_or_else(|| "it has no ticks, as it is not a `cron` job".into())
}

fn add_reruns(record: &mut Record, ticks: &[Micros], now: Micros) -> Result<(), String> {
    for &tick in ticks {
        record.orders.add_rerun(Rerun { tick, attempt: 1, not_before: now });
    }
    if record.orders.reruns.len() > MOST_RERUNS {
        return Err(format!(
            "at most {MOST_RERUNS} ticks can wait to be run again: order fewer at a time"
        ));
    }
    Ok(())
}

/// Has the next renewal of the run with this fence refused, if that run is in progress. Deleting the
/// record instead would let a rival start beside it.
pub(crate) fn revoke(record: &mut Record, fence: u64, now: Micros) -> bool {
    let run = record.win.as_mut().filter(|win| win.fence == fence && win.is_running(now));
    run.map(|run| run.is_revoked = true).is_some()
}

pub(crate) fn retire(record: &mut Record, now: Micros) {
    if record.is_a_job() {
        record.orders.retired.get_or_insert(now);
    }
}

/// Says why a scheduler cannot call the job, or with no reason, that it can again. Gives whether an
/// operator has dismissed the fault.
pub(crate) fn mark_invalid(record: &mut Record, reason: Option<&str>, now: Micros) -> bool {
    // A failing list's error may vary, but a tenant's new reason is a new mistake.
    let known =
        record.invalid.take().filter(|it| !record.has_scheduler || Some(&*it.reason) == reason);
    let (since, is_dismissed) = known.map_or((now, false), |it| (it.since, it.is_dismissed));
    record.invalid =
        reason.map(|reason| Invalid { reason: reason.to_owned(), since, is_dismissed }.into());
    (record.orders.is_forgotten, record.orders.retired) = (false, None);
    is_dismissed
}

/// Leaves only a marker. Its higher fence keeps nodes from taking the rest for lost state.
pub(crate) fn forget(record: &mut Record, force: bool, now: Micros) -> Result<(), String> {
    let running = record.running(now);
    match running.map(|run| (run, jumps::lease_is_ahead(record, run, now))) {
        Some((run, false)) => {
            return Err(format!("it is running on {}: wait, or release it first", run.node));
        }
        Some((_, true)) if !force => {
            return Err(
                "it has a lease from the future: if no node is running it, force the order".into(),
            );
        }
        _ => {}
    }
    // A run may still be alive, even one that the store has lost. The hold lasts until its next renewal fails.
    let lease = jumps::longest_ttl(record).map(|ttl| now + ttl);
    let is_ahead = force || jumps::ahead_by(record, None, now).is_some();
    let hold = if is_ahead {
        lease.filter(|_| running.is_some() || record.held_until(now).is_some())
    } else {
        record.held_until(now)
    };
    *record = Record {
        fence: (record.fence + 1).max(now),
        hold,
        orders: Orders {
            is_forgotten: true,
            resumed: record.orders.paused.map(|_| now).or(record.orders.resumed),
            ..Orders::default()
        },
        tally: Tally { last_tick: Some(now), ..Tally::default() },
        ..Record::default()
    };
    Ok(())
}
