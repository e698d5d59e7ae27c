//! The promise, each part within the edges that the docs state. `model` is the checker's account of
//! what happened, and `tally` lists all that it excuses.

/// Ends a check with this breach, unless the condition holds.
macro_rules! require {
    ($holds:expr, $($breach:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($breach)+));
        }
    };
}

mod eras;
mod exclusion;
mod health;
mod memory;
mod missed;
mod model;
mod orders;
mod progress;
mod reasons;
mod restarts;
mod standbys;
mod tally;
mod ticks;
mod timers;
mod truth;

use self::model::{Model, Reason, Try};
pub use self::tally::Tally;
use super::journal::{Journal, Told};
use super::mishaps::Mishap;
use super::plan::Plan;
use super::time::brief;
use crate::SkipReason;

type Check = Result<(), String>;

pub fn check(plan: &Plan, key: usize, journal: &Journal, tally: &Tally) -> Check {
    let mut model = Model::new(plan, key, journal, tally);
    let parts = [
        truth::check,
        exclusion::check,
        standbys::check,
        ticks::check,
        missed::check,
        memory::check,
        orders::check,
        progress::check,
        restarts::check,
        timers::check,
        health::check,
    ];
    let checked =
        reasons::check(&mut model).and_then(|()| parts.iter().try_for_each(|part| part(&model)));
    count(&model);
    checked.map_err(|breach| brief(&breach))
}

/// Shows that the seeds reach what the checks are about.
fn count(Model { plan, journal, tally, tries, eras, .. }: &Model<'_>) {
    let with = |reason| tries.iter().filter(|it| it.must_be(reason)).count();
    let is_behind = |it: &&Try<'_>| {
        it.must_be(Reason::Due) && it.tick < it.spec.cron().map(|cron| cron.latest(it.at))
    };
    let skipped =
        |reason| journal.calls.iter().filter(|it| it.told == Some(Told::Skipped(reason))).count();
    let failed = journal.calls.iter().filter(|call| matches!(call.told, Some(Told::Error(_))));
    for (event, times) in [
        ("runs", journal.runs.len()),
        ("takeovers", tries.iter().filter(|it| it.may_be(Reason::Takeover)).count()),
        ("retries", with(Reason::Retry)),
        ("handovers", with(Reason::Handover)),
        ("triggers", with(Reason::Trigger)),
        ("reruns", with(Reason::Rerun)),
        ("runs of a backlog", tries.iter().filter(is_behind).count()),
        ("runs from a scheduler", journal.runs.len() * usize::from(plan.scheduler.is_some())),
        ("runs given a checkpoint", journal.runs.iter().filter(|it| it.given.is_some()).count()),
        ("changes of calendar", eras.len().saturating_sub(1)),
        ("undone wins", tries.iter().filter(|it| !it.lasts()).count()),
        ("failed calls", failed.count()),
        ("drop warnings", journal.dropped.len()),
        ("records in format 1", usize::from(journal.was_in_format_1)),
        ("skips for another timer", skipped(SkipReason::OtherTimer)),
        (
            "failing wrappers",
            plan.mishaps
                .iter()
                .filter(|(.., it)| matches!(it, Mishap::WrapperFails { .. }))
                .count(),
        ),
        (
            "faults of the roster",
            plan.mishaps
                .iter()
                .filter(|(.., it)| matches!(it, Mishap::RosterIsLost | Mishap::RosterLies))
                .count(),
        ),
        ("losses", journal.losses.len()),
    ] {
        tally.saw(event, times);
    }
}
