//! Work that stays undone makes health a fault, and a fleet whose faults are over ends `ok`.

use std::time::Duration;

use super::super::spec::Kind;
use super::super::time::{Micros, NEVER, micros, since_1970};
use super::Check;
use super::model::{End, Model};
use crate::{Health, JobState};

pub fn check(model: &Model<'_>) -> Check {
    let Model { plan, journal, tally, .. } = *model;
    for status in journal.statuses.iter().filter(|it| it.state() != JobState::Unknown) {
        let now = since_1970(status.as_of());
        if is_undone(model, now) {
            tally.saw("looks at undone work", 1);
            require!(
                status.health(Duration::ZERO) != Health::Ok,
                "at {now} work is undone, and all is well"
            );
        }
        // Under `backfill` a missed tick is a fault until it is rerun, and a long run can cost the next.
        let may_be_missed = plan.last_spec().cron().is_some_and(|it| {
            it.backfill.or(it.catch_up).is_some() || plan.longest_run * 2 > it.step
        }) || !plan.has_slot_for(model.key);
        let last = model.before(now).next().filter(|it| it.win.written > journal.recovered.start);
        // Timers stop after their last tick, and their job then rightly turns late.
        if plan.has_schedule()
            && journal.recovered.contains(&now)
            && last.is_some_and(|it| it.end == End::Succeeded && it.win.released < now)
        {
            let health = status.health(Health::DEFAULT_GRACE);
            tally.saw("fleets that ended well", 1);
            require!(
                health == Health::Ok || health == Health::Missed && may_be_missed,
                "in the end: {}",
                status.diagnosis(Health::DEFAULT_GRACE)
            );
        }
    }
    Ok(())
}

/// Whether the latest work has failed for good, or has waited for twice `ttl` with no node at it.
fn is_undone(model: &Model<'_>, now: Micros) -> bool {
    let Model { plan, journal, .. } = *model;
    let has_orders = journal.written_orders().any(|(_, write)| write.at < now);
    // A record that the store has lost is mended by the next call, and shows nothing until then.
    let last = model
        .before(now)
        .next()
        .filter(|it| !journal.forgot(it.win.written, now) && !journal.forgot(it.win.released, now));
    let has_lost_an_undo = journal.wins.iter().any(|it| journal.forgot(it.undone, now));
    let is_undisturbed = !has_orders && !has_lost_an_undo && plan.deploys.is_empty();
    let Some(last) = last.filter(|_| is_undisturbed) else { return false };
    let (over, wait) = (last.win.released.min(last.win.leased_until), 2 * micros(plan.spec.ttl));
    let is_idle = over.max(last.win.leased_until) + wait < now
        && (last.win.released < now || last.win.released == NEVER);
    match (plan.spec.kind, last.end) {
        (Kind::Once, _) | (_, End::HandedOver(_)) => false,
        (Kind::Always, _) => is_idle,
        (_, End::Failed | End::GaveUp)
            if !last.leaves_work(last.end) && last.win.released < now =>
        {
            true
        }
        (_, end) if last.leaves_work(end) || !is_idle => false,
        (Kind::Cron(cron), _) => {
            last.tick.is_some_and(|tick| cron.start(cron.next(tick), model.key) + wait < now)
        }
        (Kind::OncePer(period), _) => last.at + 2 * micros(period) + wait < now,
        (Kind::EveryCall, _) => false,
    }
}
