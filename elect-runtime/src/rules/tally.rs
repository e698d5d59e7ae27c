//! Takes runs that are over into the record's tally, and into its list of missed ticks.
//!
//! A win is counted only when another takes its place or an operator asks, as until then its node
//! may yet report a success.

use super::claim::Event;
use super::next_run::left_undone;
use crate::record::missed::{MissReason, Stretch};
use crate::record::plan::{Cron, Policy, Schedule};
use crate::record::time::Micros;
use crate::record::win::{Ending, Kind, Win};
use crate::record::{Failure, Record};

/// Counts the latest win, if it is over and its work is not owed again.
pub(crate) fn settle(record: &mut Record, policy: Policy, now: Micros, events: &mut Vec<Event>) {
    if record.running(now).is_none() && left_undone(record, policy, now).is_none() {
        count_latest(record, false, events);
    }
}

/// Ends the attempts at the latest win's tick.
pub(super) fn give_up(record: &mut Record, events: &mut Vec<Event>) {
    record.win.iter_mut().for_each(Win::make_final);
    count_as(MissReason::Unfinished, record, false, events);
}

pub(super) fn count_latest(record: &mut Record, is_continued: bool, events: &mut Vec<Event>) {
    count_as(MissReason::Failed, record, is_continued, events);
}

fn count_as(reason: MissReason, record: &mut Record, is_continued: bool, events: &mut Vec<Event>) {
    let Some(last) = record.win.clone() else { return };
    if !record.tally.has_latest || last.succeeded() {
        let missed = count(record, &last, is_continued, reason);
        // A failed run has logged its own warning, so only a run that died needs one here.
        events.extend(missed.filter(|it| it.reason == MissReason::Unfinished).map(Event::Dropped));
    }
    record.tally.has_latest = true;
}

/// Counts one win, and gives its tick if that is now missed. `is_continued` says that a retry or the
/// like has followed, so that a failure is not final.
pub(crate) fn count(
    record: &mut Record,
    win: &Win,
    is_continued: bool,
    reason: MissReason,
) -> Option<Stretch> {
    record.tally.last_tick = record.tally.last_tick.max(win.tick);
    let ending = win.ending.unwrap_or(Ending::Abandoned);
    let goes_on = record.schedule().is_some_and(Schedule::is_one_piece_of_work);
    if win.succeeded() {
        let tally = &mut record.tally;
        tally.last_success = tally.last_success.max(win.tick.or(Some(win.at)));
        tally.has_run_once |= win.kind == Kind::Once;
        tally.failure.take_if(|failure| failure.fence <= win.fence);
        win.tick.into_iter().for_each(|tick| record.missed.remove(tick));
    } else if goes_on && ending == Ending::Cancelled && win.tick.is_none() {
        // A deploy or a handover is no failure of an `always` or `once` job.
        record.tally.failure = None;
    } else if !is_continued && win.kind != Kind::Term {
        let before = record.tally.failure.take();
        let (runs, since) = before.map_or((0, win.until), |it| (it.runs, it.since));
        let (runs, fence, error) = (runs.saturating_add(1), win.fence, win.error.clone());
        record.tally.failure = Some(Failure { runs, since, fence, ending, error });

        // A run that an operator added was never owed, so its failure misses no tick.
        let tick = win
            .tick
            .filter(|tick| !win.was_ordered() && record.tally.last_success != Some(*tick))?;
        let reason = if ending == Ending::Abandoned { MissReason::Unfinished } else { reason };
        let missed = one_missed(record, tick, reason);
        record.missed.add(missed.clone());
        return Some(missed);
    }
    None
}

/// A tick of an earlier schedule gets no calendar, so that it joins no stretch of the present one.
pub(super) fn one_missed(record: &Record, tick: Micros, reason: MissReason) -> Stretch {
    let has_it = |cron: &&Cron| cron.calendar().is_some_and(|it| it.latest(tick) == Some(tick));
    Stretch::one(record.cron().filter(has_it).map_or("", |cron| &cron.text), tick, reason)
}
