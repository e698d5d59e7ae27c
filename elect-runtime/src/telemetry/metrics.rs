//! Without the feature `metrics`, these do nothing. The label is `key` and not `job`, which Prometheus
//! uses for the scrape target.
#![cfg_attr(not(feature = "metrics"), expect(unused_variables))]

use std::time::{Duration, SystemTime};

use crate::record::win::Ending;

macro_rules! metric {
    ($($call:tt)+) => {
        #[cfg(feature = "metrics")]
        metrics::$($call)+;
    };
}

pub(crate) fn election(key: &'static str, outcome: &'static str, took: Duration) {
    metric!(counter!("elect_elections_total", "key" => key, "outcome" => outcome).increment(1));
    metric!(histogram!("elect_election_duration_seconds", "key" => key).record(took));
}

pub(super) fn run(key: &'static str, ending: Ending, took: Duration) {
    metric!(
        counter!("elect_runs_total", "key" => key, "ending" => ending.to_string()).increment(1)
    );
    metric!(histogram!("elect_run_duration_seconds", "key" => key).record(took));
    if let (Ending::Finished, Ok(now)) = (ending, SystemTime::UNIX_EPOCH.elapsed()) {
        metric!(gauge!("elect_last_success_timestamp_seconds", "key" => key).set(now));
    }
}

pub(super) fn dropped(key: &'static str, ticks: u64) {
    metric!(counter!("elect_ticks_dropped_total", "key" => key).increment(ticks));
}

/// How long after it was due a scheduler has started a run.
pub(crate) fn start_lateness(key: &'static str, late_by: Duration) {
    metric!(histogram!("elect_start_lateness_seconds", "key" => key).record(late_by));
}

/// `function` is the name of the function of an `each`, or `job` for all the others.
pub(crate) fn scheduler_load(function: &'static str, entries: usize, busy_slots: usize) {
    let [entries, busy_slots] =
        [entries, busy_slots].map(|it| u32::try_from(it).unwrap_or(u32::MAX));
    metric!(gauge!("elect_scheduler_entries", "function" => function).set(entries));
    metric!(gauge!("elect_scheduler_busy_slots", "function" => function).set(busy_slots));
}
