use std::time::Duration;

use elect_runtime::Job;
use tokio::time::{Instant, sleep_until};

use crate::{SECOND, fleet, runs};

const MINUTE: u32 = 60;
const HOUR: u32 = 60 * MINUTE;
const DAY: u32 = 24 * HOUR;

/// Which calls run, given each one's time and period in seconds. Two nodes take turns.
async fn runs_at(calls: &[(u32, u32)]) -> Vec<bool> {
    let (nodes, start) = (fleet::<2>(), Instant::now());
    let mut ran = Vec::new();
    for ((at, period), node) in calls.iter().zip(nodes.iter().cycle()) {
        sleep_until(start + SECOND * *at).await;
        ran.push(runs(node, &Job::new("job").once_per(SECOND * *period)).await);
    }
    ran
}

#[tokio::test(start_paused = true)]
async fn a_tick_that_is_30_percent_late_costs_no_run() {
    assert_eq!(runs_at(&[0, 100, 230, 300, 400].map(|at| (at, 100))).await, [true; 5]);
}

#[tokio::test(start_paused = true)]
async fn days_of_23_and_25_hours_cost_no_run() {
    let hours = [0, 24, 47, 71, 96, 120];
    assert_eq!(runs_at(&hours.map(|hour| (hour * HOUR, DAY))).await, [true; 6]);
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_changes_the_period_counts_from_the_last_run() {
    assert_eq!(
        runs_at(&[(0, DAY), (30, MINUTE), (60, MINUTE), (120, MINUTE)]).await,
        [true, false, true, true]
    );
    assert_eq!(runs_at(&[(0, MINUTE), (60, DAY), (DAY, DAY)]).await, [true, false, true]);
}

#[tokio::test(start_paused = true)]
async fn a_call_may_be_a_tenth_of_a_period_early() {
    assert_eq!(
        runs_at(&[0, 89, 90, 189, 190].map(|at| (at, 100))).await,
        [true, false, true, false, true]
    );
}

#[tokio::test(start_paused = true)]
async fn missed_periods_are_not_caught_up_in_a_burst() {
    assert_eq!(runs_at(&[0, 560, 600, 660].map(|at| (at, 100))).await, [true, true, false, true]);
}

#[tokio::test(start_paused = true)]
async fn three_unaligned_timers_give_ten_runs_in_ten_periods() {
    let calls = (0..10).flat_map(|period| [0, 37, 71].map(|phase| (period * 100 + phase, 100)));
    assert_eq!(runs_at(&calls.collect::<Vec<_>>()).await.iter().filter(|ran| **ran).count(), 10);
}

#[tokio::test(start_paused = true)]
async fn the_time_that_a_vote_takes_does_not_shift_the_schedule() {
    let ([node], start) = (fleet(), Instant::now());
    let period = Duration::from_secs(20);
    let job = Job::new("job").once_per(period).vote(SECOND * 4);
    for tick in 0..3 {
        sleep_until(start + period * tick).await;
        assert!(runs(&node, &job).await, "tick {tick}");
    }
}
