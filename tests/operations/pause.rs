//! `Elector::pause` and `resume`, on a paused clock.

use elect_runtime::SkipReason::{NotDue, Paused};
use elect_runtime::{Ending, Error, Job, JobState, Outcome};
use tokio::time::{sleep, timeout};

use crate::clock::{Clock, DAY, MINUTE, call, nightly, time};
use crate::support::{HOUR, fail, succeed};

#[tokio::test(start_paused = true)]
async fn every_kind_of_job_skips_on_every_node_until_it_is_resumed() {
    let job = || Job::new("job");
    for job in [job(), job().once_per(HOUR), job().cron("0 * * * *"), job().always()] {
        let (clock, a) = Clock::start();
        let b = clock.guard.node("b");
        succeed(&a, &job).await;
        a.pause("job").await.unwrap();

        clock.go_to(1, 0).await;
        assert_eq!([call(&a, &job).await, call(&b, &job).await], [Err(Paused); 2], "{job:?}");
        let status = b.status("job").await.unwrap();
        assert_eq!((status.state(), status.due()), (JobState::Paused, None));

        b.resume("job").await.unwrap();
        clock.go_to(2, 0).await;
        succeed(&b, &job).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_in_progress_goes_on() {
    let (_clock, node) = Clock::start();
    let body = async {
        node.pause("job").await.unwrap();
        sleep(HOUR).await;
        node.status("job").await.unwrap()
    };
    let during = node
        .run(&Job::new("job"), async { Some(body.await) })
        .await
        .unwrap()
        .ran()
        .flatten()
        .unwrap();
    assert_eq!((during.state(), during.is_paused()), (JobState::Running, true));

    let after = node.status("job").await.unwrap();
    assert_eq!(after.state(), JobState::Paused);
    assert_eq!(after.runs()[0].ending(), Some(Ending::Finished));
}

#[tokio::test(start_paused = true)]
async fn ticks_and_periods_that_fall_in_a_pause_are_not_made_up() {
    for job in [nightly(), Job::new("job").once_per(DAY)] {
        let (clock, node) = Clock::start();
        clock.go_to(2, 0).await;
        succeed(&node, &job).await;
        node.pause("job").await.unwrap();

        clock.go_to(48 + 3, 0).await;
        node.resume("job").await.unwrap();
        assert_eq!(call(&node, &job).await, Err(NotDue), "{job:?}");
        assert_eq!(node.status("job").await.unwrap().due(), Some(time(72 + 2, 0)));
        clock.go_to(72 + 2, 0).await;
        succeed(&node, &job).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_tick_that_was_owed_before_a_short_pause_is_still_owed() {
    let (clock, node) = Clock::start();
    assert_eq!(call(&node, &nightly()).await, Err(NotDue));
    clock.go_to(3, 0).await;
    node.pause("job").await.unwrap();
    clock.go_to(4, 0).await;
    node.resume("job").await.unwrap();
    assert_eq!(call(&node, &nightly()).await, Ok(Some(time(2, 0))));
}

#[tokio::test(start_paused = true)]
async fn a_retry_outlasts_a_pause_unless_the_next_tick_falls_in_it() {
    for job in [nightly(), Job::new("job").once_per(DAY)] {
        let (clock, node) = Clock::start();
        let job = job.attempts(5).backoff(MINUTE);
        let pause_until = async |hour| {
            fail(&node, &job).await;
            node.pause("job").await.unwrap();
            clock.go_to(hour, 0).await;
            node.resume("job").await.unwrap();
        };
        clock.go_to(2, 0).await;
        pause_until(4).await;
        pause_until(24 + 4).await;

        assert_eq!(call(&node, &job).await, Err(NotDue), "{job:?}");
        let status = node.status("job").await.unwrap();
        assert_eq!(status.runs()[0].attempt(), 2);
        assert_eq!((status.due(), status.is_overdue()), (Some(time(48 + 2, 0)), false));
    }
}

#[tokio::test(start_paused = true)]
async fn a_repeated_order_changes_nothing() {
    let (clock, node) = Clock::start();
    assert_eq!(call(&node, &nightly()).await, Err(NotDue));
    clock.go_to(3, 0).await;
    node.resume("job").await.unwrap();
    assert_eq!(call(&node, &nightly()).await, Ok(Some(time(2, 0))));

    node.pause("job").await.unwrap();
    clock.go_to(24 + 3, 0).await;
    node.pause("job").await.unwrap();
    assert_eq!(node.status("job").await.unwrap().paused_since(), Some(time(3, 0)));
}

#[tokio::test(start_paused = true)]
async fn the_record_of_a_run_time_key_does_not_expire_in_a_pause() {
    let (_clock, node) = Clock::start();
    let [paused, other] = ["paused", "other"].map(|key| Job::new(key.to_owned()));
    succeed(&node, &other).await;
    // The release that follows the pause must not bring the expiry back.
    node.run(&paused, node.pause("paused")).await.unwrap();

    sleep(DAY * 30).await;
    assert_eq!(node.status("other").await.unwrap().state(), JobState::Unknown);
    assert_eq!(call(&node, &paused).await, Err(Paused));

    node.resume("paused").await.unwrap();
    succeed(&node, &paused).await;
    sleep(DAY * 30).await;
    assert_eq!(node.status("paused").await.unwrap().state(), JobState::Unknown);
}

#[tokio::test(start_paused = true)]
async fn the_callers_of_a_once_job_wait_unless_it_has_succeeded() {
    let (_clock, node) = Clock::start();
    let job = Job::new("job").once();
    fail(&node, &job).await;
    node.pause("job").await.unwrap();

    let mut waiter = Box::pin(node.run(&job, async {}));
    assert!(timeout(HOUR, &mut waiter).await.is_err());
    node.resume("job").await.unwrap();
    assert_eq!(timeout(MINUTE, waiter).await.unwrap(), Ok(Outcome::Ran(())));

    node.pause("job").await.unwrap();
    assert_eq!(timeout(MINUTE, call(&node, &job)).await.unwrap(), Err(NotDue));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_key_is_an_error_for_every_order() {
    let (_clock, node) = Clock::start();
    let answers = [
        node.pause("job").await,
        node.resume("job").await,
        node.trigger("job").await,
        node.release("job").await.map(drop),
    ];
    for answer in answers {
        assert!(matches!(&answer, Err(Error::UnknownJob { key, .. }) if key == "job"));
    }
    assert!(node.list().await.unwrap().is_empty());
}
