//! Lists that change or fail, and entries that are not valid.

use std::convert::identity;
use std::time::Duration;

use tokio::time::sleep;

use super::super::wire::SECOND;
use super::fleet::{Fleet, MINUTE, TICK, TTL, Tenant, tenants};
use crate::{Error, Job};

#[tokio::test(start_paused = true)]
async fn a_tenant_that_is_not_valid_is_reported_once_and_the_others_go_on() {
    let (fleet, _log) = Fleet::new(tenants(4), identity);
    fleet.change_list(|list| list[3].zone = "Mars/Olympus");
    let (_, running) = fleet.start("a");
    fleet.until(TICK + MINUTE).await;
    fleet.assert_each_finished_once(3);
    assert_eq!((fleet.log.count("Mars/Olympus"), fleet.log.count("`sync:3` did not run")), (1, 1));
    assert!(!running.is_finished());
}

#[tokio::test(start_paused = true)]
async fn a_list_that_fails_panics_or_hangs_is_reported_once_and_the_last_good_one_stays() {
    for reason in ["the database is down", "it panicked", "it gave no answer in 1m"] {
        let (fleet, _log) = Fleet::new(tenants(3), identity);
        let list = move |(fleet, _): (Fleet, _)| async move {
            match reason {
                _ if !(MINUTE..TICK).contains(&fleet.now()) => Ok(fleet.list()),
                "the database is down" => Err(reason),
                "it panicked" => std::panic::resume_unwind(Box::new(())),
                _ => std::future::pending().await,
            }
        };
        tokio::spawn(fleet.bare(&fleet.wire.node("a")).each(list, Fleet::sync).run());
        fleet.until(TICK + SECOND).await;
        fleet.assert_each_finished_once(3);
        assert_eq!((fleet.log.count("could not be read"), fleet.log.count(reason)), (1, 1));

        fleet
            .change_list(|list| list.push(Tenant { id: 3, cron: "20 0 * * *", ..list[0].clone() }));
        fleet.until(2 * TICK + SECOND).await;
        assert_eq!(fleet.starts_of("sync:3"), [2 * TICK], "{reason}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_that_is_down_at_the_start_or_slower_than_refresh_is_read_in_the_end() {
    let (fleet, _log) = Fleet::new(tenants(3), identity);
    let list = async |(fleet, _): (Fleet, _)| {
        sleep(5 * SECOND).await;
        if fleet.now() < TICK / 2 { Err("not yet") } else { Ok(fleet.list()) }
    };
    tokio::spawn(fleet.bare(&fleet.wire.node("a")).each(list, Fleet::sync).refresh(SECOND).run());
    fleet.until(TICK + SECOND).await;
    fleet.assert_each_finished_once(3);
}

#[tokio::test(start_paused = true)]
async fn a_tenant_that_is_added_changed_or_removed_takes_effect_at_the_next_refresh() {
    let (fleet, _log) = Fleet::new(tenants(3), identity);
    fleet.change_list(|list| (list[2].cron, list[2].work) = ("* * * * *", 50 * SECOND));
    let (node, _) = fleet.start("a");
    fleet.until(MINUTE + TTL).await;
    fleet.change_list(|list| {
        list[1].cron = "5 0 * * *";
        list[2] = Tenant { id: 3, cron: "2 0 * * *", ..list[0].clone() };
    });

    let retired = async || {
        let jobs = node.list().await.unwrap().into_iter().filter(crate::Status::is_retired);
        jobs.map(|job| job.key().to_owned()).collect::<Vec<_>>()
    };
    fleet.until(MINUTE + 49 * SECOND).await;
    assert_eq!(retired().await, [""; 0]);
    fleet.until(MINUTE + 51 * SECOND).await;
    assert_eq!(retired().await, ["sync:2"]);

    fleet.until(TICK + MINUTE).await;
    let starts = [0, 1, 2, 3].map(|id| fleet.starts_of(&format!("sync:{id}")));
    assert_eq!(starts, [[TICK], [5 * MINUTE], [MINUTE], [2 * MINUTE]]);
    assert!(fleet.runs().iter().all(|run| run.finished));
    assert_eq!(retired().await, ["sync:2"]);
}

#[tokio::test(start_paused = true)]
async fn one_nodes_stale_list_leaves_no_key_retired() {
    let (fleet, _log) = Fleet::new(tenants(200), identity);
    let (node, _) = fleet.start("a");
    let stale = async |(fleet, _): (Fleet, _)| {
        Ok::<_, Error>(fleet.list().into_iter().skip(usize::from(fleet.now() > MINUTE)))
    };
    tokio::spawn(fleet.bare(&fleet.wire.node("stale")).each(stale, Fleet::sync).run());
    sleep(MINUTE + SECOND).await;
    assert!(node.status("sync:0").await.unwrap().is_retired());
    sleep(TTL).await;
    assert!(!node.status("sync:0").await.unwrap().is_retired());
}

#[tokio::test(start_paused = true)]
async fn a_key_that_goes_during_an_outage_is_retired_after_it() {
    let (fleet, _log) = Fleet::new(tenants(41), identity);
    let (node, _) = fleet.start("a");
    sleep(TTL).await;
    fleet.change_list(|list| list.truncate(1));
    fleet.wire.with(|state| state.down = Some(crate::Cause::Unreachable));
    sleep(2 * MINUTE).await;
    fleet.wire.with(|state| state.down = None);
    sleep(2 * TTL).await;
    assert_eq!(node.list().await.unwrap().iter().filter(|job| job.is_retired()).count(), 40);
}

#[tokio::test(start_paused = true)]
async fn a_job_or_a_setting_that_is_not_valid_is_an_error() {
    let (fleet, _log) = Fleet::new(Vec::new(), identity);
    let bare = || fleet.bare(&fleet.wire.node("a"));
    let with = |job: Job| {
        bare().job(move |(fleet, node)| {
            let job = job.clone();
            async move { fleet.call(&node, job, SECOND).await }
        })
    };
    for (scheduler, advice) in [
        (with(Job::new("job").cron("0 2 *")), "five fields"),
        (with(Job::new("job")), "`once_per`"),
        (bare().concurrency(0), "`concurrency`"),
        (bare().refresh(Duration::ZERO), "`refresh`"),
    ] {
        let error = scheduler.run().await.unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
    }
    assert!(fleet.runs().is_empty());
}

#[tokio::test(start_paused = true)]
async fn equal_items_count_as_one_and_the_largest_settings_work() {
    let (fleet, _log) = Fleet::new([tenants(2), tenants(2)].concat(), identity);
    let scheduler = fleet.scheduler(&fleet.wire.node("a"));
    tokio::spawn(scheduler.concurrency(usize::MAX).refresh(Duration::MAX).run());
    assert_eq!(fleet.requests_in(SECOND).await, (3, 3), "the bell and two tenants");
}
