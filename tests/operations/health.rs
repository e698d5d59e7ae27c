//! `elect health` and `/health`, which must agree, on each kind of server.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use elect_harness::fleet::{self, Fleet, Function, Ticks};
use elect_harness::{Postgres, Server, wait_until};
use elect_runtime::{Elector, Health, Job, Scheduler};
use serde_json::Value;

use crate::clock::MINUTE;
use crate::page::Site;
use crate::programs::elect;
use crate::staging::{self, Daily, succeeds};
use crate::support::{HOUR, TTL, eventually, fail, hang, job, node, on_every_store, succeed};

on_every_store!(
    async
    a_fleet_at_work_with_a_paused_job_and_a_retired_tenant_is_well,
    no_job_at_all_and_a_key_with_no_record_are_faults,
    a_job_whose_fleet_is_gone_is_late,
    a_run_that_hangs_past_the_next_tick_is_late,
    used_up_attempts_and_an_always_job_that_keeps_failing_are_failing,
    missing_days_are_missed_with_the_command_that_reruns_them,
    a_dismissed_failure_is_ok_until_the_next,
    two_schedules_conflict_once_they_outlast_a_deploy,
    one_damaged_record_is_unreadable_and_hides_no_other,
);

/// Asks the command and a new page, and gives the faults as `health key diagnosis`. A flag with no
/// name is a key.
#[track_caller]
fn faults(url: &str, flags: &[(&str, &str)]) -> Vec<String> {
    let (mut arguments, mut query) = (vec!["health".to_owned()], "/health?".to_owned());
    for &(name, value) in flags {
        arguments.push(if name == "key" { value.into() } else { format!("--{name}={value}") });
        query = format!("{query}{name}={value}&");
    }
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let (text, json) =
        (elect(url, &arguments), elect(url, &[&arguments[..], &["--json"]].concat()));
    let page = Site::serve(url, &[]).get(&query);

    let verdict = json.json();
    let faults = verdict["faults"].as_array().unwrap();
    let (code, status) = if faults.is_empty() { (0, 200) } else { (1, 503) };
    assert_eq!((text.code, json.code, page.status), (Some(code), Some(code), status), "{page:?}");
    assert_eq!(verdict["healthy"], faults.is_empty());
    assert_eq!([&text.stdout, &page.body].map(|it| it.lines().count()), [faults.len() + 1; 2]);
    let line = |(fault, row): (&Value, Vec<&str>)| {
        let [health, key, diagnosis] =
            ["health", "key", "diagnosis"].map(|it| fault[it].as_str().unwrap_or("-"));
        assert_eq!(row[..2], [health, key]);
        assert!(page.body.contains(&format!("\n{health}  {key}  ")), "{page:?}");
        format!("{health} {key} {diagnosis}")
    };
    faults.iter().zip(text.rows()).map(line).collect()
}

/// Each fault must start with the first of its words, and have the others.
#[track_caller]
fn assert_faults(url: &str, flags: &[(&str, &str)], expected: &[&[&str]]) {
    let found = faults(url, flags);
    assert_eq!(found.len(), expected.len(), "{found:?}");
    for (fault, words) in found.iter().zip(expected) {
        assert!(
            fault.starts_with(words[0]) && words.iter().all(|it| fault.contains(it)),
            "{fault}"
        );
    }
}

async fn a_fleet_at_work_with_a_paused_job_and_a_retired_tenant_is_well(url: &str) {
    let a = node(url, "a");
    Daily::new("bill").play(url, 2, succeeds).await;
    let _run = hang(&a, &job("relay").always()).await;
    // Both would be late.
    let hourly = |key| job(key).ttl(MINUTE).once_per(HOUR);
    let past = staging::at(SystemTime::now() - HOUR * 3, url);
    succeed(&past.node("a"), &hourly("report")).await;
    retire(&past.node("a"), hourly("sync:initech")).await;
    assert_faults(url, &[], &[&["late report"]]);

    let dismissed = elect(url, &["dismiss", "report"]).succeeded();
    assert!(dismissed.stdout.contains("is late, which cannot be dismissed"), "{dismissed:?}");
    a.pause("report").await.unwrap();
    assert_faults(url, &[], &[]);
    let said = elect(url, &["health"]).stdout;
    assert_eq!(said, "All is well with 4 jobs in the namespace `elect`.\n");
    let shown = elect(url, &["show", "sync:initech"]);
    assert!(shown.lines_with("Health")[0].contains(" retired: "), "{shown:?}");
}

/// Has a scheduler run the job as the only item of a list, and then find the list empty.
async fn retire(node: &Elector, job: Job) {
    let (key, has_run) = (job.key().to_owned(), Arc::new(AtomicBool::new(false)));
    let list =
        async |has_run: Arc<AtomicBool>| Ok::<_, Infallible>([!has_run.load(Ordering::SeqCst)]);
    let caller = node.clone();
    let call = move |has_run: Arc<AtomicBool>, is_tenant: bool| {
        let (node, job) = (caller.clone(), job.clone());
        // An item with no job takes the tenant's place, as an empty list would retire nothing.
        async move {
            if is_tenant {
                node.run(&job, async { has_run.store(true, Ordering::SeqCst) }).await.unwrap();
            }
        }
    };
    let scheduler = Scheduler::new(has_run).elector(node.clone()).refresh(Duration::from_secs(1));
    tokio::select! {
        ended = scheduler.each(list, call).run() => panic!("{ended:?}"),
        () = eventually("it is retired", async || node.status(&key).await.unwrap().is_retired()) => {}
    }
}

async fn no_job_at_all_and_a_key_with_no_record_are_faults(url: &str) {
    assert_faults(url, &[], &[&["no_jobs -", "`elect` has no jobs"]]);
    succeed(&node(url, "a"), &job("report")).await;
    assert_faults(url, &[("key", "report")], &[]);
    assert_faults(
        url,
        &[("key", "report"), ("key", "reprot")],
        &[&["unknown reprot", "no record"]],
    );
    assert_faults(
        url,
        &[("key", "report"), ("prefix", "sync:")],
        &[&["no_jobs -", "under `sync:`"]],
    );
    assert_faults(url, &[("key", "reprot"), ("prefix", "rep")], &[&["unknown reprot"]]);
}

#[test]
fn a_store_that_is_down_is_a_fault() {
    let (mut redis, mut postgres) = (Server::start(), Postgres::start());
    redis.stop();
    postgres.stop();
    for (url, address) in [(redis.url(), redis.address()), (postgres.url(), postgres.address())] {
        for flags in [&[][..], &[("key", "report")]] {
            assert_faults(&url, flags, &[&["unreachable -", &address.to_string()]]);
        }
    }
}

#[allow(clippy::unused_async)]
async fn a_job_whose_fleet_is_gone_is_late(url: &str) {
    let fleet = Fleet::new(env!("CARGO_BIN_EXE_node"), url);
    let [a] = fleet.nodes();
    let every_second = Function::Cron { ticks: Ticks::Seconds(1), attempts: 1 };
    a.begin(fleet::Job::new(TTL).with(every_second).on_schedule());
    wait_until("the job runs", || !fleet.runs().is_empty());
    a.kill();
    let is_late = || elect(url, &["health", "--grace", "1s"]).stdout.starts_with("late");
    wait_until("the job is late", is_late);
    assert_faults(url, &[("grace", "1s")], &[&["late job"]]);
    assert!(!elect(url, &["health"]).stdout.starts_with("late"));
}

async fn a_run_that_hangs_past_the_next_tick_is_late(url: &str) {
    let a = node(url, "a");
    let job = job("import").cron("* * * * * *").ttl(TTL);
    let _run = hang(&a, &job).await;
    let is_late = async || a.status("import").await.unwrap().health(Duration::ZERO) == Health::Late;
    eventually("the next tick is late", is_late).await;
    assert_faults(url, &[("grace", "0s")], &[&["late import"]]);
    assert_eq!(elect(url, &["list", "--overdue", "--json"]).json()[0]["key"], "import");
}

async fn used_up_attempts_and_an_always_job_that_keeps_failing_are_failing(url: &str) {
    let daily = Daily::failing("rates", url).await;
    let past = staging::at(SystemTime::now() - MINUTE * 4, url);
    for error in ["first", "second", "the broker is gone"] {
        past.play(&job("relay").always(), SystemTime::UNIX_EPOCH, |_, _| (0, Some(error))).await;
        past.clock.skip(MINUTE);
    }
    let rates = ["failing rates", "the bank said <b>no</b>"];
    assert_faults(url, &[], &[&rates, &["failing relay", "the broker is gone"]]);
    assert_faults(url, &[("prefix", "ra")], &[&rates]);

    let since = elect(url, &["health", "--json"]).json()["faults"][0]["since_ms"].as_u64().unwrap();
    let since = SystemTime::UNIX_EPOCH + Duration::from_millis(since);
    assert!((daily.latest..daily.latest + HOUR).contains(&since));
}

async fn missing_days_are_missed_with_the_command_that_reruns_them(url: &str) {
    Daily::with_two_days_missing("bill", url).await;
    assert_faults(url, &[], &[&["missed bill", "`elect trigger bill --missed`"]]);
}

async fn a_dismissed_failure_is_ok_until_the_next(url: &str) {
    let daily = Daily::failing("rates", url).await;
    assert_faults(url, &[], &[&["failing rates"]]);
    assert!(elect(url, &["dismiss", "rates"]).succeeded().stdout.starts_with("Dismissed "));
    assert_faults(url, &[], &[]);
    let shown = elect(url, &["show", "rates"]);
    assert!(shown.stdout.contains("DISMISSED") && shown.stdout.contains("said <b>no"), "{shown:?}");

    elect(url, &["trigger", "rates"]).succeeded();
    fail(&node(url, "a"), &daily.job.attempts(1)).await;
    assert_faults(url, &[], &[&["failing rates"]]);
}

async fn two_schedules_conflict_once_they_outlast_a_deploy(url: &str) {
    let schedules = ["0 0 29 2 *", "0 1 29 2 *"];
    let past = staging::at(SystemTime::now() - MINUTE * 12, url);
    let nodes = ["old", "new"].map(|name| past.node(name));
    for _ in 0..6 {
        for (node, schedule) in nodes.iter().zip(schedules) {
            node.run(&job("report").cron(schedule), async {}).await.unwrap();
            past.clock.skip(MINUTE);
        }
    }
    assert_faults(url, &[], &[&["conflicting report", schedules[0], schedules[1]]]);
    assert_faults(url, &[("grace", "20m")], &[]);
    let shown = elect(url, &["show", "report"]);
    assert!(shown.lines_with("Other nodes have")[0].contains(schedules[0]), "{shown:?}");
}

async fn one_damaged_record_is_unreadable_and_hides_no_other(url: &str) {
    succeed(&node(url, "a"), &job("fine")).await;
    staging::damage(url, "export").await;
    Daily::failing("rates", url).await;
    assert_faults(url, &[], &[&["unreadable export"], &["failing rates"]]);
    assert_faults(url, &[("key", "export"), ("key", "fine")], &[&["unreadable export"]]);
    assert_faults(url, &[("key", "fine")], &[]);
}
