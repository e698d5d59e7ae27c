//! `--prefix`, `--overdue` and unknown keys, with the command on each kind of server.

use std::time::Duration;

use elect_harness::Server;
use elect_runtime::Status;
use serde_json::{Value, json};

use crate::programs::{elect, elect_json};
use crate::support::{
    HOUR, TTL, column, eventually, fail, hang, job, node, on_every_store, succeed,
};

on_every_store!(
    async
    each_verb_reaches_the_keys_under_a_prefix_and_no_others,
    a_prefix_is_not_a_pattern,
    an_unknown_key_or_prefix_is_an_error_and_makes_no_record,
    overdue_lists_each_kind_of_late_job_and_exits_with_1,
    a_status_serialises_as_the_command_prints_it,
);

/// The keys of the jobs for which this field is true.
fn keys_where(url: &str, field: &str) -> Vec<String> {
    let Value::Array(jobs) = elect_json(url, &["list"]) else { panic!("not an array") };
    let jobs = jobs.iter().filter(|job| job[field] == true);
    jobs.map(|job| job["key"].as_str().unwrap().to_owned()).collect()
}

async fn each_verb_reaches_the_keys_under_a_prefix_and_no_others(url: &str) {
    let a = node(url, "a");
    succeed(&a, &job("sync:acme")).await;
    let _runs = [hang(&a, &job("sync:globex")).await, hang(&a, &job("syncer")).await];
    let tenants = ["sync:acme", "sync:globex"];
    let under_sync = |verb| elect_json(url, &[verb, "--prefix", "sync:"]);
    assert_eq!(column(&under_sync("list"), "/key"), tenants);

    let paused = elect(url, &["pause", "--prefix", "sync:"]).succeeded().stdout;
    assert_eq!(paused, "Paused `sync:acme`.\nPaused `sync:globex`.\nA run in progress goes on.\n");
    assert_eq!(keys_where(url, "paused"), tenants);
    assert_eq!(under_sync("trigger"), json!([{ "key": "sync:acme" }, { "key": "sync:globex" }]));
    assert_eq!(keys_where(url, "triggered"), tenants);
    let listed = elect(url, &["list"]).succeeded();
    let states: Vec<_> = listed.rows()[1..].iter().map(|row| row[1]).collect();
    assert_eq!(states, ["paused, triggered", "running, paused, triggered", "running"]);

    assert_eq!(column(&under_sync("resume"), "/key"), tenants);
    assert_eq!(keys_where(url, "paused"), [""; 0]);
    assert_eq!(column(&under_sync("release"), "/released/node/name"), ["null", "a"]);
    assert_eq!(
        column(&elect_json(url, &["list"]), "/state"),
        ["term_open", "releasing", "running"]
    );
}

async fn a_prefix_is_not_a_pattern(url: &str) {
    let a = node(url, "a");
    let prefixes = ["a*", "a?", "a[b]", "a\\", "a_", "a'", "aé"];
    for prefix in prefixes.iter().chain(&["ab"]) {
        succeed(&a, &job(&format!("{prefix}:job"))).await;
    }
    for prefix in prefixes {
        let paused = elect_json(url, &["pause", "--prefix", prefix]);
        assert_eq!(column(&paused, "/key"), [format!("{prefix}:job")]);
    }
}

async fn an_unknown_key_or_prefix_is_an_error_and_makes_no_record(url: &str) {
    succeed(&node(url, "a"), &job("report")).await;
    for verb in ["pause", "resume", "trigger", "release"] {
        elect(url, &[verb, "reprot"]).assert_failed_with("no job has the key `reprot`");
        elect(url, &[verb, "--prefix", "sync:"]).assert_failed_with("no key starts with `sync:`");
        for arguments in [&[verb][..], &[verb, "--prefix", ""], &[verb, "a", "--prefix", "b"]] {
            assert_eq!(elect(url, arguments).code, Some(2), "{arguments:?}");
        }
    }
    let listed = elect(url, &["list", "--prefix", "sync:"]).succeeded();
    assert_eq!(listed.stdout, "The namespace `elect` has no jobs under `sync:`.\n");
    assert_eq!(column(&elect_json(url, &["list"]), "/state"), ["term_open"]);
}

async fn overdue_lists_each_kind_of_late_job_and_exits_with_1(url: &str) {
    let a = node(url, "a");
    let brief = |key| job(key).ttl(TTL);
    succeed(&a, &brief("fine:daily").once_per(HOUR * 24)).await;
    succeed(&a, &brief("fine:once").once()).await;
    succeed(&a, &brief("fine:paused").always()).await;
    a.pause("fine:paused").await.unwrap();
    fail(&a, &brief("fine:plain")).await;
    let _run = hang(&a, &job("fine:running").always()).await;

    succeed(&a, &brief("late:always").always()).await;
    succeed(&a, &brief("late:cron").cron("* * * * * *")).await;
    fail(&a, &brief("late:once").once()).await;
    succeed(&a, &brief("late:once_per").once_per(TTL)).await;
    let retried = brief("late:retry").once_per(HOUR).attempts(2);
    fail(&a, &retried.backoff(Duration::from_secs(1))).await;
    let late = async || a.list_prefix("late:").await.unwrap();
    eventually("all are overdue", async || late().await.iter().all(Status::is_overdue)).await;

    let alarm = elect(url, &["list", "--overdue", "--json"]);
    assert_eq!((alarm.code, alarm.stderr.as_str()), (Some(1), ""));
    let keys = ["late:always", "late:cron", "late:once", "late:once_per", "late:retry"];
    assert_eq!(column(&alarm.json(), "/key"), keys);
    assert_eq!(elect_json(url, &["list", "--overdue", "--prefix", "fine:"]), json!([]));
    elect(url, &["list"]).succeeded();
}

async fn a_status_serialises_as_the_command_prints_it(url: &str) {
    let a = node(url, "a");
    let job = job("report").cron("* * * * * *");
    succeed(&a, &job).await;
    a.trigger("report").await.unwrap();
    fail(&a, &job).await;
    a.pause("report").await.unwrap();

    let status = serde_json::to_value(a.status("report").await.unwrap()).unwrap();
    assert_eq!(status, elect_json(url, &["show", "report"]));
    assert_eq!(serde_json::to_value(a.list().await.unwrap()).unwrap(), elect_json(url, &["list"]));
    assert!(status["paused_since_ms"].is_u64() && status["runs"][1]["tick_ms"].is_u64());
}

#[tokio::test]
async fn a_job_that_a_verb_cannot_reach_is_an_error_and_does_not_stop_the_others() {
    let server = Server::start();
    for key in ["sync:a", "sync:b", "sync:c"] {
        succeed(&node(&server.url(), "a"), &job(key)).await;
    }
    server.run(&["HSET", "elect:sync:b", "v", "3"]);

    let output = elect(&server.url(), &["pause", "--prefix", "sync:", "--json"]);
    assert_eq!(output.code, Some(1));
    assert_eq!(column(&output.json(), "/key"), ["sync:a", "sync:c"]);
    assert!(output.stderr.contains("1 of 3 jobs, starting with `sync:b`"), "{output:?}");
}

#[tokio::test]
async fn redis_keeps_a_paused_record_of_a_run_time_key_for_ever() {
    let server = Server::start();
    succeed(&node(&server.url(), "a"), &job("sync:acme")).await;
    let expiry = || server.record("elect:sync:acme")["kept_until"].clone();
    elect(&server.url(), &["trigger", "sync:acme"]).succeeded();
    assert!(expiry().parse::<u64>().is_ok());
    elect(&server.url(), &["pause", "sync:acme"]).succeeded();
    assert_eq!(expiry(), "");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_order_over_many_keys_rings_once() {
    let server = Server::start();
    let a = node(&server.url(), "a");
    for id in 0..200 {
        succeed(&a, &job(&format!("sync:{id}"))).await;
    }
    let link = elect_harness::Relay::to(&server);
    elect(&link.url(), &["pause", "--prefix", "sync:"]).succeeded();
    let swaps = link.requests().iter().filter(|it| it.is("EVALSHA") || it.is("EVAL")).count();
    assert!((201..=203).contains(&swaps), "{swaps}");
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_lists_the_schedulers_that_are_alive() {
    let server = Server::start();
    let (url, a) = (server.url(), node(&server.url(), "web-1"));
    assert!(elect(&url, &["nodes"]).succeeded().stdout.starts_with("No scheduler is alive"));
    let call =
        async |a: elect_runtime::Elector| a.run(&job("report").once_per(HOUR), async {}).await;
    let running =
        tokio::spawn(elect_runtime::Scheduler::new(a.clone()).elector(a.clone()).job(call).run());
    eventually("it is on the roster", async || !a.nodes().await.unwrap().is_empty()).await;
    assert!(elect(&url, &["nodes"]).succeeded().stdout.contains("web-1"));
    let listed = elect_json(&url, &["nodes"]);
    assert_eq!((&listed[0]["entries"], &listed[0]["behind"]), (&json!(1), &json!(false)));

    a.shutdown(TTL).await;
    running.await.unwrap().unwrap();
    assert_eq!(elect_json(&url, &["nodes"]), json!([]));
}
