//! `elect trigger --tick` and `--missed`, `elect forget`, and what `elect show` says of ticks.

use std::time::SystemTime;

use elect_runtime::{Error, Job};
use serde_json::json;

use crate::clock::{DAY, MINUTE, call};
use crate::programs::{elect, elect_json};
use crate::staging::{self, Daily, succeeds, utc};
use crate::support::{HOUR, TTL, column, hang, job, node, on_every_store, succeed};

on_every_store!(
    async
    a_missed_tick_is_shown_and_runs_when_triggered_as_shown,
    a_tick_is_read_as_people_type_it,
    a_bad_tick_is_refused_and_changes_nothing,
    all_missed_ticks_are_triggered_at_once,
    a_stretch_of_ticks_is_run_again_in_order,
    a_trigger_is_waited_for_and_its_ending_is_the_exit_code,
    a_checkpoint_is_shown_as_text,
    forget_takes_jobs_off_the_list_and_spares_running_and_once_jobs,
    forget_repairs_what_a_jump_of_the_clock_left,
);

fn shown(url: &str, key: &str, name: &str) -> Option<Vec<String>> {
    let output = elect(url, &["show", key]).succeeded();
    let row = output.rows().into_iter().find(|row| row.first() == Some(&name))?;
    Some(row[1..].iter().map(ToString::to_string).collect())
}

async fn a_missed_tick_is_shown_and_runs_when_triggered_as_shown(url: &str) {
    let daily = Daily::with_two_days_missing("bill", url).await;
    let [first, last] = [3, 2].map(|days| utc(daily.tick(days)));
    let reason = "its last attempt did not succeed";
    assert_eq!(shown(url, "bill", &first).unwrap(), [&last, "2", reason]);
    assert!(shown(url, "bill", "Health").unwrap()[0].starts_with("missed: "));
    let due = elect_json(url, &["show", "bill"])["due_ms"].clone();

    let order = || elect(url, &["trigger", "bill", "--tick", &first]).succeeded().stdout;
    assert!(order().starts_with("Triggered the tick "));
    assert!(order().contains("was already waiting"));
    assert_eq!(shown(url, "bill", "Waiting ticks").unwrap(), [&*first]);

    assert_eq!(call(&node(url, "a"), &daily.job).await, Ok(Some(daily.tick(3))));
    assert_eq!(shown(url, "bill", "Waiting ticks"), None);
    assert_eq!(shown(url, "bill", &last).unwrap(), [&last, "1", reason]);
    assert_eq!(elect_json(url, &["show", "bill"])["due_ms"], due);
}

async fn a_tick_is_read_as_people_type_it(url: &str) {
    let daily = Daily::with_two_days_missing("bill", url).await;
    let tick = daily.tick(2);
    let in_tokyo = utc(tick + HOUR * 9);
    let (date, time) = (&in_tokyo[..10], &in_tokyo[11..16]);
    let millis = tick.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_millis();
    for typed in [
        utc(tick),
        utc(tick).replace('T', " "),
        format!("{date} {time}"),
        format!("{date}T{time}:00"),
        format!("{date} {time}:00+09:00"),
        date.to_owned(),
    ] {
        let answer = elect_json(url, &["trigger", "bill", "--tick", &typed]);
        assert_eq!(answer, json!({ "key": "bill", "tick_ms": millis }), "{typed}");
    }
    assert_eq!(node(url, "a").status("bill").await.unwrap().waiting_ticks(), [tick]);
}

async fn a_bad_tick_is_refused_and_changes_nothing(url: &str) {
    let daily = Daily::with_two_days_missing("bill", url).await;
    succeed(&node(url, "a"), &job("plain")).await;
    let trigger = |key, time: &str| elect(url, &["trigger", key, "--tick", time]);
    trigger("bill", &utc(daily.tick(2) + MINUTE)).assert_failed_with("not one of its ticks");
    trigger("bill", &utc(daily.latest + DAY)).assert_failed_with("has not come");
    trigger("bill", "last night").assert_failed_with("last night");
    trigger("plain", &utc(daily.latest)).assert_failed_with("only a `cron` job has ticks");
    trigger("typo", &utc(daily.latest)).assert_failed_with("no job has the key `typo`");
    assert_eq!(elect(url, &["trigger", "bill", "--missed", "--tick", "2026-01-01"]).code, Some(2));
    for job in node(url, "a").list().await.unwrap() {
        assert!(job.waiting_ticks().is_empty() && !job.is_triggered(), "{job:?}");
    }
}

async fn all_missed_ticks_are_triggered_at_once(url: &str) {
    let daily = Daily::with_two_days_missing("bill:a", url).await;
    Daily::new("bill:b").play(url, 1, succeeds).await;
    let a = node(url, "a");
    a.pause("bill:a").await.unwrap();
    let said = elect(url, &["trigger", "--prefix", "bill:", "--missed"]).succeeded().stdout;
    let expected = "Triggered 2 missed ticks of `bill:a`.\n\
                    `bill:a` is paused, so ticks wait until it is resumed.\n\
                    `bill:b` has no missed tick to trigger.\n";
    assert!(said.starts_with(expected), "{said}");

    let resumed = elect(url, &["resume", "bill:a"]).succeeded().stdout;
    assert!(resumed.contains("ticks that fell in the pause now run"), "{resumed}");
    for days in [3, 2] {
        assert_eq!(call(&a, &daily.job).await, Ok(Some(daily.tick(days))));
    }
    assert_eq!(shown(url, "bill:a", "FIRST MISSED"), None);
    elect(url, &["health"]).succeeded();
}

async fn a_checkpoint_is_shown_as_text(url: &str) {
    let text = "row 7\n\u{1b}[2J";
    let body = async { elect_runtime::current().unwrap().checkpoint(text).unwrap() };
    node(url, "a").run(&job("relay").always(), body).await.unwrap();
    assert_eq!(shown(url, "relay", "Checkpoint").unwrap(), [r"row 7\n\u{1b}[2J"]);
    assert_eq!(elect_json(url, &["show", "relay"])["checkpoint"], text);
}

async fn forget_takes_jobs_off_the_list_and_spares_running_and_once_jobs(url: &str) {
    let a = node(url, "a");
    for job in [job("old:a"), job("old:b"), job("old:once").once(), job("other")] {
        succeed(&a, &job).await;
    }
    let _run = hang(&a, &job("old:running")).await;
    let keys = || column(&elect_json(url, &["list"]), "/key").join(" ");

    assert!(elect(url, &["forget", "old:a"]).succeeded().stdout.starts_with("Forgot `old:a`.\n"));
    elect(url, &["forget", "old:a"]).assert_failed_with("no job has the key `old:a`");
    elect(url, &["forget", "old:once"]).assert_failed_with("add --force");
    elect(url, &["forget", "old:running", "--force"]).assert_failed_with("it is running on a");

    let some = elect(url, &["forget", "--prefix", "old:", "--json"]);
    assert_eq!((some.code, column(&some.json(), "/key")), (Some(1), vec!["old:b"]));
    assert!(some.stderr.contains("2 of 3 jobs"), "{some:?}");
    assert_eq!(keys(), "old:once old:running other");

    elect(url, &["forget", "old:once", "--force"]).succeeded();
    assert_eq!(keys(), "old:running other");
}

async fn forget_repairs_what_a_jump_of_the_clock_left(url: &str) {
    let jobs = ["sync:ended", "sync:leased"].map(|key| Job::new(key).once_per(HOUR).ttl(TTL));
    let future = staging::at(SystemTime::now() + DAY * 365, url).node("a");
    succeed(&future, &jobs[0]).await;
    let run = hang(&future, &jobs[1]).await;
    let faults = elect(url, &["health", "--json"]).json();
    assert_eq!(column(&faults["faults"], "/health"), ["ahead"; 2]);

    elect(url, &["forget", "sync:leased"]).assert_failed_with("force");
    elect(url, &["forget", "--prefix", "sync:", "--force"]).succeeded();
    assert!(matches!(run.await.unwrap(), Err(Error::LeaseLost { .. })));
    for job in &jobs {
        succeed(&node(url, "a"), job).await;
    }
    elect(url, &["health"]).succeeded();
}

async fn a_stretch_of_ticks_is_run_again_in_order(url: &str) {
    let daily = Daily::with_two_days_missing("bill", url).await;
    let order = |first, last| {
        elect(
            url,
            &[
                "trigger",
                "bill",
                "--tick",
                &utc(daily.tick(first)),
                "--until",
                &utc(daily.tick(last)),
            ],
        )
    };
    order(2, 4).assert_failed_with("before the first");
    order(500, 2).assert_failed_with("at most 100");
    assert!(order(4, 2).succeeded().stdout.starts_with("Triggered 3 ticks of `bill`."));
    for days in [4, 3, 2] {
        assert_eq!(call(&node(url, "a"), &daily.job).await, Ok(Some(daily.tick(days))));
    }
}

async fn a_trigger_is_waited_for_and_its_ending_is_the_exit_code(url: &str) {
    let (a, job) = (node(url, "a"), job("sync").once_per(HOUR));
    succeed(&a, &job).await;
    for result in [Ok(()), Err("no such ledger")] {
        let url = url.to_owned();
        let waiting =
            tokio::task::spawn_blocking(move || elect(&url, &["trigger", "sync", "--wait"]));
        crate::support::eventually("it is triggered", async || {
            a.status("sync").await.unwrap().is_triggered()
        })
        .await;
        assert!(!waiting.is_finished());
        a.run(&job, async { result }).await.unwrap();
        let output = waiting.await.unwrap();
        assert_eq!(
            (output.code, output.stdout.contains("no such ledger")),
            (Some(result.is_err().into()), result.is_err())
        );
    }
}
