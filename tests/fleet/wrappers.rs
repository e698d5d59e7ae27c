//! A built-in store inside a user's own, which passes on its capabilities.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use elect_harness::Server;
use elect_runtime::store::{Capabilities, Page, Snapshot, StoreError, Swap, Swapped};
use elect_runtime::{Cause, Credentials, Elector, Error, Job, RedisStore, Store};

use crate::support::HOUR;

/// Counts the swaps that pass through it.
#[derive(Debug)]
struct Counted<S>(S, Arc<AtomicUsize>);

impl<S: Store> Store for Counted<S> {
    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    async fn connect(&self, name: &str) -> Result<(), StoreError> {
        self.0.connect(name).await
    }

    async fn load(&self, name: &str, history: bool) -> Result<Snapshot, StoreError> {
        self.0.load(name, history).await
    }

    async fn swap(&self, swap: &Swap<'_>) -> Result<Swapped, StoreError> {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.swap(swap).await
    }

    async fn list(&self, prefix: &str, cursor: Option<&str>) -> Result<Page, StoreError> {
        self.0.list(prefix, cursor).await
    }
}

async fn assert_waits_for_a_replica<R>(store: impl Store, add_replica: impl FnOnce() -> R) {
    let swaps = Arc::<AtomicUsize>::default();
    let node = Elector::builder().store(Counted(store, swaps.clone())).replica_acks(1);
    let node = node.build().unwrap();
    let checked = node.check().await;
    assert!(matches!(checked, Err(Error::Store { cause: Cause::Replicas, .. })), "{checked:?}");
    let unconfirmed = node.run(&Job::new("a").ttl(HOUR), async { panic!("it ran") }).await;
    assert!(unconfirmed.unwrap_err().to_string().contains("replica"));

    let _replica = add_replica();
    node.check().await.unwrap();
    let before = swaps.load(Ordering::Relaxed);
    let outcome = node.run(&Job::new("b").ttl(HOUR), async { 7 }).await.unwrap();
    assert_eq!(outcome.ran(), Some(7));
    assert!(swaps.load(Ordering::Relaxed) >= before + 2, "the win and the release pass through");
}

#[tokio::test]
async fn a_wrapped_redis_waits_for_its_replica() {
    let primary = Server::start();
    let store = RedisStore::new(&primary.url()).unwrap();
    assert_waits_for_a_replica(store, || primary.start_replica()).await;
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn a_wrapped_postgres_waits_for_its_standby() {
    let primary = elect_harness::Postgres::start();
    let store = elect_runtime::PostgresStore::new(&primary.url()).unwrap();
    assert_waits_for_a_replica(store, || {
        let standby = primary.start_standby();
        primary.require_standby();
        standby
    })
    .await;
}

#[tokio::test]
async fn check_reads_the_settings_of_a_wrapped_server() {
    let server = Server::start();
    let relay = elect_harness::Relay::to(&server);
    let store = Counted(RedisStore::new(&relay.url()).unwrap(), Arc::default());
    let node = Elector::builder().store(store).build().unwrap();
    node.run(&Job::new("a").ttl(HOUR), async {}).await.unwrap();
    let before = relay.requests().len();
    node.check().await.unwrap();
    // A load asks for one section at a time.
    assert_eq!(relay.requests()[before..].iter().filter(|it| it.words == ["INFO"]).count(), 1);
}

#[test]
fn a_login_for_a_wrapper_is_refused_so_that_the_wrapper_is_not_left_out() {
    let store = Counted(RedisStore::new("redis://127.0.0.1").unwrap(), Arc::default());
    let fetch = || async { std::io::Result::Ok(Credentials::password("s3cret")) };
    let error = Elector::builder().store(store).credentials(fetch).build().unwrap_err();
    assert!(error.to_string().contains("the store inside"), "{error}");
}
