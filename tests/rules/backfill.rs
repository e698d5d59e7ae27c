//! `backfill`, missed ticks and their reruns.

use std::time::Duration;

use elect_runtime::{Elector, Error, Health, Job, MissReason};

use crate::days::Work::{Fail, Succeed};
use crate::days::{Days, at, nightly, time};
use crate::{SECOND, log};

const MONTH: Duration = at(30, 0, 0);

/// The day of each run's tick, and its attempt.
fn days_run(days: &Days) -> Vec<(u64, u32)> {
    days.runs().iter().map(|run| (run.tick.unwrap().as_secs() / 86_400, run.attempt)).collect()
}

async fn run_all_that_is_owed(days: &Days, node: &Elector, job: &Job) {
    while days.call(node, job, Succeed).await.unwrap() {}
}

/// A job that ran on day 0, was down for five days, and has made up days 4 and 5.
async fn after_five_days_down(job: &Job) -> (Days, Elector) {
    let days = Days::starting(at(0, 2, 0));
    let node = days.node("a");
    days.call(&node, job, Succeed).await.unwrap();
    days.until(at(5, 9, 0)).await;
    run_all_that_is_owed(&days, &node, job).await;
    (days, node)
}

#[tokio::test(start_paused = true)]
async fn every_day_runs_once_and_in_order_through_outages_a_pause_and_a_night_with_no_such_hour() {
    // Day 67 is 9 March, when New York goes from 02:00 to 03:00.
    let days = Days::starting(at(57, 12, 0));
    let job =
        Job::new("job").cron("30 2 * * *").tz("America/New_York").backfill(MONTH).ttl(at(0, 1, 0));
    let up_until = async |end| {
        let tasks = ["a", "b"].map(|name| days.schedule(&days.node(name), &job, Succeed));
        days.until(end).await;
        tasks.iter().for_each(tokio::task::JoinHandle::abort);
    };
    up_until(at(59, 12, 0)).await;
    days.until(at(63, 12, 0)).await;
    up_until(at(65, 12, 0)).await;
    days.until(at(69, 12, 0)).await;
    up_until(at(70, 12, 0)).await;
    days.node("operator").pause("job").await.unwrap();
    up_until(at(73, 12, 0)).await;
    assert_eq!(days_run(&days).last(), Some(&(70, 1)));
    days.node("operator").resume("job").await.unwrap();
    up_until(at(75, 12, 0)).await;

    assert_eq!(days_run(&days), (58..=75).map(|day| (day, 1)).collect::<Vec<_>>());
    assert_eq!(days.missed("job").await, []);
}

#[tokio::test(start_paused = true)]
async fn the_record_of_a_tenant_outlasts_its_retention_by_the_window() {
    let days = Days::starting(at(0, 2, 0));
    let job = Job::from_template("bill:{tenant}", &[&"acme"]).cron("0 2 * * *").backfill(MONTH);
    days.call(&days.node("a"), &job, Succeed).await.unwrap();
    days.until(at(20, 9, 0)).await;
    run_all_that_is_owed(&days, &days.node("b"), &job).await;
    assert_eq!(days_run(&days), (0..=20).map(|day| (day, 1)).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn a_tick_whose_backoff_passes_the_next_gets_its_attempt_first() {
    let days = Days::starting(at(0, 2, 0));
    let job = nightly("job").backfill(MONTH).attempts(2).backoff(at(1, 6, 0)).ttl(at(0, 1, 0));
    days.call(&days.node("a"), &job, Fail).await.unwrap_err();
    days.schedule(&days.node("b"), &job, Succeed);
    days.until(at(1, 9, 0)).await;
    assert_eq!(days_run(&days), [(0, 1), (0, 2), (1, 1)]);
    assert_eq!(days.runs()[1].started, at(1, 8, 0));
}

#[tokio::test(start_paused = true)]
async fn ticks_that_are_older_than_the_window_are_missed_and_are_a_fault_until_dismissed() {
    let (days, node) = after_five_days_down(&nightly("window").backfill(at(2, 0, 0))).await;
    assert_eq!(days_run(&days), [(0, 1), (4, 1), (5, 1)]);
    assert_eq!(days.missed("window").await, [(at(1, 2, 0), 3, MissReason::TooOld)]);
    assert_eq!(log::lines_with(&["WARN", "`window` dropped 3 tick", "backfill"]).len(), 1);
    let status = node.status("window").await.unwrap();
    assert_eq!(status.missed()[0].last(), time(at(3, 2, 0)));
    assert_eq!(status.health(Health::DEFAULT_GRACE), Health::Missed);

    node.dismiss("window").await.unwrap();
    let status = node.status("window").await.unwrap();
    assert_eq!((status.health(Health::DEFAULT_GRACE), status.missed().len()), (Health::Ok, 1));
}

#[tokio::test(start_paused = true)]
async fn a_missed_tick_that_is_ordered_runs_with_its_attempts_and_leaves_the_list() {
    let job = nightly("job").backfill(at(2, 0, 0)).attempts(2).backoff(at(1, 0, 0));
    let (days, node) = after_five_days_down(&job).await;
    node.trigger_tick("job", time(at(2, 2, 0))).await.unwrap();
    days.call(&node, &job, Fail).await.unwrap_err();

    // The night's tick comes between the two attempts.
    days.until(at(6, 8, 0)).await;
    run_all_that_is_owed(&days, &node, &job).await;
    assert_eq!(node.status("job").await.unwrap().waiting_ticks(), [time(at(2, 2, 0))]);
    days.until(at(6, 9, 0)).await;
    run_all_that_is_owed(&days, &node, &job).await;

    assert_eq!(days_run(&days)[3..], [(2, 1), (6, 1), (2, 2)]);
    let left = [1, 3].map(|day| (at(day, 2, 0), 1, MissReason::TooOld));
    assert_eq!(days.missed("job").await, left);
    assert_eq!(node.status("job").await.unwrap().due(), Some(time(at(7, 2, 0))));
}

#[tokio::test(start_paused = true)]
async fn ordered_ticks_run_oldest_first_behind_the_tick_that_is_owed_and_not_in_a_pause() {
    let job = nightly("job");
    let (days, node) = after_five_days_down(&job).await;
    assert_eq!(node.trigger_missed("job").await, Ok(4));
    node.pause("job").await.unwrap();
    assert!(!days.call(&node, &job, Succeed).await.unwrap());
    node.resume("job").await.unwrap();

    days.until(at(6, 9, 0)).await;
    run_all_that_is_owed(&days, &node, &job).await;
    assert_eq!(days_run(&days), [0, 5, 6, 1, 2, 3, 4].map(|day| (day, 1)));
    assert_eq!(days.missed("job").await, []);
}

#[tokio::test(start_paused = true)]
async fn an_order_for_a_tick_that_cannot_be_run_again_is_refused_and_changes_nothing() {
    let (days, job) = (Days::starting(at(200, 2, 0)), nightly("job").attempts(2).backfill(MONTH));
    let node = days.node("a");
    days.call(&node, &job, Fail).await.unwrap_err();
    days.call(&node, &Job::new("plain"), Succeed).await.unwrap();
    days.until(at(201, 9, 0)).await;
    for day in 1..=100 {
        node.trigger_tick("job", time(at(day, 2, 0))).await.unwrap();
    }
    for (key, tick, reason) in [
        (
            "job",
            at(150, 9, 0),
            "the nearest are 2025-05-31 02:00:00+00:00 and 2025-06-01 02:00:00+00:00",
        ),
        ("job", at(150, 2, 0) + SECOND / 2, "not one of its ticks"),
        ("job", at(202, 2, 0), "has not come yet"),
        ("job", at(201, 2, 0), "still owed"),
        ("job", at(200, 2, 0), "waits for its next attempt"),
        ("job", at(101, 2, 0), "at most 100"),
        ("plain", at(150, 2, 0), "not a `cron` job"),
    ] {
        let error = node.trigger_tick(key, time(tick)).await.unwrap_err();
        assert!(
            matches!(error, Error::Refused { .. }) && error.to_string().contains(reason),
            "{error}"
        );
    }
    assert_eq!(node.status("job").await.unwrap().waiting_ticks().len(), 100);
}

#[tokio::test(start_paused = true)]
async fn failures_in_a_row_are_one_stretch_and_those_past_twenty_stretches_are_counted() {
    let (days, job) = (Days::starting(at(0, 2, 0)), nightly("job"));
    for day in 0..75 {
        days.until(at(day, 2, 0)).await;
        let work = if day % 3 == 2 { Succeed } else { Fail };
        _ = days.call(&days.node("a"), &job, work).await;
    }
    let mut kept: Vec<_> =
        (6..25).map(|pair| (at(pair * 3, 2, 0), 2, MissReason::Failed)).collect();
    kept.insert(0, (at(0, 2, 0), 12, MissReason::Unlisted));
    assert_eq!(days.missed("job").await, kept);
}

#[tokio::test(start_paused = true)]
async fn a_changed_schedule_goes_on_from_the_tick_that_was_due() {
    let days = Days::starting(at(0, 2, 0));
    days.call(&days.node("a"), &nightly("job").backfill(MONTH), Succeed).await.unwrap();
    days.until(at(3, 9, 0)).await;
    let earlier = Job::new("job").cron("0 1 * * *").backfill(MONTH);
    run_all_that_is_owed(&days, &days.node("b"), &earlier).await;
    assert_eq!(days_run(&days), [0, 1, 2, 3].map(|day| (day, 1)));
}

#[tokio::test(start_paused = true)]
async fn a_year_of_dropped_seconds_is_counted_exactly() {
    let (days, job) = (Days::starting(at(0, 0, 0)), Job::new("job").cron("* * * * * *"));
    days.call(&days.node("a"), &job, Succeed).await.unwrap();
    days.until(at(365, 0, 0)).await;
    assert!(days.call(&days.node("a"), &job, Succeed).await.unwrap());
    assert_eq!(days.missed("job").await, [(SECOND, 365 * 86_400 - 1, MissReason::Overtaken)]);
}

#[tokio::test(start_paused = true)]
async fn a_fleet_that_works_through_its_reruns_is_not_late() {
    let job = nightly("job");
    let (days, node) = after_five_days_down(&job).await;
    node.trigger_missed("job").await.unwrap();
    days.schedule(&node, &job, crate::days::Work::Last(at(0, 0, 3)));
    days.until(at(5, 9, 8)).await;
    let status = node.status("job").await.unwrap();
    assert_eq!(
        (status.waiting_ticks().len(), status.health(Health::DEFAULT_GRACE)),
        (1, Health::Ok)
    );
}

async fn health(days: &Days) -> (Health, String) {
    let status = days.node("operator").status("job").await.unwrap();
    (status.health(Health::DEFAULT_GRACE), status.diagnosis(Health::DEFAULT_GRACE))
}

#[tokio::test(start_paused = true)]
async fn rerunning_all_that_is_listed_leaves_a_fault_that_counts_the_rest() {
    let (days, job) = (Days::starting(at(0, 2, 0)), nightly("job").backfill(3 * MONTH));
    let node = days.node("a");
    for day in 0..52 {
        days.until(at(day, 2, 0)).await;
        _ = days.call(&node, &job, if day % 2 == 0 { Fail } else { Succeed }).await;
    }
    node.trigger_missed("job").await.unwrap();
    run_all_that_is_owed(&days, &node, &job).await;
    let (health, diagnosis) = health(&days).await;
    let left = 52 + 26 - days.runs().len();
    assert!(
        health == Health::Missed && diagnosis.starts_with(&format!("{left} ticks")),
        "{diagnosis}"
    );
}

#[tokio::test(start_paused = true)]
async fn nights_that_pile_up_behind_retry_after_are_late() {
    let (days, job) = (Days::starting(at(0, 2, 0)), nightly("job").backfill(MONTH));
    let node = days.node("a");
    for hour in 0..72 {
        days.until(at(0, 2 + hour, 0)).await;
        _ = node
            .run(&job, async { elect_runtime::current().unwrap().retry_after(at(0, 0, 59)) })
            .await;
        assert_eq!(
            health(&days).await.0,
            if hour > 24 { Health::Late } else { Health::Ok },
            "{hour}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_backlog_that_is_draining_is_not_late() {
    let (days, job) = (Days::starting(at(0, 2, 0)), nightly("job").backfill(MONTH));
    days.call(&days.node("a"), &job, Succeed).await.unwrap();
    days.until(at(10, 3, 0)).await;
    assert_eq!(health(&days).await.0, Health::Late);
    days.schedule(&days.node("b"), &job, crate::days::Work::Last(at(0, 1, 0)));
    for minute in (1..660).step_by(20) {
        days.until(at(10, 3, minute)).await;
        assert_eq!(health(&days).await.0, Health::Ok, "{minute}");
    }
    assert_eq!(days.runs().len(), 11);
}
