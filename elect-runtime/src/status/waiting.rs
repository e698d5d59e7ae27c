//! A run that waits for another job or for a permit. One cause gives one alarm, so waiting is a fault
//! only if nothing else is.

use super::health::Outlook;
use crate::record::time::Micros;
use crate::record::waiting::{Obstacle, Stake, Waiting};
use crate::rules::after;

/// What the store has on the thing that a run waits for.
#[derive(Debug, Clone, Default)]
pub(crate) enum Awaited {
    #[default]
    NotLookedUp,
    Job(Box<Outlook>),
    /// The jobs wait for each other, and the chain comes back to this key.
    Circle(String),
    Limit {
        holders: Vec<Stake>,
        permit_passed: Option<Micros>,
    },
}

/// How the wait is going.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Prospect {
    /// The other job is at work or has a fault of its own, permits are changing hands, or the wait is short.
    Fair,
    Overdue,
    NoSuchJob,
    NoTicks,
    Circle,
}

impl Outlook {
    /// What the next run waits for, if a call has found it held up.
    pub(crate) fn waiting(&self) -> Option<&Waiting> {
        let next = self
            .next
            .filter(|next| next.not_before <= self.now && self.record.running(self.now).is_none());
        let is_current =
            |it: &&Waiting| next.map_or(self.record.plan.is_none(), |next| next.tick == it.tick);
        self.record.waiting.as_deref().filter(is_current)
    }
}

/// `has_fault` says whether the other job has one.
pub(super) fn prospect(
    outlook: &Outlook,
    waiting: &Waiting,
    limit: Micros,
    has_fault: impl Fn(&Outlook) -> bool,
) -> Prospect {
    let now = outlook.now;
    let after_grace =
        |since: Micros, then| if now.saturating_sub(since) > limit { then } else { Prospect::Fair };
    let other = match &outlook.awaited {
        Awaited::Circle(_) => return Prospect::Circle,
        Awaited::Job(other) if !other.record.is_a_job() => {
            return after_grace(waiting.since, Prospect::NoSuchJob);
        }
        Awaited::Job(other) => other,
        // 2,000 tenants may take hours to get through five permits. That is no fault before their next tick.
        Awaited::Limit { permit_passed: Some(passed), .. } if is_latest_tick(outlook, waiting) => {
            return after_grace(waiting.since.max(*passed), Prospect::Overdue);
        }
        _ => return after_grace(waiting.since, Prospect::Overdue),
    };
    let (record, own) =
        (&other.record, waiting.tick.and_then(|tick| after::own_tick(&other.record, tick)));
    let is_stopped = record.orders.paused.or(record.orders.retired).is_some();
    let is_on_its_way = |own| {
        record.cron().is_some_and(|cron| cron.due <= own) || after::is_at_work_on(record, own, now)
    };
    match own {
        _ if has_fault(other) => Prospect::Fair,
        None => after_grace(waiting.since, Prospect::NoTicks),
        Some(own) if is_on_its_way(own) && !is_stopped => Prospect::Fair,
        Some(own) => {
            let ended =
                record.win.as_ref().filter(|last| last.tick == Some(own)).map(|last| last.until);
            after_grace(waiting.since.max(ended.unwrap_or(0)), Prospect::Overdue)
        }
    }
}

fn is_latest_tick(outlook: &Outlook, waiting: &Waiting) -> bool {
    waiting.tick.is_some() && waiting.tick == after::own_tick(&outlook.record, outlook.now)
}

pub(super) fn in_words(outlook: &Outlook, waiting: &Waiting, prospect: Prospect) -> String {
    match (&waiting.obstacle, prospect, &outlook.awaited) {
        (Obstacle::Permit(name), _, Awaited::Limit { holders, .. }) if !holders.is_empty() => {
            let holders: Vec<_> = holders
                .iter()
                .take(10)
                .map(|it| format!("{} has {}", it.node, it.permits))
                .collect();
            format!("It waits for a permit of `{name}`, of which {}.", holders.join(", "))
        }
        (Obstacle::Permit(name), ..) => {
            format!("It waits for a permit of `{name}`, and no node has taken one for it.")
        }
        (Obstacle::Job(key), Prospect::Fair, _) => format!("It waits for `{key}` to succeed."),
        (Obstacle::Job(key), Prospect::Overdue, Awaited::Job(other))
            if other.record.orders.paused.is_some() =>
        {
            format!("It waits for `{key}`, which is paused: resume that job.")
        }
        (Obstacle::Job(key), Prospect::Overdue, _) => {
            format!(
                "It waits for `{key}`, which is not working towards that tick: run that job's tick again."
            )
        }
        (Obstacle::Job(key), Prospect::NoSuchJob, _) => {
            format!("It comes after `{key}`, and no job has that key: mend `after`.")
        }
        (Obstacle::Job(key), Prospect::NoTicks, _) => {
            format!("It comes after `{key}`, which has no `cron`: mend `after`.")
        }
        (Obstacle::Job(key), Prospect::Circle, _) => {
            format!("It waits for `{key}`, which in turn waits for it: mend `after`.")
        }
    }
}
