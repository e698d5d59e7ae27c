//! Calls in the second after a planned failover begins, while every Sentinel names the old primary.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use elect_harness::{Sentinels, wait_until};
use elect_runtime::{Elector, Job};
use futures_util::future::{join, join_all};
use tokio::task::spawn_blocking;

use crate::support::{HOUR, millis, secs};
use crate::tally::{Tally, elector};

/// Has one node call `job`, and the other a second later.
async fn call_from_both(
    tally: &Tally,
    [a, b]: &[Elector; 2],
    job: Job,
    at: Duration,
    work: Duration,
) {
    join(tally.call(a, job.clone(), at, work), tally.call(b, job, at + secs(1), work)).await;
}

/// A node that neither waits for replicas nor holds jobs, so that only asking the Sentinels protects it.
fn unguarded(url: &str) -> Elector {
    Elector::builder().url(url).replica_acks(0).build().unwrap()
}

#[tokio::test]
async fn a_planned_failover_repeats_no_run_whether_short_or_long() {
    join(planned_failover(unguarded, HOUR), planned_failover(elector, secs(10))).await;
}

async fn planned_failover(node: fn(&str) -> Elector, ttl: Duration) {
    let mut sentinels = spawn_blocking(Sentinels::start).await.unwrap();
    let (tally, nodes) = (Tally::default(), [(); 2].map(|()| node(&sentinels.url())));
    let calls = (0..60).map(|number| {
        let job = Job::new(format!("job:{number}")).ttl(ttl).retry_for(ttl.min(secs(30)));
        call_from_both(&tally, &nodes, job, millis(30) * number, secs(2) * (number % 2))
    });
    let failover = spawn_blocking(move || {
        std::thread::sleep(millis(300));
        sentinels.fail_over();
        sentinels
    });
    let (_, sentinels) = join(join_all(calls), failover).await;
    sentinels.unwrap();
    assert_eq!(tally.assert_each_ran_once(), 60);
}

#[tokio::test]
async fn repeated_failovers_repeat_no_plain_cron_or_takeover_run() {
    const FAILOVERS: usize = 6;
    let mut sentinels = Sentinels::start();
    let (tally, nodes) = (Arc::<Tally>::default(), [(); 2].map(|()| unguarded(&sentinels.url())));
    let patient = |job: Job| job.ttl(secs(20)).retry_for(secs(20));
    let is_over = AtomicBool::new(false);

    let stream_of_keys = async |lane: u32| {
        for number in (0..).take_while(|_| !is_over.load(SeqCst)) {
            let job = patient(Job::new(format!("job:{lane}:{number}")));
            let job = if lane.is_multiple_of(2) { job } else { job.takeover() };
            call_from_both(&tally, &nodes, job, millis(25) * lane, millis(600) * (lane % 3)).await;
        }
    };
    let every_second = async |(node, lane): (&Elector, u32)| {
        let job = patient(Job::new(format!("cron:{lane}")).cron("* * * * * *"));
        while !is_over.load(SeqCst) {
            tally.call(node, job.clone(), millis(150), millis(200) * lane).await;
        }
    };
    let failovers = async {
        let tally = tally.clone();
        let sentinels = spawn_blocking(move || {
            for _ in 0..FAILOVERS {
                let before = tally.runs();
                std::thread::sleep(secs(2));
                // A failover that follows no runs would have none to repeat.
                wait_until("runs have started on this primary", || tally.runs() > before + 10);
                sentinels.fail_over();
                sentinels.rejoin();
            }
            sentinels
        });
        let sentinels = sentinels.await;
        is_over.store(true, SeqCst);
        sentinels
    };
    let cron_lanes = nodes.iter().flat_map(|node| (0..3).map(move |lane| (node, lane)));
    let calls = join(join_all((0..24).map(stream_of_keys)), join_all(cron_lanes.map(every_second)));
    let (_, sentinels) = join(calls, failovers).await;
    sentinels.unwrap();
    tally.assert_each_ran_once();
}

#[tokio::test]
async fn calls_that_wait_for_a_failover_ask_the_sentinels_together() {
    const CALLS: u32 = 20;
    let mut sentinels = Sentinels::start();
    // The failover never ends, as the replica refuses its promotion.
    sentinels.replica().run(&["ACL", "SETUSER", "default", "-replicaof", "-slaveof"]);
    sentinels.start_failover();
    let node = unguarded(&sentinels.url());
    let call = async |number| {
        tokio::time::sleep(millis(7) * number).await;
        let job = Job::new(format!("job:{number}")).ttl(secs(20)).retry_for(secs(5));
        node.run(&job, async {}).await.unwrap_err();
    };
    let (began, before) = (Instant::now(), sentinels.sentinel(1).commands_processed());
    join_all((0..CALLS).map(call)).await;

    // A round is two commands. In a second there are 40 polls, and each call tries once more.
    let rounds = (sentinels.sentinel(1).commands_processed() - before) / 2;
    let seconds = began.elapsed().as_secs() + 1;
    assert!(rounds < seconds * u64::from(40 + 2 * CALLS), "{rounds} rounds in {seconds} s");
}
