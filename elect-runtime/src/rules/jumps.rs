//! Signs in a record that the store's clock has jumped.

use std::time::Duration;

use crate::record::Record;
use crate::record::plan::Cron;
use crate::record::time::{HOUR, Micros, SECOND};
use crate::record::win::Win;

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
    let tick = record.cron().filter(|cron| cron.due > now + ttl).and_then(Cron::tick_before_due);
    let tick = tick.filter(|tick| Some(*tick) != first_tick_of_change(record, now));
    let deadline = record.hold.max(tick).map(|time| time.saturating_sub(ttl));
    let written = win.max(deadline).filter(|written| *written > now + CLOCK_TOLERANCE)?;
    Some(Duration::from_micros(written - now))
}

/// A new schedule passes over this tick before it has come, if it stands for a run that was just made.
fn first_tick_of_change(record: &Record, now: Micros) -> Option<Micros> {
    let change = record.change.as_ref().filter(|change| change.at <= now)?;
    record.cron()?.calendar()?.next(change.at)
}

pub(crate) fn lease_is_ahead(record: &Record, run: &Win, now: Micros) -> bool {
    run.until > now + longest_ttl(record).unwrap_or(0) + CLOCK_TOLERANCE
}

/// A deploy may have shortened `ttl` since the last win.
pub(crate) fn longest_ttl(record: &Record) -> Option<Micros> {
    record.ttl().max(record.win.as_ref().map(|last| last.term))
}
