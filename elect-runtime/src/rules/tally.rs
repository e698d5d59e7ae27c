//! Takes runs that are over into the record's tally, and into its list of missed ticks.
//!
//! A win is counted only when another takes its place or an operator asks, as until then its node
//! may yet report a success.

use super::claim::Event;
use super::next_run::left_undone;
use crate::record::ending::Ending;
use crate::record::missed::{MissReason, MissedTicks};
use crate::record::plan::{Cron, Policy, Schedule};
use crate::record::record::{Failure, Record};
use crate::record::time::Micros;
use crate::record::win::{Kind, Reason, Win};

/// Whether an older release has made changes that only the history explains.
pub(crate) fn needs_history(record: &Record) -> bool {
    let is_behind = record.tally.counted < record.archived;
    let is_hidden = record.cron().is_some() || record.last_success().is_none();
    let is_moved = record.cron().is_some_and(|cron| cron.moved_from.is_some());
    !record.has_history && (is_moved || (is_behind && is_hidden && record.plan.is_some()))
}

/// Counts the wins of older releases, and lists the ticks that they passed with no run.
pub(crate) fn catch_up(record: &mut Record) {
    // A later success has taken this one's note, and with it the tick.
    let is_latest = !record.win.as_ref().is_some_and(Win::succeeded);
    if let Some(success) = record.success.clone().filter(|_| is_latest) {
        count_success(record, &success);
    }
    if !record.has_history {
        return;
    }
    let uncounted = usize::try_from(record.archived.saturating_sub(record.tally.counted));
    let uncounted = uncounted.unwrap_or(usize::MAX);
    let wins: Vec<_> =
        record.win.iter().chain(record.past.iter().take(uncounted)).cloned().collect();
    list_skipped_ticks(record, &wins, wins.len() > uncounted);
    for pair in wins.windows(2).rev() {
        count(record, &pair[1], pair[0].reason.continues(), MissReason::Failed);
    }
    record.tally.counted = record.tally.counted.max(record.archived);
}

/// `wins` are newest first. If they are not all there, ticks before the oldest may have run.
fn list_skipped_ticks(record: &mut Record, wins: &[Win], are_all_there: bool) {
    let Some(cron) = record.cron().cloned() else { return };
    let Some((mut from, calendar)) = cron.moved_from.zip(cron.calendar()) else { return };
    let mut reason = if are_all_there { MissReason::Skipped } else { MissReason::Unrecorded };
    let taken =
        wins.iter().rev().filter(|win| win.reason == Reason::Due).filter_map(|win| win.tick);
    for tick in taken.filter(|tick| *tick < cron.due).chain([cron.due]) {
        if let Some(ticks) = MissedTicks::between(&calendar, from, tick, reason) {
            record.missed.add(ticks);
        }
        (from, reason) = (from.max(tick + 1), MissReason::Skipped);
    }
    record.set_due(cron.due);
}

/// Counts the latest win, if it is over and its work is not owed again.
pub(crate) fn settle(record: &mut Record, policy: Policy, now: Micros, events: &mut Vec<Event>) {
    if record.running(now).is_none() && left_undone(record, policy, now).is_none() {
        count_latest(record, false, events);
    }
}

/// Ends the attempts at the latest win's tick.
pub(super) fn give_up(record: &mut Record, events: &mut Vec<Event>) {
    record.win.iter_mut().for_each(Win::make_final);
    count_once(record, false, MissReason::Unfinished, events);
}

pub(super) fn count_latest(record: &mut Record, is_continued: bool, events: &mut Vec<Event>) {
    count_once(record, is_continued, MissReason::Failed, events);
}

fn count_once(
    record: &mut Record,
    is_continued: bool,
    reason: MissReason,
    events: &mut Vec<Event>,
) {
    let Some(last) = record.win.clone() else { return };
    if record.tally.counted <= record.archived || last.succeeded() {
        let missed = count(record, &last, is_continued, reason);
        // A run that failed has been logged as such.
        events.extend(missed.filter(|it| it.reason == MissReason::Unfinished).map(Event::Dropped));
    }
    record.tally.counted = record.archived + 1;
}

/// Gives the win's tick if that is now missed.
fn count(
    record: &mut Record,
    win: &Win,
    is_continued: bool,
    reason: MissReason,
) -> Option<MissedTicks> {
    record.tally.last_tick = record.tally.last_tick.max(win.tick);
    let ending = win.ending().unwrap_or(Ending::Abandoned);
    let goes_on = record.schedule().is_some_and(Schedule::is_one_piece_of_work);
    if win.succeeded() {
        count_success(record, win);
    } else if goes_on && ending == Ending::Cancelled && win.tick.is_none() {
        // A deploy or a handover is no failure of such a job.
        record.tally.failure = None;
    } else if !is_continued && win.kind != Kind::Term {
        let before = record.tally.failure.take();
        let (runs, since) = before.map_or((0, win.over_by()), |it| (it.runs, it.since));
        let (runs, fence, error) = (runs.saturating_add(1), win.fence, win.error.clone());
        record.tally.failure = Some(Failure { runs, since, fence, ending, error });

        // What an operator adds was not owed.
        let is_extra = win.reason == Reason::Trigger || win.is_rerun;
        let tick = win.tick.filter(|tick| !is_extra && record.tally.last_success != Some(*tick))?;
        let reason = if ending == Ending::Abandoned { MissReason::Unfinished } else { reason };
        let missed = one_missed(record, tick, reason);
        record.missed.add(missed.clone());
        return Some(missed);
    }
    None
}

/// A tick of an earlier schedule gets no calendar, so that it joins no stretch of the present one.
pub(super) fn one_missed(record: &Record, tick: Micros, reason: MissReason) -> MissedTicks {
    let has_it = |cron: &&Cron| cron.calendar().is_some_and(|it| it.latest(tick) == Some(tick));
    MissedTicks::one(record.cron().filter(has_it).map_or("", |cron| &cron.text), tick, reason)
}

/// This is safe to repeat.
fn count_success(record: &mut Record, win: &Win) {
    let tally = &mut record.tally;
    tally.last_success = tally.last_success.max(win.tick.or(Some(win.at)));
    tally.failure.take_if(|failure| failure.fence <= win.fence);
    if let Some(tick) = win.tick {
        record.missed.remove(tick);
    }
}
