//! `Elector::status` on real Redis.

use std::future::pending;
use std::time::{Duration, SystemTime};

use elect_harness::{Relay, Server};
use elect_runtime::{Elector, Ending, Error, RunRecord};

use crate::programs::elect;
use crate::support::{HOUR, TTL, eventually, fail, hang, job, node, succeed};

async fn endings(node: &Elector, key: &str) -> Vec<Option<Ending>> {
    let status = node.status(key).await.unwrap();
    status.runs().iter().map(RunRecord::ending).collect()
}

#[tokio::test]
async fn a_job_that_never_ran_has_an_empty_status() {
    let server = Server::start();
    let a = node(&server.url(), "a");
    let status = a.status("report").await.unwrap();
    assert_eq!(status.runs(), []);
    assert_eq!((status.holder(), status.due()), (None, None));
    assert_eq!(status.last_success(), None);
    assert_eq!(server.query::<u32>(&["DBSIZE"]), 0);

    let invalid = a.status("two words").await;
    assert!(matches!(invalid, Err(Error::InvalidJob { .. })));
}

#[tokio::test]
async fn any_node_reads_who_ran_when_and_for_how_long() {
    let server = Server::start();
    let (a, b) = (node(&server.url(), "a"), node(&server.url(), "b"));
    let work = Duration::from_millis(50);
    let body = async {
        assert_eq!(endings(&b, "report").await, [None]);
        tokio::time::sleep(work).await;
        elect_runtime::current().unwrap().fence()
    };
    let before = SystemTime::now();
    let fence = a.run(&job("report").once_per(HOUR), body).await.unwrap();
    let after = SystemTime::now();

    let status = b.status("report").await.unwrap();
    let run = &status.runs()[0];
    assert_eq!(status.holder(), Some(a.node()));
    assert_eq!((run.node(), Some(run.fence())), (a.node(), fence.ran()));
    assert!(before <= run.started() && run.started() + run.duration() <= after);
    assert!(run.duration() >= work);
    assert!((before + HOUR..after + HOUR).contains(&status.due().unwrap()));
    assert_eq!(status.last_success(), Some(run));
}

#[tokio::test]
async fn history_keeps_the_last_20_runs_and_the_record_stops_growing() {
    let server = Server::start();
    let a = node(&server.url(), "a");
    let mut fences = Vec::new();
    let mut sizes = Vec::new();
    for _ in 0..50 {
        fences.insert(0, succeed(&a, &job("report")).await);
        sizes.push(server.query::<u32>(&["HLEN", "elect:report"]));
    }
    let status = a.status("report").await.unwrap();
    let kept: Vec<_> = status.runs().iter().map(RunRecord::fence).collect();
    assert_eq!(kept, fences[..20]);
    assert_eq!(sizes[49], sizes[20]);
    assert_eq!(server.records().len(), 1);
}

#[tokio::test]
async fn the_last_success_outlives_more_than_20_failures() {
    let server = Server::start();
    let a = node(&server.url(), "a");
    succeed(&a, &job("report")).await;
    let fence = succeed(&a, &job("report")).await;
    for _ in 0..25 {
        fail(&a, &job("report")).await;
    }
    assert_eq!(endings(&a, "report").await, [Some(Ending::Failed); 20]);
    let status = a.status("report").await.unwrap();
    assert_eq!(status.last_success().map(RunRecord::fence), Some(fence));
}

#[tokio::test]
async fn each_way_that_a_run_can_end_is_recorded() {
    let server = Server::start();
    let relay = Relay::to(&server);
    let (a, b) = (node(&relay.url(), "a"), node(&server.url(), "b"));
    let job = job("report").ttl(TTL);
    let has_ended = async || endings(&b, "report").await[0].is_some();

    succeed(&a, &job).await;
    fail(&a, &job).await;

    let (node, same_job) = (a.clone(), job.clone());
    let panics = async move { node.run(&same_job, async { panic!("on purpose") }).await };
    assert!(tokio::spawn(panics).await.unwrap_err().is_panic());

    let limited = job.clone().timeout(Duration::from_millis(10));
    a.run(&limited, pending::<()>()).await.unwrap_err();

    hang(&a, &job).await.abort();
    eventually("the dropped call releases", has_ended).await;

    let released = hang(&a, &job).await;
    elect(&server.url(), &["release", "report"]).succeeded();
    released.await.unwrap().unwrap_err();

    let cut_off = hang(&a, &job).await;
    relay.cut();
    cut_off.await.unwrap().unwrap_err();
    eventually("the lease runs out", has_ended).await;

    let oldest_first = endings(&b, "report").await.into_iter().rev().flatten();
    assert_eq!(
        oldest_first.collect::<Vec<_>>(),
        [
            Ending::Finished,
            Ending::Failed,
            Ending::Panicked,
            Ending::TimedOut,
            Ending::Cancelled,
            Ending::LeaseLost,
            Ending::Abandoned,
        ]
    );
}

#[tokio::test]
async fn a_run_that_a_standby_repeats_is_recorded_as_taken_over() {
    let server = Server::start();
    let relay = Relay::to(&server);
    let (a, b) = (node(&relay.url(), "a"), node(&server.url(), "b"));
    let job = job("report").ttl(TTL).takeover();
    let _unfinished = hang(&a, &job).await;
    relay.cut();
    succeed(&b, &job).await;

    let newest_first = [Some(Ending::Finished), Some(Ending::TakenOver)];
    assert_eq!(endings(&b, "report").await, newest_first);
}

#[tokio::test]
async fn history_costs_no_round_trip_so_a_loss_is_one_and_a_win_three() {
    let server = Server::start();
    let relay = Relay::to(&server);
    let (a, b) = (node(&relay.url(), "a"), node(&relay.url(), "b"));
    let job = job("report");
    let lose = async || assert_eq!(b.run(&job, async {}).await.unwrap().ran(), None);
    // Otherwise the connections for renewals would be opened in the background, and be counted.
    tokio::try_join!(a.check(), b.check()).unwrap();
    succeed(&a, &job).await;
    lose().await;

    let start = relay.round_trips();
    lose().await;
    assert_eq!(relay.round_trips() - start, 1);
    succeed(&a, &job).await;
    assert_eq!(relay.round_trips() - start, 1 + 3);
    assert_eq!(endings(&a, "report").await.len(), 2);
}
