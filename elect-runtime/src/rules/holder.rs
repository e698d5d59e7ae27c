//! What a winner does to the record: renew, release, or take back a win that it never used.

use std::sync::Arc;

use super::recover::{self, Held};
use super::tally;
use crate::record::ending::Ending;
use crate::record::missed::MissReason;
use crate::record::node::Node;
use crate::record::plan::{Cron, Schedule};
use crate::record::record::{Checkpoint, Record, Rerun};
use crate::record::time::Micros;
use crate::record::win::{Reason, State, Win};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Renewal {
    Granted,
    Revoked,
    Replaced,
}

/// How a run ended, as its node tells the store.
#[derive(Debug, Clone)]
pub(crate) struct Report {
    pub ending: Ending,
    pub handover: Option<Micros>,
    pub gave_up: bool,
    pub error: String,
    pub checkpoint: Option<Arc<str>>,
}

pub(crate) fn renew(
    record: &mut Record,
    held: &Held,
    checkpoint: Option<&str>,
    now: Micros,
) -> Renewal {
    recover::own_win(record, held, now);
    let is_latest = record.fence == held.win.fence;
    let Some(win) = own_run(record, held).filter(|_| is_latest) else { return Renewal::Replaced };
    if let State::Revoked { .. } = win.state {
        return Renewal::Revoked;
    }
    win.state = State::Leased { expires: now + held.ttl };
    note(record, held, checkpoint);
    Renewal::Granted
}

/// Whether the run was still the caller's.
pub(crate) fn release(
    record: &mut Record,
    held: &Held,
    report: &Report,
    ended: Micros,
    now: Micros,
) -> bool {
    recover::own_win(record, held, now);
    let Some(win) = own_run(record, held) else { return false };
    win.state = State::Ended { ending: report.ending, at: ended.max(win.at) };
    win.handover = report.handover;
    win.backoff.take_if(|_| report.gave_up && report.handover.is_none());
    win.error.clone_from(&report.error);
    // The trigger goes with the work, so that it is done even in a pause.
    if report.handover == Some(0) {
        give_back_trigger(record, &held.win);
    }
    note(record, held, report.checkpoint.as_deref());
    // A tick or period that is run again after its success starts from the beginning.
    let goes_on = record.schedule().is_some_and(Schedule::is_one_piece_of_work);
    let is_done = |noted: &mut Checkpoint| !goes_on && !record.orders.waits_for(noted.tick);
    record.checkpoint.take_if(|noted| report.ending == Ending::Finished && is_done(noted));
    true
}

fn give_back_trigger(record: &mut Record, win: &Win) {
    // Only a trigger from within a pause starts an `always` job. Any other must not outlast its run.
    let is_needed = record.schedule() != Some(&Schedule::Always)
        || record.orders.paused.is_some_and(|paused| paused <= win.at);
    if win.used_trigger && is_needed {
        record.orders.triggered.get_or_insert(win.at);
    }
}

fn note(record: &mut Record, held: &Held, checkpoint: Option<&str>) {
    if let Some(text) = checkpoint {
        let Win { fence, tick, .. } = held.win;
        record.checkpoint = Some(Checkpoint { fence, tick, text: text.to_owned() });
    }
}

/// A node reckons the time of an ending from its own clock, which may run fast.
pub(crate) fn ended_too_late(record: &Record, held: &Held, now: Micros) -> bool {
    let own = record.win.as_ref().filter(|win| win.fence == held.win.fence);
    own.is_some_and(|win| win.ending().is_some() && win.over_by() > now.max(win.at))
}

pub(crate) fn correct_ending(record: &mut Record, held: &Held, now: Micros) {
    if ended_too_late(record, held, now)
        && let Some(Win { state: State::Ended { at, .. }, .. }) = &mut record.win
    {
        *at = now.max(held.win.at);
    }
}

/// Whether the call had won. It always changes the record, so that a swap of that call which is
/// still on its way fails. The history must have been loaded.
pub(crate) fn undo(record: &mut Record, node: &Node, call: u64) -> bool {
    record.stamp += 1;
    let unused = record.win.clone().filter(|win| win.is_by(node, call) && win.ending().is_none());
    let Some(undone) = unused else { return false };
    // Nodes that saw the win must not take its absence for lost state, and the first release's
    // scripts would restore a win whose fence is still the highest.
    record.fence += 1;
    record.uninstall();
    // If it went on with the run before it, it is not yet known what comes of that run.
    let is_counted = record.win.is_some() && !undone.reason.continues();
    record.tally.counted = record.tally.counted.min(record.archived + u64::from(is_counted));
    match undone.tick {
        Some(tick) if undone.is_rerun => {
            record.orders.add_rerun(Rerun { tick, attempt: undone.attempt, not_before: undone.at });
        }
        Some(tick) if undone.reason == Reason::Due => owe_again(record, tick),
        _ => {}
    }
    give_back_trigger(record, &undone);
    // The history does not say that a win was a rerun, whose next attempt now waits in the orders.
    record
        .win
        .iter_mut()
        .filter(|last| record.orders.waits_for(last.tick))
        .for_each(Win::make_final);
    true
}

/// A tick is owed again unless a later one has since been dropped or has fallen in a pause, or the
/// schedule no longer has it.
fn owe_again(record: &mut Record, tick: Micros) {
    let is_last_before_due =
        |cron: &Cron| cron.calendar().is_none_or(|it| it.latest(cron.due - 1) == Some(tick));
    match record.cron() {
        Some(cron) if cron.due <= tick => {}
        Some(cron) if is_last_before_due(cron) => record.set_due(tick),
        _ => record.missed.add(tally::one_missed(record, tick, MissReason::Unfinished)),
    }
}

/// The caller's run, unless it has ended or been replaced.
fn own_run<'a>(record: &'a mut Record, held: &Held) -> Option<&'a mut Win> {
    let mine = &held.win;
    let is_mine = |win: &&mut Win| win.fence == mine.fence && win.is_by(&mine.node, mine.call);
    record.win.as_mut().filter(is_mine).filter(|win| win.ending().is_none())
}
