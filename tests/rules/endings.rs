use std::future::pending;
use std::sync::OnceLock;
use std::time::Duration;

use elect_runtime::testing::{self, Force};
use elect_runtime::{Ending, Error, Job, OnLeaseLost, Outcome, SkipReason, current};
use tokio::time::{Instant, sleep, timeout};

use crate::{SECOND, TTL, fleet, runs};

#[tokio::test(start_paused = true)]
async fn a_holder_that_cannot_renew_stops_before_its_lease_runs_out() {
    let (elect, called) = (testing::isolate(), Instant::now());
    let body = async {
        elect.force(Force::Outage);
        pending::<()>().await;
    };
    let result = elect.elector().run(&Job::new("job"), body).await;
    assert!(matches!(result, Err(Error::LeaseLost { .. })));
    assert_eq!(called.elapsed(), TTL * 9 / 10);
}

#[tokio::test(start_paused = true)]
async fn finish_outlives_its_lease_but_not_its_timeout() {
    let elect = testing::isolate();
    elect.force(Force::LeaseLost);
    let job = Job::new("job").on_lease_lost(OnLeaseLost::Finish).timeout(TTL * 3);
    let body = async |length| {
        sleep(length).await;
        current().unwrap().is_cancelled()
    };
    assert_eq!(elect.elector().run(&job, body(TTL * 2)).await.unwrap(), Outcome::Ran(false));
    assert!(matches!(elect.elector().run(&job, body(TTL * 4)).await, Err(Error::TimedOut { .. })));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_returns_is_never_cancelled() {
    let [node] = fleet();
    let run =
        node.run(&Job::new("job"), async { current() }).await.unwrap().ran().flatten().unwrap();
    node.shutdown(Duration::ZERO).await;
    assert!(timeout(TTL * 2, run.cancelled()).await.is_err());
    assert!(!run.is_cancelled() && current().is_none());
}

#[tokio::test(start_paused = true)]
async fn shutdown_gives_runs_their_grace_and_then_cancels_and_releases() {
    let ([node, rival], begun) = (fleet(), Instant::now() + SECOND);
    let (polite, stubborn, hung_run) =
        (Job::new("polite"), Job::new("stubborn").ttl(SECOND), OnceLock::new());
    let hung = async {
        hung_run.set(current().unwrap()).unwrap();
        pending::<()>().await;
    };
    let shutdown = async {
        sleep(SECOND).await;
        node.shutdown(TTL).await;
        assert_eq!(begun.elapsed(), TTL);
        assert_eq!(
            rival.status("stubborn").await.unwrap().runs()[0].ending(),
            Some(Ending::Cancelled)
        );
        assert!(runs(&rival, &stubborn).await);
    };
    let (stopped, cancelled, ()) = tokio::join!(
        node.run(&polite, async { current().unwrap().stopping().await }),
        node.run(&stubborn, hung),
        shutdown
    );
    assert_eq!(stopped.unwrap(), Outcome::Ran(()));
    assert!(
        matches!(cancelled, Err(Error::Shutdown { .. })) && hung_run.get().unwrap().is_cancelled()
    );

    let Outcome::Skipped(skip) = node.run(&polite, async {}).await.unwrap() else {
        panic!("ran after shutdown")
    };
    assert_eq!(skip.reason(), SkipReason::ShuttingDown);
}

#[tokio::test(start_paused = true)]
async fn shutdown_sends_a_standby_home_at_once() {
    let ([holder, standby], job) = (fleet(), Job::new("job").takeover());
    let shutdown = async {
        sleep(SECOND).await;
        let begun = Instant::now();
        standby.shutdown(TTL).await;
        begun.elapsed()
    };
    let (_, took_over, took) =
        tokio::join!(biased; holder.run(&job, sleep(TTL)), runs(&standby, &job), shutdown);
    assert_eq!((took_over, took), (false, Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn shutdown_returns_even_if_a_run_is_never_polled_again() {
    let ([node], job) = (fleet(), Job::new("job"));
    let mut forgotten = Box::pin(node.run(&job, pending::<()>()));
    assert!(timeout(SECOND, &mut forgotten).await.is_err());
    let begun = Instant::now();
    node.shutdown(TTL).await;
    assert_eq!(begun.elapsed(), TTL + SECOND * 2);
}

#[tokio::test(start_paused = true)]
async fn shutdown_takes_any_grace() {
    let ([node], job) = (fleet(), Job::new("job"));
    let (outcome, ()) =
        tokio::join!(biased; node.run(&job, sleep(TTL)), node.shutdown(Duration::MAX));
    assert_eq!(outcome.unwrap(), Outcome::Ran(()));
}
