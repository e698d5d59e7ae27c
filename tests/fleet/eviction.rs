//! A Redis that is also a cache: records have no Redis expiry, and lists do not scan its other keys.

use elect_harness::{Relay, Server, Setup, documented_rights};
use elect_runtime::{Elector, Job};

use crate::support::{HOUR, MINIMAL_ACL, millis, secs};
use crate::tally::elector;

const NAMES: &str = "elect:all names";

fn server_with(rights: &str) -> Server {
    Server::start_with(Setup::new().user("jobs", "secret", rights))
}

/// Calls a daily job for each tenant, and counts the runs.
async fn runs(node: &Elector, tenants: std::ops::Range<u32>) -> usize {
    let mut runs = 0;
    for tenant in tenants {
        let job = Job::new(format!("bill:{tenant}")).once_per(HOUR * 24);
        runs += usize::from(node.run(&job, async {}).await.unwrap().ran().is_some());
    }
    runs
}

fn fill_cache(server: &Server, entries: u32, bytes: usize) {
    let (mut commands, value) = (redis::pipe(), "x".repeat(bytes));
    for entry in 0..entries {
        commands.cmd("SETEX").arg((format!("cache:{entry}"), 3600, &value));
    }
    commands.exec(&mut server.admin()).unwrap();
}

/// Leaves a record that has expired.
async fn expire(url: &str, key: &str) {
    let node = Elector::builder().url(url).retention(secs(1)).build().unwrap();
    node.run(&Job::new(key.to_owned()).ttl(secs(1)), async {}).await.unwrap();
    while !node.status(key).await.unwrap().runs().is_empty() {
        tokio::time::sleep(millis(100)).await;
    }
}

#[tokio::test]
async fn volatile_lru_evicts_no_tenants_record() {
    let server = server_with(documented_rights());
    server.run(&["CONFIG", "SET", "maxmemory-policy", "volatile-lru"]);
    server.run(&["CONFIG", "SET", "maxmemory", "8mb"]);
    assert_eq!(runs(&elector(&server.url()), 0..100).await, 100);
    // Redis counts idle time in seconds.
    tokio::time::sleep(secs(2)).await;
    fill_cache(&server, 20_000, 1000);
    assert!(!server.info("stats").contains("evicted_keys:0"));
    assert_eq!(runs(&elector(&server.url()), 0..100).await, 0);
}

#[tokio::test]
async fn a_new_record_sweeps_an_expired_one() {
    let server = server_with(documented_rights());
    expire(&server.url(), "old").await;
    assert_eq!(server.records(), ["elect:old"]);
    runs(&elector(&server.url()), 0..1).await;
    assert_eq!(server.records(), ["elect:bill:0"]);
    assert_eq!(server.query::<Vec<String>>(&["ZRANGE", NAMES, "0", "-1"]), ["elect:bill:0"]);
}

#[tokio::test]
async fn with_only_the_older_rights_redis_still_expires_a_record() {
    let server = server_with(MINIMAL_ACL);
    expire(&server.url(), "old").await;
    elect_harness::wait_until("it is gone", || server.records().is_empty());
}

#[cfg(feature = "cluster")]
#[tokio::test]
async fn on_a_cluster_a_record_has_no_redis_expiry_and_a_scan_sweeps_it() {
    let cluster = elect_harness::Cluster::start();
    let records = || cluster.servers().iter().flat_map(Server::records).collect::<Vec<_>>();
    expire(&cluster.url(), "old").await;
    tokio::time::sleep(millis(100)).await;
    assert_eq!(records(), ["elect:old"]);
    assert!(elector(&cluster.url()).list().await.unwrap().is_empty());
    assert_eq!(records(), [""; 0]);
}

#[tokio::test]
async fn after_one_scan_other_keys_cost_a_list_no_request() {
    let server = server_with(documented_rights());
    runs(&elector(&server.url()), 0..300).await;
    let requests = async || {
        let relay = Relay::to(&server);
        assert_eq!(elector(&relay.url()).list().await.unwrap().len(), 300);
        relay.requests()
    };
    assert!(requests().await.iter().any(|request| request.is("SCAN")));
    let alone = requests().await.len();
    fill_cache(&server, 20_000, 1);
    assert_eq!(requests().await.len(), alone);
}

#[tokio::test]
async fn a_list_shows_a_record_that_an_older_login_has_made() {
    let server = server_with(documented_rights());
    let node = elector(&server.url());
    runs(&node, 0..1).await;
    assert_eq!(node.list().await.unwrap().len(), 1);
    server.run(&["ACL", "SETUSER", "jobs", "-zadd"]);
    runs(&node, 1..2).await;
    server.run(&["ACL", "SETUSER", "jobs", "+zadd"]);
    runs(&node, 2..3).await;
    for _ in 0..2 {
        assert_eq!(node.list().await.unwrap().len(), 3);
    }
}

#[tokio::test]
async fn a_node_that_stays_up_repairs_the_set_of_names() {
    let server = server_with(documented_rights());
    let node = elector(&server.url());
    runs(&node, 0..1).await;
    server.run(&["COPY", "elect:bill:0", "elect:copied"]);
    tokio::time::pause();
    tokio::time::advance(HOUR * 2).await;
    tokio::time::resume();
    runs(&node, 1..2).await;
    let repair = async {
        while server.query::<Option<String>>(&["ZSCORE", NAMES, "elect:copied"]).is_none() {
            tokio::time::sleep(millis(20)).await;
        }
    };
    tokio::time::timeout(elect_harness::PATIENCE, repair).await.unwrap();
}
