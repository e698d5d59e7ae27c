//! `elect show`.

use std::time::{Duration, SystemTime};

use elect_harness::fleet::{Answer, Function, Job, Work};
use elect_harness::{Server, wait_until};
use elect_runtime::Health;
use serde_json::json;

use crate::programs::{elect, elect_json};
use crate::support::{HOUR, TTL, column, fail, job, node, start_fleet, succeed};

#[test]
fn a_success_an_err_a_panic_a_timeout_and_a_kill_are_told_apart() {
    let (server, fleet) = start_fleet();
    let [a] = fleet.nodes();
    let job = Job::new(TTL);
    let limited = job.with(Function::Timeout(Duration::from_millis(100)));
    assert_eq!(a.call(job), Answer::Ran);
    assert_eq!(a.call(job.doing(Work::Fail)), Answer::Failed);
    assert_eq!(a.call(job.doing(Work::Panic)), Answer::Panicked);
    assert_eq!(a.call(limited.doing(Work::UntilTold)), Answer::TimedOut);
    a.hold(job);
    let show = || elect_json(&server.url(), &["show", "job"]);
    assert_eq!(show()["state"], "running");
    a.kill();
    wait_until("the lease runs out", || show()["state"] == "idle");

    let endings = ["abandoned", "timed_out", "panicked", "failed", "finished"];
    let shown = show();
    assert_eq!(column(&shown["runs"], "/ending"), endings);
    assert_eq!(shown["last_success"]["fence"], fleet.runs()[0].fence);

    let text = elect(&server.url(), &["show", "job"]).succeeded();
    let rows = text.rows();
    assert_eq!(rows[4][0], "Health");
    assert_eq!(rows[6], ["STARTED", "DURATION", "ENDING", "NODE", "FENCE", "ERROR"]);
    let shown: Vec<_> = rows[7..].iter().map(|row| row[2..5].join(" ")).collect();
    let runs = endings.iter().zip(fleet.runs().into_iter().rev());
    let ran: Vec<_> = runs.map(|(ending, run)| format!("{ending} a {}", run.fence)).collect();
    assert_eq!(shown, ran);
}

#[tokio::test]
async fn the_json_has_exactly_the_documented_fields() {
    let server = Server::start();
    let a = node(&server.url(), "a");
    let first = succeed(&a, &job("report")).await;
    fail(&a, &job("report")).await;
    succeed(&a, &job("daily").once_per(HOUR * 24)).await;

    let millis = |time: SystemTime| {
        let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH);
        since_epoch.unwrap().as_millis()
    };
    let status = a.status("report").await.unwrap();
    let holder = json!({ "name": "a", "id": a.node().id() });
    let run = |index: usize, ending| {
        let run = &status.runs()[index];
        json!({
            "node": holder,
            "fence": run.fence(),
            "started_ms": millis(run.started()),
            "duration_ms": run.duration().as_millis(),
            "ending": ending,
            "tick_ms": null,
            "attempt": 1,
            "error": null,
            "output": null,
        })
    };
    let shown = elect_json(&server.url(), &["show", "report"]);
    let expected = json!({
        "key": "report",
        "state": "term_open",
        "holder": holder,
        "due_ms": null,
        "last_success": run(1, "finished"),
        "runs": [run(0, "failed"), run(1, "finished")],
        "error": null,
        "schedule": null,
        "lease_left_ms": null,
        "overdue": false,
        "paused": false,
        "paused_since_ms": null,
        "triggered": false,
        "health": "failing",
        "diagnosis": status.diagnosis(Health::DEFAULT_GRACE),
        "retired": false,
        "missed": [],
        "waiting_ticks_ms": [],
        "checkpoint": null,
        "conflicting_schedule": null,
    });
    assert_eq!(shown, expected);
    assert_eq!(shown["last_success"]["fence"], first);

    let due = a.status("daily").await.unwrap().due().unwrap();
    let daily = elect_json(&server.url(), &["show", "daily"]);
    assert_eq!(daily["due_ms"], json!(millis(due)));
}

#[tokio::test]
async fn times_are_printed_in_utc_and_an_absurd_one_is_no_panic() {
    let server = Server::start();
    succeed(&node(&server.url(), "a"), &job("report").once_per(HOUR)).await;
    let facts = [
        ("/latest/started", "2023-11-14T22:13:20Z"),
        ("/latest/until", "2023-11-14T23:15:25Z"),
        ("/plan/schedule/once_per/due", "9999-12-31T23:59:59Z"),
    ];
    crate::support::edit_state(&server, "report", &facts);

    let shown = elect(&server.url(), &["show", "report"]).succeeded();
    let rows = shown.rows();
    assert_eq!(rows[3][0], "Due");
    assert!(rows[3][1].starts_with("9999-12-31T23:59:59Z (in "), "{shown:?}");
    assert_eq!(rows[9][..3], ["2023-11-14T22:13:20Z", "1h 2m", "finished"]);
}
