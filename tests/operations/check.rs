//! `elect check` and `Elector::check`.

use elect_harness::{Cluster, Server, Setup};
use elect_runtime::{Elector, Error};

use crate::programs::{Output, elect, elect_json};
use crate::support::{MINIMAL_ACL, column, node};

/// The level and the message of each line about `check`.
fn findings<'a>(output: &'a Output, check: &str) -> Vec<(&'a str, &'a str)> {
    let rows = output.rows().into_iter();
    rows.filter(|row| row.get(1) == Some(&check)).map(|row| (row[0], row[2])).collect()
}

#[track_caller]
fn assert_finds(url: &str, level: &str, check: &str, words: &[&str]) -> Output {
    let output = elect(url, &["check"]);
    let found = findings(&output, check)
        .into_iter()
        .any(|(found, message)| found == level && words.iter().all(|word| message.contains(word)));
    assert!(found, "no {level} {check} with {words:?}:\n{}", output.stdout);
    let code = i32::from(level == "failed");
    assert_eq!((output.code, output.stderr.as_str()), (Some(code), ""));
    output
}

fn server_with_rights(rights: &str) -> Server {
    Server::start_with(Setup::new().user("jobs", "secret", rights))
}

#[test]
fn a_sound_deployment_passes_every_check_and_is_left_empty() {
    let server = Server::start_with(Setup::new().persistent());
    let _replica = server.start_replica();
    let report = elect_json(&server.url(), &["check"]);

    let checks = "connection acl writes latency version eviction persistence replication";
    assert_eq!(column(&report, "/check").join(" "), checks);
    for finding in report.as_array().unwrap() {
        let fields: Vec<_> = finding.as_object().unwrap().keys().collect();
        assert_eq!(fields, ["check", "level", "message"]);
        // Latency is up to the machine.
        assert!(finding["level"] == "ok" || finding["check"] == "latency");
    }
    assert_eq!(server.query::<u32>(&["DBSIZE"]), 0);
}

#[test]
fn a_wrong_password_is_reported_by_name() {
    let server = Server::start_with(Setup::new().password("right"));
    let url = format!("redis://:hunter2@{}", server.address());
    let output = assert_finds(&url, "failed", "connection", &["wrong password"]);
    assert!(!output.stdout.contains("hunter2"));

    let url = format!("redis://{}", server.address());
    assert_finds(&url, "failed", "connection", &["put the password in the URL"]);
}

#[test]
fn each_missing_acl_right_is_reported_by_name() {
    for right in MINIMAL_ACL.split(" +").skip(1) {
        let server = server_with_rights(&format!("{MINIMAL_ACL} -{right}"));
        let output = assert_finds(&server.url(), "failed", "acl", &[MINIMAL_ACL]);
        let (_, message) = findings(&output, "acl")[0];
        let problem = message.replace(MINIMAL_ACL, "");
        let names = [format!("+{right} "), format!("'{right}'")];
        assert!(names.iter().any(|it| problem.contains(it)), "{message}");
        let keys: Vec<String> = server.query(&["KEYS", "*"]);
        assert!(keys.iter().all(|key| server.query::<i64>(&["PTTL", key]) != -1), "{right}");
    }
}

#[test]
fn allkeys_lru_is_reported_by_name_and_is_no_failure() {
    let server = Server::start_with(Setup::new().config("maxmemory-policy allkeys-lru"));
    let words = ["allkeys-lru", "use noeviction"];
    assert_finds(&server.url(), "warning", "eviction", &words);
}

#[test]
fn no_persistence_and_no_replica_are_warnings() {
    let server = Server::start_with(Setup::new().no_append_only_file());
    assert_finds(&server.url(), "warning", "persistence", &["appendonly yes"]);
    assert_finds(&server.url(), "warning", "replication", &["no replica"]);
}

#[test]
fn the_minimal_acl_passes_though_it_hides_the_settings() {
    let server = server_with_rights(MINIMAL_ACL);
    assert_finds(&server.url(), "unknown", "eviction", &["+info"]);
}

#[test]
fn check_names_the_rights_that_an_older_login_lacks_and_the_documented_ones_lack_none() {
    let server = server_with_rights(MINIMAL_ACL);
    let further = "+info +wait +scan +zadd +zrem +zscore +zscan +zrangebyscore +hdel +pttl";
    assert_finds(&server.url(), "warning", "rights", &[&format!("grant {further}."), "evict"]);

    let server = server_with_rights(elect_harness::documented_rights());
    assert_eq!(findings(&elect(&server.url(), &["check"]).succeeded(), "rights"), []);
    server.run(&["ACL", "SETUSER", "jobs", "resetkeys", "~elect:eu:*"]);
    let rights = || elect(&server.url(), &["check", "--namespace", "elect:eu"]).succeeded();
    assert!(findings(&rights(), "rights")[0].1.starts_with("grant ~elect:all?*."));
    server.run(&["ACL", "SETUSER", "jobs", "~elect:all?*"]);
    assert_eq!(findings(&rights(), "rights"), []);
}

#[test]
fn a_server_that_is_down_is_a_failure() {
    let mut server = Server::start();
    server.stop();
    let address = server.address().to_string();
    assert_finds(&server.url(), "failed", "connection", &[&address, "refused"]);
}

#[test]
fn a_server_that_takes_no_writes_is_a_failure() {
    let primary = Server::start();
    let replica = primary.start_replica();
    assert_finds(&replica.url(), "failed", "writes", &["READONLY", "primary"]);

    primary.run(&["CONFIG", "SET", "min-replicas-to-write", "2"]);
    // Redis 6 does not hold scripts to that setting, so there elections do work.
    let write = ["EVAL", "return redis.call('DEL', 'absent')", "0"];
    match primary.try_query::<u8>(&write) {
        Ok(_) => assert_finds(&primary.url(), "ok", "writes", &["takes writes"]),
        Err(_) => assert_finds(&primary.url(), "failed", "writes", &["min-replicas"]),
    };
}

#[test]
fn a_full_server_is_reported() {
    let server = Server::start_with(Setup::new().config("maxmemory 1"));
    let output = assert_finds(&server.url(), "failed", "writes", &["out of memory"]);
    let (level, message) = findings(&output, "eviction")[0];
    assert_eq!(level, "warning");
    assert!(message.contains("raise maxmemory"), "{message}");
}

#[test]
fn every_primary_of_a_cluster_is_examined() {
    let cluster = Cluster::start();
    let odd_one = &cluster.servers()[2];
    odd_one.run(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]);
    let address = odd_one.address().to_string();
    let output = assert_finds(&cluster.url(), "warning", "eviction", &[&address]);
    assert_eq!(findings(&output, "eviction").len(), 3);

    odd_one.run(&["ACL", "SETUSER", "default", "-hset"]);
    assert_finds(&cluster.url(), "failed", "acl", &["right +hset"]);
}

#[tokio::test]
async fn an_elector_passes_its_check_under_the_minimal_acl_and_leaves_nothing() {
    let server = server_with_rights(MINIMAL_ACL);
    node(&server.url(), "a").check().await.unwrap();
    assert_eq!(server.query::<u32>(&["DBSIZE"]), 0);
}

#[tokio::test]
async fn an_electors_check_names_what_keeps_elections_from_working() {
    let assert_fails = async |elector: Elector, cause| {
        let error = elector.check().await.unwrap_err();
        assert!(matches!(error, Error::Store { .. }), "{error:?}");
        assert!(error.to_string().contains(cause), "{error}");
    };
    let mut server = server_with_rights(&format!("{MINIMAL_ACL} -time"));
    assert_fails(node(&server.url(), "a"), "+time").await;
    let url = format!("redis://jobs:wrong@{}", server.address());
    assert_fails(node(&url, "a"), "wrong password").await;
    server.stop();
    assert_fails(node(&server.url(), "a"), "refused").await;

    let lone = Server::start();
    let demanding = Elector::builder().url(lone.url()).replica_acks(1);
    assert_fails(demanding.build().unwrap(), "0 of the 1 replica").await;
}
