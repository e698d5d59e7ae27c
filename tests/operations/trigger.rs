//! `Elector::trigger`, on a paused clock.

use elect_runtime::Job;
use elect_runtime::SkipReason::{NotDue, Paused, Running, TermOpen};
use tokio::time::sleep;

use crate::clock::{Clock, DAY, MINUTE, SECOND, call, nightly, time};
use crate::support::{HOUR, fail, succeed};

#[tokio::test(start_paused = true)]
async fn a_run_at_15_00_gets_the_latest_tick_and_does_not_cost_the_next_night() {
    let (clock, node) = Clock::start();
    clock.go_to(2, 0).await;
    succeed(&node, &nightly()).await;

    clock.go_to(15, 0).await;
    node.trigger("job").await.unwrap();
    assert_eq!(call(&node, &nightly()).await, Ok(Some(time(2, 0))));
    assert_eq!(call(&node, &nightly()).await, Err(NotDue));

    clock.go_to(24 + 2, 0).await;
    assert_eq!(call(&node, &nightly()).await, Ok(Some(time(24 + 2, 0))));
}

#[tokio::test(start_paused = true)]
async fn a_run_at_15_00_does_not_shift_once_per() {
    let (clock, node) = Clock::start();
    let job = Job::new("job").once_per(DAY);
    clock.go_to(2, 0).await;
    succeed(&node, &job).await;

    clock.go_to(15, 0).await;
    node.trigger("job").await.unwrap();
    succeed(&node, &job).await;
    assert_eq!(call(&node, &job).await, Err(NotDue));
    assert_eq!(node.status("job").await.unwrap().due(), Some(time(24 + 2, 0)));

    clock.go_to(24 + 2, 0).await;
    succeed(&node, &job).await;
}

#[tokio::test(start_paused = true)]
async fn a_paused_job_runs_once_stays_paused_and_keeps_its_schedule() {
    for job in [nightly(), Job::new("job").once_per(DAY)] {
        let (clock, node) = Clock::start();
        clock.go_to(2, 0).await;
        succeed(&node, &job).await;
        node.pause("job").await.unwrap();

        clock.go_to(48 + 15, 0).await;
        node.trigger("job").await.unwrap();
        succeed(&node, &job).await;
        assert_eq!(call(&node, &job).await, Err(Paused));

        node.resume("job").await.unwrap();
        assert_eq!(call(&node, &job).await, Err(NotDue));
        assert_eq!(node.status("job").await.unwrap().due(), Some(time(72 + 2, 0)), "{job:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn two_triggers_before_a_call_make_one_run_even_in_another_nodes_term() {
    let (clock, a) = Clock::start();
    let (b, job) = (clock.guard.node("b"), Job::new("job"));
    succeed(&a, &job).await;
    a.trigger("job").await.unwrap();
    a.trigger("job").await.unwrap();
    assert!(a.status("job").await.unwrap().is_triggered());

    succeed(&b, &job).await;
    assert!(!a.status("job").await.unwrap().is_triggered());
    assert_eq!(call(&a, &job).await, Err(TermOpen));
}

#[tokio::test(start_paused = true)]
async fn a_trigger_waits_for_the_run_in_progress() {
    let (clock, a) = Clock::start();
    let (b, job) = (clock.guard.node("b"), Job::new("job").once_per(DAY));
    let meanwhile = async {
        sleep(MINUTE).await;
        b.trigger("job").await.unwrap();
        call(&b, &job).await
    };
    let (_, during) = tokio::join!(a.run(&job, sleep(HOUR)), meanwhile);
    assert_eq!(during, Err(Running));
    succeed(&b, &job).await;
}

#[tokio::test(start_paused = true)]
async fn a_triggered_run_that_fails_has_the_jobs_attempts() {
    let (clock, node) = Clock::start();
    let job = nightly().attempts(3);
    clock.go_to(2, 0).await;
    succeed(&node, &job).await;
    node.trigger("job").await.unwrap();
    fail(&node, &job).await;

    clock.go_to(3, 0).await;
    assert!(call(&node, &job).await.is_ok());
    assert_eq!(node.status("job").await.unwrap().runs()[0].attempt(), 2);
    assert_eq!(call(&node, &job).await, Err(NotDue));
}

#[tokio::test(start_paused = true)]
async fn a_once_job_that_has_succeeded_runs_one_more_time() {
    let (_clock, node) = Clock::start();
    let job = Job::new("job").once();
    succeed(&node, &job).await;
    node.trigger("job").await.unwrap();
    succeed(&node, &job).await;
    assert_eq!(call(&node, &job).await, Err(NotDue));
}

#[tokio::test(start_paused = true)]
async fn schedule_sees_a_trigger_within_ttl() {
    let (_clock, node) = Clock::start();
    let job = nightly().ttl(MINUTE);
    let operator = async {
        sleep(HOUR + SECOND).await;
        node.trigger("job").await.unwrap();
        sleep(MINUTE).await;
        assert_eq!(node.status("job").await.unwrap().runs().len(), 1);
        sleep(MINUTE * 10).await;
        node.shutdown(SECOND).await;
    };
    let (ended, ()) = tokio::join!(node.schedule(|| node.run(&job, async {})), operator);
    ended.unwrap();
    assert_eq!(node.status("job").await.unwrap().runs().len(), 1);
}
