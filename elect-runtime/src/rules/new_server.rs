//! A server that has just restarted or been promoted may lack the lease of a run in progress. After `ttl`
//! that run has put its lease back or has stopped, so until then nobody wins.

use crate::record::Record;
use crate::record::time::Micros;

/// When the hold of a server that has served since `since` ends, unless it is over.
pub(crate) fn held_until(since: Option<Micros>, ttl: Micros, now: Micros) -> Option<Micros> {
    since.map(|since| since + ttl).filter(|until| *until > now)
}

/// A record that shows a run or a hold keeps rivals out as it is, and so is not written to.
pub(super) fn hold(record: &mut Record, since: Option<Micros>, ttl: Micros, now: Micros) {
    if record.running(now).is_none() && record.held_until(now).is_none() {
        record.hold = held_until(since, ttl, now).or(record.hold);
    }
}
