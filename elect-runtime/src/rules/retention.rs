//! How long a record lasts.

use std::time::Duration;

use super::next_run::left_undone;
use crate::record::plan::Schedule;
use crate::record::record::Record;
use crate::record::time::{Micros, micros};

/// A paused record never expires, or the job would start again by itself.
pub(crate) fn may_expire(record: &Record) -> bool {
    record.orders.paused.is_none()
}

pub(crate) fn expiry(record: &Record, retention: Duration, now: Micros) -> Micros {
    let win = record.win.as_ref().map(|win| win.term.max(win.over_by()));
    let vote = record.vote.as_ref().map(|vote| vote.closes);
    let due = record.plan.as_ref().and_then(|plan| Schedule::due(&plan.schedule));
    let again = left_undone(record, record.policy, now).map(|next| next.not_before);
    let last_deadline =
        [win, vote, due, again, record.hold].into_iter().flatten().fold(now, Micros::max);
    last_deadline + record.cron().and(record.policy.backfill).unwrap_or(0) + micros(retention)
}

/// A record that expires lasts at least `retention` after a call has met it. Forgetting it well
/// before then keeps an expiry from passing for a loss.
pub(crate) fn must_still_exist(seen_ago: Duration, retention: Option<Duration>) -> bool {
    retention.is_none_or(|retention| seen_ago < retention / 2)
}
