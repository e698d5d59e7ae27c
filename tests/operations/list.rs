//! `elect list`.

use elect_harness::{Cluster, Relay, Sentinels, Server, Setup};
use elect_runtime::Elector;
use serde_json::json;

use crate::programs::{elect, elect_json};
use crate::support::{HOUR, MINIMAL_ACL, column, fail, hang, job, node, succeed};

#[tokio::test]
async fn each_job_has_its_state_holder_and_last_run() {
    let server = Server::start();
    let (a, b) = (node(&server.url(), "a"), node(&server.url(), "web 2"));
    succeed(&a, &job("fails")).await;
    fail(&a, &job("fails")).await;
    let _run = hang(&b, &job("hangs")).await;
    assert!(a.elect("leader", HOUR).await.unwrap().won());
    succeed(&a, &job("old")).await;
    succeed(&a, &job("old")).await;
    let earlier = humantime::format_rfc3339(std::time::SystemTime::now() - HOUR * 3).to_string();
    let facts = [("/latest/started", &*earlier), ("/latest/until", &earlier)];
    crate::support::edit_state(&server, "old", &facts);
    let state = r#"{"hold":"2255-01-01T00:00:00Z"}"#;
    server.run(&["HSET", "elect:wiped", "v", "2", "fence", "0", "state", state]);

    let output = elect(&server.url(), &["list"]).succeeded();
    let rows = output.rows();
    // The seconds are up to the machine.
    let steady = |cell: &&str| match cell.strip_suffix(" ago") {
        Some(age) if age.starts_with("3h") => "3h".to_owned(),
        Some(_) => "just now".to_owned(),
        None if cell.starts_with("59m") => "an hour".to_owned(),
        None => (*cell).to_owned(),
    };
    let rows = rows.iter().map(|row| row.iter().map(steady).collect::<Vec<_>>().join("|"));
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [
            "KEY|STATE|HOLDER|LAST RUN|ENDING|LAST SUCCESS|LEASE",
            "fails|term_open|a|just now|failed|just now|-",
            "hangs|running|web 2|just now|-|-|an hour",
            "leader|term_open|a|-|-|-|-",
            "old|idle|-|3h|finished|3h|-",
            "wiped|on_hold|-|-|-|-|-",
        ]
    );
}

#[tokio::test]
async fn the_json_of_a_job_is_that_of_show_with_only_the_last_run() {
    let server = Server::start();
    assert_eq!(elect_json(&server.url(), &["list"]), json!([]));
    let a = node(&server.url(), "a");
    succeed(&a, &job("report")).await;
    fail(&a, &job("report")).await;

    let mut shown = elect_json(&server.url(), &["show", "report"]);
    shown["runs"].as_array_mut().unwrap().truncate(1);
    assert_eq!(elect_json(&server.url(), &["list"]), json!([shown]));
}

#[tokio::test]
async fn columns_line_up_in_any_script() {
    let server = Server::start();
    for key in ["abcde", "é", "請求書"] {
        succeed(&node(&server.url(), "a"), &job(key)).await;
    }
    let output = elect(&server.url(), &["list"]).succeeded();
    let starts = ["KEY     S", "abcde   t", "é       t", "請求書  t"];
    assert_eq!(output.stdout.lines().count(), starts.len());
    for (line, start) in output.stdout.lines().zip(starts) {
        assert!(line.starts_with(start), "{}", output.stdout);
    }
}

#[tokio::test]
async fn thousands_of_jobs_are_listed_in_order_by_scan() {
    let server = Server::start();
    succeed(&node(&server.url(), "a"), &job("job:0000")).await;
    let keys: Vec<_> = (0..2500).map(|n| format!("job:{n:04}")).collect();
    let mut copies = redis::pipe();
    for key in &keys[1..] {
        copies.cmd("COPY").arg(("elect:job:0000", format!("elect:{key}")));
    }
    copies.exec(&mut server.admin()).unwrap();

    let relay = Relay::to(&server);
    assert_eq!(column(&elect_json(&relay.url(), &["list"]), "/key"), keys);
    let requests = relay.requests();
    assert!(requests.iter().filter(|it| it.is("SCAN")).count() > 1);
    assert!(!requests.iter().any(|request| request.is("KEYS")));
}

#[tokio::test]
async fn the_jobs_of_every_primary_of_a_cluster_are_listed() {
    let cluster = Cluster::start();
    let a = node(&cluster.url(), "a");
    let keys: Vec<_> = (10..40).map(|n| format!("job:{n}")).collect();
    for key in &keys {
        succeed(&a, &job(key)).await;
    }
    for server in cluster.servers() {
        assert_ne!(server.query::<u32>(&["DBSIZE"]), 0);
    }
    let listed = elect_json(&cluster.url(), &["list"]);
    assert_eq!(column(&listed, "/key"), keys);
    assert_eq!(column(&listed, "/runs/0/ending"), ["finished"; 30]);
}

#[tokio::test]
async fn the_jobs_behind_sentinel_are_listed() {
    let sentinels = Sentinels::start();
    succeed(&node(&sentinels.url(), "a"), &job("report")).await;
    let listed = elect_json(&sentinels.url(), &["list"]);
    assert_eq!(column(&listed, "/key"), ["report"]);
}

#[tokio::test]
async fn a_namespace_is_not_a_pattern() {
    let server = Server::start();
    for (namespace, key) in [("a*", "mine"), ("ab", "theirs")] {
        let builder = Elector::builder().url(server.url()).namespace(namespace);
        succeed(&builder.build().unwrap(), &job(key)).await;
    }
    let listed = elect_json(&server.url(), &["list", "--namespace", "a*"]);
    assert_eq!(column(&listed, "/key"), ["mine"]);
}

#[tokio::test]
async fn a_foreign_newer_or_damaged_record_does_not_stop_the_list() {
    let server = Server::start();
    let a = node(&server.url(), "a");
    for key in ["garbled", "incomplete", "newer", "sound"] {
        succeed(&a, &job(key)).await;
    }
    server.run(&["HSET", "elect:foreign", "colour", "blue"]);
    crate::support::edit_state(&server, "garbled", &[("/latest/started", "noon")]);
    server.run(&["HDEL", "elect:incomplete", "state"]);
    server.run(&["HSET", "elect:newer", "v", "3"]);
    server.run(&["SET", "elect:text", "no job's"]);

    let listed = elect_json(&server.url(), &["list"]);
    let keys = ["foreign", "garbled", "incomplete", "newer", "sound"];
    assert_eq!(column(&listed, "/key"), keys);
    assert_eq!(column(&listed, "/state")[..4], ["unreadable"; 4]);
    assert_eq!(listed[4]["runs"][0]["ending"], "finished");
    let causes = ["another type", "damaged", "damaged", "newer release"];
    for (index, cause) in causes.into_iter().enumerate() {
        assert!(column(&listed, "/error")[index].contains(cause), "{listed}");
        elect(&server.url(), &["show", keys[index]]).assert_failed_with(cause);
    }
    let text = elect(&server.url(), &["list"]).succeeded();
    assert_eq!(text.rows()[1][..2], ["foreign", "unreadable"]);
}

#[test]
fn a_user_who_can_read_no_record_gets_an_error_and_no_list() {
    let rights = format!("{MINIMAL_ACL} +scan -hmget");
    let server = Server::start_with(Setup::new().user("jobs", "secret", &rights));
    server.run(&["HSET", "elect:report", "v", "1", "fence", "1"]);
    elect(&server.url(), &["list"]).assert_failed_with("hmget");
}
