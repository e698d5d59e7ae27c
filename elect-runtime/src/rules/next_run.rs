//! What runs next, when, and why. The election, `Status`, health, orders and the scheduler all ask
//! [`decide`], which changes nothing.
//!
//! The first of these that applies is the next run:
//!
//! 1. After an operator's trigger, a run at once, even in a pause.
//! 2. In a pause, none.
//! 3. What the last run left undone: a retry, a handover or a takeover.
//! 4. The tick or period that has come.
//! 5. A past tick that an operator has ordered.
//! 6. The tick or period that comes next.
//!
//! Ticks that are no longer owed have been dropped by then, in `advance.rs`.

use crate::outcome::SkipReason;
use crate::record::Record;
use crate::record::plan::{Cron, Policy, Schedule};
use crate::record::time::Micros;
use crate::record::win::{Reason, Win};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct NextRun {
    pub reason: Reason,
    pub tick: Option<Micros>,
    pub attempt: u32,
    pub not_before: Micros,
    /// Whether it is an attempt at a past tick that an operator ordered.
    pub is_rerun: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Decision {
    Start(NextRun),
    /// Its time has not come, or a run is in progress.
    Wait(NextRun),
    /// No run is in sight.
    Skip(SkipReason),
}

/// What a decision goes by: the record's schedule and policy, unless the caller has no schedule.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub schedule: Option<&'a Schedule>,
    pub policy: Policy,
    /// A `once_per` period that begins by this time has come. A user's timer may be a little early.
    pub periods_by: Micros,
}

pub(crate) fn decide(record: &Record, terms: Terms<'_>, now: Micros) -> Decision {
    let is_running = record.running(now).is_some();
    let scheduled = scheduled(record, terms, now);
    let next = match (record.orders.triggered, scheduled) {
        (Some(ordered), _) => Some(triggered(record, terms, scheduled, ordered, now)),
        (None, None) if !is_running => return Decision::Skip(SkipReason::NotDue),
        _ if record.orders.paused.is_some() => return Decision::Skip(SkipReason::Paused),
        (None, Some(later)) if !is_owed(later, terms, now) => {
            rerun(record, terms, now).filter(|it| Some(it.not_before) < later.tick).or(scheduled)
        }
        _ => scheduled,
    };
    let has_come = |next: NextRun| match (terms.schedule, next.reason) {
        (Some(Schedule::OncePer(_)), Reason::Due) => next.not_before <= terms.periods_by,
        _ => next.not_before <= now,
    };
    match next {
        Some(next) if has_come(next) && !is_running => Decision::Start(next),
        // With no ticks or periods, nothing is known to be due after the run in progress.
        Some(next)
            if terms.schedule.and_then(Schedule::due).is_some() || next.reason != Reason::Due =>
        {
            Decision::Wait(next)
        }
        _ => Decision::Skip(SkipReason::Running),
    }
}

/// When the record's next run is or was due.
pub(crate) fn due(record: &Record, now: Micros) -> Option<Micros> {
    Some(decide(record, Terms::of(record, now), now).next_run()?.not_before)
}

/// The next run if no operator steps in. Only a `once` job that has succeeded has none.
fn scheduled(record: &Record, terms: Terms<'_>, now: Micros) -> Option<NextRun> {
    let last = record.win.as_ref();
    let undone = left_undone(record, terms.policy, now).filter(|undone| !undone.is_rerun);
    let idle_since =
        last.map_or(0, |last| last.until).max(record.orders.resumed.unwrap_or(0)).min(now);
    Some(match terms.schedule {
        None => undone.unwrap_or(NextRun::first(Reason::Due, None, now)),
        Some(Schedule::Always) => undone.unwrap_or(NextRun::first(Reason::Due, None, idle_since)),
        Some(Schedule::Once) if record.has_run_once() => undone?,
        Some(Schedule::Once) => undone.unwrap_or(NextRun {
            attempt: last.map_or(1, |last| last.attempt().saturating_add(1)),
            ..NextRun::first(Reason::Due, None, idle_since)
        }),
        // A period's attempts end when the next period begins.
        Some(Schedule::OncePer(period)) => undone
            .filter(|it| period.due > terms.periods_by && it.not_before < period.due.max(now + 1))
            .unwrap_or(NextRun::first(Reason::Due, None, period.due)),
        // A tick's attempts end with the next tick, unless `backfill` makes the later ticks wait.
        Some(Schedule::Cron(cron)) => undone
            .filter(|it| it.tick.is_some())
            .filter(|it| terms.policy.backfill.is_some() || it.not_before < cron.due.max(now + 1))
            .unwrap_or(NextRun::first(
                Reason::Due,
                Some(cron.due),
                starts(cron, terms.policy, cron.due),
            )),
    })
    .map(|next| NextRun { tick: next.tick.filter(|_| terms.cron().is_some()), ..next })
}

/// The retry, handover or takeover that the latest run has left owed, once that run is over.
pub(crate) fn left_undone(record: &Record, policy: Policy, now: Micros) -> Option<NextRun> {
    let last = record.win.as_ref().filter(|last| !last.is_running(now) && !last.succeeded())?;
    let (reason, attempt, wait) = match (last.handover, last.backoff) {
        (Some(wait), _) => (Reason::Handover, last.attempt(), wait),
        (_, Some(wait)) if last.attempt() <= policy.retries => {
            (Reason::Retry, last.attempt().saturating_add(1), wait)
        }
        _ if policy.takeover && last.needs_standby() => (Reason::Takeover, last.attempt(), 0),
        _ => return None,
    };
    let not_before = last.until.min(now) + wait;
    Some(NextRun { reason, tick: last.tick, attempt, not_before, is_rerun: last.is_rerun })
}

/// Whether there is work to do already, though its start may have to wait for a backoff or `spread`.
fn is_owed(next: NextRun, terms: Terms<'_>, now: Micros) -> bool {
    match terms.schedule {
        _ if next.reason.continues() => true,
        Some(Schedule::Cron(cron)) => cron.due <= now,
        Some(Schedule::OncePer(period)) => period.due <= terms.periods_by,
        Some(Schedule::Always | Schedule::Once) => true,
        None => false,
    }
}

/// A trigger starts work that is owed. If there is none, it adds a run that moves no schedule.
fn triggered(
    record: &Record,
    terms: Terms<'_>,
    scheduled: Option<NextRun>,
    ordered: Micros,
    now: Micros,
) -> NextRun {
    let due = terms.cron().map(|cron| cron.due).or(record.period().map(|period| period.due));
    let fell_in_pause = |next: &NextRun| {
        let is_in_pause = record.orders.paused.zip(due).is_some_and(|(paused, due)| paused <= due);
        next.reason == Reason::Due && is_in_pause && terms.policy.backfill.is_none()
    };
    let ended =
        record.win.as_ref().filter(|last| !last.is_running(now)).map_or(0, |last| last.until);
    let not_before = ordered.max(ended).min(now);
    match scheduled.filter(|next| is_owed(*next, terms, now) && !fell_in_pause(next)) {
        Some(owed) if record.orders.paused.is_some() => NextRun { not_before, ..owed },
        Some(owed) => NextRun { not_before: owed.not_before.min(not_before), ..owed },
        None => {
            let latest = terms.cron().and_then(|cron| cron.calendar()?.latest(now));
            let in_backoff = left_undone(record, terms.policy, now).filter(|it| !it.is_rerun);
            let extra = NextRun::first(Reason::Trigger, latest, not_before);
            in_backoff
                .filter(|it| it.tick == latest)
                .map_or(extra, |it| NextRun { not_before, ..it })
        }
    }
}

fn rerun(record: &Record, terms: Terms<'_>, now: Micros) -> Option<NextRun> {
    terms.cron()?;
    let idle_since = |last: &Win| if last.is_running(now) { last.at } else { last.until.min(now) };
    let its_turn = record.win.as_ref().map_or(0, idle_since);
    let waiting = record.orders.reruns.first().map(|it| NextRun {
        attempt: it.attempt,
        is_rerun: true,
        ..NextRun::first(Reason::Trigger, Some(it.tick), it.not_before.max(its_turn))
    });
    // A rerun waits while a tick is in its backoff, even if the next tick will end that tick's attempts.
    left_undone(record, terms.policy, now).map_or(waiting, |it| it.is_rerun.then_some(it))
}

/// When a tick's run is to start: with `spread`, in the first half of the time to the next tick.
pub(crate) fn starts(cron: &Cron, policy: Policy, tick: Micros) -> Micros {
    let Some(spread) = policy.spread else { return tick };
    let gap = cron.calendar().and_then(|it| it.next(tick)).map_or(Micros::MAX, |next| next - tick);
    let offset = (u128::from(spread.limit.min(gap / 2)) * u128::from(spread.share)) >> u32::BITS;
    tick + Micros::try_from(offset).unwrap_or(0)
}

impl NextRun {
    pub(super) fn first(reason: Reason, tick: Option<Micros>, not_before: Micros) -> Self {
        Self { reason, tick, attempt: 1, not_before, is_rerun: false }
    }
}

impl Decision {
    pub fn next_run(self) -> Option<NextRun> {
        match self {
            Self::Start(next) | Self::Wait(next) => Some(next),
            Self::Skip(_) => None,
        }
    }
}

impl<'a> Terms<'a> {
    pub fn of(record: &'a Record, now: Micros) -> Self {
        match record.schedule() {
            None => Self::without_schedule(false),
            schedule => Self { schedule, policy: record.policy, periods_by: now },
        }
    }

    /// For a job with only `key`. Only a standby takes a run over, as any other call is a new tick.
    pub fn without_schedule(is_standby: bool) -> Self {
        let policy = Policy { takeover: is_standby, ..Policy::default() };
        Self { schedule: None, policy, periods_by: 0 }
    }

    pub fn cron(self) -> Option<&'a Cron> {
        if let Schedule::Cron(cron) = self.schedule? { Some(cron) } else { None }
    }
}
