//! Whenever an operator looks, each tick has succeeded, is still owed, fell in a pause, or is listed
//! as missed. One that has succeeded is not listed.

use std::ops::RangeInclusive;

use super::super::spec::{Kind, Spec};
use super::super::time::{Micros, since_1970};
use super::Check;
use super::eras::Era;
use super::model::{End, Model, Try};
use super::tally::Excuse;
use crate::{MissReason, Status};

/// A record keeps this many stretches of missed ticks.
const MOST_STRETCHES: usize = 20;

pub fn check(model: &Model<'_>) -> Check {
    let mut has_been_full = false;
    for status in &model.journal.statuses {
        let now = since_1970(status.as_of());
        let listed: Vec<_> = status
            .missed()
            .iter()
            .map(|it| since_1970(it.first())..=since_1970(it.last()))
            .collect();
        has_been_full |= listed.len() + model.journal.orders.len() >= MOST_STRETCHES;
        let oldest = listed.first().filter(|_| has_been_full).map_or(0, |it| *it.start());
        let is_lost = || {
            let has_lost = model.journal.losses_between(0, now).next().is_some();
            model.tally.excuse(Excuse::ForgottenList, has_lost)
        };
        let fault = first_fault(model, status, &listed, oldest).filter(|_| !is_lost());
        require!(fault.is_none(), "at {now}, {}", fault.unwrap_or_default());
    }
    Ok(())
}

fn first_fault(
    model: &Model<'_>,
    status: &Status,
    listed: &[RangeInclusive<Micros>],
    oldest: Micros,
) -> Option<String> {
    let now = since_1970(status.as_of());
    let since = model.forgotten_at(now);
    // Timers with no schedule have taken the job over.
    let has_timers = model.before(now).next().is_some_and(|last| last.spec.kind == Kind::EveryCall);
    if has_timers && status.schedule().is_none() {
        return None;
    }
    for era in model.eras.iter().filter(|era| since < era.written && era.written < now) {
        let end = if era.ended < now { era.until } else { now };
        for tick in era.cron.ticks(era.must_owe.max(oldest)).take_while(|tick| *tick < end) {
            let tries = model.before(now).filter(|it| it.tick == Some(tick));
            let has_succeeded =
                tries.clone().any(|it| it.end == End::Succeeded && it.win.released < now);
            // The oldest stretches are folded into one, which only counts them.
            let is_folded = status.missed().first().is_some_and(|it| {
                it.reason() == MissReason::Unlisted && tick <= since_1970(it.last())
            });
            let is_listed = listed.iter().any(|stretch| stretch.contains(&tick));
            if has_succeeded && is_listed && !is_folded && model.eras.len() == 1 {
                return Some(format!("tick {tick} has succeeded, and is listed as missed"));
            }
            let is_in_pause = || model.pauses(now).iter().any(|pause| pause.contains(&tick));
            let is_open = || is_open(model, era, status, tick, tries.clone().next());
            if !(has_succeeded
                || is_listed
                || is_in_pause()
                || is_open()
                || model.stood_in_for(tick))
            {
                return Some(format!("tick {tick} has not succeeded, and is not listed as missed"));
            }
        }
    }
    None
}

/// Whether the tick is running or still owed, or its work has gone to a job without ticks.
fn is_open(
    model: &Model<'_>,
    era: &Era,
    status: &Status,
    tick: Micros,
    last: Option<&Try<'_>>,
) -> bool {
    let now = since_1970(status.as_of());
    // The options in force are those of whichever node called last.
    let mut calendars =
        model.plan.specs().filter_map(Spec::cron).filter(|it| it.has_ticks_of(era.cron));
    let last_write = model.journal.writes.iter().rfind(|it| it.at < now);
    let is_on_hold = last_write.is_some_and(|it| it.after.hold > now);
    let Some(last) = last else {
        // An undo gives a tick back to whichever calendar is in force by then.
        let is_given_back = |it: &Try<'_>| {
            let later = model.era_at(it.win.undone).filter(|later| later.began > era.began);
            it.tick == Some(tick) && later.is_some_and(|later| later.cron.is_tick(tick))
        };
        return is_on_hold || model.tries.iter().any(is_given_back)
            || calendars.any(|cron| cron.still_owes(tick, model.key, now))
            // In a pause the latest tick is kept until another comes.
            || model.is_paused(now) && tick == era.cron.latest(now);
    };
    let mut later = model.before(now).take_while(|it| it.win.written > last.win.written);
    if let Some(next) = later.by_ref().last() {
        return next.tick.is_none();
    }
    let end = if last.win.released < now { last.end } else { End::Interrupted };
    let is_running = status.runs().first().is_some_and(|run| run.ending().is_none());
    let is_owed_again = last.leaves_work(end) || end == End::Interrupted && last.spec.takeover;
    let is_current = era.ended < now
        || is_on_hold
        || calendars.any(|cron| cron.backfill.is_some() || cron.latest(now) == tick);
    is_running || is_owed_again && is_current
}
