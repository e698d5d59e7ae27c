//! A record as the next call will find it, and the run that it will then be told to make.

use crate::orders;
use crate::record::record::Record;
use crate::record::time::Micros;
use crate::record::win::Reason;
use crate::rules::next_run::{self, Job, NextRun};

#[derive(Debug, Clone)]
pub(crate) struct Outlook {
    pub record: Record,
    pub now: Micros,
    pub next: Option<NextRun>,
    /// When that run is due. If no call has come to drop the ticks before it, when the first of
    /// those was, so that a fleet that is gone does not look as if it were on time.
    pub due: Option<Micros>,
}

impl Outlook {
    pub fn new(mut record: Record, now: Micros) -> Self {
        let stored_tick = record.cron().map(|cron| cron.due);
        orders::refresh(&mut record, now, &mut Vec::new());
        let job = Job::of(&record, now);
        // With no schedule, only the callers' timers know when the job is next due.
        let next = next_run::decide(&record, job, now).next_run();
        let next = next.filter(|next| job.schedule.is_some() || next.reason != Reason::Due);
        let unnoticed = job.cron().zip(stored_tick).filter(|(cron, tick)| cron.due != *tick);
        let unnoticed = unnoticed.filter(|_| record.orders.paused.is_none());
        let unnoticed = unnoticed.map(|(cron, tick)| next_run::starts(cron, job.policy, tick));
        let due = next.map(|next| next.not_before.min(unnoticed.unwrap_or(Micros::MAX)));
        Self { record, now, next, due }
    }

    /// A run that was due in a pause has waited for the fleet only since the pause ended.
    pub fn waiting_since(&self, due: Micros) -> Micros {
        due.max(self.record.orders.resumed.unwrap_or(0))
    }

    /// Whether a run has been due for longer than a working fleet takes to start it.
    pub fn is_overdue(&self) -> bool {
        let Self { record, now, .. } = self;
        let is_at_rest = record.orders.paused.or(record.orders.retired).is_some();
        let ttl = record.ttl().unwrap_or(0);
        !is_at_rest
            && record.running(*now).is_none()
            && self.due.is_some_and(|due| self.waiting_since(due) + ttl < *now)
    }
}
