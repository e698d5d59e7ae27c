//! The label is `key` and not `job`, which Prometheus uses for the scrape target.

use std::time::{Duration, SystemTime};

use metrics::{counter, gauge, histogram};

use crate::record::win::Ending;

pub(super) fn election(key: &'static str, outcome: &'static str, took: Duration) {
    counter!("elect_elections_total", "key" => key, "outcome" => outcome).increment(1);
    histogram!("elect_election_duration_seconds", "key" => key).record(took);
}

pub(super) fn run(key: &'static str, ending: Ending, took: Duration) {
    counter!("elect_runs_total", "key" => key, "ending" => ending.label()).increment(1);
    histogram!("elect_run_duration_seconds", "key" => key).record(took);
    if ending == Ending::Finished {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        gauge!("elect_last_success_timestamp_seconds", "key" => key).set(now);
    }
}

pub(super) fn dropped(key: &'static str, ticks: u64) {
    counter!("elect_ticks_dropped_total", "key" => key).increment(ticks);
}

pub(super) fn start_lateness(key: &'static str, late_by: Duration) {
    histogram!("elect_start_lateness_seconds", "key" => key).record(late_by);
}

pub(super) fn scheduler_load(function: &'static str, entries: usize, busy_slots: usize) {
    let number = |count| u32::try_from(count).unwrap_or(u32::MAX);
    gauge!("elect_scheduler_entries", "function" => function).set(number(entries));
    gauge!("elect_scheduler_busy_slots", "function" => function).set(number(busy_slots));
}
