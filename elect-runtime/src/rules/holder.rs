//! What a winner does to the record: renew, release, or take back a win that it never used.

use std::sync::Arc;

use super::recover::{self, Held};
use super::{advance, tally};
use crate::record::missed::MissReason;
use crate::record::node::Node;
use crate::record::plan::{Cron, Plan, Schedule};
use crate::record::time::Micros;
use crate::record::win::{Ending, Reason, Win};
use crate::record::{Checkpoint, Record, Rerun, RunOutput, Writing};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Renewal {
    Granted,
    Revoked,
    Replaced,
}

/// How a run ended, as its node tells the store.
#[derive(Debug, Clone)]
pub(crate) struct Conclusion {
    pub ending: Ending,
    pub handover: Option<Micros>,
    pub gave_up: bool,
    pub error: String,
    pub output: String,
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
    if win.is_revoked {
        return Renewal::Revoked;
    }
    win.until = now + held.ttl;
    record.writing = Writing::Lease;
    note(record, held, checkpoint);
    Renewal::Granted
}

pub(crate) fn release(
    record: &mut Record,
    held: &Held,
    conclusion: &Conclusion,
    ended: Micros,
    now: Micros,
) {
    recover::own_win(record, held, now);
    let Some(win) = own_run(record, held) else { return };
    (win.ending, win.until, win.is_revoked) = (Some(conclusion.ending), ended.max(win.at), false);
    win.handover = conclusion.handover;
    win.backoff.take_if(|_| conclusion.gave_up && conclusion.handover.is_none());
    win.error.clone_from(&conclusion.error);
    if !conclusion.output.is_empty() {
        let (fence, text) = (held.win.fence, conclusion.output.clone());
        record.output = Some(Box::new(RunOutput { fence, text }));
    }
    // A triggered run that is handed over in a pause needs its trigger again, or no node would start it.
    if conclusion.handover == Some(0) {
        give_back_trigger(record, &held.win);
    }
    note(record, held, conclusion.checkpoint.as_deref());
    // A tick or period that is run again after its success starts from the beginning.
    let goes_on = record.schedule().is_some_and(Schedule::is_one_piece_of_work);
    let reruns = &record.orders.reruns;
    let is_done =
        |it: &mut Checkpoint| !goes_on && !reruns.iter().any(|rerun| Some(rerun.tick) == it.tick);
    record.checkpoint.take_if(|noted| conclusion.ending == Ending::Finished && is_done(noted));
}

fn give_back_trigger(record: &mut Record, win: &Win) {
    // An `always` job that was paused during this run must stay stopped, so it gets no trigger back.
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

/// Pulls back an ending that lies in the future. A node reckons the time of its ending by its own
/// clock, which may run fast.
pub(crate) fn correct_ending(record: &mut Record, held: &Held, now: Micros) {
    let own = record.win.as_mut().filter(|win| win.fence == held.win.fence && win.ending.is_some());
    if let Some(win) = own {
        win.until = win.until.min(now.max(win.at));
    }
}

/// Takes back the call's win, if it has one. The history must have been loaded.
pub(crate) fn undo(record: &mut Record, node: &Node, call: u64) {
    // A swap of the call may still be on its way, and fails once the record has a new version.
    record.writing = Writing::Always;
    let Some(undone) = record.win.take_if(|win| win.is_by(node, call) && win.ending.is_none())
    else {
        return;
    };
    // With a higher fence, a node that has seen the undo notices if the store then loses it.
    record.fence += 1;
    record.win = (!record.past.is_empty()).then(|| record.past.remove(0));
    record.archived -= u64::from(record.win.is_some());
    // If a retry is undone, the failure before it is owed that retry again, and so is not yet counted.
    record.tally.has_latest = record.win.is_some() && !undone.reason.continues();
    if record.period().is_some() {
        let ttl = record.win.as_ref().map_or(0, |last| last.term);
        record.plan = undone.period_before.map(|it| Plan { schedule: Schedule::OncePer(it), ttl });
    }
    let taken = |(cron, ttl): (&Cron, _)| advance::tick_taken(&undone, &cron.calendar()?, ttl);
    match undone.tick.or_else(|| record.cron().zip(record.ttl()).and_then(taken)) {
        Some(tick) if undone.is_rerun => {
            record.orders.add_rerun(Rerun {
                tick,
                attempt: undone.attempt(),
                not_before: undone.at,
            });
        }
        Some(tick) if undone.reason == Reason::Due => owe_again(record, tick),
        _ => {}
    }
    give_back_trigger(record, &undone);
}

/// Owes an undone win's tick again. If the calendar has moved past a later tick too, or has changed,
/// it lists the tick as missed instead.
fn owe_again(record: &mut Record, tick: Micros) {
    let can_run_next = |cron: &Cron| {
        (cron.tick_before_due() == Some(tick) || cron.calendar().is_none())
            && !recover::may_have_run_before_loss(record, tick)
    };
    match record.cron() {
        Some(cron) if cron.due <= tick => {}
        Some(cron) if can_run_next(cron) => record.set_due(tick),
        _ => record.missed.add(tally::one_missed(record, tick, MissReason::Unfinished)),
    }
}

/// The caller's run, unless it has ended or been replaced.
fn own_run<'a>(record: &'a mut Record, held: &Held) -> Option<&'a mut Win> {
    let mine = &held.win;
    let is_mine = |win: &&mut Win| win.fence == mine.fence && win.is_by(&mine.node, mine.call);
    record.win.as_mut().filter(is_mine).filter(|win| win.ending.is_none())
}
