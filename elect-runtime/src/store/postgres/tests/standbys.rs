//! What counts as a replica, for `replica_acks` and for `check`.

use std::process::Stdio;

use elect_harness::{Postgres, Process};
use tempfile::TempDir;

use super::super::PostgresStore;
use super::{assert_fails, store, swap, wait_until, write};
use crate::error::Cause;
use crate::store::server::{Level, Server};
use crate::store::{Fields, Store, StoreError, Swap, Swapped};

const WAITING: &str = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";

async fn write_to_a_replica(store: &PostgresStore) -> Result<Swapped, StoreError> {
    let (name, changes) = (uuid::Uuid::new_v4().to_string(), Fields::from_iter([("v", "1")]));
    store.swap(&Swap { replicas: 1, ..swap(&name, None, &changes) }).await
}

async fn assert_finds(store: &PostgresStore, replica_acks: usize, level: Level, words: &str) {
    let finding = store.examine(replica_acks).await.pop().unwrap();
    assert!(finding.level == level && finding.message.contains(words), "{finding:?}");
}

/// Starts `pg_receivewal` under this name, and waits until it has reported a flush.
async fn receive_log(server: &Postgres, name: &str) -> (Process, TempDir) {
    let folder = TempDir::new().unwrap();
    let mut command = server.tool("pg_receivewal");
    command.env("PGAPPNAME", name).env_remove("PGDATABASE").stderr(Stdio::null());
    let process = Process::spawn(command.args(["--synchronous", "-D"]).arg(folder.path()));
    let flushed = format!(
        "SELECT count(flush_lsn) FROM pg_stat_replication WHERE application_name = '{name}'"
    );
    wait_until("it receives the log", async || server.sql(&flushed) == "1").await;
    (process, folder)
}

fn let_the_role_see(server: &Postgres) {
    server.sql("SET synchronous_commit = local; GRANT pg_read_all_stats TO jobs");
}

/// Has `free` end the wait of a commit whose standby is frozen. That one stays connected, so only
/// the setting can show that the commit did not wait for it.
async fn write_until_freed(free: impl FnOnce(&Postgres)) -> Result<Swapped, StoreError> {
    let primary = Postgres::start();
    let (mut standby, store) = (primary.start_standby(), store(&primary.url()));
    write(&store).await.unwrap();
    primary.require_standby();
    write_to_a_replica(&store).await.unwrap();

    standby.freeze();
    let freeing = async {
        wait_until("the commit waits", async || primary.sql(WAITING) == "1").await;
        // This blocks the store's runtime, which so reads its answer only afterwards.
        free(&primary);
    };
    tokio::join!(write_to_a_replica(&store), freeing).0
}

#[tokio::test]
async fn a_commit_that_is_freed_by_emptying_the_setting_does_not_count() {
    let answer = write_until_freed(|primary| primary.set("synchronous_standby_names", "")).await;
    assert_fails(answer, Cause::Replicas, "waits for 0 standby(s)");
}

#[tokio::test]
async fn nor_does_it_count_if_the_setting_is_back_before_the_node_looks() {
    let empty_and_set = |primary: &Postgres| {
        primary.set("synchronous_standby_names", "");
        elect_harness::wait_until("the commit is freed", || primary.sql(WAITING) == "0");
        primary.require_standby();
    };
    assert_fails(write_until_freed(empty_and_set).await, Cause::Replicas, "reloaded its settings");
}

#[tokio::test]
async fn pg_receivewal_is_no_replica() {
    let server = Postgres::start();
    let store = store(&server.url());
    write(&store).await.unwrap();
    let _receiver = receive_log(&server, "pg_receivewal").await;
    server.require_standby();
    for _with_and_without_the_grant in 0..2 {
        write(&store).await.unwrap();
        assert_fails(write_to_a_replica(&store).await, Cause::Replicas, "only stores the log");
        assert_finds(&store, 0, Level::Advice, "It has no standby").await;
        assert_finds(&store, 1, Level::Failed, "`pg_receivewal`").await;
        let_the_role_see(&server);
    }
}

#[tokio::test]
async fn check_names_the_grant_if_the_role_cannot_tell_what_a_peer_is() {
    let server = Postgres::start();
    let store = store(&server.url());
    write(&store).await.unwrap();
    let _receiver = receive_log(&server, "db2").await;
    server.require_standby();
    assert_finds(&store, 1, Level::Unknown, "GRANT pg_read_all_stats").await;
    write_to_a_replica(&store).await.unwrap();

    let_the_role_see(&server);
    assert_fails(write_to_a_replica(&store).await, Cause::Replicas, "only stores the log");
}

#[tokio::test]
async fn a_standby_counts_unless_another_peer_can_answer_in_its_place() {
    let primary = Postgres::start();
    let (_standby, store) = (primary.start_standby(), store(&primary.url()));
    write(&store).await.unwrap();
    let _receiver = receive_log(&primary, "pg_receivewal").await;
    let both = "(walreceiver, pg_receivewal)";
    // Without the grant, the role cannot see which of the two is synchronous under `FIRST 1`.
    for (may_see, first) in [(false, Level::Failed), (true, Level::Ok)] {
        if may_see {
            let_the_role_see(&primary);
        }
        for (setting, level) in [
            ("walreceiver".to_owned(), Level::Ok),
            (format!("FIRST 1 {both}"), first),
            (format!("ANY 2 {both}"), Level::Ok),
            (format!("ANY 1 {both}"), Level::Failed),
        ] {
            primary.set("synchronous_standby_names", &setting);
            let counts = async || write_to_a_replica(&store).await.is_ok();
            let is_judged = async || store.examine(1).await.pop().unwrap().level == level;
            wait_until(&setting, async || {
                counts().await == (level == Level::Ok) && is_judged().await
            })
            .await;
        }
        assert_finds(&store, 0, Level::Risk, "a failover can lose a win").await;
    }
}

#[tokio::test]
async fn a_logical_subscriber_is_no_replica() {
    let server = Postgres::start_with(&["wal_level = logical"]);
    let subscriber = Postgres::start_with(&["max_logical_replication_workers = 2"]);
    let store = store(&server.url());
    write(&store).await.unwrap();
    server.sql("CREATE PUBLICATION changes");
    let source = server.unix_url().replace("jobs@", "postgres@");
    subscriber.sql(&format!("CREATE SUBSCRIPTION copy CONNECTION '{source}' PUBLICATION changes"));
    server.require_standby();

    write(&store).await.unwrap();
    assert_fails(write_to_a_replica(&store).await, Cause::Replicas, "logical subscriber");
    assert_finds(&store, 0, Level::Advice, "`copy`, which is a logical subscriber").await;
}

#[tokio::test]
async fn the_settings_of_neon_are_no_risk() {
    let server = Postgres::start_with(&["fsync = off", "full_page_writes = off"]);
    let store = store(&server.url());
    write(&store).await.unwrap();
    let _storage = receive_log(&server, "walproposer").await;
    server.set("synchronous_standby_names", "walproposer");
    for _with_and_without_the_grant in 0..2 {
        let findings = store.examine(1).await;
        assert!(findings.iter().all(|finding| finding.level == Level::Ok), "{findings:?}");
        write_to_a_replica(&store).await.unwrap();
        let_the_role_see(&server);
    }
}
