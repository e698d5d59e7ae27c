//! Each tick that is owed is run, or someone is told that it was not.

use super::super::journal::{Loss, Origin, WriteEntry};
use super::super::spec::Spec;
use super::super::time::{Micros, NEVER, micros};
use super::Check;
use super::eras::Era;
use super::model::{End, Model, Try, Work};
use super::tally::Excuse;

pub fn check(model: &Model<'_>) -> Check {
    for era in &model.eras {
        for tick in era.cron.ticks(era.must_owe).take_while(|tick| *tick < era.until) {
            let is_done = is_done(model, tick) || model.stood_in_for(tick);
            require!(
                is_done || is_paused_or_reported(model, era, tick) || is_excused(model, era, tick),
                "tick {tick} was neither run nor reported"
            );
            require!(
                is_done
                    || may_be_passed(model, era, tick)
                    || is_lost(model, tick)
                    || is_unrecorded(model, era, tick),
                "tick {tick} was passed inside the window of `backfill`"
            );
        }
    }
    Ok(())
}

fn last_try<'a>(model: &'a Model<'_>, tick: Micros) -> Option<&'a Try<'a>> {
    let tries = model.lasting().filter(|it| it.tick == Some(tick) && it.may_do(Work::Scheduled));
    tries.max_by_key(|it| it.fence)
}

/// Whether the tick has had all the runs that the job's options ask for, or may yet get them.
fn is_done(model: &Model<'_>, tick: Micros) -> bool {
    let Some(last) = last_try(model, tick) else { return false };
    if model.lasting().any(|it| {
        it.tick == Some(tick)
            && it.end == End::Succeeded
            && model.journal.forgot(it.win.written, last.win.written)
    }) {
        return true;
    }
    let next = model.lasting().find(|it| it.win.written > last.win.written);
    let is_forgotten = |next: &Try<'_>| model.forgotten_at(next.win.written) > last.win.written;
    let has_ended = last.win.released != NEVER
        && (!is_owed_again(model, last, last.end) || !last.must_do(Work::Scheduled));
    // A deploy may have handed the work to a job without ticks.
    has_ended || next.is_none_or(|next| is_forgotten(next) || next.tick.is_none())
}

/// A deploy may have lowered `attempts`.
fn is_owed_again(model: &Model<'_>, last: &Try<'_>, end: End) -> bool {
    let has_attempts = model.plan.specs().all(|it| last.attempt < it.attempts);
    last.leaves_work(end) && (has_attempts || matches!(end, End::HandedOver(_)))
}

fn is_paused_or_reported(model: &Model<'_>, era: &Era, tick: Micros) -> bool {
    let covers = |&(first, count): &(Micros, u64)| {
        era.cron.is_tick(first) && (first..first + count * micros(era.cron.step)).contains(&tick)
    };
    // The call that had won got an error, and `missed` checks that the tick is listed.
    let is_undone_late = || {
        let end = era.cron.next(tick).min(era.ended);
        model.tries.iter().any(|it| it.tick == Some(tick) && (end..NEVER).contains(&it.win.undone))
    };
    model.journal.dropped.iter().any(|warning| warning.0 == tick || covers(warning))
        || last_try(model, tick).is_none() && (model.fell_in_a_pause(tick) || is_undone_late())
}

/// Under `backfill`, ticks run in order, and only one that is too old to start is left out.
fn may_be_passed(model: &Model<'_>, era: &Era, tick: Micros) -> bool {
    let Some(Some(window)) = model.plan.specs().map(Spec::backfill).min() else { return true };
    let passed = passed_at(model, tick).min(era.ended);
    match last_try(model, tick) {
        Some(last) => !is_owed_again(
            model,
            last,
            if last.win.released < passed { last.end } else { End::Interrupted },
        ),
        None => passed > tick + micros(window) || passed == era.ended,
    }
}

/// When a later tick was first taken.
fn passed_at(model: &Model<'_>, tick: Micros) -> Micros {
    let later = model.lasting().find(|it| it.tick > Some(tick) && it.must_do(Work::Scheduled));
    later.map_or(NEVER, |it| it.win.written)
}

fn is_lost(model: &Model<'_>, tick: Micros) -> bool {
    let Model { journal, tally, .. } = *model;
    if let Some(Try { win, .. }) = last_try(model, tick) {
        let next = model.lasting().find(|it| it.win.written > win.written);
        let mut losses =
            journal.losses_between(win.written, next.map_or(NEVER, |it| it.win.written));
        return tally.excuse(Excuse::ForgottenRun, losses.next().is_some());
    }
    // Only a node that remembers the record can know what was due in it.
    let passed = passed_at(model, tick);
    let mut losses = journal.losses_between(0, passed);
    let is_forgotten = losses.any(|loss| !loss.remembered && tick <= loss.met);
    tally.excuse(Excuse::ForgottenTicks, is_forgotten)
}

/// After a loss, a tick that another node may have run is reported, and not run.
fn is_unrecorded(model: &Model<'_>, era: &Era, tick: Micros) -> bool {
    let Model { journal, tally, .. } = *model;
    let is_told = |loss: &Loss| {
        let mut mending = journal.writes.iter().filter(|it| it.at == loss.met);
        is_paused_or_reported(model, era, tick)
            || tally.excuse(Excuse::LostWarning, mending.any(|it| is_unheard(model, it)))
    };
    let mut losses = journal.losses_between(0, passed_at(model, tick));
    tally.excuse(Excuse::ForgottenTicks, losses.any(|it| tick <= it.met && is_told(it)))
}

fn is_excused(model: &Model<'_>, era: &Era, tick: Micros) -> bool {
    let (last, passed) = (last_try(model, tick), passed_at(model, tick));
    let since = last.map_or(tick.max(era.began), |last| last.win.written);
    let mut writes = model.journal.writes.iter().filter(|it| since < it.at && it.at <= passed);
    // The tick was given up while the run was without a lease, and its ending came after that.
    let is_late = last.is_some_and(|Try { win, .. }| {
        let is_anothers = |it: &WriteEntry| it.origin != Origin::Call(win.call);
        win.released != NEVER && writes.clone().any(|it| is_anothers(it) && it.at < win.released)
    });
    is_lost(model, tick)
        || model.tally.excuse(Excuse::LostWarning, writes.any(|it| is_unheard(model, it)))
        || model.tally.excuse(Excuse::LateEnding, is_late && !model.plan.is_faultless())
}

/// Whether the sender could not know of this write: it died before the answer, or was told that its
/// swap had failed when a copy of it had not.
fn is_unheard(Model { journal, .. }: &Model<'_>, write: &WriteEntry) -> bool {
    write.by_copy
        || match write.origin {
            Origin::Call(call) => {
                let call = &journal.calls[call];
                call.ended == NEVER && call.answers.last().is_none_or(|last| last.at < write.at)
            }
            Origin::Order(order) => journal.orders[order].told != Some(Ok(())),
            Origin::Background => false,
        }
}
