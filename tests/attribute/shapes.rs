//! Each shape in `jobs` runs its body on the winner, and only there.

use std::sync::Arc;
use std::time::Duration;

use elect_runtime::testing::Force;
use tokio::time::timeout;

use crate::isolate;
use crate::jobs::{self, Boxed, Native, Service};

const SERVICE: Service = Service { region: 7, runs: 0 };

async fn keys_seen_by_bodies() -> Vec<Option<String>> {
    vec![
        jobs::free().await,
        jobs::one_line().await,
        jobs::above_instrument(1).await,
        jobs::below_instrument(1).await,
        SERVICE.shared().await,
        SERVICE.required().await,
        SERVICE.provided().await,
        SERVICE.traced().await,
        jobs::fragments(1).await,
        jobs::options(2).await,
        jobs::item(3).await,
    ]
}

#[tokio::test(start_paused = true)]
async fn the_winner_runs_each_body_under_its_key() {
    let _guard = isolate();
    let expected = [
        "free",
        "one-line",
        "above",
        "below",
        "shared:7",
        "native:7",
        "native-default",
        "boxed-traced",
        "fragments:1",
        "options:2",
        "item:3",
    ];
    assert_eq!(keys_seen_by_bodies().await, expected.map(|key| Some(format!("shape:{key}"))));
}

#[tokio::test(start_paused = true)]
async fn a_loser_runs_no_body() {
    let guard = isolate();
    guard.force(Force::Loss);
    assert_eq!(keys_seen_by_bodies().await, vec![None; 11]);

    let mut service = SERVICE;
    service.exclusive().await;
    service.count("1".into()).await.unwrap();
    assert_eq!(service.runs, 0);
    timeout(Duration::from_secs(1), jobs::diverges()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn parameters_and_outputs_pass_through() {
    let _guard = isolate();
    assert_eq!(jobs::item_first().await, Some(42));
    assert_eq!(jobs::generic('x', [0; 3]).await, Some(('x', 3)));
    assert_eq!(jobs::borrows("a,b", ",").await, Some("a"));
    assert_eq!(jobs::opaque(5).await.unwrap().to_string(), "<5>");
    assert_eq!(jobs::patterns((1, 0), &[2], 4, true).await, Some(7));
}

#[tokio::test(start_paused = true)]
async fn return_and_question_mark_see_the_declared_type() {
    let _guard = isolate();
    assert_eq!(jobs::coerces("").await.unwrap().unwrap().to_string(), "nothing");
    assert_eq!(jobs::coerces("8").await.unwrap().unwrap().to_string(), "8");
    assert!(jobs::coerces("x").await.is_err_and(|error| error.is::<std::num::ParseIntError>()));
}

#[tokio::test(start_paused = true)]
async fn every_receiver_works() {
    let _guard = isolate();
    let mut service = Service::associated().await.unwrap();
    service.exclusive().await;
    let boxed: &mut dyn Boxed = &mut service;
    boxed.count("10".into()).await.unwrap();
    let service = service.owned().await.unwrap();
    assert_eq!(Arc::new(service).counted().await, Some(12));
}

#[tokio::test(start_paused = true)]
async fn a_body_that_does_nothing_still_takes_the_term() {
    let guard = isolate();
    jobs::empty().await;
    SERVICE.by_default().await;
    for key in ["shape:empty", "shape:boxed-default"] {
        let term = guard.node("rival").elect(key, Duration::from_secs(1)).await.unwrap();
        assert!(!term.won(), "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_may_call_another() {
    let _guard = isolate();
    assert_eq!(jobs::nested().await, Some(("shape:inner".into(), "shape:outer".into())));
}
