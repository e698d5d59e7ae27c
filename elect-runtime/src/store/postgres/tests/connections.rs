use std::time::Duration;

use elect_harness::{Port, Postgres, Relay};
use futures_util::future::join_all;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::super::request::SqlRequest;
use super::{assert_fails, put, store, swap, wait_until, write};
use crate::error::Cause;
use crate::store::server::{Level, Server};
use crate::store::{Expiry, Fields, Store, Swap, Swapped};

const BRIEFLY: Duration = Duration::from_millis(300);

#[tokio::test]
async fn a_thousand_requests_share_four_connections_and_leave_nothing_open() {
    let server = Postgres::start();
    let relay = Relay::to(&server);
    let store = store(&relay.url());
    let names: Vec<_> = (0..1000).map(|number| format!("job:{number}")).collect();
    let versions = join_all(names.iter().map(|name| put(&store, name, Expiry::Never))).await;
    let records = join_all(names.iter().map(|name| store.load(name, false))).await;
    for (version, record) in versions.into_iter().zip(records) {
        assert_eq!(record.unwrap().version, Some(version.unwrap()));
    }
    assert!(relay.open_connections() <= 4);
    assert!(relay.requests().len() < 300, "requests that wait go together");

    let busy = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'jobs' AND state <> 'idle'";
    wait_until("no transaction is open", async || server.sql(busy) == "0").await;
    drop(store);
    wait_until("the store has hung up", async || relay.open_connections() == 0).await;
}

#[tokio::test]
async fn a_locked_row_fails_its_own_swap_and_none_that_waited_with_it() {
    let server = Postgres::start();
    let store = store(&server.url());
    let names: Vec<_> = (0..40).map(|number| format!("job:{number}")).collect();
    let put_all = || join_all(names.iter().map(|name| put(&store, name, Expiry::Never)));
    put_all().await;
    let mut session = server.session();
    session.sql("BEGIN; SELECT FROM elect WHERE name = 'job:20' FOR UPDATE");

    let mut answers = put_all().await;
    assert_fails(answers.remove(20), Cause::Unreachable, "has locked");
    assert!(answers.iter().all(Result::is_ok), "{answers:?}");
}

#[tokio::test]
async fn a_silent_connection_is_given_up_and_a_silent_dial_does_not_block_the_next() {
    let server = Postgres::start();
    let relay = Relay::to(&server);
    let store = store(&(relay.url() + "&connect_timeout=3600"));
    store.connect("").await.unwrap();
    relay.black_hole();
    for _ in 0..8 {
        assert!(timeout(BRIEFLY, store.load("job", false)).await.is_err());
    }
    relay.heal();
    wait_until("it has an answer", async || {
        timeout(BRIEFLY, store.load("job", false)).await.is_ok_and(|it| it.is_ok())
    })
    .await;
}

#[tokio::test]
async fn a_list_of_hosts_leads_past_the_dead_the_silent_and_the_standby() {
    let primary = Postgres::start();
    let (standby, silent, dead) = (primary.start_standby(), Relay::to(&primary), Port::reserve());
    silent.black_hole();
    let hosts = [dead.address(), silent.address(), standby.address(), primary.address()];
    let url = |hosts: &[_]| {
        let hosts: Vec<_> = hosts.iter().map(ToString::to_string).collect();
        format!("postgres://jobs@{}/postgres?connect_timeout=3600", hosts.join(","))
    };
    write(&store(&url(&hosts))).await.unwrap();

    assert_fails(store(&standby.url()).load("job", false).await, Cause::ReadOnly, "standby");
    let both = assert_fails(
        write(&store(&url(&[hosts[0], hosts[2]]))).await,
        Cause::Unreachable,
        "refused",
    );
    assert!(both.contains("read-only"), "{both}");
}

#[tokio::test]
async fn a_later_hosts_refusal_counts_only_when_those_before_it_have_failed() {
    let (mut slow, refusing, dead) = (Postgres::start(), Postgres::start(), Port::reserve());
    refusing.sql("ALTER ROLE jobs NOLOGIN");
    let url = |hosts: [_; 2]| {
        let [first, second] = hosts.map(|host: std::net::SocketAddr| host.to_string());
        format!("postgres://jobs@{first},{second}/postgres?connect_timeout=3600")
    };
    let slow_first = url([slow.address(), refusing.address()]);
    let store_of_slow = store(&slow_first);
    slow.freeze();
    // Long enough for spare dials too, which give the first host only a second.
    for _ in 0..8 {
        assert!(timeout(BRIEFLY, store_of_slow.connect("")).await.is_err());
    }
    slow.thaw();
    write(&store_of_slow).await.unwrap();

    let psql = |url: &str| slow.tool("psql").args([url, "-Xc", ""]).output().unwrap().status;
    assert!(psql(&slow_first).success());
    for hosts in [[dead.address(), refusing.address()], [refusing.address(), slow.address()]] {
        assert_fails(write(&store(&url(hosts))).await, Cause::Login, "not permitted to log in");
        assert!(!psql(&url(hosts)).success());
    }
}

#[tokio::test]
async fn the_roles_last_connection_goes_to_renewals_even_if_it_was_busy() {
    let server = Postgres::start();
    let store = store(&server.url());
    write(&store).await.unwrap();
    let sessions = || server.sql("SELECT pid FROM pg_stat_activity WHERE usename = 'jobs'");
    server.sql("ALTER ROLE jobs CONNECTION LIMIT 1");
    let (callers, mut gate) = (sessions(), server.session());
    gate.sql("SELECT pg_advisory_lock(1)");
    let renewals = Runtime::new().unwrap();
    let on_renewals = store.clone();
    let refused = async {
        let waits = "SELECT count(*) FROM pg_locks WHERE NOT granted";
        wait_until("the connection is busy", async || server.sql(waits) == "1").await;
        let connected = renewals.spawn(async move {
            on_renewals.renew_from_this_runtime();
            on_renewals.connect("").await
        });
        assert_fails(connected.await.unwrap(), Cause::Unreachable, "too many connections");
        gate.sql("SELECT pg_advisory_unlock(1)");
    };
    let wait = "SELECT set_config('lock_timeout', '0', true); SELECT pg_advisory_xact_lock(1);";
    let (answer, ()) = tokio::join!(store.0.send(SqlRequest::Catalog(wait.into())), refused);

    // Either renewals have the connection by now, or the caller is told not to go on.
    let now = sessions();
    assert!(answer.is_err() || !now.lines().any(|session| callers.lines().any(|it| it == session)));
    wait_until("it writes again", async || write(&store).await.is_ok()).await;
    renewals.shutdown_background();
}

#[tokio::test]
async fn a_server_that_turns_read_only_is_noticed_by_a_load() {
    let server = Postgres::start();
    let store = store(&server.url());
    write(&store).await.unwrap();
    server.set("default_transaction_read_only", "on");
    wait_until("a load fails", async || store.load("job", false).await.is_err()).await;
    assert_fails(write(&store).await, Cause::ReadOnly, "read-only");
}

#[tokio::test]
async fn a_commit_counts_only_with_the_standbys_that_were_asked_for() {
    let primary = Postgres::start();
    let (store, changes) = (store(&primary.url()), Fields::from_iter([("v", "1")]));
    let insert =
        async |name, replicas| store.swap(&Swap { replicas, ..swap(name, None, &changes) }).await;
    let replication = async |replicas| store.examine(replicas).await.pop().unwrap().level;
    assert_eq!(replication(0).await, Level::Advice);
    let mut standby = primary.start_standby();
    assert_eq!(replication(0).await, Level::Risk);
    assert_fails(insert("a", 1).await, Cause::Replicas, "synchronous_standby_names");

    primary.require_standby();
    assert!(matches!(insert("b", 1).await, Ok(Swapped::Written { .. })));
    assert_fails(insert("c", 2).await, Cause::Replicas, "`replica_acks` is 2");
    assert_eq!([replication(1).await, replication(2).await], [Level::Ok, Level::Failed]);

    // The store insists on the standby, and is not fooled when someone cancels the wait for it.
    primary.set("synchronous_commit", "off");
    primary.set("client_min_messages", "error");
    standby.stop();
    let cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    let cancelled = wait_until("the commit waits", async || primary.sql(cancel) == "t");
    assert_fails(tokio::join!(insert("d", 0), cancelled).0, Cause::Replicas, "cancelled");
    assert_eq!(replication(0).await, Level::Failed);
}

#[tokio::test]
async fn settings_that_can_lose_a_win_are_found() {
    let server = Postgres::start();
    let store = store(&server.url());
    let says =
        async |level, words| {
            store.examine(0).await.iter().any(|it| {
                it.check == "persistence" && it.level == level && it.message.contains(words)
            })
        };
    assert!(says(Level::Risk, "fsync = on").await);
    server.set("fsync", "on");
    assert!(says(Level::Ok, "flushes").await);
    write(&store).await.unwrap();
    server.sql("ALTER TABLE elect SET UNLOGGED");
    assert!(says(Level::Risk, "unlogged").await);
}
