//! One answer to "is all well?", from a record and the time.

use std::fmt;
use std::time::Duration;

use super::waiting::{Awaited, Prospect, prospect};
use crate::record::missed::{MissReason, Stretch};
use crate::record::plan::{Change, Schedule};
use crate::record::time::Micros;
use crate::record::waiting::Waiting;
use crate::record::win::Reason;
use crate::record::{Failure, Invalid, Record};
use crate::rules::next_run::{self, NextRun, Terms};
use crate::rules::{advance, jumps, orders, pace};

/// An `always` or `once` job is run again after each failure, so one or two are no fault.
const FAILURES_IN_A_ROW: u32 = 3;

/// Whether all is well with a job: the first of these that applies. It displays as one word.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), elect_runtime::Error> {
/// # let elector = elect_runtime::testing::isolate().elector();
/// use elect_runtime::{Health, Job};
///
/// _ = elector.try_run(&Job::new("report"), async { std::fs::read("/no/such/file") }).await;
///
/// let health = elector.status("report").await?.health(Health::DEFAULT_GRACE);
/// assert_eq!(health, Health::Failing);
/// assert!(health.is_fault());
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Health {
    /// The record cannot be read.
    Unreadable,
    /// An operator has paused the job. This is no fault.
    Paused,
    /// The key has left a scheduler's list. This is no fault.
    Retired,
    /// A scheduler cannot call it: an item is not a valid job or shares another's key, a list keeps
    /// failing or has become empty, or a function has never called a job. Lists and functions have keys
    /// that start with `scheduler:`. A pause that nodes have put back after a loss is this too.
    Invalid,
    /// A run has been due for over `ttl` and the grace, even if an earlier one is still in progress.
    /// Under `backfill`, a tick that waits behind another counts, unless the backlog is draining.
    ///
    /// A job with only `key` that has run at a steady pace is due after twice its longest recent gap.
    /// With no such pace, a run in progress is late after a day.
    Late,
    /// The record is from the future, as after a jump of the store's clock.
    Ahead,
    /// The latest work ended with no success and no attempt left. For `always` and `once`, the last
    /// three runs did, and the one in progress has not yet lasted for the grace.
    Failing,
    /// A missed tick is newer than the last success. Under `backfill`, any missed tick counts for the
    /// length of that window, from when it could no longer run.
    Missed,
    /// The schedule, or the function that runs the job, has gone back and forth for longer than the grace,
    /// last in the past hour. Between schedulers it ends when they agree, or one of them is gone.
    Conflicting,
    /// A run waits for a job in [`after`](crate::Job::after), or for a permit of its [`limit`](crate::Job::limit).
    /// This is no fault. It turns `Late` after the grace, unless the other job is working towards that
    /// tick or has a fault itself, or permits keep passing from run to run and the next tick has not come.
    /// A key that no job has, and jobs that wait for each other, are `Invalid`.
    Waiting,
    /// None of the above.
    Ok,
}

/// A record as the next call will find it, and the run that the call will be told to make.
#[derive(Debug, Clone)]
pub(crate) struct Outlook {
    pub record: Record,
    pub now: Micros,
    pub next: Option<NextRun>,
    /// When that run is due. If no call has come to drop the ticks before it, when the first of
    /// those was, so that a fleet that is gone does not look as if it were on time.
    pub due: Option<Micros>,
    /// If every node that has the job has all its slots taken, some of the runs that take them.
    pub in_the_way: Vec<String>,
    pub awaited: Awaited,
}

impl Outlook {
    pub fn new(mut record: Record, now: Micros) -> Self {
        advance::credit_unscheduled_run(&mut record, &mut Vec::new());
        if pace::has_replaced_schedule(&record) {
            (record.plan, record.policy) = Default::default();
        }
        let stored_tick = record.cron().map(|cron| cron.due);
        orders::refresh(&mut record, now, &mut Vec::new());
        let terms = Terms::of(&record, now);
        // With no schedule, only the callers' timers know when the job is next due.
        let next = next_run::decide(&record, terms, now).next_run();
        let next = next.filter(|next| terms.schedule.is_some() || next.reason != Reason::Due);
        let unnoticed = terms.cron().zip(stored_tick).filter(|(cron, tick)| cron.due != *tick);
        let unnoticed = unnoticed.filter(|_| record.orders.paused.is_none());
        let unnoticed = unnoticed.map(|(cron, tick)| next_run::starts(cron, terms.policy, tick));
        let due = next.map(|next| next.not_before.min(unnoticed.unwrap_or(Micros::MAX)));
        Self { record, now, next, due, in_the_way: Vec::new(), awaited: Awaited::NotLookedUp }
    }
}

/// A job's health, with the facts behind it.
pub(super) enum Condition<'a> {
    Paused(Micros),
    Retired(Micros),
    Invalid(&'a Invalid),
    RestoredPause(Micros),
    Late(Micros),
    Ahead(Duration),
    Failing(&'a Failure),
    Missed(Vec<&'a Stretch>),
    Conflicting(&'a Change),
    TwoRunners(&'a Change),
    Waiting(&'a Waiting, Prospect),
    Ok,
}

pub(super) fn find(outlook: &Outlook, grace: Micros) -> Condition<'_> {
    let Outlook { record, now, .. } = outlook;
    let (now, ttl) = (*now, record.ttl());
    let limit = ttl.unwrap_or(0).saturating_add(grace);
    // A run that was due in a pause has waited for the fleet only since the pause ended.
    let is_late =
        |due: &Micros| now.saturating_sub(record.orders.resumed.unwrap_or(0).max(*due)) > limit;
    let has_fault = |other: &Outlook| find(other, grace).health().is_fault();
    let waiting = outlook.waiting().map(|it| (it, prospect(outlook, it, limit, has_fault)));
    let late = || match waiting {
        Some((_, Prospect::Fair)) => None,
        Some((waiting, prospect)) => Some(Condition::Waiting(waiting, prospect)),
        None => waits_since(outlook).filter(is_late).map(Condition::Late),
    };
    let invalid =
        || record.invalid.as_deref().filter(|it| !it.is_dismissed).map(Condition::Invalid);
    let ahead = || jumps::ahead_by(record, ttl, now).map(Condition::Ahead);
    let failing = || failure(record, grace, now).map(Condition::Failing);
    let missed = || Some(missed(record, now)).filter(|it| !it.is_empty()).map(Condition::Missed);
    let has_lasted =
        |it: &&Change| it.conflict_since.is_some_and(|since| it.at.saturating_sub(since) > grace);
    let conflicting = || {
        let runners =
            record.runner_change.as_deref().filter(|it| it.is_recent(now)).filter(has_lasted);
        conflict(record, now)
            .filter(has_lasted)
            .map(Condition::Conflicting)
            .or(runners.map(Condition::TwoRunners))
    };
    let paused =
        if record.orders.is_pause_restored { Condition::RestoredPause } else { Condition::Paused };
    (record.orders.paused.map(paused))
        .or(record.orders.retired.map(Condition::Retired))
        .or_else(invalid)
        .or_else(late)
        .or_else(ahead)
        .or_else(failing)
        .or_else(missed)
        .or_else(conflicting)
        .or(waiting.map(|(waiting, prospect)| Condition::Waiting(waiting, prospect)))
        .unwrap_or(Condition::Ok)
}

/// Since when work has waited for the fleet, or will have.
fn waits_since(Outlook { record, now, due, next, .. }: &Outlook) -> Option<Micros> {
    if record.schedule().is_none() {
        return pace::deadline(record, *now);
    }
    let (Some(cron), Some(last)) = (record.cron(), &record.win) else { return *due };
    let tick_after = |time: Micros| {
        let changed = record.change.as_ref().map(|change| change.at).max(record.orders.resumed);
        let tick = cron.calendar()?.next(time.max(changed.unwrap_or(0)))?;
        Some(next_run::starts(cron, record.policy, tick))
    };
    // The first tick that came during the run in progress. Calls drop it when the next one comes.
    let held_up = record.running(*now).and_then(|run| tick_after(run.at));
    if record.policy.backfill.is_none() {
        return due.iter().copied().chain(held_up).min();
    }
    // Monday's tick waits for its next attempt, and Tuesday's waits behind it. In a backlog Tuesday's is
    // old, so the first tick to count is the one that came after the work on Monday's began.
    let behind =
        || cron.moved_on.map_or(Some(next_run::starts(cron, record.policy, cron.due)), tick_after);
    match next {
        _ if last.is_running(*now) => behind(),
        Some(next) if next.reason.continues() && !next.is_rerun => {
            behind().into_iter().chain(*due).min()
        }
        _ => due.map(|due| due.max(last.until)),
    }
}

fn failure(record: &Record, grace: Micros, now: Micros) -> Option<&Failure> {
    let failure = record.tally.failure.as_ref()?;
    let has_recovered = record.running(now).is_some_and(|run| now.saturating_sub(run.at) > grace);
    let is_tried_again = record.schedule().is_some_and(Schedule::is_one_piece_of_work);
    (!is_tried_again || (failure.runs >= FAILURES_IN_A_ROW && !has_recovered)).then_some(failure)
}

fn missed(record: &Record, now: Micros) -> Vec<&Stretch> {
    let is_recent = |ticks: &Stretch| {
        let Some(window) = record.policy.backfill else { return false };
        let missed_at = ticks.last
            + if matches!(
                ticks.reason,
                MissReason::TooOld | MissReason::WaitedForJob | MissReason::WaitedForPermit
            ) {
                window
            } else {
                0
            };
        now.saturating_sub(missed_at) <= window
    };
    let is_fault = |ticks: &&Stretch| {
        !ticks.is_dismissed && (Some(ticks.last) > record.tally.last_success || is_recent(ticks))
    };
    record.missed.0.iter().filter(is_fault).collect()
}

pub(super) fn conflict(record: &Record, now: Micros) -> Option<&Change> {
    record.change.as_deref().filter(|it| it.conflict_since.is_some() && it.is_recent(now))
}

impl Condition<'_> {
    pub fn health(&self) -> Health {
        match self {
            Self::Paused(_) => Health::Paused,
            Self::Retired(_) => Health::Retired,
            Self::Waiting(_, Prospect::Fair) => Health::Waiting,
            Self::Late(_) | Self::Waiting(_, Prospect::Overdue) => Health::Late,
            Self::Invalid(_) | Self::RestoredPause(_) | Self::Waiting(..) => Health::Invalid,
            Self::Ahead(_) => Health::Ahead,
            Self::Failing(_) => Health::Failing,
            Self::Missed(_) => Health::Missed,
            Self::Conflicting(_) | Self::TwoRunners(_) => Health::Conflicting,
            Self::Ok => Health::Ok,
        }
    }

    pub fn since(&self) -> Option<Micros> {
        match self {
            Self::Paused(time)
            | Self::RestoredPause(time)
            | Self::Retired(time)
            | Self::Late(time) => Some(*time),
            Self::Failing(failure) => Some(failure.since),
            Self::Waiting(waiting, _) => Some(waiting.since),
            Self::Missed(stretches) => stretches.first().map(|ticks| ticks.first),
            Self::Invalid(invalid) => Some(invalid.since),
            Self::Conflicting(change) | Self::TwoRunners(change) => change.conflict_since,
            Self::Ahead(_) | Self::Ok => None,
        }
    }
}

impl Health {
    /// The grace of `elect health`, and of the `health` in a job's JSON: 5 minutes.
    pub const DEFAULT_GRACE: Duration = Duration::from_secs(5 * 60);

    /// Whether someone should look at the job.
    pub fn is_fault(self) -> bool {
        !matches!(self, Self::Paused | Self::Retired | Self::Waiting | Self::Ok)
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}
