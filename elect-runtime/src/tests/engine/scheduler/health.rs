//! Whatever keeps a scheduler from doing work shows in health, until it is mended or dismissed.

use std::convert::identity;
use std::future::pending;
use std::time::Duration;

use tokio::time::sleep;

use super::super::wire::SECOND;
use super::fleet::{Fleet, MINUTE, TICK, TTL, Tenant, tenants, tenants_that_take};
use crate::Health::{Conflicting, Invalid, Late, Missed, Retired};
use crate::{Elector, Error, Health, Job, MissReason};

const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(24 * 3600);

/// A long `ttl` keeps an idle scheduler from costing days of requests.
fn slow(job: Job) -> Job {
    job.ttl(10 * MINUTE)
}

/// Gives the key of the one job that is invalid, whose diagnosis must have the reason.
async fn only_invalid(fleet: &Fleet, reason: &str) -> String {
    let found = fleet.with_health(Invalid).await;
    assert!(found.len() == 1 && found[0].1.contains(reason), "{reason}: {found:?}");
    found[0].0.clone()
}

async fn assert_all_is_well(fleet: &Fleet) {
    for job in fleet.wire.node("operator").list().await.unwrap() {
        assert!(!job.health(Health::DEFAULT_GRACE).is_fault(), "{job:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_tenant_with_a_bad_schedule_is_invalid_until_it_is_mended_dismissed_or_removed() {
    for remedy in ["mend", "dismiss", "remove"] {
        let (fleet, _log) = Fleet::new(tenants(3), identity);
        fleet.change_list(|list| list[2].cron = "0 25 * * *");
        let (node, _) = fleet.start("a");
        sleep(SECOND).await;
        assert_eq!(only_invalid(&fleet, "25").await, "sync:2");
        match remedy {
            "mend" => fleet.change_list(|list| list[2].cron = "0 23 * * *"),
            "dismiss" => node.dismiss("sync:2").await.unwrap(),
            _ => fleet.change_list(|list| list.truncate(2)),
        }
        sleep(2 * MINUTE).await;
        assert_all_is_well(&fleet).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_tenant_with_a_bad_key_or_with_anothers_is_invalid_until_it_goes() {
    let twin = Tenant { zone: "Etc/UTC", ..tenants(1).remove(0) };
    let nameless = Tenant { id: 9, ..twin.clone() };
    for (tenant, reason) in [(twin, "`sync:0`, as another"), (nameless, "key")] {
        let (fleet, _log) = Fleet::new([tenants(2), vec![tenant]].concat(), identity);
        let sync = async |(fleet, node): (Fleet, Elector), tenant: Tenant| match tenant.id {
            9 => fleet.call(&node, Job::new("").once_per(HOUR), SECOND).await,
            _ => Fleet::sync((fleet, node), tenant).await,
        };
        let list = async |(fleet, _): (Fleet, _)| Ok::<_, Error>(fleet.list());
        tokio::spawn(fleet.bare(&fleet.wire.node("a")).each(list, sync).run());
        sleep(SECOND).await;
        assert!(only_invalid(&fleet, reason).await.starts_with("scheduler:"));
        fleet.change_list(|list| list.truncate(2));
        sleep(2 * MINUTE + TTL).await;
        assert_all_is_well(&fleet).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_that_keeps_failing_is_invalid_and_one_that_fails_twice_is_not() {
    for reason in ["the database is down", "it panicked", "it gave no answer"] {
        let (fleet, _log) = Fleet::new(tenants(3), identity);
        let list = move |(fleet, _): (Fleet, _)| async move {
            match reason {
                _ if !(MINUTE..2 * TICK).contains(&fleet.now()) => Ok(fleet.list()),
                "the database is down" => Err(reason),
                "it panicked" => std::panic::resume_unwind(Box::new(())),
                _ => pending().await,
            }
        };
        tokio::spawn(fleet.bare(&fleet.wire.node("a")).each(list, Fleet::sync).run());
        fleet.until(3 * MINUTE).await;
        assert_all_is_well(&fleet).await;
        fleet.until(2 * TICK).await;
        only_invalid(&fleet, reason).await;
        fleet.until(4 * TICK).await;
        assert_all_is_well(&fleet).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_that_has_become_empty_retires_nothing_until_that_is_dismissed() {
    let (fleet, _log) = Fleet::new(tenants(20), identity);
    fleet.start_nodes(2);
    sleep(SECOND).await;
    fleet.change_list(Vec::clear);
    sleep(5 * MINUTE).await;
    let key = only_invalid(&fleet, "had 20 items").await;
    assert_eq!(fleet.with_health(Retired).await, []);

    fleet.wire.node("operator").dismiss(&key).await.unwrap();
    sleep(2 * TTL).await;
    assert_eq!(fleet.with_health(Retired).await.len(), 20);
    sleep(HOUR).await;
    assert_all_is_well(&fleet).await;
}

#[tokio::test(start_paused = true)]
async fn a_list_that_starts_empty_or_fills_again_is_no_fault() {
    let (fleet, _log) = Fleet::new(Vec::new(), identity);
    fleet.start("a");
    for count in [0, 3, 0, 2] {
        fleet.change_list(|list| *list = tenants(count));
        sleep(MINUTE + SECOND).await;
    }
    assert_all_is_well(&fleet).await;
    assert_eq!(fleet.with_health(Retired).await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_wrapper_that_fails_is_logged_once_and_called_again_while_its_job_is_late() {
    let (fleet, _log) = Fleet::new(Vec::new(), identity);
    let wrapper = async |(fleet, node): (Fleet, Elector)| {
        if (MINUTE..2 * DAY).contains(&fleet.now()) {
            return Err("the database is down");
        }
        fleet.call(&node, Job::new("bill").cron("10 0 * * *"), SECOND).await;
        Ok(())
    };
    tokio::spawn(fleet.bare(&fleet.wire.node("a")).job(wrapper).run());
    fleet.until(HOUR).await;
    assert_eq!(fleet.with_health(Late).await[0].0, "bill");
    fleet.until(2 * DAY + TTL + SECOND).await;
    assert_eq!((fleet.runs().len(), fleet.log.count("the database is down")), (1, 1));
    assert_all_is_well(&fleet).await;
}

#[tokio::test(start_paused = true)]
async fn a_function_that_never_reaches_a_job_is_invalid_and_a_deploy_mends_that() {
    for reason in ["#[single_node]", "the database is down", "it panicked", "has not ended"] {
        let (fleet, _log) = Fleet::new(Vec::new(), identity);
        let function = move |_| async move {
            match reason {
                "#[single_node]" => Ok(()),
                "the database is down" => Err(reason),
                "it panicked" => std::panic::resume_unwind(Box::new(())),
                _ => pending().await,
            }
        };
        let running = tokio::spawn(fleet.bare(&fleet.wire.node("a")).job(function).run());
        sleep(10 * MINUTE).await;
        only_invalid(&fleet, reason).await;
        running.abort();
        sleep(4 * MINUTE).await;
        assert_all_is_well(&fleet).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_function_may_leave_out_some_items_but_not_fail_on_one_for_ever() {
    for fails in [false, true] {
        let (fleet, _log) = Fleet::new(tenants(50), identity);
        let sync = move |state, tenant: Tenant| async move {
            match tenant.id {
                7 if fails => return Err("no such account"),
                0..45 => {}
                _ => Fleet::sync(state, tenant).await,
            }
            Ok(())
        };
        let list = async |(fleet, _): (Fleet, _)| Ok::<_, Error>(fleet.list());
        tokio::spawn(fleet.bare(&fleet.wire.node("a")).each(list, sync).run());
        sleep(5 * MINUTE).await;
        assert_eq!(fleet.with_health(Invalid).await.len(), usize::from(fails));
    }
}

async fn digest((fleet, node): (Fleet, Elector)) {
    fleet.call(&node, Job::new("daily").cron("* * * * *"), SECOND).await;
}

async fn cleanup(state: (Fleet, Elector)) {
    digest(state).await;
}

#[tokio::test(start_paused = true)]
async fn two_jobs_with_one_key_are_an_error() {
    let (fleet, _log) = Fleet::new(Vec::new(), identity);
    let error = fleet.bare(&fleet.wire.node("a")).job(digest).job(cleanup).run().await.unwrap_err();
    assert!(matches!(&error, Error::InvalidJob { .. }) && error.to_string().contains("`daily`"));
}

#[tokio::test(start_paused = true)]
async fn two_services_with_one_key_conflict_and_a_renamed_function_does_not() {
    for is_deploy in [true, false] {
        let (fleet, _log) = Fleet::new(Vec::new(), identity);
        let old = tokio::spawn(fleet.bare(&fleet.wire.node("a")).job(digest).run());
        tokio::spawn(fleet.bare(&fleet.wire.node("b")).job(cleanup).run());
        sleep(2 * MINUTE).await;
        if is_deploy {
            old.abort();
        }
        sleep(10 * MINUTE).await;
        let found = fleet.with_health(Conflicting).await;
        assert_eq!(found.len(), usize::from(!is_deploy));
        assert!(found.iter().all(|(_, why)| why.contains("cleanup") && why.contains("digest")));
    }
}

#[tokio::test(start_paused = true)]
async fn a_tenant_that_comes_while_every_slot_is_busy_gets_its_first_tick() {
    let (fleet, _log) = Fleet::new(tenants_that_take(HOUR, 10), identity);
    fleet.start("a");
    fleet.until(TICK + MINUTE).await;
    fleet.change_list(|list| list.push(Tenant { id: 10, cron: "20 0 * * *", ..list[0].clone() }));
    fleet.until(2 * HOUR).await;
    assert_eq!(fleet.starts_of("sync:10"), [TICK + HOUR]);
}

#[tokio::test(start_paused = true)]
async fn a_tenant_that_comes_back_owes_the_ticks_of_a_short_absence_and_not_of_a_long_one() {
    for (away, runs) in [(30 * MINUTE, 1), (3 * DAY, 0)] {
        let (fleet, _log) = Fleet::new(tenants(2), |job| slow(job).backfill(30 * DAY));
        fleet.change_list(|list| list[1].cron = "20 0 * * *");
        let (node, _) = fleet.start("a");
        sleep(SECOND).await;
        let list = fleet.list();
        fleet.change_list(|list| list.truncate(1));
        sleep(away).await;
        fleet.change_list(|it| *it = list);
        sleep(2 * MINUTE).await;
        assert_eq!(fleet.starts_of("sync:1").len(), runs);
        let status = node.status("sync:1").await.unwrap();
        let missed: Vec<_> = status.missed().iter().map(|it| (it.count(), it.reason())).collect();
        assert_eq!(missed, [(3, MissReason::Retired)][runs..]);
        assert_all_is_well(&fleet).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_monthly_tenant_is_late_after_seven_weeks_with_no_fleet() {
    let (fleet, _log) = Fleet::new(tenants(1), identity);
    fleet.change_list(|list| list[0].cron = "10 0 1 * *");
    let (_, running) = fleet.start("a");
    fleet.until(TICK + MINUTE).await;
    running.abort();
    sleep(49 * DAY).await;
    assert_eq!(fleet.with_health(Late).await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_restarts_empty_runs_neither_a_paused_job_nor_a_done_one() {
    let (fleet, _log) = Fleet::new(tenants(1), identity);
    let daily = async |(fleet, node): (Fleet, Elector)| {
        fleet.call(&node, Job::new("daily").once_per(DAY), SECOND).await;
    };
    for name in ["a", "b"] {
        tokio::spawn(fleet.scheduler(&fleet.wire.node(name)).job(daily).run());
    }
    sleep(MINUTE).await;
    let operator = fleet.wire.node("operator");
    operator.pause("sync:0").await.unwrap();
    sleep(MINUTE).await;
    fleet.restart_store_empty();
    sleep(HOUR).await;
    assert_eq!(fleet.tally(|run| run.key.clone()), [("daily".into(), 1)].into());

    assert_eq!(only_invalid(&fleet, "put back the pause").await, "sync:0");
    operator.pause("sync:0").await.unwrap();
    assert_all_is_well(&fleet).await;
    assert_eq!(fleet.with_health(Missed).await, []);
}
