//! Reports that come after exports.

use std::convert::identity;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::super::wire::{HOUR, SECOND};
use super::fleet::{Fleet, MINUTE, TICK, TTL, Tenant, many, tenants, tenants_that_take};
use crate::Health::{Failing, Invalid, Late, Missed, Waiting};
use crate::{Elector, Error, Job, MissReason, Outcome, SkipReason};

const DAY: Duration = Duration::from_secs(24 * 3600);

fn report() -> Job {
    Job::new("report").cron("10 0 * * *").after("sync:0")
}

/// The tenants' jobs are the exports.
fn start(fleet: &Fleet, name: &str, report: &Job) -> JoinHandle<Result<(), Error>> {
    let report = report.clone();
    let call = move |(fleet, node): (Fleet, Elector)| {
        let report = report.clone();
        async move { fleet.call(&node, report, SECOND).await }
    };
    tokio::spawn(fleet.scheduler(&fleet.wire.node(name)).job(call).run())
}

async fn keys_with(fleet: &Fleet, health: crate::Health) -> Vec<String> {
    fleet.with_health(health).await.into_iter().map(|(key, _)| key).collect()
}

#[tokio::test(start_paused = true)]
async fn a_report_starts_when_the_latest_tick_of_each_export_has_succeeded() {
    let (fleet, _log) = Fleet::new(tenants_that_take(TICK, 2), identity);
    fleet.change_list(|list| (list[1].cron, list[1].work) = ("5 0 * * *", 2 * TICK));
    for name in ["a", "b", "c", "d"] {
        start(&fleet, name, &report().after("sync:1"));
    }
    fleet.until(24 * MINUTE).await;
    assert_eq!(
        (keys_with(&fleet, Waiting).await, fleet.starts_of("report")),
        (vec!["report".into()], vec![])
    );
    fleet.until(25 * MINUTE + TTL + SECOND).await;
    assert_eq!(fleet.starts_of("report").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_weekly_report_waits_for_the_export_of_its_own_day() {
    let (fleet, _log) = Fleet::new(tenants_that_take(MINUTE, 1), identity);
    // The year began on a Wednesday.
    start(&fleet, "a", &report().cron("10 0 * * THU"));
    fleet.until(DAY + HOUR).await;
    let ended = DAY + TICK + MINUTE;
    assert!(matches!(fleet.starts_of("report")[..], [at] if (ended..=ended + TTL).contains(&at)));
}

#[tokio::test(start_paused = true)]
async fn a_failed_export_is_the_one_alarm_and_its_rerun_releases_the_report() {
    let (fleet, _log) = Fleet::new(tenants_that_take(HOUR, 1), |job| job.timeout(MINUTE));
    start(&fleet, "a", &report().attempts(2));
    fleet.until(9 * HOUR).await;
    assert_eq!(
        [keys_with(&fleet, Failing).await, keys_with(&fleet, Waiting).await],
        [["sync:0"], ["report"]]
    );

    fleet.change_list(|list| list[0].work = SECOND);
    sleep(MINUTE).await;
    fleet.wire.node("operator").trigger_missed("sync:0").await.unwrap();
    sleep(2 * TTL + 2 * SECOND).await;
    let reports = fleet.runs().into_iter().filter(|run| run.key == "report");
    assert_eq!(reports.map(|run| (run.tick, run.attempt)).collect::<Vec<_>>(), [(Some(TICK), 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_report_is_late_if_its_export_is_paused_or_gone_and_is_then_missed() {
    for is_paused in [true, false] {
        let (fleet, _log) = Fleet::new(tenants(2), identity);
        start(&fleet, "a", &report().cron("10 * * * *"));
        sleep(SECOND).await;
        if is_paused {
            fleet.wire.node("operator").pause("sync:0").await.unwrap();
        } else {
            fleet.change_list(|list| _ = list.remove(0));
        }
        fleet.until(TICK + 6 * MINUTE).await;
        let late = fleet.with_health(Late).await;
        assert!(
            late.len() == 1 && late[0].0 == "report" && late[0].1.contains("`sync:0`"),
            "{late:?}"
        );

        fleet.until(TICK + HOUR + SECOND).await;
        let status = fleet.wire.node("operator").status("report").await.unwrap();
        assert_eq!(
            (status.missed()[0].reason(), status.runs().len()),
            (MissReason::WaitedForJob, 0)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn after_an_outage_each_nights_report_follows_that_nights_export() {
    let (fleet, _log) = Fleet::new(tenants_that_take(MINUTE, 1), |job| job.backfill(30 * DAY));
    let report = report().backfill(30 * DAY);
    let first = start(&fleet, "a", &report);
    sleep(SECOND).await;
    first.abort();
    fleet.until(3 * DAY).await;
    start(&fleet, "b", &report);
    sleep(TICK / 2).await;
    let runs = fleet.runs();
    let [exports, reports] = ["sync:0", "report"]
        .map(|key| runs.iter().filter(|run| run.key == key).collect::<Vec<_>>());
    assert_eq!(
        reports.iter().map(|run| run.tick).collect::<Vec<_>>(),
        [0, 1, 2].map(|day| Some(TICK + DAY * day))
    );
    assert!(
        exports
            .iter()
            .zip(reports)
            .all(|(export, report)| report.started >= export.started + MINUTE)
    );
}

#[tokio::test(start_paused = true)]
async fn a_mistyped_key_and_a_circle_are_invalid() {
    for (options, reason) in [
        (identity as fn(Job) -> Job, "`snyc:0`, and no job has that key"),
        (|job| job.after("report"), "which in turn waits for it"),
    ] {
        let (fleet, _log) = Fleet::new(tenants(1), options);
        let key = if reason.contains("snyc") { "snyc:0" } else { "sync:0" };
        start(&fleet, "a", &Job::new("report").cron("10 0 * * *").after(key));
        fleet.until(TICK + 6 * MINUTE).await;
        let invalid = fleet.with_health(Invalid).await;
        assert!(
            !invalid.is_empty() && invalid.iter().all(|(_, why)| why.contains(reason)),
            "{invalid:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_tick_that_the_export_never_owed_is_missed_and_for_a_new_report_no_fault() {
    let (fleet, _log) = Fleet::new(tenants(1), identity);
    fleet.change_list(|list| list[0].cron = "50 * * * *");
    start(&fleet, "a", &report().cron("10 * * * *"));
    fleet.until(2 * TICK).await;
    let status = fleet.wire.node("operator").status("report").await.unwrap();
    assert_eq!(
        (status.missed()[0].reason(), keys_with(&fleet, Missed).await),
        (MissReason::NothingToFollow, vec![])
    );
    fleet.until(TICK + HOUR + SECOND).await;
    assert_eq!(fleet.starts_of("report"), [TICK + HOUR]);
}

#[tokio::test(start_paused = true)]
async fn reports_that_wait_take_no_slot_and_no_requests() {
    let (fleet, _log) = Fleet::new(tenants(many(400)), identity);
    let step = async |(fleet, node): (Fleet, Elector), Tenant { id, .. }| {
        let job = Job::from_template("step:{id}", &[&id]).cron("10 0 * * *");
        match id {
            0..5 => fleet.call(&node, job, 3 * MINUTE).await,
            _ => fleet.call(&node, job.after(format!("step:{}", id % 5)), Duration::ZERO).await,
        }
    };
    for name in ["a", "b"] {
        let list = async |(fleet, _): (Fleet, _)| Ok::<_, Error>(fleet.list());
        tokio::spawn(fleet.bare(&fleet.wire.node(name)).each(list, step).run());
    }
    fleet.until(TICK + MINUTE).await;
    // Five runs are renewed and watched, and two nodes renew their seats.
    let (loads, swaps) = fleet.requests_in(6 * TTL).await;
    assert!(loads + swaps < 6 * (5 * (6 + 12) + 2 * 3), "{loads} {swaps}");
    fleet.until(TICK + 3 * MINUTE + 2 * TTL).await;
    fleet.assert_each_finished_once(many(400));
}

#[tokio::test(start_paused = true)]
async fn reports_that_share_a_list_with_their_exports_do_not_hold_them_up() {
    let count = many(200);
    let (fleet, _log) = Fleet::new(tenants(count), identity);
    let step = async |(fleet, node): (Fleet, Elector), Tenant { id, .. }| {
        let job = Job::from_template("step:{id}", &[&id]).cron("10 0 * * *");
        match id % 2 {
            0 => fleet.call(&node, job, SECOND).await,
            _ => fleet.call(&node, job.after(format!("step:{}", id - 1)), Duration::ZERO).await,
        }
    };
    for name in ["a", "b"] {
        let list = async |(fleet, _): (Fleet, _)| Ok::<_, Error>(fleet.list());
        tokio::spawn(fleet.bare(&fleet.wire.node(name)).each(list, step).run());
    }
    // With 20 slots, the exports alone take a second for each 40 entries.
    fleet.until(TICK + SECOND * u32::try_from(count / 36).unwrap() + 2 * TTL).await;
    fleet.assert_each_finished_once(count);
}

#[tokio::test(start_paused = true)]
async fn a_direct_call_waits_for_the_export_and_gives_up_at_its_next_tick() {
    for (work, has_run) in [(MINUTE, true), (HOUR, false)] {
        let (fleet, _log) = Fleet::new(tenants_that_take(work, 1), identity);
        let (node, _) = fleet.start("a");
        fleet.until(TICK).await;
        match node.run(&report().cron("10,15 * * * *"), async {}).await.unwrap() {
            Outcome::Ran(()) => assert!(has_run && fleet.now() >= TICK + work),
            Outcome::Skipped(skip) => assert_eq!(
                (skip.reason(), fleet.now().as_secs()),
                (SkipReason::Waiting, (15 * MINUTE).as_secs())
            ),
        }
        assert_eq!(node.status("report").await.unwrap().runs().len(), usize::from(has_run));
    }
}
