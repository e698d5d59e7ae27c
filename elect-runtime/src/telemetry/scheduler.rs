//! What a `Scheduler` says.

use std::io::Write;

use tracing::Level;

use super::TARGET;

pub(crate) fn list_failed(list: &str, reason: &str) {
    let line = format_args!(
        "the list `{list}` could not be read, so its last items stay until it can: {}",
        reason.escape_debug()
    );
    insist!(ERROR, Error, line, list);
}

pub(crate) fn list_recovered(list: &str) {
    tracing::info!(target: TARGET, list, "the list can be read again");
}

pub(crate) fn ring_failed(key: &str, count: usize, reason: &str) {
    let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
    let line = format_args!(
        "the change to `{key}`{others} is stored, but schedulers were not told, and may not see it \
         until the job is next due: {reason}"
    );
    insist!(WARN, Warn, line, key);
}

pub(crate) fn bell_unreadable(reason: &str) {
    let line = format_args!(
        "the scheduler cannot look for orders, and may be late to see them until it can: {reason}"
    );
    insist!(WARN, Warn, line);
}

pub(crate) fn retired(key: &str) {
    tracing::info!(target: TARGET, key, "retired");
}

pub(crate) fn retiring_failed(key: &str, reason: &str) {
    tracing::warn!(target: TARGET, key, reason, "could not be marked as retired");
}

/// `function` is the name of the function of an `each`, or `job` for all the others.
#[cfg_attr(not(feature = "metrics"), expect(unused_variables))]
pub(crate) fn load(function: &'static str, entries: usize, busy_slots: usize) {
    #[cfg(feature = "metrics")]
    super::metrics::scheduler_load(function, entries, busy_slots);
}
