//! What a run is told of the runs before it: their checkpoint, and the last success.

use std::mem::discriminant;

use super::super::journal::RunEntry;
use super::super::spec::Kind;
use super::super::time::{NEVER, micros};
use super::Check;
use super::model::{End, Model, Reason, Try};
use super::tally::Excuse;

pub fn check(model: &Model<'_>) -> Check {
    for (this, run) in model.tries.iter().filter_map(|it| Some((it, it.run?))) {
        let is_lost = || {
            let mut losses = model.journal.losses_between(0, this.win.written);
            model.tally.excuse(Excuse::ForgottenRun, losses.next().is_some())
        };
        require!(is_from_same_work(model, this, run), "{run:?} has another's checkpoint");
        require!(
            has_latest_checkpoint(model, this, run) || is_lost(),
            "{run:?} lacks a checkpoint"
        );
        require!(
            knows_last_success(model, this, run) || is_lost(),
            "{run:?} is wrong on the last success"
        );
    }
    Ok(())
}

fn is_one_piece_of_work(this: &Try<'_>) -> bool {
    matches!(this.spec.kind, Kind::Always | Kind::Once)
}

fn continues(reason: Reason) -> bool {
    matches!(reason, Reason::Retry | Reason::Handover | Reason::Takeover)
}

fn is_from_same_work(model: &Model<'_>, this: &Try<'_>, run: &RunEntry) -> bool {
    let Some(given) = &run.given else { return true };
    let mut writers =
        model.tries.iter().filter(|it| it.run.is_some_and(|it| it.noted.contains(given)));
    let may_continue = this.reasons.iter().any(|(reason, _)| continues(*reason));
    writers.next().is_some_and(|writer| {
        let is_same_period = || {
            let now = this.win.written;
            let between = model.before(now).take_while(|it| it.fence > writer.fence);
            let mut between = between.filter(|it| !model.journal.forgot(it.win.written, now));
            may_continue && between.all(|it| it.reasons.iter().any(|(it, _)| continues(*it)))
        };
        writer.tick == this.tick
            && writer.win.written > model.forgotten_at(this.win.written)
            && (this.tick.is_some() || is_one_piece_of_work(this) || is_same_period())
    })
}

/// A checkpoint goes with the next renewal, and with the release.
fn has_latest_checkpoint(model: &Model<'_>, this: &Try<'_>, run: &RunEntry) -> bool {
    let Some(last) = model.before(this.win.written).next() else { return true };
    let Some(earlier) = last.run else { return true };
    let goes_on = is_one_piece_of_work(this) || this.reasons.iter().all(|(it, _)| continues(*it));
    let has_other_kinds =
        model.plan.specs().any(|it| discriminant(&it.kind) != discriminant(&this.spec.kind));
    // A deploy can lengthen a period after an undone win has begun the next one. With only `key`, any
    // win begins new work.
    let is_undone_between = |it: &Try<'_>| (last.fence + 1..this.fence).contains(&it.fence);
    let is_lengthened =
        model.plan.specs().any(|it| it.kind != this.spec.kind || it.kind == Kind::EveryCall)
            && model.tries.iter().any(is_undone_between);
    let was_renewed = last.win.released == NEVER
        && last.win.stored.lease > earlier.began + micros(last.spec.ttl) * 11 / 10;
    if !goes_on || has_other_kinds || is_lengthened {
        true
    } else if last.win.released < this.win.written {
        earlier.noted.is_empty() && earlier.given.is_none()
            || run.given.as_ref() == earlier.noted.last().or(earlier.given.as_ref())
    } else {
        !was_renewed
            || earlier.noted.is_empty()
            || earlier.noted.iter().any(|it| Some(it) == run.given.as_ref())
    }
}

fn knows_last_success(model: &Model<'_>, this: &Try<'_>, run: &RunEntry) -> bool {
    let now = this.win.written;
    let successes =
        model.before(now).filter(|it| it.end == End::Succeeded && it.win.released < now);
    run.last_success == successes.map(|it| it.tick.unwrap_or(it.at)).max()
}
