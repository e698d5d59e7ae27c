//! All that the page reads from the store. Viewers share it, so a crowd costs no more than one.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Mutex as Turn, OwnedMutexGuard};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::listing::Listing;
use crate::client::request::{Lane, Request};
use crate::error::StoreError;
use crate::operator::look_up;
use crate::{Cause, Elector, Error, Status, lock};

const LIST_KEPT: Duration = Duration::from_secs(2);
/// A list that took 3 s to read is kept for 30 s, so the page uses little of the store's time.
const REST_FACTOR: u32 = 10;
/// If listing takes longer, it is done ahead of need, for as long as someone has asked lately.
const WORTH_WAITING: Duration = Duration::from_millis(200);
const LATELY: Duration = Duration::from_secs(5 * 60);
/// No list is shown that is older than this, unless reading takes over a third of it.
const OLDEST: Duration = Duration::from_secs(60);
/// These two add up to less than the 10 s in which a store that has died must be noticed.
const PULSE_KEPT: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(5);
const JOB_KEPT: Duration = Duration::from_secs(1);
const BETWEEN_JOBS: Duration = Duration::from_millis(20);

pub(crate) struct Reads {
    pub elector: Elector,
    pub grace: Duration,
    /// How many orders were given here. Each one outdates all that was read before it.
    orders: AtomicU64,
    list: Mutex<Option<Read<Arc<Listing>>>>,
    list_turn: Arc<Turn<()>>,
    list_asked: Mutex<Instant>,
    pulse: Turn<Option<Read<()>>>,
    jobs: Turn<RecentJobs>,
}

#[derive(Clone)]
struct Read<T> {
    found: Result<T, Error>,
    began: Instant,
    took: Duration,
    orders: u64,
}

#[derive(Default)]
struct RecentJobs {
    recent: HashMap<String, Read<Status>>,
    last_began: Option<Instant>,
}

impl Reads {
    pub fn new(elector: Elector, grace: Duration) -> Self {
        let (orders, list, list_turn, pulse, jobs) = Default::default();
        let list_asked = Mutex::new(Instant::now());
        Self { elector, grace, orders, list, list_turn, list_asked, pulse, jobs }
    }

    pub fn note_order(&self) {
        self.orders.fetch_add(1, Ordering::SeqCst);
    }

    /// A list that can be trusted: it is recent, and the store still answers.
    pub async fn list(self: &Arc<Self>) -> Result<Arc<Listing>, Error> {
        *lock(&self.list_asked) = Instant::now();
        let will_do = |list: &Read<_>| {
            self.is_fresh(list, list.rest())
                || (list.is_slow() && self.is_fresh(list, list.longest_kept()))
        };
        let kept = lock(&self.list).clone().filter(will_do);
        let list = match kept {
            Some(list) => list,
            None => self.unless_outage(self.new_list()).await?,
        };
        if list.found.is_ok() && list.age() > PULSE_KEPT {
            self.pulse().await?;
        }
        list.found
    }

    pub async fn job(&self, key: &str) -> Result<Status, Error> {
        self.unless_outage(self.job_in_turn(key)).await?
    }

    async fn job_in_turn(&self, key: &str) -> Result<Status, Error> {
        let mut jobs = self.jobs.lock().await;
        jobs.recent.retain(|_, job| self.is_fresh(job, JOB_KEPT));
        if let Some(job) = jobs.recent.get(key) {
            return job.found.clone();
        }
        if let Some(began) = jobs.last_began {
            sleep_until(began + BETWEEN_JOBS).await;
        }
        jobs.last_began = Some(Instant::now());
        let job = self.read(look_up(&self.elector, key)).await;
        jobs.recent.entry(key.to_owned()).or_insert(job).found.clone()
    }

    /// Those who wait in line for a store that hangs all hear of it together, and not one by one.
    async fn unless_outage<T>(&self, read: impl Future<Output = T>) -> Result<T, Error> {
        let outage = async {
            loop {
                sleep(PULSE_KEPT / 2).await;
                self.pulse().await?;
            }
        };
        tokio::select! {
            found = read => Ok(found),
            error = outage => error,
        }
    }

    /// Whether the store answers, by a load of a record that does not exist.
    async fn pulse(&self) -> Result<(), Error> {
        let mut pulse = self.pulse.lock().await;
        if let Some(last) = pulse.as_ref().filter(|last| last.age() < PULSE_KEPT) {
            return last.found.clone();
        }
        let (client, name) = (&self.elector.0.client, self.elector.0.name("any answer"));
        let load = async {
            let answer =
                timeout(PATIENCE, client.read(&mut Request::new(&name, Lane::Operator))).await;
            let silence = || format!("{}: no answer in {PATIENCE:?}", client.store.label());
            answer.map_err(|_| StoreError::new(Cause::NoAnswer, silence()))??;
            Ok(())
        };
        pulse.insert(self.read(load).await).found.clone()
    }

    async fn new_list(self: &Arc<Self>) -> Read<Arc<Listing>> {
        let turn = Arc::clone(&self.list_turn).lock_owned().await;
        match self.fresh_list() {
            Some(list) => list,
            None => self.read_list(turn).await.expect("listing the jobs does not panic"),
        }
    }

    fn fresh_list(&self) -> Option<Read<Arc<Listing>>> {
        lock(&self.list).clone().filter(|list| self.is_fresh(list, list.rest()))
    }

    fn is_fresh<T>(&self, read: &Read<T>, kept: Duration) -> bool {
        read.age() < kept && read.orders == self.orders.load(Ordering::SeqCst)
    }

    /// In a task of its own, so that a viewer who gives up does not make the next one start over.
    fn read_list(self: &Arc<Self>, turn: OwnedMutexGuard<()>) -> JoinHandle<Read<Arc<Listing>>> {
        let (reads, grace) = (Arc::clone(self), self.grace);
        tokio::spawn(async move {
            let sorted = async {
                let began = Instant::now();
                let (jobs, read) = (reads.elector.list().await?, began..Instant::now());
                // Off the runtime, which the application's jobs share.
                let listing = spawn_blocking(move || Listing::new(jobs, grace, read)).await;
                let mut listing = listing.expect("sorting the jobs does not panic");
                if listing.jobs.iter().any(|job| job.outlook.record.has_scheduler) {
                    listing.nodes = reads.elector.nodes().await.unwrap_or_default();
                }
                Ok(Arc::new(listing))
            };
            let list = reads.read(sorted).await;
            // Freeing a long list takes time, so the old one is dropped after both locks.
            let old = lock(&reads.list).replace(list.clone());
            drop((turn, old));
            if list.is_slow() {
                tokio::spawn(reads.read_ahead(list.rest()));
            }
            list
        })
    }

    async fn read_ahead(self: Arc<Self>, rest: Duration) {
        sleep(rest).await;
        let turn = Arc::clone(&self.list_turn).lock_owned().await;
        if self.fresh_list().is_none() && lock(&self.list_asked).elapsed() < LATELY {
            self.read_list(turn);
        } else if let Some(list) = lock(&self.list).take_if(|list| list.age() >= list.rest()) {
            // Nobody looks, so the memory is better freed.
            spawn_blocking(move || drop(list));
        }
    }

    async fn read<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Read<T> {
        let (began, orders) = (Instant::now(), self.orders.load(Ordering::SeqCst));
        let found = request.await;
        Read { found, began, took: began.elapsed(), orders }
    }
}

impl<T> Read<T> {
    /// Counted from its end.
    fn age(&self) -> Duration {
        (self.began + self.took).elapsed()
    }

    fn is_slow(&self) -> bool {
        self.found.is_ok() && self.took > WORTH_WAITING
    }

    fn longest_kept(&self) -> Duration {
        OLDEST.saturating_sub(self.took).max(self.took * 2)
    }

    /// The wait before the next list is read. That one should be there before this one is too old.
    fn rest(&self) -> Duration {
        let in_time = self.longest_kept().saturating_sub(self.took * 3 / 2);
        // A failure that was slow to come must not hide that the store is back.
        if self.is_slow() { in_time.min(self.took * REST_FACTOR) } else { LIST_KEPT }
    }
}
