//! Nodes that share a list of tenants, and a record of their runs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::subscriber::DefaultGuard;

use super::super::wire::{Log, SECOND, Wire};
use crate::{Elector, Error, Health, Job, MemoryStore, Scheduler, current, lock};

pub const TTL: Duration = Duration::from_secs(10);
pub const MINUTE: Duration = Duration::from_secs(60);
/// A tenant's first tick, unless it has its own schedule.
pub const TICK: Duration = Duration::from_secs(600);
/// A test starts half a minute into 2025, so that no tick is just behind it.
const START: Duration = Duration::from_secs(30);
/// Every time here counts from the start of 2025.
const NEW_YEAR: Duration = Duration::from_secs(1_735_689_600);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Tenant {
    pub id: usize,
    pub cron: &'static str,
    pub zone: &'static str,
    pub work: Duration,
}

/// How many tenants a test of size has. `ELECT_TENANTS` gives it more.
pub fn many(quick: usize) -> usize {
    std::env::var("ELECT_TENANTS").map_or(quick, |count| count.parse().unwrap())
}

pub fn tenants(count: usize) -> Vec<Tenant> {
    let tenant = |id| Tenant { id, cron: "10 0 * * *", zone: "UTC", work: Duration::ZERO };
    (0..count).map(tenant).collect()
}

pub fn tenants_that_take(work: Duration, count: usize) -> Vec<Tenant> {
    tenants(count).into_iter().map(|tenant| Tenant { work, ..tenant }).collect()
}

#[derive(Debug, Clone)]
pub struct Ran {
    pub key: String,
    pub node: String,
    pub tick: Option<Duration>,
    pub attempt: u32,
    pub started: Duration,
    pub finished: bool,
    /// When the body returned or was dropped.
    pub stopped: Option<Duration>,
}

#[derive(Clone)]
pub struct Fleet {
    pub store: MemoryStore,
    pub wire: Wire,
    pub log: Log,
    began: Instant,
    list: Arc<Mutex<Vec<Tenant>>>,
    options: fn(Job) -> Job,
    runs: Arc<Mutex<Vec<Ran>>>,
}

struct Working<'a>(&'a Fleet, usize);

impl Drop for Working<'_> {
    fn drop(&mut self) {
        lock(&self.0.runs)[self.1].stopped = Some(self.0.now());
    }
}

impl Fleet {
    /// `options` adds to each tenant's job. The log is kept for as long as the guard.
    pub fn new(list: Vec<Tenant>, options: fn(Job) -> Job) -> (Self, DefaultGuard) {
        let store = MemoryStore::starting_at(SystemTime::UNIX_EPOCH + NEW_YEAR + START);
        let (wire, (log, guard), began) = (Wire::to(&store), Log::collect(), Instant::now());
        wire.with(|state| state.one_way = Duration::from_millis(1));
        let list = Arc::new(Mutex::new(list));
        (Self { store, wire, log, began, list, options, runs: Arc::default() }, guard)
    }

    pub fn now(&self) -> Duration {
        START + self.began.elapsed()
    }

    pub async fn until(&self, time: Duration) {
        sleep_until(self.began + time - START).await;
    }

    pub fn list(&self) -> Vec<Tenant> {
        lock(&self.list).clone()
    }

    pub fn change_list(&self, change: impl FnOnce(&mut Vec<Tenant>)) {
        change(&mut lock(&self.list));
    }

    pub fn restart_store_empty(&self) {
        let empty = MemoryStore::starting_at(SystemTime::UNIX_EPOCH + NEW_YEAR + self.now());
        self.wire.with(|state| (state.restarted, state.down) = (Some(empty), None));
    }

    /// A scheduler with no entries.
    pub fn bare(&self, node: &Elector) -> Scheduler<(Self, Elector)> {
        Scheduler::new((self.clone(), node.clone())).elector(node.clone())
    }

    pub fn scheduler(&self, node: &Elector) -> Scheduler<(Self, Elector)> {
        self.bare(node).each(async |(fleet, _)| Ok::<_, Error>(fleet.list()), Self::sync)
    }

    pub fn start(&self, name: &str) -> (Elector, JoinHandle<Result<(), Error>>) {
        let node = self.wire.node(name);
        (node.clone(), tokio::spawn(self.scheduler(&node).run()))
    }

    pub fn start_nodes(&self, count: usize) {
        for number in 0..count {
            self.start(&format!("n{number}"));
        }
    }

    pub async fn sync((fleet, node): (Self, Elector), tenant: Tenant) {
        let job = Job::from_template("sync:{id}", &[&tenant.id]).cron(tenant.cron).tz(tenant.zone);
        fleet.call(&node, (fleet.options)(job), tenant.work).await;
    }

    pub async fn call(&self, node: &Elector, job: Job, work: Duration) {
        let body = async {
            let (run, new_year) = (current().unwrap(), SystemTime::UNIX_EPOCH + NEW_YEAR);
            let index = lock(&self.runs).len();
            lock(&self.runs).push(Ran {
                key: run.key().to_owned(),
                node: node.node().name().to_owned(),
                tick: run.tick().map(|tick| tick.duration_since(new_year).unwrap_or_default()),
                attempt: run.attempt(),
                started: self.now(),
                finished: false,
                stopped: None,
            });
            let _working = Working(self, index);
            sleep(work).await;
            lock(&self.runs)[index].finished = true;
        };
        _ = node.run(&job, body).await;
    }

    /// The key and the diagnosis of each job that has this health.
    pub async fn with_health(&self, health: Health) -> Vec<(String, String)> {
        let (jobs, grace) =
            (self.wire.node("operator").list().await.unwrap(), Health::DEFAULT_GRACE);
        let found = jobs.iter().filter(|job| job.health(grace) == health);
        found.map(|job| (job.key().to_owned(), job.diagnosis(grace))).collect()
    }

    pub fn runs(&self) -> Vec<Ran> {
        lock(&self.runs).clone()
    }

    /// The second in which each run of this key started.
    pub fn starts_of(&self, key: &str) -> Vec<Duration> {
        let runs = self.runs().into_iter().filter(|run| run.key == key);
        runs.map(|run| SECOND * u32::try_from(run.started.as_secs()).unwrap()).collect()
    }

    /// How many runs have each value of `property`.
    pub fn tally<K: Ord>(&self, property: impl Fn(&Ran) -> K) -> BTreeMap<K, usize> {
        let mut counts = BTreeMap::new();
        for run in self.runs() {
            *counts.entry(property(&run)).or_default() += 1;
        }
        counts
    }

    pub fn counts<K: Ord>(&self, property: impl Fn(&Ran) -> K) -> Vec<usize> {
        self.tally(property).into_values().collect()
    }

    #[track_caller]
    pub fn assert_each_finished_once(&self, count: usize) {
        let finished: Vec<_> = self.runs().into_iter().filter(|run| run.finished).collect();
        let keys: BTreeMap<_, _> = finished.iter().map(|run| (&run.key, run.tick)).collect();
        assert_eq!((finished.len(), keys.len()), (count, count));
        assert!(keys.values().all(|tick| *tick == Some(TICK)));
    }

    /// The loads and the swaps of all nodes during the next `length` of time.
    pub async fn requests_in(&self, length: Duration) -> (usize, usize) {
        self.wire.with(|state| (state.requests, state.swaps) = (0, 0));
        sleep(length).await;
        self.wire.with(|state| (state.requests - state.swaps, state.swaps))
    }
}
