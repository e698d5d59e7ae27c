//! Runs under a limit for the whole fleet.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::super::wire::{HOUR, SECOND, Wire};
use super::fleet::{Fleet, MINUTE, Ran, TICK, TTL, many, tenants_that_take};
use crate::{Cause, Elector, Health, Job, MissReason};

/// Worked out from when each body began and stopped.
fn most_at_once(fleet: &Fleet) -> usize {
    let runs = fleet.runs();
    let is_on_at =
        |time, run: &Ran| run.started <= time && run.stopped.is_none_or(|end| end > time);
    runs.iter()
        .map(|first| runs.iter().filter(|run| is_on_at(first.started, run)).count())
        .max()
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn five_run_at_once_and_at_least_four_on_average_on_three_nodes_or_thirty() {
    for nodes in [3, 30] {
        let count = many(240);
        let (fleet, _log) = Fleet::new(tenants_that_take(SECOND, count), |job| job.limit(5));
        fleet.until(9 * MINUTE).await;
        fleet.start_nodes(nodes);
        fleet.until(TICK + SECOND * u32::try_from(count / 4).unwrap()).await;
        fleet.assert_each_finished_once(count);
        assert_eq!(most_at_once(&fleet), 5);
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_that_is_cut_off_stops_its_runs_before_others_get_its_permits() {
    let (fleet, _log) = Fleet::new(tenants_that_take(HOUR, 6), |job| job.limit(2));
    let wire = Wire::to(&fleet.store);
    tokio::spawn(fleet.scheduler(&wire.node("cut off")).run());
    fleet.until(TICK + MINUTE).await;
    fleet.start("b");
    sleep(MINUTE).await;
    wire.with(|state| state.down = Some(Cause::Unreachable));
    sleep(TTL * 8 / 5).await;
    assert_eq!((fleet.counts(|run| run.node.clone()), most_at_once(&fleet)), (vec![2, 2], 2));
}

#[tokio::test(start_paused = true)]
async fn a_run_whose_permit_alone_cannot_be_renewed_is_cancelled() {
    let (fleet, _log) = Fleet::new(tenants_that_take(HOUR, 1), |job| job.limit(1));
    fleet.start("a");
    fleet.until(TICK + MINUTE).await;
    fleet.wire.with(|state| state.loses_permits = true);
    sleep(TTL).await;
    assert!(fleet.runs()[0].stopped.is_some());
}

#[tokio::test(start_paused = true)]
async fn a_job_is_not_starved_by_the_backlog_of_another_with_its_limit_key() {
    let (fleet, _log) =
        Fleet::new(tenants_that_take(SECOND, 400), |job| job.limit(2).limit_key("vendor"));
    let (busy, _) = fleet.start("busy");
    fleet.until(TICK + MINUTE).await;
    for (node, key) in [(fleet.wire.node("other"), "far"), (busy, "near")] {
        let job = Job::new(key).limit(2).limit_key("vendor");
        timeout(2 * TTL, fleet.call(&node, job, SECOND)).await.expect(key);
    }
    assert_eq!(most_at_once(&fleet), 2);
}

#[tokio::test(start_paused = true)]
async fn the_jobs_that_a_body_calls_use_its_permit_one_at_a_time() {
    let (fleet, _log) = Fleet::new(Vec::new(), |job| job);
    let (node, job) = (fleet.wire.node("a"), |key| Job::new(key).limit(1).limit_key("vendor"));
    let body =
        async { _ = join_all(["one", "two"].map(|key| fleet.call(&node, job(key), SECOND))).await };
    timeout(3 * SECOND, node.run(&job("parent"), body)).await.unwrap().unwrap();
    assert_eq!((fleet.runs().len(), most_at_once(&fleet)), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn the_limit_holds_when_the_store_restarts_empty_in_mid_run() {
    let (fleet, _log) = Fleet::new(tenants_that_take(MINUTE, 12), |job| job.limit(3));
    fleet.start_nodes(3);
    fleet.until(TICK + TTL).await;
    fleet.restart_store_empty();
    sleep(6 * MINUTE).await;
    assert_eq!(most_at_once(&fleet), 3);
    fleet.assert_each_finished_once(12);
}

#[tokio::test(start_paused = true)]
async fn a_tick_that_waits_for_a_permit_says_who_has_them_and_is_then_missed_for_that() {
    let (fleet, _log) = Fleet::new(tenants_that_take(9 * HOUR, 2), |job| job.limit(1));
    fleet.change_list(|list| list[1].cron = "15 * * * *");
    let (node, _): (Elector, _) = fleet.start("web-1");
    for (time, health) in [(16 * MINUTE, Health::Waiting), (21 * MINUTE, Health::Late)] {
        fleet.until(time).await;
        let found = fleet.with_health(health).await;
        assert!(
            found.len() == 1 && found[0].1.contains("`sync:{id}`, of which web-1 has 1"),
            "{found:?}"
        );
    }
    fleet.until(HOUR + 16 * MINUTE).await;
    assert_eq!(
        node.status("sync:1").await.unwrap().missed()[0].reason(),
        MissReason::WaitedForPermit
    );
    assert_eq!(fleet.starts_of("sync:1"), [Duration::ZERO; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_that_drains_through_the_limit_is_no_fault() {
    let (fleet, _log) = Fleet::new(tenants_that_take(2 * MINUTE, 12), |job| job.limit(1));
    fleet.start_nodes(2);
    for minute in 1..22 {
        fleet.until(TICK + MINUTE * minute).await;
        assert_ne!(fleet.with_health(Health::Waiting).await, []);
        assert_eq!(fleet.with_health(Health::Late).await, []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_with_no_slot_does_not_keep_the_permit_from_the_body_that_has_the_slot() {
    let (fleet, _log) = Fleet::new(Vec::new(), |job| job);
    let limited = |key| Job::new(key).limit(1).limit_key("vendor");
    let step = move |(fleet, node): (Fleet, Elector), is_parent: bool| async move {
        if !is_parent {
            return fleet.call(&node, limited("item").cron("10 0 * * *"), SECOND).await;
        }
        let nested = fleet.call(&node, limited("nested"), SECOND);
        _ = node.run(&Job::new("parent").cron("11 0 * * *"), nested).await;
    };
    let list = async |_| Ok::<_, crate::Error>([false, true]);
    tokio::spawn(fleet.bare(&fleet.wire.node("a")).each(list, step).concurrency(1).run());
    fleet.until(9 * MINUTE).await;
    fleet.call(&fleet.wire.node("b"), limited("holder"), 3 * MINUTE).await;
    sleep(3 * TTL).await;
    assert_eq!(fleet.counts(|run| run.finished), [3]);
}
