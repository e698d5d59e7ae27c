//! What follows from the kind of a job: only `key`, `once_per`, `cron`, `always` or `once`.

use std::time::Duration;

use elect_grammar::{Due, Options};

use super::time::YEAR;

/// The text by which a record knows a `cron` job's calendar.
pub(crate) fn calendar(options: &Options) -> Option<&str> {
    if let Due::Cron { calendar, .. } = &options.due { Some(calendar.as_str()) } else { None }
}

/// Whether a caller may go on only when a run has succeeded. It must read the history to know, and
/// the record must last for ever.
pub(crate) fn waits_for_success(options: &Options) -> bool {
    matches!(options.due, Due::Once)
}

/// Whether only the callers' timers say when the job is due.
pub(crate) fn relies_on_timers(options: &Options) -> bool {
    matches!(options.due, Due::EveryCall)
}

/// Whether a scheduler can tell when to call the job.
pub(crate) fn recurs(options: &Options) -> bool {
    !relies_on_timers(options) && !waits_for_success(options)
}

/// Whether a run goes on until the node stops.
pub(crate) fn runs_without_end(options: &Options) -> bool {
    matches!(options.due, Due::Always)
}

/// For how long a win that was not released or undone can cost or repeat a run.
pub(crate) fn win_matters_for(options: &Options) -> Duration {
    match options.due {
        Due::EveryCall | Due::Always => options.ttl,
        Due::OncePer(period) => options.ttl.max(period),
        Due::Cron { .. } | Due::Once => Duration::from_micros(YEAR),
    }
}
