//! Whether a job has done what another, which comes `after` it, waits for.

use super::next_run::left_undone;
use crate::format::fields::HISTORY;
use crate::record::Record;
use crate::record::time::Micros;
use crate::record::win::Win;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Done,
    /// It has not succeeded for that tick, and may yet, if only by a rerun.
    Pending,
    /// The job did not exist then, or was paused.
    NeverOwed,
}

/// The job's own latest tick at or before that of the one which waits.
pub(crate) fn own_tick(record: &Record, tick: Micros) -> Option<Micros> {
    record.cron()?.calendar()?.latest(tick)
}

/// How the job stands for a tick of the one which waits. The history must have been loaded.
pub(crate) fn standing(record: &Record, tick: Micros, now: Micros) -> Standing {
    let (Some(own), Some(cron)) = (own_tick(record, tick), record.cron()) else {
        return Standing::Pending;
    };
    let mut runs = record.win.iter().chain(&record.past).filter(|run| run.tick == Some(own));
    // An operator who runs the tick again has doubts about its first run.
    if is_at_work_on(record, own, now) || own >= cron.due {
        return Standing::Pending;
    }
    if record.tally.last_success == Some(own) || runs.clone().any(Win::succeeded) {
        return Standing::Done;
    }
    // Hourly ticks leave the history within a day. One of those has succeeded, unless it is listed.
    let is_listed = record.missed.0.iter().any(|it| (it.first..=it.last).contains(&own));
    let is_too_old = record.past.len() >= HISTORY && record.past.iter().all(|run| run.at > own);
    let may_be_skipped = record.orders.resumed > Some(own) && record.policy.backfill.is_none();
    let is_before_record = record.gap.is_some_and(|gap| (gap.from..gap.until).contains(&own));
    match (is_listed || runs.next().is_some(), is_too_old && !is_before_record) {
        (true, _) => Standing::Pending,
        (false, true) if may_be_skipped => Standing::Pending,
        (false, true) => Standing::Done,
        (false, false) => Standing::NeverOwed,
    }
}

/// Whether a run for the job's own tick is in progress, or is to be made again.
pub(crate) fn is_at_work_on(record: &Record, own: Micros, now: Micros) -> bool {
    let is_latest = record.win.as_ref().is_some_and(|last| last.tick == Some(own));
    let is_unfinished =
        record.running(now).is_some() || left_undone(record, record.policy, now).is_some();
    is_latest && is_unfinished || record.orders.reruns.iter().any(|rerun| rerun.tick == own)
}

/// Has the job's next success ring the bell.
pub(crate) fn mark_as_awaited(record: &mut Record) {
    let unfinished = record.win.as_ref().filter(|last| last.ending.is_none());
    let fence = unfinished.map_or(record.fence, |run| run.fence - 1);
    record.awaited_after = Some(record.awaited_after.map_or(fence, |known| known.min(fence)));
}

/// Whether the job has succeeded since it was marked.
pub(crate) fn must_ring(record: &Record) -> bool {
    let success = record.win.as_ref().filter(|last| last.succeeded());
    success.zip(record.awaited_after).is_some_and(|(run, fence)| run.fence > fence)
}
