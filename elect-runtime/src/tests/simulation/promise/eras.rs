//! The times in which one calendar was in force, and the ticks that it owed from its start.

use std::collections::BTreeMap;

use super::super::cron::Cron;
use super::super::journal::{Origin, WriteEntry};
use super::super::mishaps::Order;
use super::super::spec::Spec;
use super::super::stored::StoredPlan;
use super::super::time::{Micros, NEVER, micros};
use super::model::Model;

#[derive(Debug, Clone, Copy)]
pub struct Era {
    pub cron: Cron,
    /// When the write that began it was decided and made, and when the next such write was made.
    pub began: Micros,
    pub written: Micros,
    pub ended: Micros,
    /// No tick before the first may run. Each from the second on is owed.
    pub may_owe: Micros,
    pub must_owe: Micros,
    /// The ticks from this one on were left to the next era, or are still to come.
    pub until: Micros,
    text: u64,
}

pub fn find(model: &Model<'_>) -> Vec<Era> {
    let (mut eras, mut calendars) = (Vec::<Era>::new(), BTreeMap::new());
    let (mut last_write, mut is_forgotten) = (0, false);
    for write in &model.journal.writes {
        let follows_loss = model.journal.losses_between(last_write, write.at).count() > 0;
        let is_put_back =
            follows_loss || write.after.hold > write.before.hold && write.before.fence > 0;
        let was_forgotten = is_forgotten;
        let caller = match write.origin {
            Origin::Call(call) => Some(&model.journal.calls[call].spec),
            _ => None,
        };
        is_forgotten =
            model.order_of(write) == Some(Order::Forget) || is_forgotten && caller.is_none();
        last_write = write.at;
        let plan = write.after.plan.filter(|_| !is_forgotten);
        let open = eras.last_mut().filter(|era| era.ended == NEVER);
        let old = match (open, plan) {
            (Some(era), Some(plan)) if era.text == plan.text => {
                // An undo takes a tick back. A loss only hides that it was passed.
                let is_undo = write.origin == Origin::Background && !is_put_back;
                era.until = if is_undo { plan.due } else { era.until.max(plan.due) };
                continue;
            }
            (Some(era), _) => {
                era.ended = write.at;
                Some(era)
            }
            (None, _) => None,
        };
        let Some(StoredPlan { text, due }) = plan else { continue };
        let callers_cron = caller.and_then(Spec::cron);
        let cron = *calendars.entry(text).or_insert_with(|| callers_cron.unwrap());
        let (cron, (may_owe, must_owe)) = match callers_cron.filter(|it| it.has_ticks_of(cron)) {
            Some(cron) if !is_put_back && (!was_forgotten || write.before.win.is_none()) => {
                let before = old.as_ref().zip(write.before.plan);
                (cron, first_tick(model, cron, before.map(|(old, it)| (old.cron, it.due)), write))
            }
            // What a node puts back after a loss or an undo is from an earlier era.
            _ => (cron, (0, due)),
        };
        // Ticks that had come are missed, unless the new calendar owes a run in their place.
        if let Some(old) = old.filter(|_| may_owe > write.decided) {
            old.until = old.until.max(write.decided);
        }
        let began = write.decided;
        eras.push(Era {
            cron,
            began,
            written: write.at,
            ended: NEVER,
            may_owe,
            must_owe,
            until: due,
            text,
        });
    }
    eras
}

/// The earliest and the latest that the first owed tick can be. `old` is the calendar before, with
/// the tick that was due under it.
fn first_tick(
    model: &Model<'_>,
    cron: Cron,
    old: Option<(Cron, Micros)>,
    write: &WriteEntry,
) -> (Micros, Micros) {
    let (now, ttl) = (write.decided, model.plan.spec.ttl);
    let (latest, next) = (cron.latest(now), cron.next(now));
    let if_within = |span| if now < latest + micros(span) { latest } else { next };
    // A first call that is nearer to the next tick may wait for that one.
    let surely = if cron.still_owes(latest, model.key, now) {
        if_within(ttl.min(cron.step / 2))
    } else {
        next
    };
    let as_new_job = (if_within(ttl), surely);
    let (may, must) = match old {
        None if write.before.win.is_some() => (0, next),
        None => as_new_job,
        Some((old, due)) => {
            let as_of = |time| {
                let is_the_same_run = cron.latest(time) + micros(old.step) / 4 >= due;
                if is_the_same_run { cron.latest(time) } else { cron.next(time) }
            };
            let earliest = as_of(due.min(now));
            let may = if due > now { earliest.min(as_new_job.0) } else { earliest };
            (may, if cron.backfill.is_some() { earliest } else { as_of(now) })
        }
    };
    let forgets = model.journal.written_orders().filter(|(it, _)| it.order == Order::Forget);
    let forgotten = forgets.map(|(_, it)| it.decided).filter(|at| *at < now).max();
    let kept = model.before(write.at).filter(|it| !model.journal.forgot(it.win.written, write.at));
    let taken = kept.filter_map(|it| it.tick).max().max(forgotten);
    // A win that was undone, or one with no tick, may also count for a tick.
    let earlier = model.tries.iter().filter(|it| it.win.written < write.at);
    let reach = micros(ttl + old.map_or(std::time::Duration::ZERO, |(old, _)| old.step));
    let claimed = earlier.map(|it| it.tick.unwrap_or(it.at + reach)).max().max(forgotten);
    let after = |time: Option<Micros>| time.map_or(0, |time| cron.next(time));
    // A tick that comes soon after the old calendar's last run stands for that run.
    let soon = old.map_or(0, |(old, _)| micros(old.step.min(cron.step)) / 4);
    let was_the_last =
        taken == claimed && old.is_some_and(|(old, due)| taken == Some(old.latest(due - 1)));
    let taken = taken.map(|tick| if was_the_last { tick + soon } else { tick });
    (may.max(after(taken)), must.max(after(claimed.map(|tick| tick + soon))))
}
