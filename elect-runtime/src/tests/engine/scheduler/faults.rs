//! Nodes and stores that go down.

use std::convert::identity;
use std::time::Duration;

use tokio::time::sleep;

use super::super::wire::{HOUR, SECOND, Wire};
use super::fleet::{Fleet, MINUTE, TICK, TTL, Tenant, tenants, tenants_that_take};
use crate::call::executor::Executor;
use crate::{Cause, Elector, Ending, Job};

#[tokio::test(start_paused = true)]
async fn when_one_node_is_killed_and_one_shuts_down_the_others_share_the_rest() {
    let (fleet, _log) = Fleet::new(tenants_that_take(SECOND, 1200), |job| job.attempts(2));
    fleet.start_nodes(2);
    let (stopped, stopping) = fleet.start("stopped");
    let own_wire = Wire::to(&fleet.store);
    let killed = tokio::spawn(fleet.scheduler(&own_wire.node("killed")).run());

    fleet.until(TICK + SECOND * 11 / 2).await;
    own_wire.with(|state| state.down = Some(Cause::Unreachable));
    killed.abort();
    stopped.shutdown(TTL).await;
    stopping.await.unwrap().unwrap();
    sleep(2 * MINUTE).await;

    fleet.assert_each_finished_once(1200);
    let keys = |is_wanted: fn(&super::fleet::Ran) -> bool| {
        let mut runs: Vec<_> = fleet.runs().into_iter().filter(is_wanted).collect();
        runs.sort_by(|one, other| one.key.cmp(&other.key));
        runs.into_iter().map(|run| run.key).collect::<Vec<_>>()
    };
    assert_eq!(keys(|run| run.attempt == 2).len(), 10);
    assert_eq!(keys(|run| run.attempt == 2), keys(|run| !run.finished && run.node == "killed"));
    let shares = fleet.tally(|run| run.node.clone());
    assert_eq!((shares["killed"], shares["stopped"]), (60, 60));
    assert!(shares["n0"].abs_diff(shares["n1"]) < 50, "{shares:?}");
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_down_over_the_tick_and_comes_back_empty_costs_one_hold() {
    let (fleet, _log) = Fleet::new(tenants(1000), identity);
    fleet.start_nodes(3);
    fleet.until(9 * MINUTE).await;
    fleet.wire.with(|state| state.down = Some(Cause::Unreachable));
    fleet.until(TICK + MINUTE).await;
    fleet.restart_store_empty();

    sleep(TTL).await;
    assert_eq!(fleet.runs().len(), 0);
    sleep(TTL / 2).await;
    fleet.assert_each_finished_once(1000);
    sleep(MINUTE).await;
    assert_eq!((fleet.runs().len(), fleet.log.count("cannot look for orders")), (1000, 3));
}

#[tokio::test(start_paused = true)]
async fn a_store_that_restarts_empty_has_its_records_back_within_ttl_and_repeats_no_tick() {
    let (fleet, _log) = Fleet::new(tenants(100), identity);
    let (node, _) = fleet.start("a");
    fleet.until(TICK + SECOND).await;
    fleet.restart_store_empty();
    sleep(TTL).await;
    assert_eq!(node.list().await.unwrap().len(), 100);
    sleep(MINUTE).await;
    fleet.assert_each_finished_once(100);
}

#[tokio::test(start_paused = true)]
async fn a_node_remembers_an_entry_that_sleeps_for_longer_than_retention() {
    let (fleet, _log) = Fleet::new(tenants(100), identity);
    let mut builder = Elector::builder().store(fleet.wire.clone()).retention(MINUTE);
    builder.executor = Some(Executor::callers());
    tokio::spawn(fleet.scheduler(&builder.build().unwrap()).run());
    fleet.until(9 * MINUTE).await;
    fleet.wire.with(|state| state.down = Some(Cause::Unreachable));
    fleet.until(TICK + TTL * 2).await;
    fleet.restart_store_empty();
    sleep(2 * TTL).await;
    fleet.assert_each_finished_once(100);
}

#[tokio::test(start_paused = true)]
async fn a_store_whose_clock_drifts_ahead_still_has_its_tick_start_on_time() {
    let (fleet, _log) = Fleet::new(tenants(100), identity);
    fleet.wire.with(|state| state.behind = 5_000_000);
    fleet.start_nodes(1);
    sleep(MINUTE).await;
    fleet.wire.with(|state| state.behind = 0);
    fleet.until(TICK + SECOND).await;
    fleet.assert_each_finished_once(100);
}

#[tokio::test(start_paused = true)]
async fn at_shutdown_nothing_new_is_claimed_and_runs_have_their_grace() {
    let mut list = tenants_that_take(5 * SECOND, 30);
    list.push(Tenant { id: 30, cron: "9 0 * * *", work: HOUR, ..list[0].clone() });
    let (fleet, _log) = Fleet::new(list, identity);
    let (node, running) = fleet.start("a");
    fleet.until(TICK + SECOND).await;
    let stopping = node.clone();
    tokio::spawn(async move { stopping.shutdown(20 * SECOND).await });
    running.await.unwrap().unwrap();

    assert_eq!(fleet.now().as_secs(), TICK.as_secs() + 21);
    assert_eq!(Vec::from_iter(fleet.tally(|run| run.finished)), [(false, 1), (true, 9)]);
    assert_eq!(node.status("sync:30").await.unwrap().runs()[0].ending(), Some(Ending::Cancelled));
}

#[tokio::test(start_paused = true)]
async fn a_function_that_hangs_outside_its_job_does_not_keep_the_scheduler_from_returning() {
    let (fleet, _log) = Fleet::new(Vec::new(), identity);
    let node = fleet.wire.node("a");
    let running = tokio::spawn(fleet.bare(&node).job(|_| std::future::pending::<()>()).run());
    sleep(SECOND).await;
    node.shutdown(MINUTE).await;
    tokio::time::timeout(3 * SECOND, running).await.unwrap().unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn dropping_a_scheduler_cancels_its_runs() {
    let (fleet, _log) = Fleet::new(Vec::new(), identity);
    let node = fleet.wire.node("a");
    let scheduler = fleet.bare(&node).job(async |(fleet, node)| {
        fleet.call(&node, Job::new("relay").always(), Duration::MAX).await;
    });
    tokio::time::timeout(SECOND, scheduler.run()).await.unwrap_err();
    sleep(SECOND).await;
    assert_eq!(node.status("relay").await.unwrap().runs()[0].ending(), Some(Ending::Cancelled));
}
