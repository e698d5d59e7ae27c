//! Bursts, slow links, and a runtime that is blocked.

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::wire::{HOUR, Log, SECOND, Wire, runs};
use crate::{Cause, Error, Job, MemoryStore, Outcome};

fn jobs(count: usize) -> Vec<Job> {
    (0..count).map(|number| Job::new(number.to_string()).ttl(SECOND * 2)).collect()
}

fn wire_with_round_trip(millis: u64) -> Wire {
    let wire = Wire::to(&MemoryStore::new());
    wire.with(|state| state.one_way = Duration::from_millis(millis) / 2);
    wire
}

#[tokio::test(start_paused = true)]
async fn a_burst_queues_for_many_times_ttl_with_few_requests_in_flight() {
    let (wire, jobs, began) = (wire_with_round_trip(100), jobs(2000), Instant::now());
    let node = wire.node("a");
    assert!(join_all(jobs.iter().map(|job| runs(&node, job))).await.iter().all(|ran| *ran));
    assert!(began.elapsed() > SECOND * 20);
    assert_eq!(wire.with(|state| state.most_in_flight), 32, "16 calls and 16 releases");
}

#[tokio::test(start_paused = true)]
async fn a_queue_behind_a_silent_store_fails_in_bounded_time() {
    let _collecting = Log::collect();
    let (wire, jobs, began) = (wire_with_round_trip(1_000_000), jobs(2000), Instant::now());
    let node = wire.node("a");
    for call in join_all(jobs.iter().map(|job| node.run(job, async {}))).await {
        assert!(matches!(call, Err(Error::Store { cause: Cause::NoAnswer, .. })));
    }
    assert!(began.elapsed() < SECOND * 10, "{:?}", began.elapsed());
}

#[tokio::test(start_paused = true)]
async fn calls_that_nobody_polls_do_not_shut_others_out() {
    let (node, jobs, ran) = (wire_with_round_trip(2).node("a"), jobs(200), Cell::new(0));
    let inner = Job::new("inner");
    // While its consumer waits, a buffered stream polls none of its futures.
    let consume =
        async |did_run| ran.set(ran.get() + usize::from(did_run && runs(&node, &inner).await));
    let calls = stream::iter(&jobs).map(|job| runs(&node, job)).buffer_unordered(100);
    tokio::time::timeout(HOUR, calls.for_each(consume)).await.expect("no deadlock");
    assert_eq!(ran.get(), 200);
}

#[tokio::test(start_paused = true)]
async fn every_round_trip_below_a_fifth_of_ttl_works_and_above_it_the_error_says_so() {
    let _collecting = Log::collect();
    let job = Job::new("job").ttl(SECOND * 2);
    for millis in (0..400).step_by(18) {
        let outcome = wire_with_round_trip(millis).node("a").run(&job, sleep(SECOND * 20)).await;
        assert_eq!(outcome.unwrap().ran(), Some(()), "{millis} ms");
    }
    for millis in [402, 450, 600, 5000] {
        let error = wire_with_round_trip(millis).node("a").run(&job, async {}).await.unwrap_err();
        assert!(error.to_string().contains("a round trip is above the limit"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn runs_beyond_what_a_node_can_renew_are_cancelled_and_the_log_says_why() {
    let (log, _collecting) = Log::collect();
    let (wire, jobs) = (wire_with_round_trip(2), jobs(1000));
    let node = wire.node("a");
    let slow_down = async {
        sleep(SECOND * 2).await;
        wire.with(|state| state.one_way = Duration::from_millis(50));
    };
    let calls = join_all(jobs.iter().map(|job| node.run(job, sleep(SECOND * 20))));
    let (calls, ()) = tokio::join!(calls, slow_down);
    let lost = calls.iter().filter(|call| matches!(call, Err(Error::LeaseLost { .. }))).count();
    assert!(lost > 0);
    assert_eq!(lost + calls.iter().flatten().filter(|it| **it == Outcome::Ran(())).count(), 1000);
    assert_eq!(log.count("has more runs than it can renew"), lost);
}

#[tokio::test(start_paused = true)]
async fn a_node_starts_no_more_runs_than_it_can_renew_at_half_its_speed() {
    let _collecting = Log::collect();
    let wire = wire_with_round_trip(20);
    let node = wire.node("a");
    tokio::spawn(async move {
        sleep(SECOND * 8).await;
        wire.with(|state| state.one_way *= 2);
    });
    let call = |number: u32| {
        let (node, job) = (node.clone(), Job::new(number.to_string()).ttl(SECOND * 3));
        async move { node.run(&job, async { sleep(SECOND * 15).await }).await }
    };
    let calls = (0..20_000).map(call).collect::<JoinSet<_>>().join_all().await;
    for error in calls.iter().filter_map(|call| call.as_ref().err()) {
        assert!(error.to_string().contains("behind with renewing its leases"), "{error}");
    }
    // At first the link carries 1,600 renewals a second, and each run needs one a second.
    assert!(calls.iter().flatten().count() >= 1600);
    assert!(runs(&node, &Job::new("later")).await);
}
