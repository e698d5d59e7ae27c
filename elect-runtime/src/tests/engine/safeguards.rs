//! Rules that only a rare order of events calls on.

use std::future::pending;

use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::wire::{HOUR, Log, SECOND, Wire, node, runs};
use crate::format;
use crate::record::Record;
use crate::record::time::Micros;
use crate::rules::holder::{Renewal, renew};
use crate::rules::recover::Held;
use crate::{Cause, Ending, Error, Job, MemoryStore, Store};

#[tokio::test(start_paused = true)]
async fn a_call_that_is_dropped_before_it_hears_of_its_win_gives_back_its_trigger() {
    let (store, job) = (MemoryStore::new(), Job::new("job").once_per(HOUR));
    let wire = Wire::to(&store);
    let (a, b) = (wire.node("a"), node(&store, "b"));
    assert!(runs(&b, &job).await);
    b.trigger("job").await.unwrap();

    wire.with(|state| state.one_way = SECOND / 10);
    timeout(SECOND * 35 / 100, runs(&a, &job)).await.unwrap_err();
    assert!(!b.status("job").await.unwrap().is_triggered());
    sleep(SECOND).await;
    assert!(runs(&b, &job).await);
    assert_eq!(b.status("job").await.unwrap().runs().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_release_that_fails_is_sent_when_the_store_is_back() {
    let wire = Wire::to(&MemoryStore::new());
    let a = wire.node("a");
    let body = async { wire.with(|state| state.down = Some(Cause::Unreachable)) };
    a.run(&Job::new("job"), body).await.unwrap();
    sleep(SECOND).await;
    wire.with(|state| state.down = None);
    sleep(SECOND * 2).await;
    assert_eq!(a.status("job").await.unwrap().runs()[0].ending(), Some(Ending::Finished));
}

#[tokio::test(start_paused = true)]
async fn a_slow_renewal_is_counted_from_before_its_load() {
    let (store, job, _collecting) = (MemoryStore::new(), Job::new("job"), Log::collect());
    let wire = Wire::to(&store);
    wire.with(|state| state.one_way = SECOND * 4 / 10);
    let (a, start) = (wire.node("a"), Instant::now());
    let body = async {
        // The first renewal takes from 3.3 s to 4.9 s.
        sleep_until(start + SECOND * 5).await;
        wire.with(|state| state.down = Some(Cause::Unreachable));
        pending::<()>().await;
    };
    assert!(matches!(a.run(&job, body).await, Err(Error::LeaseLost { .. })));
    assert!(node(&store, "b").status("job").await.unwrap().lease_left() > Some(SECOND));
}

#[tokio::test(start_paused = true)]
async fn a_refused_renewal_cancels_the_run_at_once() {
    let (a, job, _collecting) = (node(&MemoryStore::new(), "a"), Job::new("job"), Log::collect());
    let body = async {
        a.release("job").await.unwrap();
        sleep(SECOND * 4).await;
    };
    assert!(matches!(a.run(&job, body).await, Err(Error::LeaseLost { .. })));
}

#[tokio::test(start_paused = true)]
async fn a_paused_record_outlasts_its_retention() {
    let (a, job) = (node(&MemoryStore::new(), "a"), Job::new("job".to_owned()));
    assert!(runs(&a, &job).await);
    a.pause("job").await.unwrap();
    sleep(HOUR * 24 * 8).await;
    assert!(!runs(&a, &job).await);
}

/// The record of a run in progress, what its node holds, and the time.
async fn in_mid_run() -> (Record, Held, Micros) {
    let store = MemoryStore::new();
    let a = node(&store, "a");
    let body = async { store.load("elect:job", false).await };
    let load = a.run(&Job::new("job").always(), body).await;
    let snapshot = load.unwrap().ran().unwrap().unwrap();
    let (record, _) = format::read(&snapshot.fields, false).unwrap();
    let held = Held {
        win: record.win.clone().unwrap(),
        plan: record.plan.clone(),
        policy: record.policy,
        ttl: 1,
    };
    (record, held, snapshot.now)
}

#[tokio::test(start_paused = true)]
async fn a_run_is_not_renewed_once_a_higher_fence_is_known() {
    let (mut record, held, now) = in_mid_run().await;
    assert_eq!(renew(&mut record, &held, None, now), Renewal::Granted);
    record.fence += 1;
    assert_eq!(renew(&mut record, &held, None, now), Renewal::Replaced);
}

#[tokio::test(start_paused = true)]
async fn a_renewal_restores_the_schedule_with_a_forgotten_run() {
    let ((lost, held, now), mut record) = (in_mid_run().await, Record::default());
    assert_eq!(renew(&mut record, &held, None, now), Renewal::Granted);
    assert!(record.plan.is_some() && record.plan == lost.plan);
}

#[tokio::test(start_paused = true)]
async fn a_rerun_whose_takeover_is_undone_runs_once() {
    let midnight = std::time::UNIX_EPOCH + HOUR * 24 * 20_000;
    let (_collecting, store) = (Log::collect(), MemoryStore::starting_at(midnight));
    let job = Job::new("job").cron("@daily").backfill(HOUR * 240).takeover();
    let wire = Wire::to(&store);
    let (a, b) = (wire.node("a"), node(&store, "b"));
    assert!(runs(&b, &job).await);
    b.trigger_tick("job", midnight - HOUR * 48).await.unwrap();
    timeout(SECOND, b.run(&job, pending::<()>())).await.unwrap_err();
    sleep(SECOND).await;

    wire.with(|state| state.one_way = SECOND / 10);
    timeout(SECOND * 35 / 100, runs(&a, &job)).await.unwrap_err();
    sleep(SECOND).await;
    assert_eq!((runs(&b, &job).await, runs(&b, &job).await), (true, false));
}
