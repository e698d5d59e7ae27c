//! One run at a time, each with a higher fence.

use super::super::journal::WinEntry;
use super::super::mishaps::Mishap;
use super::super::time::micros;
use super::Check;
use super::model::Model;
use super::tally::Excuse;

pub fn check(model: &Model<'_>) -> Check {
    let Model { plan, journal, tally, .. } = *model;
    let written = |fence| model.with_fence(fence).win.written;
    // The store forgot in a way that no rival could notice, less than a lease before the later win.
    let is_excused = |a, b| {
        let (first, second) = (written(a).min(written(b)), written(a).max(written(b)));
        let mut losses = journal.losses_between(first, second);
        let applies = losses.any(|it| !it.noticed && second < it.at + micros(plan.spec.ttl));
        tally.excuse(Excuse::UnnoticedLoss, applies)
    };

    for pair in model.tries.windows(2) {
        let (a, b) = (pair[0].fence, pair[1].fence);
        require!(a < b || is_excused(a, b), "the store's fence fell from {a} to {b}");
    }
    for pair in journal.runs.windows(2) {
        let (a, b, began) = (pair[0].fence, pair[1].fence, pair[1].began);
        // A call that was frozen can start on its old win, if the store has lost the later one.
        let is_forgotten = || {
            let mut losses = journal.losses_between(written(a), began);
            let applies =
                losses.any(|it| it.since <= written(a) && (!it.noticed || began < it.met));
            tally.excuse(Excuse::UnnoticedLoss, applies)
        };
        require!(a < b || is_excused(a, b) || is_forgotten(), "a run's fence fell from {a} to {b}");
    }
    for (a, b) in journal.overlaps.iter().map(|(a, b)| (&journal.runs[*a], &journal.runs[*b])) {
        let asks_for_it = [a, b].iter().any(|run| journal.calls[run.call].spec.outlives_lease);
        let (a, b) = (a.fence, b.fence);
        require!(asks_for_it && !plan.is_faultless() || is_excused(a, b), "run {a} overlaps {b}");
    }
    bodies_stop_with_their_leases(model)?;
    losses_are_noticed(model)
}

/// This holds whether or not a rival happens to be there. A frozen body is dropped late, but not polled.
fn bodies_stop_with_their_leases(model: &Model<'_>) -> Check {
    let may_freeze =
        model.plan.mishaps.iter().any(|(.., it)| matches!(it, Mishap::Freeze(_) | Mishap::Crash));
    for this in model.tries.iter().filter(|it| !it.spec.outlives_lease) {
        let Some(run) = this.run else { continue };
        let stopped = if may_freeze { run.worked_until } else { run.ended };
        require!(stopped < this.win.leased_until, "run {} outlived its lease", this.fence);
    }
    Ok(())
}

/// Without this, a node that never noticed a loss would be excused for all that follows from one.
fn losses_are_noticed(Model { plan, journal, .. }: &Model<'_>) -> Check {
    for WinEntry { stored, call, before, written, .. } in &journal.wins {
        let (fence, is_blank) = (stored.fence, before.fence == 0 && before.hold == 0);
        // A hold counts from when any node made the record anew, and so may be over as it is written.
        let hold = journal.writes.iter().find(|it| it.at == *written).map_or(0, |it| it.after.hold);
        let (knew, ttl) = (journal.calls[*call].knew, micros(plan.spec.ttl));
        let has_held = journal
            .losses_between(knew, stored.at.saturating_sub(ttl) + 1)
            .any(|it| it.noticed || hold > it.at);
        require!(knew <= before.fence || has_held, "{fence} won on lost state");
        require!(!plan.hold_missing_records || !is_blank, "{fence} won on no record");
        require!(before.hold.max(hold) <= stored.at, "{fence} won in a hold");
    }
    for loss in &journal.losses {
        require!(loss.noticed || !loss.remembered, "{loss:?} started no hold");
    }
    Ok(())
}
