//! A job whose schedule, kind or options change between deploys.

use std::time::Duration;

use elect_runtime::{Health, Job, MissReason};

use crate::days::Work::{Fail, Succeed};
use crate::days::{Days, at, nightly, time};
use crate::{SECOND, log};

fn cron(key: &'static str, expression: &str) -> Job {
    Job::new(key).cron(expression)
}

/// The tick that a node which has just started runs at this time, if any.
async fn tick_run_at(days: &Days, job: &Job, moment: Duration) -> Option<Duration> {
    days.until(moment).await;
    let ran = days.call(&days.node("a"), job, Succeed).await.unwrap();
    days.runs().last().filter(|_| ran)?.tick
}

#[tokio::test(start_paused = true)]
async fn a_schedule_that_is_respelt_after_an_outage_over_midnight_runs_at_once() {
    let days = Days::starting(at(0, 0, 0));
    tick_run_at(&days, &cron("respelt", "0 0 * * *"), at(0, 0, 0)).await.unwrap();
    assert_eq!(
        tick_run_at(&days, &cron("respelt", "@daily"), at(1, 1, 0)).await,
        Some(at(1, 0, 0))
    );
    assert_eq!(log::lines_with(&["WARN", "respelt"]), [""; 0]);
    assert_eq!(
        log::lines_with(&["schedule changed", "respelt", "next=\"2025-01-02T00:00:00Z"]).len(),
        1
    );
}

#[tokio::test(start_paused = true)]
async fn a_monthly_run_that_moves_to_an_hour_that_has_passed_runs_at_once() {
    let (days, new) = (Days::starting(at(0, 6, 0)), cron("job", "0 0 1 * *"));
    tick_run_at(&days, &cron("job", "0 6 1 * *"), at(0, 6, 0)).await.unwrap();
    assert_eq!(tick_run_at(&days, &new, at(31, 3, 0)).await, Some(at(31, 0, 0)));
    assert_eq!(tick_run_at(&days, &new, at(31, 6, 0)).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_moves_to_a_later_hour_comes_at_the_next_such_hour() {
    for (hour, deployed, first) in
        [(9, at(0, 15, 0), at(1, 9, 0)), (13, at(0, 12, 0), at(0, 13, 0))]
    {
        let (days, new) = (Days::starting(at(0, 2, 0)), cron("job", &format!("0 {hour} * * *")));
        tick_run_at(&days, &nightly("job"), at(0, 2, 0)).await.unwrap();
        assert_eq!(tick_run_at(&days, &new, deployed).await, None);
        assert_eq!(days.node("b").status("job").await.unwrap().due(), Some(time(first)));
        assert_eq!(tick_run_at(&days, &new, first).await, Some(first));
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_has_just_been_made_is_not_repeated_at_its_new_time() {
    for (expression, first) in [
        ("5 2 * * *", at(1, 2, 5)),
        ("5 2,3 * * *", at(0, 3, 5)),
        ("0 2,3 * * *", at(0, 3, 0)),
        ("*/5 * * * *", at(0, 2, 5)),
    ] {
        let (days, new) = (Days::starting(at(0, 2, 0)), cron("job", expression));
        tick_run_at(&days, &nightly("job"), at(0, 2, 0)).await.unwrap();
        assert_eq!(tick_run_at(&days, &new, at(0, 2, 2)).await, None);
        let due = days.node("b").status("job").await.unwrap().due();
        assert_eq!(due, Some(time(first)), "{expression}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rerun_of_an_old_tick_does_not_make_a_new_schedule_repeat_the_latest() {
    let (days, old) = (Days::starting(at(5, 0, 0)), cron("job", "0 0 * * *"));
    tick_run_at(&days, &old, at(5, 0, 0)).await.unwrap();
    days.node("operator").trigger_tick("job", time(at(1, 0, 0))).await.unwrap();
    assert_eq!(tick_run_at(&days, &old, at(5, 0, 0) + SECOND).await, Some(at(1, 0, 0)));
    assert_eq!(tick_run_at(&days, &cron("job", "@daily"), at(5, 0, 0) + 2 * SECOND).await, None);
}

#[tokio::test(start_paused = true)]
async fn an_owed_tick_with_no_run_in_its_place_is_reported() {
    let days = Days::starting(at(0, 2, 0));
    tick_run_at(&days, &nightly("moved"), at(0, 2, 0)).await.unwrap();
    assert_eq!(tick_run_at(&days, &cron("moved", "0 9 * * *"), at(1, 3, 0)).await, None);
    assert_eq!(days.missed("moved").await, [(at(1, 2, 0), 1, MissReason::ScheduleChanged)]);
    assert_eq!(log::lines_with(&["WARN", "`moved` dropped 1 tick"]).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_retry_outlasts_a_change_of_schedule() {
    let days = Days::starting(at(0, 2, 0));
    let with_retry = |job: Job| job.attempts(2).backoff(at(0, 16, 0));
    days.call(&days.node("a"), &with_retry(nightly("job")), Fail).await.unwrap_err();
    let new = with_retry(cron("job", "0 16 * * *"));
    assert_eq!(tick_run_at(&days, &new, at(0, 17, 0)).await, None);
    assert_eq!(tick_run_at(&days, &new, at(0, 18, 0)).await, Some(at(0, 2, 0)));
}

#[tokio::test(start_paused = true)]
async fn nodes_with_different_schedules_warn_and_repeat_no_tick_and_the_record_shows_it() {
    let days = Days::starting(at(0, 0, 0));
    let nodes = [("a", "0 0 1 * *"), ("b", "0 6 1 * *")]
        .map(|(name, expression)| (days.node(name), cron("conflict", expression)));
    let health =
        async || nodes[0].0.status("conflict").await.unwrap().health(Health::DEFAULT_GRACE);
    for minute in 0..10 {
        days.until(at(0, 0, minute)).await;
        for (node, job) in &nodes {
            days.call(node, job, Succeed).await.unwrap();
        }
        assert_eq!(health().await, if minute <= 6 { Health::Ok } else { Health::Conflicting });
    }
    assert_eq!(days.runs().len(), 1);
    for node in ["node=\"a\"", "node=\"b\""] {
        assert!(
            !log::lines_with(&["WARN", "`conflict`", "0 0 1 * *", "0 6 1 * *", node]).is_empty()
        );
    }
    let status = nodes[0].0.status("conflict").await.unwrap();
    assert_eq!(status.schedule(), Some("cron 0 6 1 * * UTC"));
    assert_eq!(status.conflicting_schedule(), Some("cron 0 0 1 * * UTC"));

    days.until(at(0, 1, 10)).await;
    assert_eq!(health().await, Health::Ok);
}

#[tokio::test(start_paused = true)]
async fn an_hourly_job_that_becomes_once_per_day_shows_its_next_run() {
    let (days, daily) = (Days::starting(at(0, 5, 0)), Job::new("job").once_per(at(1, 0, 0)));
    tick_run_at(&days, &cron("job", "@hourly"), at(0, 5, 0)).await.unwrap();
    let node = days.node("b");
    days.until(at(0, 5, 30)).await;
    assert!(!days.call(&node, &daily, Succeed).await.unwrap());

    days.until(at(0, 23, 0)).await;
    let status = node.status("job").await.unwrap();
    let shown = (status.schedule(), status.due(), status.is_overdue());
    assert_eq!(shown, (Some("once_per 1day"), Some(time(at(1, 5, 0))), false));
    days.until(at(1, 5, 0)).await;
    assert!(days.call(&node, &daily, Succeed).await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_key_that_has_succeeded_under_any_other_schedule_is_refused_as_once() {
    let days = Days::starting(at(0, 2, 0));
    let before = [
        nightly("was:cron"),
        Job::new("was:period").once_per(at(1, 0, 0)),
        Job::new("was:always").always(),
        Job::new("was:plain"),
        Job::new("was:once").once(),
    ];
    for (job, key) in
        before.iter().zip(["was:cron", "was:period", "was:always", "was:plain", "was:once"])
    {
        assert!(days.call(&days.node("a"), job, Succeed).await.unwrap());
        for restarted in ["b", "c"] {
            match days.call(&days.node(restarted), &Job::new(key).once(), Succeed).await {
                Ok(has_run) => assert!(key == "was:once" && !has_run, "{key}"),
                Err(error) => {
                    assert!(key != "was:once" && error.to_string().contains("use a new key"));
                }
            }
        }
    }
}

/// A schedule whose ticks can be worked out with no calendar: in minutes, in January.
#[derive(Clone, Debug)]
struct Regular {
    expression: String,
    zone: &'static str,
    period: u64,
    phase: u64,
}

impl Regular {
    fn random(rng: &mut fastrand::Rng) -> Self {
        const WEEK: u64 = 7 * 1440;
        let zones = [
            ("UTC", 0),
            ("Europe/Berlin", 60),
            ("Asia/Kolkata", 330),
            ("America/New_York", WEEK - 300),
        ];
        let (zone, ahead) = zones[rng.usize(..zones.len())];
        let (minute, hour) = (15 * rng.u64(..4), rng.u64(..6));
        // Day 0 is a Wednesday.
        let (expression, period, local) = match rng.u8(..6) {
            0 => (format!("{minute} * * * *"), 60, minute),
            1 => (format!("{minute} {hour}/6 * * *"), 360, hour * 60 + minute),
            2 => (format!("{minute} {hour} * * FRI"), WEEK, 2 * 1440 + hour * 60 + minute),
            3 => ("@daily".to_owned(), 1440, 0),
            _ => (format!("{minute} {} * * *", hour * 4), 1440, hour * 240 + minute),
        };
        Self { expression, zone, period, phase: (local + WEEK - ahead) % period }
    }

    fn job(&self) -> Job {
        Job::new("job").cron(&self.expression).tz(self.zone)
    }

    fn latest(&self, minute: u64) -> u64 {
        minute - (minute - self.phase) % self.period
    }
}

#[tokio::test(start_paused = true)]
async fn no_change_of_schedule_or_zone_repeats_a_tick_or_loses_a_run() {
    let moment = |minute| at(0, 0, minute);
    for seed in 0..400 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (old, mut new) = (Regular::random(rng), Regular::random(rng));
        if seed % 5 == 0 {
            new = Regular {
                expression: format!("0 {}", old.expression).replace("0 @daily", "@midnight"),
                ..old.clone()
            };
        }
        let ran = old.latest(14 * 1440);
        // Half of the deploys come in an outage, when the old schedule's next tick is owed.
        let (due, deployed) = (ran + old.period, (ran + rng.u64(..2 * old.period)) | 1);
        let deployed = deployed + if deployed % 15 == 0 { 2 } else { 0 };
        let case = format!("seed {seed}: {old:?} to {new:?} at minute {deployed}");
        let days = Days::starting(moment(ran));
        assert_eq!(tick_run_at(&days, &old.job(), moment(ran)).await, Some(moment(ran)), "{case}");

        // The latest tick stands for the run that was due, unless it is far earlier.
        let latest = new.latest(deployed);
        let is_owed = latest + old.period / 4 >= due;
        let at_once = tick_run_at(&days, &new.job(), moment(deployed)).await;
        assert_eq!(at_once, is_owed.then(|| moment(latest)), "{case}");
        assert!(at_once.is_none_or(|tick| tick > moment(ran)), "a repeat, {case}");
        let is_reported = !days.missed("job").await.is_empty();
        assert!(deployed < due || is_owed || is_reported, "a silent loss, {case}");

        for tick in [1, 2].map(|count| moment(latest + count * new.period)) {
            let is_new_run = tick > moment(ran + old.period.min(new.period) / 4);
            let expected = is_new_run.then_some(tick);
            assert_eq!(tick_run_at(&days, &new.job(), tick).await, expected, "{case}");
            assert_eq!(tick_run_at(&days, &new.job(), tick + SECOND).await, None, "{case}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_that_has_never_run_survives_a_change_of_kind_and_its_rollback() {
    let days = Days::starting(at(0, 10, 0));
    let node = days.node("a");
    days.call(&node, &nightly("job"), Succeed).await.unwrap();
    node.pause("job").await.unwrap();
    days.call(&days.node("b"), &Job::new("job").always(), Succeed).await.unwrap();
    let task = days.schedule(&days.node("c"), &nightly("job").ttl(at(0, 0, 10)), Succeed);
    days.until(at(0, 11, 0)).await;
    node.resume("job").await.unwrap();
    days.until(at(1, 3, 0)).await;
    task.abort();
    assert_eq!(days.ticks_and_starts(), [(at(1, 2, 0), at(1, 2, 0))]);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_is_listed_when_its_job_becomes_once_per() {
    let days = Days::starting(at(0, 2, 0));
    tick_run_at(&days, &nightly("job").backfill(at(30, 0, 0)), at(0, 2, 0)).await.unwrap();
    days.until(at(3, 9, 0)).await;
    assert!(
        days.call(&days.node("a"), &Job::new("job").once_per(at(1, 0, 0)), Succeed).await.unwrap()
    );
    assert_eq!(days.missed("job").await, [(at(1, 2, 0), 2, MissReason::ScheduleChanged)]);
}

#[tokio::test(start_paused = true)]
async fn hosts_that_each_call_at_their_own_hour_warn() {
    let days = Days::starting(at(0, 2, 0));
    for (day, hour) in [(0, 2), (0, 9), (1, 2)] {
        tick_run_at(&days, &cron("two:hours", &format!("0 {hour} * * *")), at(day, hour, 0)).await;
    }
    assert_eq!(log::lines_with(&["WARN", "`two:hours`", "on another"]).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_run_from_before_a_deploy_that_shortens_ttl_is_not_from_the_future() {
    let days = Days::starting(at(0, 2, 0));
    let node = days.node("b");
    let deploy = async {
        days.call(&node, &cron("job", "0 3 * * *"), Succeed).await.unwrap();
        Some(node.status("job").await.unwrap().health(Health::DEFAULT_GRACE))
    };
    let health = days.node("a").run(&nightly("job").ttl(at(0, 0, 10)), deploy).await.unwrap();
    assert_eq!(health.ran().flatten(), Some(Health::Ok));
}

#[tokio::test(start_paused = true)]
async fn a_run_by_hand_leaves_the_schedule_so_that_a_fleet_that_is_down_is_late() {
    let days = Days::starting(at(0, 2, 0));
    days.call(&days.node("a"), &nightly("job"), Succeed).await.unwrap();
    days.until(at(0, 15, 0)).await;
    assert!(days.call(&days.node("laptop"), &Job::new("job"), Succeed).await.unwrap());
    days.until(at(1, 3, 0)).await;
    let status = days.node("operator").status("job").await.unwrap();
    assert_eq!(status.health(Health::DEFAULT_GRACE), Health::Late);
}
