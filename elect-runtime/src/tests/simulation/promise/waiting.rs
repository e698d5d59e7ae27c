//! No more runs are at work than the limit allows, and a tick starts only after that of the job before it.

use super::super::journal::{Journal, RunEntry};
use super::super::mishaps::Order;
use super::super::plan::Plan;
use super::super::spec::Kind;
use super::super::time::micros;
use super::tally::Excuse;
use super::{Check, Tally};
use crate::Ending;

pub fn check(plan: &Plan, key: usize, journals: &[Journal], tally: &Tally) -> Check {
    let journal = &journals[key];
    for run in &journal.runs {
        if let Some(limit) = plan.limit {
            // A frozen body does no work, and may be dropped late.
            let is_at_work =
                |other: &&RunEntry| other.began <= run.began && run.began < other.worked_until;
            let others = journals
                .iter()
                .flat_map(|it| &it.runs)
                .filter(|it| it.began != run.began)
                .filter(is_at_work)
                .count();
            tally.saw("runs that took the last permit", usize::from(others + 1 == limit as usize));
            let since = run.began.saturating_sub(micros(plan.spec.ttl));
            let is_lost = || {
                tally.excuse(
                    Excuse::UnnoticedLoss,
                    journal.limit_lost.iter().any(|at| (since..run.began).contains(at)),
                )
            };
            require!(others < limit as usize || is_lost(), "{run:?} began beside {others} others");
        }
        // A trigger means now.
        let is_triggered =
            journal.orders.iter().any(|it| it.order == Order::Trigger && it.began < run.began);
        if plan.is_chain && key > 0 && !is_triggered {
            let has_done_it = |it: &RunEntry| {
                it.tick == run.tick
                    && it.ended < run.began
                    && it.returned == Some(Ending::Finished)
                    && it.handover.is_none()
            };
            tally.saw("runs after another job", 1);
            require!(
                journals[key - 1].runs.iter().any(has_done_it),
                "{run:?} began before the job that it comes after"
            );
        }
    }
    let has_run = journal.runs.iter().any(|run| journal.recovered.contains(&run.began));
    let may_starve = plan.spec.kind == Kind::Always
        || plan.longest_run * 4 > plan.period
        || plan.spec.timeout.is_some()
        || plan.spec.cron().is_some_and(|it| it.catch_up.or(it.backfill).or(it.spread).is_some());
    require!(
        has_run || may_starve || !plan.has_waiting() || plan.period < plan.spec.ttl * 2,
        "it waited for ever"
    );
    Ok(())
}
