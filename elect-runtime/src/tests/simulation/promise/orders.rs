//! Operators and lists are obeyed. That a pause stops runs, and that an order starts only one, is
//! part of each run's reasons.

use super::super::journal::{CallEntry, OrderEntry, Origin, Told};
use super::super::mishaps::{Mishap, Order};
use super::super::plan::TICKS;
use super::super::spec::Kind;
use super::super::time::{EPOCH, NEVER, micros, since_1970, system_time};
use super::Check;
use super::model::Model;
use super::tally::Excuse;
use crate::{Error, JobState, Status};

pub fn check(model: &Model<'_>) -> Check {
    let journal = model.journal;
    for (index, entry) in journal.orders.iter().enumerate() {
        let has_written = journal.writes.iter().any(|it| it.origin == Origin::Order(index));
        let is_obeyed = match entry.order {
            _ if entry.told != Some(Ok(())) => true,
            Order::Pause => has_written || model.is_paused(entry.answered),
            Order::Resume => has_written || !model.is_paused(entry.answered),
            Order::Forget => has_written || model.before(entry.answered).next().is_none(),
            Order::Trigger => is_withdrawn(model, entry) || trigger_is_obeyed(model, entry),
            Order::TriggerTick(_) => is_withdrawn(model, entry) || tick_is_run_again(model, entry),
            Order::Release => true,
        };
        let is_lost = || journal.losses_between(entry.began, NEVER).next().is_some();
        require!(
            is_obeyed || model.tally.excuse(Excuse::ForgottenList, is_lost()),
            "{entry:?} was not obeyed"
        );
    }
    unlisted_keys_are_retired(model)
}

/// `forget` drops every order, and a pause of an `always` job drops its trigger. `once` on a key that has
/// succeeded as another kind of job never runs.
fn is_withdrawn(model: &Model<'_>, entry: &OrderEntry) -> bool {
    let may_be_always = model.plan.specs().any(|it| it.kind == Kind::Always);
    let is_spent =
        |call: &CallEntry| matches!(call.told, Some(Told::Error(Error::InvalidJob { .. })));
    model.journal.calls.iter().any(is_spent)
        || model.journal.written_orders().any(|(later, write)| {
            write.at > entry.began
                && (later.order == Order::Forget || later.order == Order::Pause && may_be_always)
        })
}

fn has_steady_list(model: &Model<'_>) -> bool {
    let is_about_list = |it| matches!(it, Mishap::Unlist { .. } | Mishap::ListFails(_));
    model.key == 0 || !model.plan.mishaps.iter().any(|(.., it)| is_about_list(*it))
}

/// Nodes that have no timer see it within `ttl`. If its ring is lost, that takes six for each key.
fn trigger_is_obeyed(model: &Model<'_>, entry: &OrderEntry) -> bool {
    let Some(run) = model.lasting().find(|it| it.win.written > entry.began) else { return false };
    let plan = model.plan;
    if !(plan.has_only_orders()
        && plan.has_schedule()
        && plan.has_slot_for(model.key)
        && has_steady_list(model))
    {
        return true;
    }
    let may_lose_rings = plan.scheduler.is_some_and(|it| it.lost_rings > 0);
    let turns = if may_lose_rings { 6 * u32::try_from(plan.keys).unwrap() } else { 1 };
    let idle = model.before(run.win.written).next().map_or(0, |last| last.win.stored.lease);
    run.at <= entry.answered.max(idle) + micros(plan.spec.ttl * turns + plan.spec.ttl / 4)
}

fn tick_is_run_again(model: &Model<'_>, entry: &OrderEntry) -> bool {
    let (plan, tick) = (model.plan, system_time(entry.tick.unwrap_or(0)));
    let has_run = model.lasting().any(|it| it.win.written > entry.began && it.tick == entry.tick);
    // It waits behind the ticks that are owed, so it needs a node that is idle between them.
    let has_had_room = plan.has_schedule()
        && plan.deploys.is_empty()
        && plan.spec.backfill().is_none()
        && plan.longest_run * 10 < plan.period;
    let waits = model.journal.statuses.last().is_some_and(|it| it.waiting_ticks().contains(&tick));
    has_run || waits && !has_had_room
}

fn unlisted_keys_are_retired(model: &Model<'_>) -> Check {
    let (plan, statuses) = (model.plan, &model.journal.statuses);
    require!(!statuses.last().is_some_and(Status::is_retired), "it is listed, and still retired");
    let list_fails = plan.mishaps.iter().any(|(.., it)| matches!(it, Mishap::ListFails(_)));
    // A list that has become empty retires nothing.
    let unlisted = |key| {
        plan.mishaps
            .iter()
            .any(|(.., it)| matches!(it, Mishap::Unlist { key: it, .. } if *it == key))
    };
    let may_be_empty = (1..plan.keys).all(unlisted);
    let Some(scheduler) =
        plan.scheduler.filter(|_| plan.has_only_orders() && !list_fails && !may_be_empty)
    else {
        return Ok(());
    };
    // A standby may take its call through several runs.
    let calls = if plan.spec.takeover { 3 } else { 1 };
    let settling = scheduler.refresh + plan.longest_run * calls + plan.spec.ttl;
    for (at, _, mishap) in &plan.mishaps {
        let Mishap::Unlist { key, span } = *mishap else { continue };
        let gone = EPOCH + micros(*at + settling)..EPOCH + micros(*at + span);
        let is_in_span = |it: &&Status| key == model.key && gone.contains(&since_1970(it.as_of()));
        for status in
            statuses.iter().filter(is_in_span).filter(|it| it.state() != JobState::Unknown)
        {
            let now = since_1970(status.as_of());
            let is_calm = now > EPOCH + micros(plan.tick(TICKS));
            require!(status.is_retired() || is_calm, "at {now} it is unlisted, and not retired");
        }
    }
    Ok(())
}
