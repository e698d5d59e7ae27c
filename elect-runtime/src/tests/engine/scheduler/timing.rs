//! When entries are called, and how many requests a tick takes.

use std::convert::identity;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::super::wire::{HOUR, SECOND};
use super::fleet::{Fleet, MINUTE, TICK, TTL, Tenant, tenants};
use crate::{Error, Job, current};

#[tokio::test(start_paused = true)]
async fn a_tick_takes_two_loads_and_two_swaps() {
    let (fleet, _log) = Fleet::new(tenants(1000), identity);
    fleet.start_nodes(3);
    fleet.until(599 * SECOND).await;
    let (loads, swaps) = fleet.requests_in(5 * SECOND).await;
    fleet.assert_each_finished_once(1000);
    assert!(loads < 2100 && swaps < 2100, "{loads} loads and {swaps} swaps");
}

#[tokio::test(start_paused = true)]
async fn spread_starts_about_as_many_in_each_second_all_for_the_same_tick() {
    let (fleet, _log) = Fleet::new(tenants(500), |job| job.spread(5 * SECOND));
    fleet.start_nodes(2);
    fleet.until(TICK + TTL).await;
    fleet.assert_each_finished_once(500);
    let in_each_second = fleet.tally(|run| run.started.abs_diff(TICK).as_secs().min(4));
    assert_eq!(in_each_second.len(), 5);
    assert!(in_each_second.values().all(|count| (70..130).contains(count)), "{in_each_second:?}");
}

#[tokio::test(start_paused = true)]
async fn a_backlog_is_worked_off_with_no_sleep_between_its_ticks() {
    let list = vec![Tenant { cron: "* * * * *", ..tenants(1).remove(0) }];
    let (fleet, _log) = Fleet::new(list, |job| job.backfill(24 * HOUR));
    let (first, _) = fleet.start("a");
    sleep(SECOND).await;
    first.shutdown(TTL).await;
    fleet.until(HOUR + TTL).await;
    fleet.start("b");
    sleep(SECOND).await;
    let ticks: Vec<_> = fleet.runs().iter().map(|run| run.tick.unwrap()).collect();
    assert_eq!(ticks, (1..=60).map(|minute| MINUTE * minute).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn a_failed_run_has_its_next_attempt_after_the_backoff() {
    let (fleet, _log) = Fleet::new(Vec::new(), identity);
    let node = fleet.wire.node("a");
    let scheduler = fleet.bare(&node).job(async |(_, node)| {
        let job = Job::new("job").once_per(HOUR).attempts(3).backoff(MINUTE);
        let body = async {
            anyhow::ensure!(current().unwrap().attempt() == 3);
            Ok(())
        };
        node.try_run(&job, body).await.map(drop)
    });
    tokio::spawn(scheduler.run());
    for (wait, runs) in
        [(59 * SECOND, 1), (4 * SECOND, 2), (2 * MINUTE + 2 * SECOND, 3), (HOUR / 2, 3)]
    {
        sleep(wait).await;
        assert_eq!(node.status("job").await.unwrap().runs().len(), runs);
    }
}

#[tokio::test(start_paused = true)]
async fn a_function_that_stops_at_its_first_failure_is_called_again_for_its_other_jobs() {
    let (fleet, _log) = Fleet::new(Vec::new(), identity);
    let scheduler = fleet.bare(&fleet.wire.node("a")).job(async |(fleet, node)| {
        let job = |key| Job::new(key).cron("10 0 * * *");
        let fails = async { Err::<(), _>(Error::config("it fails")) };
        node.try_run(&job("first"), fails).await?;
        fleet.call(&node, job("second"), SECOND).await;
        Ok::<_, Error>(())
    });
    timeout(TICK, scheduler.run()).await.unwrap_err();
    assert_eq!(fleet.starts_of("second"), [TICK]);
}

#[tokio::test(start_paused = true)]
async fn a_function_that_drops_its_run_is_called_again() {
    let (fleet, _log) = Fleet::new(Vec::new(), identity);
    let scheduler = fleet.bare(&fleet.wire.node("a")).job(async |(fleet, node)| {
        timeout(SECOND, fleet.call(&node, Job::new("job").cron("* * * * *"), HOUR)).await
    });
    timeout(3 * MINUTE, scheduler.run()).await.unwrap_err();
    assert_eq!(fleet.starts_of("job"), [MINUTE, 2 * MINUTE, 3 * MINUTE]);
}

#[tokio::test(start_paused = true)]
async fn a_job_on_another_elector_is_called_every_ttl_and_so_sees_a_trigger() {
    let (fleet, _log) = Fleet::new(tenants(100), identity);
    let other = crate::Elector::builder().store(crate::MemoryStore::new()).build().unwrap();
    let own = other.clone();
    let scheduler = fleet.scheduler(&fleet.wire.node("a")).job(move |(fleet, _)| {
        let node = own.clone();
        async move { fleet.call(&node, Job::new("job").once_per(HOUR), SECOND).await }
    });
    tokio::spawn(scheduler.run());
    sleep(MINUTE).await;
    other.trigger("job").await.unwrap();
    sleep(TTL + SECOND).await;
    assert_eq!(fleet.starts_of("job").len(), 2);
}

#[tokio::test(start_paused = true)]
async fn no_rest_of_schedule_passes_a_tick() {
    let (fleet, _log) = Fleet::new(Vec::new(), identity);
    fleet.wire.with(|state| state.one_way = Duration::from_millis(2));
    let node = fleet.wire.node("a");
    let pass = async || {
        for id in 0..300 {
            let job = Job::from_template("sync:{id}", &[&id]).cron("*/10 * * * * *");
            fleet.call(&node, job, Duration::ZERO).await;
        }
    };
    timeout(MINUTE + 9 * SECOND, node.schedule(pass)).await.unwrap_err();
    assert_eq!(fleet.counts(|run| run.tick), [300; 7]);
}
