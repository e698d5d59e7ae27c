//! Moves a `cron` job's calendar on to the present, and lists the ticks that will now never run.

use elect_grammar::Calendar;

use super::claim::Event;
use super::next_run::{left_undone, starts};
use super::tally;
use crate::record::missed::{MissReason, MissedTicks};
use crate::record::record::Record;
use crate::record::time::Micros;

/// The due time of a calendar that has no more ticks.
const NEVER: Micros = 1 << 60;

pub(crate) fn advance(record: &mut Record, now: Micros, events: &mut Vec<Event>) {
    let Some(cron) = record.cron().filter(|_| record.schedule().is_some()).cloned() else { return };
    let is_undone = left_undone(record, record.policy, now).is_some();
    // The usual case, which needs no calendar.
    if cron.due > now && !is_undone {
        return;
    }
    let Some(calendar) = cron.calendar() else { return };
    let (policy, latest) = (record.policy, calendar.latest(now).unwrap_or(0));
    let is_later_than = |limit, tick| now.saturating_sub(starts(&cron, policy, tick)) > limit;
    let (first_owed, reason) = match (policy.backfill, record.orders.paused, policy.catch_up) {
        // With `backfill = "2d"`, on Friday at 09:00, Wednesday's 02:00 is too old and Thursday's is not.
        (Some(window), ..) => {
            let edge = calendar.latest(now.saturating_sub(window)).unwrap_or(0);
            let is_too_old = is_later_than(window, edge);
            (if is_too_old { after(&calendar, edge) } else { edge }, MissReason::TooOld)
        }
        // The ticks that fall in a pause are not missed. `resume` passes them.
        (_, Some(paused), _) if paused <= latest => {
            (after(&calendar, paused - 1), MissReason::Paused)
        }
        (.., Some(limit)) if is_later_than(limit, latest) => {
            (after(&calendar, latest), MissReason::TooLate)
        }
        // Only the latest tick runs.
        _ => (latest, MissReason::Overtaken),
    };
    if policy.backfill.is_none() && is_undone && is_outdated(record, &calendar, cron.due, now) {
        tally::give_up(record, events);
    }
    if cron.due < first_owed {
        drop_ticks(record, MissedTicks::between(&calendar, cron.due, first_owed, reason), events);
        record.set_due(first_owed);
    }
}

/// Whether a later tick than the last run's has come, be it owed, dropped or paused.
fn is_outdated(record: &Record, calendar: &Calendar, due: Micros, now: Micros) -> bool {
    let Some(last) = record.win.as_ref().filter(|last| !last.is_rerun) else { return false };
    let (tick, latest) = (last.tick.unwrap_or(0), calendar.latest(now).unwrap_or(0));
    // A new schedule's past ticks do not count, and two versions of a zone's rules can put one tick
    // at two times.
    let is_news = record.change.as_ref().is_none_or(|change| latest > change.at);
    latest > tick && (due <= now || (is_news && nearest(calendar, tick) != latest))
}

pub(super) fn drop_ticks(record: &mut Record, ticks: Option<MissedTicks>, events: &mut Vec<Event>) {
    if let Some(ticks) = ticks {
        record.missed.add(ticks.clone());
        events.push(Event::Dropped(ticks));
    }
}

pub(crate) fn after(calendar: &Calendar, time: Micros) -> Micros {
    calendar.next(time).unwrap_or(NEVER)
}

pub(super) fn nearest(calendar: &Calendar, time: Micros) -> Micros {
    let (latest, next) = (calendar.latest(time).unwrap_or(0), after(calendar, time));
    if next.abs_diff(time) < latest.abs_diff(time) { next } else { latest }
}
