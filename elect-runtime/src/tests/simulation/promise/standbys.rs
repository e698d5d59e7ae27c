//! A `takeover` loser that has seen an unfinished run stays until that has finished or another has begun.

use super::super::journal::{CallEntry, Origin, Sight, Told};
use super::super::mishaps::Order;
use super::super::spec::Kind;
use super::super::time::{NEVER, micros};
use super::Check;
use super::model::{End, Model, Reason, Try};
use super::tally::Excuse;
use crate::{Error, SkipReason};

pub fn check(model: &Model<'_>) -> Check {
    let calls = model.journal.calls.iter().enumerate().filter(|(_, call)| call.spec.takeover);
    for (index, call) in calls {
        let Some(sight) = call.answers.first() else { continue };
        let Some(watched) = unfinished(model, sight).filter(|it| is_watched(model, it)) else {
            continue;
        };
        let stayed = stayed(model, call, sight, watched);
        require!(stayed, "call {index} left run {} unfinished", watched.fence);
    }
    Ok(())
}

fn unfinished<'a>(model: &'a Model<'_>, sight: &Sight) -> Option<&'a Try<'a>> {
    let stored = sight.record.win?;
    let seen = model.with_fence(stored.fence);
    let is_cut_short = matches!(seen.end, End::Interrupted | End::HandedOver(_));
    (stored.ending.is_none() || is_cut_short).then_some(seen)
}

/// A standby's own run is not taken over in its turn, unless the work was handed over to it.
fn is_watched(model: &Model<'_>, run: &Try<'_>) -> bool {
    let mut before_its_win = run.call.answers.iter().filter(|sight| sight.at < run.win.written);
    let stood_by = before_its_win.any(|sight| unfinished(model, sight).is_some());
    run.spec.takeover && (!stood_by || run.must_be(Reason::Handover))
}

fn stayed(model: &Model<'_>, call: &CallEntry, sight: &Sight, watched: &Try<'_>) -> bool {
    let (journal, win) = (model.journal, watched.win);
    let was_running = sight.record.win.is_some_and(|it| it.ending.is_none() && it.lease > sight.at);
    let patience = micros(call.spec.ttl / 5).min(1_000_000);
    let soon = call.ended..call.ended.saturating_add(micros(call.spec.ttl) / 10);
    let follows = |next: &CallEntry| next.node == call.node && soon.contains(&next.began);
    let has_skipped = match &call.told {
        Some(Told::Skipped(SkipReason::ShuttingDown | SkipReason::Paused)) => return true,
        // A scheduler's call does not wait for its turn. It comes back.
        Some(Told::Skipped(SkipReason::NotDue))
            if model.plan.scheduler.is_some()
                && (!was_running
                    || !model.plan.has_slot_for(model.key)
                    || journal.calls.iter().any(follows)) =>
        {
            return true;
        }
        Some(Told::Skipped(_)) => true,
        // An answer that waited through a freeze is too old to go by, and the call asks again.
        Some(Told::Error(Error::Store { .. })) if micros(sight.took) > patience => return true,
        // It stays through outages too. A call may first have to write its schedule, mend a loss, or sleep.
        Some(Told::Error(Error::Store { .. }))
            if was_running
                && call.spec.cron().is_none()
                && model.plan.deploys.is_empty()
                && journal.losses_between(0, sight.at).count() == 0 =>
        {
            false
        }
        _ => return true,
    };
    let has_finished =
        win.released < call.ended && !matches!(watched.end, End::Interrupted | End::HandedOver(0));
    let is_followed =
        journal.wins.iter().any(|it| (win.written + 1..call.ended).contains(&it.written));
    // A tick is owed only until the next, and is then reported.
    let next_ticks = model.plan.specs().filter_map(|it| Some(it.cron()?.next(watched.tick?)));
    let next_tick = next_ticks.min().unwrap_or(NEVER);
    // So is a period, and `resume` passes those that began in the pause.
    let is_resumed = journal.written_orders().any(|(it, write)| {
        matches!(it.order, Order::Pause | Order::Resume)
            && (win.written..call.ended).contains(&write.at)
    });
    // A node with another kind of job may have ended the work, which then counts as a failure.
    let is_given_up = journal.writes.iter().any(|it| {
        matches!(it.origin, Origin::Call(by) if journal.calls[by].spec.kind != call.spec.kind)
            && (win.released..call.ended).contains(&it.at)
    });
    // A node has one standby for a run, and none for its own.
    let is_beside = |other: &&CallEntry| {
        other.node == call.node && other.began < call.ended && other.ended > call.began
    };
    // With the win gone, the standby is judged by the one before it.
    let is_forgotten = || journal.losses_between(sight.at, call.ended).count() > 0;
    has_finished
        || is_followed
        || watched.spec.kind != call.spec.kind
        || is_given_up
        || model.forgotten_at(call.ended) > win.written
        || next_tick <= call.ended
        || is_resumed && matches!(call.spec.kind, Kind::OncePer(_))
        || journal.calls.iter().filter(is_beside).count() > 1
        || has_skipped && win.undone < call.ended
        || has_skipped && model.tally.excuse(Excuse::ForgottenRun, is_forgotten())
}
