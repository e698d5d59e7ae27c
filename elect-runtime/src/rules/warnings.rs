//! Signs in a record that jobs are being skipped or repeated with no error.

use std::time::Duration;

use super::claim::{Caller, Claim};
use crate::record::Record;
use crate::record::plan::{Cron, Schedule};
use crate::record::time::{HOUR, Micros, SECOND, micros};
use crate::record::win::{Kind, Reason, Win};
use elect_grammar::Due;

/// Servers that take over from each other have clocks a little apart.
const CLOCK_TOLERANCE: Micros = SECOND;
const LONGEST_TTL: Micros = 30 * 24 * HOUR;

/// How far in the future the record was written, at the least, as when the store's clock has jumped
/// ahead and come back. `ttl` is the job's, if that is known.
pub(crate) fn ahead_by(record: &Record, ttl: Option<Micros>, now: Micros) -> Option<Duration> {
    let ttl = longest_ttl(record).max(ttl).unwrap_or(LONGEST_TTL);
    let win = record.win.as_ref().map(|last| match last.ending {
        Some(_) => last.until,
        None => last.at.max(last.until.saturating_sub(ttl)),
    });
    // If Tuesday's tick is due, Monday's must have come, unless a timer took it a little early.
    let passed = |cron: &Cron| cron.calendar()?.latest(cron.due.checked_sub(1)?);
    let tick = record.cron().filter(|cron| cron.due > now + ttl).and_then(passed);
    let deadline = record.hold.max(tick).map(|time| time.saturating_sub(ttl));
    let written = win.max(deadline).filter(|written| *written > now + CLOCK_TOLERANCE)?;
    Some(Duration::from_micros(written - now))
}

pub(crate) fn lease_is_ahead(record: &Record, run: &Win, now: Micros) -> bool {
    run.until > now + longest_ttl(record).unwrap_or(0) + CLOCK_TOLERANCE
}

/// A deploy may have shortened `ttl` since the last win.
pub(crate) fn longest_ttl(record: &Record) -> Option<Micros> {
    record.ttl().max(record.win.as_ref().map(|last| last.term))
}

/// Whether a `once` job will never run, because its key had a success under another schedule.
pub(crate) fn success_is_inherited(record: &Record) -> bool {
    let since = record.change.as_ref().map_or(0, |change| change.fence);
    record.schedule() == Some(&Schedule::Once)
        && record.last_success().is_some_and(|run| run.tick.is_some() || run.fence <= since)
}

/// Whether the last win came at a time when this node was up and made no call, so that the nodes'
/// timers are not aligned. `quiet_for` is the time from the node's previous call to this one.
pub(crate) fn timers_are_staggered(record: &Record, claim: &Claim, quiet_for: Duration) -> bool {
    let (options, Some(last)) = (claim.options, &record.win) else { return false };
    // With `sticky` or `vote`, a win comes some time after its call.
    let wins_when_called =
        !options.sticky && options.vote.is_none() && claim.caller == Caller::Direct;
    let is_plain = last.tick.is_none() && last.kind != Kind::Term && last.reason == Reason::Due;
    let previous_call = claim.start.latest.saturating_sub(micros(quiet_for));
    matches!(options.due, Due::EveryCall)
        && wins_when_called
        && is_plain
        && !last.is_on(claim.node)
        && previous_call + claim.ttl() < last.at
        && last.at + claim.ttl() <= claim.start.earliest
}
