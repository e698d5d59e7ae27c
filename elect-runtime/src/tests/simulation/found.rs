//! Plain cases of faults that the simulation has found.

use std::future::pending;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::time::{EPOCH, micros, system_time};
use super::warnings;
use crate::testing::isolate_at;
use crate::{Elector, Error, Job, Scheduler, current, lock};

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

fn first_tick() -> SystemTime {
    system_time(EPOCH)
}

fn every_minute() -> Job {
    Job::new("job").cron("* * * * *")
}

async fn runs(node: &Elector, job: &Job) -> bool {
    node.run(job, async {}).await.unwrap().ran().is_some()
}

async fn fail(node: &Elector, job: &Job) {
    assert_eq!(node.try_run(job, async { Err::<(), _>(None::<Error>) }).await, Err(None));
}

/// Returns when the third tick has fallen in the pause.
async fn pause_with_the_second_tick_owed(node: &Elector, job: &Job) {
    assert!(runs(node, job).await);
    sleep(MINUTE + SECOND).await;
    node.pause("job").await.unwrap();
    sleep(MINUTE).await;
}

#[tokio::test(start_paused = true)]
async fn no_wait_for_other_nodes_outlasts_catch_up() {
    let (_, _listening) = warnings::listen();
    let job = every_minute().catch_up(SECOND * 3);
    for job in [job.clone(), job.clone().sticky(), job.vote(SECOND * 4)] {
        let (fleet, start) = (isolate_at(first_tick()), Instant::now());
        let (a, b) = (fleet.node("a"), fleet.node("b"));
        fail(&a, &job).await;
        sleep_until(start + MINUTE).await;
        assert!(runs(&a, &job).await, "a lone node that has failed goes on");
        sleep_until(start + MINUTE * 2).await;
        assert!(runs(&b, &job).await, "another node takes its place");
    }
}

#[tokio::test(start_paused = true)]
async fn a_tick_that_was_owed_before_a_pause_is_reported_when_resume_skips_it() {
    let ((dropped, _listening), fleet) = (warnings::listen(), isolate_at(first_tick()));
    let (node, job) = (fleet.elector(), every_minute());
    pause_with_the_second_tick_owed(&node, &job).await;
    node.resume("job").await.unwrap();
    assert!(!runs(&node, &job).await);
    assert_eq!(*lock(&dropped), [(EPOCH + micros(MINUTE), 1)]);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_was_owed_before_a_pause_is_reported_when_resume_skips_it() {
    let ((dropped, _listening), fleet) = (warnings::listen(), isolate_at(first_tick()));
    let node = fleet.elector();
    fail(&node, &every_minute().attempts(2)).await;
    node.pause("job").await.unwrap();
    sleep(MINUTE + SECOND).await;
    node.resume("job").await.unwrap();
    assert_eq!(*lock(&dropped), [(EPOCH, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_triggered_run_reports_the_unfinished_tick_that_it_replaces() {
    let ((dropped, _listening), fleet) = (warnings::listen(), isolate_at(first_tick()));
    let (node, job) = (fleet.elector(), every_minute().attempts(2));
    fail(&node, &job).await;
    node.pause("job").await.unwrap();
    sleep(MINUTE + SECOND).await;
    node.trigger("job").await.unwrap();
    assert!(runs(&node, &job).await);
    assert_eq!(*lock(&dropped), [(EPOCH, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_triggered_run_in_a_pause_reports_the_missed_ticks_that_it_passes() {
    let ((dropped, _listening), fleet) = (warnings::listen(), isolate_at(first_tick()));
    let (node, job) = (fleet.elector(), every_minute());
    assert!(runs(&node, &job).await);
    sleep(MINUTE * 2 + SECOND).await;
    node.pause("job").await.unwrap();
    node.trigger("job").await.unwrap();
    assert!(runs(&node, &job).await);
    assert_eq!(*lock(&dropped), [(EPOCH + micros(MINUTE), 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_triggered_run_that_is_handed_over_hides_no_tick_from_before_the_pause() {
    let ((dropped, _listening), fleet) = (warnings::listen(), isolate_at(first_tick()));
    let (node, job) = (fleet.elector(), every_minute());
    pause_with_the_second_tick_owed(&node, &job).await;
    node.trigger("job").await.unwrap();
    node.run(&job, async { current().unwrap().hand_over() }).await.unwrap();
    assert!(runs(&node, &job).await);
    assert!(!runs(&node, &job).await);
    node.resume("job").await.unwrap();
    assert_eq!(*lock(&dropped), [(EPOCH + micros(MINUTE), 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_takeover_uses_up_a_trigger() {
    let (fleet, job) = (isolate_at(first_tick()), Job::new("job").takeover());
    let (a, b) = (fleet.node("a"), fleet.node("b"));
    let standby = async {
        sleep(SECOND).await;
        b.pause("job").await.unwrap();
        b.trigger("job").await.unwrap();
        runs(&b, &job).await
    };
    let (_dropped, took_over) =
        tokio::join!(timeout(SECOND * 5, a.run(&job, pending::<()>())), standby);
    assert!(took_over);
    assert!(!runs(&b, &job).await);
}

#[tokio::test(start_paused = true)]
async fn a_sticky_wait_does_not_put_two_runs_in_one_period() {
    let fleet = isolate_at(first_tick());
    let (a, b) = (fleet.node("a"), fleet.node("b"));
    let job = Job::new("job").once_per(SECOND * 6).sticky();
    assert!(runs(&a, &job).await);
    sleep(MINUTE).await;
    assert!(runs(&b, &job).await);
    assert!(!runs(&b, &job).await);
}

#[tokio::test(start_paused = true)]
async fn the_last_success_is_a_tick_after_two_runs_of_one_tick() {
    let fleet = isolate_at(first_tick() + SECOND);
    let (node, job) = (fleet.elector(), every_minute());
    assert!(runs(&node, &job).await);
    node.trigger("job").await.unwrap();
    assert!(runs(&node, &job).await);
    sleep(MINUTE).await;
    let seen = node.run(&job, async { current().unwrap().last_success() }).await.unwrap();
    assert_eq!(seen.ran(), Some(Some(first_tick())));
}

#[tokio::test(start_paused = true)]
async fn a_scheduler_goes_on_with_a_period_whose_record_went_after_a_failure() {
    let (_, _listening) = warnings::listen();
    let fleet = isolate_at(first_tick());
    let node = fleet.elector();
    let job = Job::new("job").once_per(MINUTE).attempts(2).backoff(SECOND * 30);
    let call = move |node: Elector| {
        let job = job.clone();
        async move { node.try_run(&job, async { Err::<(), _>(None::<Error>) }).await.is_ok() }
    };
    tokio::spawn(Scheduler::new(node.clone()).elector(node.clone()).job(call).run());
    sleep(SECOND).await;
    node.forget("job").await.unwrap();
    sleep(MINUTE).await;
    assert!(!node.status("job").await.unwrap().runs().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_rerun_hides_no_tick_whose_backoff_passes_the_next() {
    let ((dropped, _listening), fleet) = (warnings::listen(), isolate_at(first_tick()));
    let (node, job) = (fleet.elector(), every_minute().attempts(2).backoff(MINUTE * 2));
    fail(&node, &job).await;
    node.trigger_tick("job", first_tick() - MINUTE).await.unwrap();
    assert!(!runs(&node, &job).await);
    sleep(MINUTE).await;
    assert!(runs(&node, &job).await && runs(&node, &job).await);
    assert_eq!(*lock(&dropped), [(EPOCH, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_tick_of_an_earlier_schedule_stays_listed_when_its_neighbour_is_made_up() {
    let (_, _listening) = warnings::listen();
    let fleet = isolate_at(first_tick());
    let (node, later) = (fleet.elector(), Job::new("job").cron("30 * * * * *"));
    fail(&node, &every_minute()).await;
    for _ in 0..2 {
        sleep(SECOND * 30).await;
        fail(&node, &later).await;
        sleep(SECOND * 30).await;
    }
    node.trigger_tick("job", first_tick() + SECOND * 90).await.unwrap();
    assert!(runs(&node, &later).await);
    let status = node.status("job").await.unwrap();
    let missed: Vec<_> = status.missed().iter().map(|it| (it.first(), it.count())).collect();
    assert_eq!(missed, [(first_tick(), 1), (first_tick() + SECOND * 30, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_new_job_has_missed_no_tick_that_was_past_catch_up_at_its_first_call() {
    let fleet = isolate_at(first_tick() + SECOND * 5);
    let node = fleet.elector();
    assert!(!runs(&node, &every_minute().catch_up(SECOND * 2)).await);
    assert_eq!(node.status("job").await.unwrap().missed(), []);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_tick_is_listed_when_the_job_becomes_always() {
    let (_, _listening) = warnings::listen();
    let (fleet, job) = (isolate_at(first_tick()), every_minute());
    let node = fleet.elector();
    timeout(SECOND, node.run(&job, pending::<()>())).await.unwrap_err();
    sleep(SECOND).await;
    assert!(runs(&node, &Job::new("job").always()).await);
    assert_eq!(node.status("job").await.unwrap().missed()[0].first(), first_tick());
}

#[tokio::test(start_paused = true)]
async fn a_job_that_leaves_cron_and_comes_back_before_its_first_run_is_not_held_for_ever() {
    let (_, _listening) = warnings::listen();
    let fleet = isolate_at(first_tick() + SECOND * 20);
    let (a, b, job) = (fleet.node("a"), fleet.node("b"), every_minute());
    assert!(!runs(&a, &job).await);
    a.pause("job").await.unwrap();
    assert!(!runs(&a, &Job::new("job").once_per(MINUTE)).await);
    assert!(!runs(&b, &job).await);
    a.resume("job").await.unwrap();
    sleep(SECOND * 40).await;
    assert!(timeout(MINUTE, runs(&b, &job)).await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_run_by_hand_in_a_pause_lists_none_of_the_ticks_that_fell_in_it() {
    let fleet = isolate_at(first_tick());
    let node = fleet.elector();
    assert!(runs(&node, &every_minute()).await);
    node.pause("job").await.unwrap();
    sleep(MINUTE * 3).await;
    node.trigger("job").await.unwrap();
    assert!(runs(&node, &Job::new("job")).await);
    assert_eq!(node.status("job").await.unwrap().missed(), []);
}

#[tokio::test(start_paused = true)]
async fn a_scheduler_loses_no_short_period_to_the_term_of_a_node_that_has_left() {
    let (fleet, job) = (isolate_at(first_tick()), Job::new("job").once_per(SECOND * 2));
    assert!(runs(&fleet.node("gone"), &job).await);
    let node = fleet.node("b");
    timeout(SECOND * 7, node.schedule(|| runs(&node, &job).map(drop))).await.unwrap_err();
    assert_eq!(node.status("job").await.unwrap().runs().len(), 4);
}
