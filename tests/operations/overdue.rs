//! When a job is due and overdue, on a paused clock.

use std::time::{Duration, SystemTime};

use elect_runtime::{Elector, Job};
use tokio::time::sleep;

use crate::clock::{Clock, DAY, MINUTE, SECOND, call, nightly, time};
use crate::support::{HOUR, fail, succeed};

async fn is_overdue(node: &Elector) -> bool {
    node.status("job").await.unwrap().is_overdue()
}

/// For a job whose `ttl` is a minute, and which nobody calls any more.
async fn assert_overdue_a_minute_after(node: &Elector, due: SystemTime, schedule: &str) {
    let status = node.status("job").await.unwrap();
    assert_eq!((status.due(), status.schedule()), (Some(due), Some(schedule)));
    sleep((due + MINUTE).duration_since(status.as_of()).unwrap()).await;
    assert!(!is_overdue(node).await);
    sleep(Duration::from_millis(1)).await;
    assert!(is_overdue(node).await);
}

#[tokio::test(start_paused = true)]
async fn a_cron_job_is_overdue_even_before_its_first_run() {
    let (_clock, node) = Clock::start();
    let job = nightly().tz("Europe/Berlin").ttl(MINUTE);
    call(&node, &job).await.unwrap_err();
    assert_overdue_a_minute_after(&node, time(1, 0), "cron 0 2 * * * Europe/Berlin").await;

    succeed(&node, &job).await;
    assert_overdue_a_minute_after(&node, time(24 + 1, 0), "cron 0 2 * * * Europe/Berlin").await;
}

#[tokio::test(start_paused = true)]
async fn a_once_per_job_is_due_when_its_period_is_over() {
    let (_clock, node) = Clock::start();
    succeed(&node, &Job::new("job").once_per(HOUR).ttl(MINUTE)).await;
    assert_overdue_a_minute_after(&node, time(1, 0), "once_per 1h").await;
}

#[tokio::test(start_paused = true)]
async fn an_always_job_is_due_when_its_run_ends() {
    let (_clock, node) = Clock::start();
    node.run(&Job::new("job").always().ttl(MINUTE), sleep(HOUR)).await.unwrap();
    assert_overdue_a_minute_after(&node, time(1, 0), "always").await;
}

#[tokio::test(start_paused = true)]
async fn a_once_job_is_due_until_it_succeeds() {
    let (_clock, node) = Clock::start();
    let job = Job::new("job").once().ttl(MINUTE);
    fail(&node, &job).await;
    assert_overdue_a_minute_after(&node, time(0, 0), "once").await;

    succeed(&node, &job).await;
    sleep(DAY).await;
    assert!(!is_overdue(&node).await);
}

#[tokio::test(start_paused = true)]
async fn another_attempt_is_due_after_its_backoff() {
    let (clock, node) = Clock::start();
    let job = nightly().attempts(2).backoff(MINUTE * 10).ttl(MINUTE);
    clock.go_to(2, 0).await;
    fail(&node, &job).await;
    assert_overdue_a_minute_after(&node, time(2, 10), "cron 0 2 * * * UTC").await;

    fail(&node, &job).await;
    assert_overdue_a_minute_after(&node, time(24 + 2, 0), "cron 0 2 * * * UTC").await;
}

#[tokio::test(start_paused = true)]
async fn an_attempt_is_not_due_once_a_later_tick_has_been_dropped() {
    let (clock, node) = Clock::start();
    let job = nightly().attempts(2).catch_up(HOUR).ttl(MINUTE);
    clock.go_to(2, 0).await;
    fail(&node, &job).await;
    clock.go_to(24 + 4, 0).await;
    call(&node, &job).await.unwrap_err();
    assert_overdue_a_minute_after(&node, time(48 + 2, 0), "cron 0 2 * * * UTC").await;
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_nobody_takes_is_overdue() {
    let (clock, node) = Clock::start();
    succeed(&node, &Job::new("job").once_per(HOUR).ttl(MINUTE)).await;
    clock.go_to(0, 5).await;
    node.trigger("job").await.unwrap();
    assert_overdue_a_minute_after(&node, time(0, 5), "once_per 1h").await;
}

#[tokio::test(start_paused = true)]
async fn a_run_that_holds_up_the_next_is_overdue_and_has_time_left_on_its_lease() {
    let (_clock, node) = Clock::start();
    let body = async {
        sleep(HOUR + SECOND).await;
        node.status("job").await.unwrap()
    };
    let job = Job::new("job").once_per(MINUTE * 5).ttl(MINUTE);
    let status = node.run(&job, async { Some(body.await) }).await.unwrap().ran().flatten().unwrap();
    assert_eq!((status.due(), status.is_overdue()), (Some(time(0, 5)), true));
    assert!((MINUTE / 2..=MINUTE).contains(&status.lease_left().unwrap()));
    assert_eq!(node.status("job").await.unwrap().lease_left(), None);
}

#[tokio::test(start_paused = true)]
async fn a_paused_job_is_not_overdue() {
    let (_clock, node) = Clock::start();
    succeed(&node, &Job::new("job").once_per(HOUR)).await;
    sleep(DAY).await;
    assert!(is_overdue(&node).await);
    node.pause("job").await.unwrap();
    assert!(!is_overdue(&node).await);
}

#[tokio::test(start_paused = true)]
async fn a_run_by_hand_with_no_schedule_leaves_the_job_overdue() {
    let (clock, node) = Clock::start();
    clock.go_to(2, 0).await;
    succeed(&node, &nightly().ttl(MINUTE)).await;
    clock.go_to(3, 0).await;
    fail(&node, &Job::new("job")).await;

    assert_overdue_a_minute_after(&node, time(24 + 2, 0), "cron 0 2 * * * UTC").await;
}
