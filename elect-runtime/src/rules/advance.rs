//! Moves a `cron` job's calendar on to the present, and lists the ticks that will now never run.

use elect_grammar::Calendar;

use super::claim::Event;
use super::next_run::{left_undone, starts};
use super::tally;
use crate::record::Record;
use crate::record::missed::{MissReason, Stretch};
use crate::record::time::{HOUR, Micros, NEVER};
use crate::record::waiting::Obstacle;
use crate::record::win::{Kind, Win};

pub(crate) fn advance(record: &mut Record, now: Micros, events: &mut Vec<Event>) {
    let Some(cron) = record.cron().cloned() else { return };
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
            (after(&calendar, paused.saturating_sub(1)), MissReason::Paused)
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
    let mut due = cron.due;
    // The calendar passes over the time for which the key was retired, once it has reached that.
    while let Some(away) = record
        .missed
        .0
        .iter()
        .find(|it| {
            it.reason == MissReason::Retired && it.last >= due && it.first <= first_owed.max(due)
        })
        .cloned()
    {
        drop_ticks(record, Stretch::between(&calendar, due, away.first, reason), events);
        due = after(&calendar, away.last);
    }
    drop_ticks(record, Stretch::between(&calendar, due, first_owed, reason), events);
    record.set_due(due.max(first_owed));
}

/// Lists the ticks that have come since the key was retired. A key that is back within an hour, as after
/// a deploy with a wrong list, never left.
pub(crate) fn list_ticks_away(record: &mut Record, now: Micros) {
    let retired = record.orders.retired.filter(|since| since + HOUR <= now);
    let Some((since, cron)) = retired.zip(record.cron()) else { return };
    let listed = record.missed.0.iter().filter(|it| it.reason == MissReason::Retired);
    let from = listed.map(|it| it.last + 1).fold(since.max(cron.due), Micros::max);
    if let Some(ticks) =
        cron.calendar().and_then(|it| Stretch::between(&it, from, now + 1, MissReason::Retired))
    {
        record.missed.add(Stretch { is_dismissed: true, ..ticks });
    }
}

/// Counts a run by a caller without `cron` for the tick that it was meant for, so that a fleet can adopt
/// the option in a rolling deploy.
pub(crate) fn credit_unscheduled_run(record: &mut Record, events: &mut Vec<Event>) {
    let Some((Win { tick: None, .. }, cron)) = record.win.as_ref().zip(record.cron()) else {
        return;
    };
    let (Some(calendar), Some(ttl)) = (cron.calendar(), record.ttl()) else { return };
    let taken = record.win.as_ref().and_then(|last| tick_taken(last, &calendar, ttl));
    if let Some(tick) = taken.filter(|tick| *tick >= cron.due) {
        let end = record.skips_ticks_from().map_or(tick, |paused| paused.min(tick));
        let passed = Stretch::between(&calendar, cron.due, end, MissReason::Unrecorded);
        drop_ticks(record, passed, events);
        record.set_due(after(&calendar, tick));
    }
}

/// The win's tick. A win by a caller without `cron` counts for a tick that is less than `ttl` away.
pub(super) fn tick_taken(win: &Win, calendar: &Calendar, ttl: Micros) -> Option<Micros> {
    let is_near = |tick: &Micros| win.kind != Kind::Term && tick.abs_diff(win.at) < ttl;
    win.tick.or_else(|| Some(nearest(calendar, win.at)).filter(is_near))
}

/// Whether a later tick than the last run's has come, be it owed, dropped or paused.
fn is_outdated(record: &Record, calendar: &Calendar, due: Micros, now: Micros) -> bool {
    let Some(last) = record.win.as_ref().filter(|last| !last.is_rerun) else { return false };
    let (tick, latest) = (last.tick.unwrap_or(0), calendar.latest(now).unwrap_or(0));
    // A change from 02:00 to 09:00, deployed at noon, does not make today's 09:00 a later tick. Nor is
    // 03:00 later than 02:00 if the two are one tick under two versions of a zone's rules.
    let is_news = record.change.as_ref().is_none_or(|change| latest > change.at);
    latest > tick && (due <= now || (is_news && nearest(calendar, tick) != latest))
}

pub(super) fn drop_ticks(record: &mut Record, ticks: Option<Stretch>, events: &mut Vec<Event>) {
    if let Some(mut ticks) = ticks {
        let has_run_out = matches!(
            ticks.reason,
            MissReason::Overtaken | MissReason::TooLate | MissReason::TooOld
        );
        match record
            .waiting
            .take_if(|it| it.tick == Some(ticks.first))
            .filter(|_| has_run_out)
            .map(|it| it.obstacle)
        {
            Some(Obstacle::Job(_)) => ticks.reason = MissReason::WaitedForJob,
            Some(Obstacle::Permit(_)) => ticks.reason = MissReason::WaitedForPermit,
            None => {}
        }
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
