//! What an earlier release stored opens whole, and the job's first call converts it.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use elect_runtime::store::{Capabilities, Fields, Page, Snapshot, StoreError, Swap, Swapped};
use elect_runtime::{Elector, MemoryStore, Outcome, SkipReason, Store, current};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::SECOND;
use crate::fixtures::{Fixture, assert_contains};

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

/// A store that starts with a fixture's record, at the fixture's time. Nothing in it expires.
#[derive(Debug, Clone)]
struct Seeded {
    captured: SystemTime,
    opened: Instant,
    /// Each with its version.
    records: Arc<Mutex<BTreeMap<String, (u64, Fields)>>>,
}

impl Seeded {
    fn snapshot(&self, name: &str) -> Snapshot {
        let now = (self.captured + self.opened.elapsed()).duration_since(SystemTime::UNIX_EPOCH);
        let now = now.unwrap().as_micros().try_into().unwrap();
        match self.records.lock().unwrap().get(name) {
            Some((version, fields)) => Snapshot::new(now, version.to_string(), fields.clone()),
            None => Snapshot::missing(now),
        }
    }
}

impl Store for Seeded {
    /// Like that store, this one follows the paused clock.
    fn capabilities(&self) -> Capabilities {
        MemoryStore::new().capabilities()
    }

    fn load(&self, name: &str, _: bool) -> impl Future<Output = Result<Snapshot, StoreError>> {
        ready(Ok(self.snapshot(name)))
    }

    fn swap(&self, swap: &Swap<'_>) -> impl Future<Output = Result<Swapped, StoreError>> {
        let found = self.snapshot(swap.name);
        ready(Ok(if found.version.as_deref() != swap.version {
            Swapped::Conflict(found)
        } else if found.now > swap.deadline {
            Swapped::Late(found)
        } else {
            let mut records = self.records.lock().unwrap();
            let (version, fields) = records.entry(swap.name.to_owned()).or_default();
            *version += 1;
            fields.merge(swap.changes);
            Swapped::Written { now: found.now, version: version.to_string() }
        }))
    }

    fn list(
        &self,
        prefix: &str,
        _: Option<&str>,
    ) -> impl Future<Output = Result<Page, StoreError>> {
        let names: Vec<_> = self.records.lock().unwrap().keys().cloned().collect();
        let names = names.iter().filter(|name| name.starts_with(prefix));
        let records = names.map(|name| (name.clone(), Ok(self.snapshot(name)))).collect();
        ready(Ok(Page { records, next: None }))
    }
}

/// One of today's nodes, on a store that has only a fixture's record.
struct Upgraded {
    fixture: Fixture,
    store: Seeded,
    node: Elector,
}

impl Upgraded {
    fn new(name: &str) -> Self {
        let fixture = Fixture::read(name);
        let fields = fixture.fields().map(|(name, value)| (name.to_owned(), value)).collect();
        let records = Mutex::new([(format!("elect:{}", fixture.key), (0, fields))].into()).into();
        let store = Seeded { captured: fixture.now, opened: Instant::now(), records };
        let node = Elector::builder().store(store.clone()).namespace("elect").build().unwrap();
        Self { fixture, store, node }
    }

    /// Also checks that a look at the record gives all that its release gave, and writes nothing.
    async fn open(name: &str) -> Self {
        let upgraded = Self::new(name);
        upgraded.fixture.assert_shown(&upgraded.status().await);
        upgraded.assert_untouched();
        upgraded
    }

    fn record(&self) -> Snapshot {
        self.store.snapshot(&format!("elect:{}", self.fixture.key))
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert_eq!(self.record().version.as_deref(), Some("0"));
    }

    #[track_caller]
    fn assert_converted(&self) {
        assert_eq!(self.record().fields.get("v"), Some("2"));
    }

    async fn status(&self) -> Value {
        serde_json::to_value(self.node.status(&self.fixture.key).await.unwrap()).unwrap()
    }

    /// Gives what the body was told, or why the call skipped.
    async fn call(&self) -> Result<Value, SkipReason> {
        let body = async {
            let run = current().unwrap();
            let tick = run.tick().map(|tick| humantime::format_rfc3339_seconds(tick).to_string());
            Some(
                json!({"tick": tick, "attempt": run.attempt(), "checkpoint": run.last_checkpoint()}),
            )
        };
        match self.node.run(&self.fixture.job(), body).await.unwrap() {
            Outcome::Ran(told) => Ok(told.unwrap()),
            Outcome::Skipped(skip) => Err(skip.reason()),
        }
    }

    /// Makes a call that must skip, convert the record, and leave its status as it was.
    async fn skips(&self) -> SkipReason {
        let reason = self.call().await.unwrap_err();
        self.assert_converted();
        self.fixture.assert_shown(&self.status().await);
        reason
    }

    /// Makes a call that must run, convert the record, and keep its history.
    async fn runs(&self) -> Value {
        let told = self.call().await.unwrap();
        self.assert_converted();
        self.fixture.assert_shown_after_a_success(&self.status().await);
        told
    }

    async fn assert_status(&self, expected: Value) {
        assert_contains(&self.status().await, &expected, &self.fixture.name);
    }
}

fn told(tick: &str, attempt: u32, checkpoint: Option<&str>) -> Value {
    json!({"tick": tick, "attempt": attempt, "checkpoint": checkpoint})
}

#[tokio::test(start_paused = true)]
async fn a_period_of_the_first_release_goes_on_with_its_full_history() {
    let job = Upgraded::open("de92bdf/history").await;
    assert_eq!(job.skips().await, SkipReason::NotDue);
    sleep(28 * MINUTE).await;
    job.runs().await;
}

#[tokio::test(start_paused = true)]
async fn a_term_stays_with_its_holder_until_it_closes() {
    let job = Upgraded::open("de92bdf/term").await;
    let term = job.node.elect("leader", MINUTE).await.unwrap();
    assert_eq!((term.won(), term.holder().unwrap().name()), (false, "nœud \"3\" 100%"));
    job.assert_converted();
    job.fixture.assert_shown(&job.status().await);
    sleep(51 * SECOND).await;
    assert!(job.node.elect("leader", MINUTE).await.unwrap().won());
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_is_owed_is_made_once() {
    let job = Upgraded::open("a3fbe41/retry").await;
    assert_eq!(job.runs().await, told("2025-03-21T01:00:00Z", 2, None));
    sleep(HOUR).await;
    assert_eq!(job.call().await, Err(SkipReason::NotDue));
}

#[tokio::test(start_paused = true)]
async fn a_pause_holds_until_it_is_resumed() {
    let job = Upgraded::open("a3fbe41/paused").await;
    assert_eq!(job.skips().await, SkipReason::Paused);
    job.node.resume("refresh").await.unwrap();
    sleep(HOUR).await;
    job.runs().await;
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_waits_adds_one_run() {
    let job = Upgraded::open("a3fbe41/triggered").await;
    job.runs().await;
    job.assert_status(json!({"triggered": false, "schedule": "once"})).await;
    sleep(HOUR).await;
    job.call().await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn a_tick_that_was_handed_over_goes_on_and_uses_no_attempt() {
    let job = Upgraded::open("a3fbe41/handed_over").await;
    assert_eq!(job.runs().await, told("2025-03-04T00:00:00Z", 1, None));
}

#[tokio::test(start_paused = true)]
async fn a_job_that_has_not_yet_run_still_owes_its_first_tick() {
    let job = Upgraded::open("a3fbe41/not_yet_run").await;
    assert_eq!(job.skips().await, SkipReason::NotDue);
    sleep(5 * 24 * HOUR).await;
    assert_eq!(job.runs().await, told("2025-03-07T11:30:00Z", 1, None));
}

#[tokio::test(start_paused = true)]
async fn a_retry_a_checkpoint_a_rerun_and_missed_ticks_wait_behind_a_pause() {
    let job = Upgraded::open("ec3d2b2/missed").await;
    assert_eq!(job.skips().await, SkipReason::Paused);
    job.node.resume("billing:invoice").await.unwrap();
    let checkpoint = "row \"17\" of 100% é\nnext";
    assert_eq!(job.runs().await, told("2025-03-26T03:00:00Z", 2, Some(checkpoint)));
    job.assert_status(json!({"missed": job.fixture.shown["missed"]})).await;
    assert_eq!(job.call().await, Ok(told("2025-03-24T03:00:00Z", 1, None)));
    assert_eq!(job.call().await, Err(SkipReason::NotDue));
}

#[tokio::test(start_paused = true)]
async fn reruns_that_wait_run_oldest_first() {
    let job = Upgraded::open("ec3d2b2/reruns").await;
    assert_eq!(job.runs().await, told("2025-03-05T02:00:00Z", 1, None));
    assert_eq!(job.call().await, Ok(told("2025-03-06T02:00:00Z", 1, None)));
    assert_eq!(job.call().await, Err(SkipReason::NotDue));
    job.assert_status(json!({"missed": [], "waiting_ticks_ms": []})).await;
}

#[tokio::test(start_paused = true)]
async fn a_backlog_waits_out_retry_after_and_goes_on_from_its_checkpoint() {
    let job = Upgraded::open("ec3d2b2/retry_after").await;
    job.skips().await;
    sleep(HOUR + SECOND).await;
    assert_eq!(job.runs().await, told("2025-03-04T02:00:00Z", 1, Some("page=7&q=a%20b")));
    assert_eq!(job.call().await, Ok(told("2025-03-05T02:00:00Z", 1, None)));
    assert_eq!(job.call().await, Ok(told("2025-03-06T02:00:00Z", 1, None)));
    assert_eq!(job.call().await, Err(SkipReason::NotDue));
}

#[tokio::test(start_paused = true)]
async fn a_failing_job_with_two_schedules_recovers_at_its_trigger() {
    let job = Upgraded::open("ec3d2b2/failing").await;
    job.runs().await;
    let other = &job.fixture.shown["conflicting_schedule"];
    let expected = json!({"health": "conflicting", "conflicting_schedule": other});
    job.assert_status(expected).await;
    assert_eq!(job.call().await, Err(SkipReason::NotDue));
}

#[tokio::test(start_paused = true)]
async fn a_record_is_left_alone_while_an_old_node_has_its_lease() {
    let mut job = Upgraded::open("ec3d2b2/running").await;
    assert_eq!(job.call().await, Err(SkipReason::Running));
    job.assert_untouched();

    sleep(MINUTE).await;
    job.fixture.shown = job.status().await;
    assert_eq!(job.fixture.shown["runs"][0]["ending"], "abandoned");
    assert_eq!(job.runs().await["checkpoint"], "offset 42");
}

#[tokio::test(start_paused = true)]
async fn a_once_job_that_has_succeeded_does_not_run_again() {
    let job = Upgraded::open("ec3d2b2/once").await;
    job.skips().await;
    sleep(24 * HOUR).await;
    job.skips().await;
}

#[tokio::test(start_paused = true)]
async fn a_retired_job_that_is_called_again_keeps_its_period() {
    let mut job = Upgraded::open("ec3d2b2/retired").await;
    job.fixture.shown["retired"] = false.into();
    job.fixture.shown["health"] = "ok".into();
    assert_eq!(job.skips().await, SkipReason::NotDue);
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_job_stays_off_the_list_until_a_call_starts_it_afresh() {
    let job = Upgraded::new("ec3d2b2/forgotten");
    assert!(job.node.list().await.unwrap().is_empty());
    assert_eq!(job.call().await, Err(SkipReason::NotDue));
    job.assert_converted();
    job.assert_status(json!({"runs": [], "last_success": null, "missed": []})).await;
    sleep(17 * HOUR).await;
    assert_eq!(job.call().await, Ok(told("2025-03-04T02:00:00Z", 1, None)));
}
