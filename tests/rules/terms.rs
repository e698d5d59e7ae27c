use std::time::Duration;

use elect_runtime::{Elector, Ending, Job, MemoryStore};
use tokio::time::{Instant, sleep};

use crate::{SECOND, TTL, fleet, runs};

#[tokio::test(start_paused = true)]
async fn a_term_lasts_exactly_ttl_and_each_win_opens_a_new_one() {
    let ([a, b], job) = (fleet(), Job::new("job"));
    assert!(runs(&a, &job).await);
    sleep(SECOND).await;
    assert!(runs(&a, &job).await);
    sleep(Duration::from_millis(9999)).await;
    assert!(!runs(&b, &job).await);
    sleep(SECOND / 1000).await;
    assert!(runs(&b, &job).await);
}

#[tokio::test(start_paused = true)]
async fn a_run_keeps_its_lease_for_any_length_of_time() {
    let ([a, b], job) = (fleet(), Job::new("job"));
    let rival = async {
        for _ in 0..99 {
            sleep(TTL).await;
            assert!(!runs(&b, &job).await);
        }
    };
    let (outcome, ()) = tokio::join!(a.run(&job, sleep(TTL * 100)), rival);
    assert!(outcome.unwrap().ran().is_some());
    assert!(runs(&b, &job).await);
}

#[tokio::test(start_paused = true)]
async fn elect_keeps_several_jobs_on_one_node() {
    let [a, b] = fleet();
    let (first, second) = tokio::join!(a.elect("leader", TTL), a.elect("leader", TTL));
    assert!(first.unwrap().won() && second.unwrap().won());
    let term = b.elect("leader", TTL).await.unwrap();
    assert_eq!((term.won(), term.holder()), (false, Some(a.node())));
    assert!(a.status("leader").await.unwrap().runs().is_empty());
    sleep(TTL).await;
    assert!(b.elect("leader", TTL).await.unwrap().won());
}

#[tokio::test(start_paused = true)]
async fn a_sticky_caller_waits_one_ttl_for_the_last_winner() {
    let ([a, b], job) = (fleet(), Job::new("job").sticky());
    assert!(runs(&a, &job).await);
    sleep(TTL * 3).await;
    let slowest = async {
        sleep(TTL * 9 / 10).await;
        runs(&a, &job).await
    };
    assert_eq!(tokio::join!(slowest, runs(&b, &job)), (true, false));

    sleep(TTL * 3).await;
    let called = Instant::now();
    assert!(runs(&b, &job).await);
    assert_eq!(called.elapsed(), TTL);
}

#[tokio::test(start_paused = true)]
async fn a_standby_of_an_earlier_run_does_not_leave_the_next_one_unwatched() {
    let ([a, b], job) = (fleet(), Job::new("job").takeover());
    let holder = async {
        a.run(&job, sleep(TTL + SECOND / 2)).await.unwrap();
        _ = tokio::time::timeout(TTL, a.run(&job, sleep(TTL * 2))).await;
    };
    let next_tick = async {
        sleep(TTL + SECOND / 2 + SECOND / 1000).await;
        runs(&b, &job).await
    };
    assert_eq!(tokio::join!(biased; holder, runs(&b, &job), next_tick), ((), false, true));
    assert_eq!(b.status("job").await.unwrap().runs()[1].ending(), Some(Ending::TakenOver));
}

#[tokio::test(start_paused = true)]
async fn a_missing_record_delays_a_call_only_if_the_builder_asks() {
    for (builder, delay) in
        [(Elector::builder(), Duration::ZERO), (Elector::builder().hold_missing_records(), TTL)]
    {
        let (node, called) = (builder.store(MemoryStore::new()).build().unwrap(), Instant::now());
        assert!(runs(&node, &Job::new("job")).await);
        assert_eq!(called.elapsed(), delay);
    }
}

#[tokio::test(start_paused = true)]
async fn an_expired_record_is_not_taken_for_lost_state() {
    let node = Elector::builder().store(MemoryStore::new()).retention(TTL).build().unwrap();
    let (literal, run_time) = (Job::new("literal"), Job::from_template("sync:{tenant}", &[&1]));
    assert!(runs(&node, &literal).await && runs(&node, &run_time).await);
    sleep(TTL * 2).await;
    assert_eq!(node.status("literal").await.unwrap().runs().len(), 1);
    assert_eq!(node.status("sync:1").await.unwrap().runs().len(), 0);

    let called = Instant::now();
    assert!(runs(&node, &run_time).await);
    assert!(called.elapsed().is_zero());
}
