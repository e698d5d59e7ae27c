//! The store on real servers, with no election above it.

mod batches;
mod connections;
mod logins;
mod rows;
mod standbys;
mod urls;

use std::time::Duration;

use elect_harness::PATIENCE;
use tokio::time::{Instant, sleep};

use super::PostgresStore;
use crate::error::Cause;
use crate::store::{Expiry, Fields, Store, StoreError, Swap, Swapped};

fn store(url: &str) -> PostgresStore {
    PostgresStore::new(url).unwrap()
}

fn swap<'a>(name: &'a str, version: Option<&'a str>, changes: &'a Fields) -> Swap<'a> {
    Swap { name, version, deadline: u64::MAX, changes, expiry: Expiry::Never, replicas: 0 }
}

/// Loads a record and writes over it.
async fn put(store: &PostgresStore, name: &str, expiry: Expiry) -> Result<String, StoreError> {
    let (seen, changes) = (store.load(name, false).await?, Fields::from_iter([("v", "1")]));
    match store.swap(&Swap { expiry, ..swap(name, seen.version.as_deref(), &changes) }).await? {
        Swapped::Written { version, .. } => Ok(version),
        refusal => panic!("{refusal:?}"),
    }
}

async fn write(store: &PostgresStore) -> Result<String, StoreError> {
    put(store, "job", Expiry::Never).await
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(
    answer: Result<T, StoreError>,
    cause: Cause,
    words: &str,
) -> String {
    let error = answer.unwrap_err();
    assert!(error.cause == cause && error.reason.contains(words), "{error:?}");
    error.reason
}

/// Unlike the harness's, this lets the store's tasks run.
async fn wait_until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let end = Instant::now() + PATIENCE;
    while !condition().await {
        assert!(Instant::now() < end, "gave up waiting until {what}");
        sleep(Duration::from_millis(20)).await;
    }
}
