//! A node that was told of a pause or of a period obeys it, whatever the store has lost since.

use super::super::journal::Told;
use super::super::mishaps::Order;
use super::super::spec::Kind;
use super::super::time::{EPOCH, micros};
use super::Check;
use super::model::{Model, Reason};
use crate::SkipReason::{NotDue, Paused};

pub fn check(model: &Model<'_>) -> Check {
    let Model { plan, journal, tally, .. } = *model;
    let stands =
        |until| journal.orders.iter().all(|it| it.order == Order::Pause || it.began > until);
    // Format 1 does not say when it was written, so a loss from before it cannot show.
    let is_downgraded = |until| journal.was_in_format_1 && journal.losses_between(0, until).count() > 0;
    let is_downgraded = plan.upgrade.is_some_and(|tick| is_downgraded(EPOCH + micros(plan.tick(tick))));
    for call in journal.calls.iter().filter(|_| plan.deploys.is_empty() && !is_downgraded) {
        let (Some(Told::Skipped(reason @ (Paused | NotDue))), Some(sight)) =
            (&call.told, call.answers.last())
        else {
            continue;
        };
        let mut wins =
            model.tries.iter().filter(|it| it.call.node == call.node && it.call.began > call.ended);
        let next = wins.next().filter(|it| stands(it.win.written));
        let is_lost = journal
            .losses_between(sight.at, next.map_or(journal.recovered.start, |it| it.at))
            .count();
        tally.saw("losses of a pause that a node knew", is_lost * usize::from(*reason == Paused));
        let Some(next) = next else { continue };
        require!(*reason != Paused, "{} ran in a pause that its node knew of", next.fence);

        let seen = sight.record.win.filter(|win| model.with_fence(win.fence).lasts());
        if let (Kind::OncePer(period), Some(seen)) = (plan.spec.kind, seen) {
            tally.saw("losses of a period that a node knew", is_lost);
            let is_early =
                next.must_be(Reason::Due) && next.at + micros(period) / 2 < seen.once_per_due;
            require!(!is_early, "{} ran in a period that its node knew to be taken", next.fence);
        }
    }
    Ok(())
}
