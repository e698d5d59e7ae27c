//! All that the page reads from the store. Viewers share it, so a crowd costs no more than one.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Mutex as Turn, OwnedMutexGuard};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, sleep_until};

use super::listing::Listing;
use crate::operator::look_up;
use crate::{Elector, Error, Status, lock};

const LIST_KEPT: Duration = Duration::from_secs(2);
/// A list that took 3 s to read is kept for 30 s, so the page uses little of the store's time.
const REST_FACTOR: u32 = 10;
/// If listing takes longer, a viewer gets the previous list, unless that is older than `OLDEST`.
const WORTH_WAITING: Duration = Duration::from_millis(200);
const OLDEST: Duration = Duration::from_secs(5 * 60);
const JOB_KEPT: Duration = Duration::from_secs(1);
const BETWEEN_JOBS: Duration = Duration::from_millis(20);

pub(super) struct Reads {
    elector: Elector,
    grace: Duration,
    /// How many orders were given here. Each one outdates all that was read before it.
    orders: AtomicU64,
    list: Mutex<Option<Arc<Read<Listing>>>>,
    list_turn: Arc<Turn<()>>,
    jobs: Turn<RecentJobs>,
}

pub(super) struct Read<T> {
    pub found: Result<T, Error>,
    pub began: Instant,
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
        let (orders, list, list_turn, jobs) = Default::default();
        Self { elector, grace, orders, list, list_turn, jobs }
    }

    pub fn note_order(&self) {
        self.orders.fetch_add(1, Ordering::SeqCst);
    }

    /// Waits for a new list if the last is out of date.
    pub async fn current_list(self: &Arc<Self>) -> Arc<Read<Listing>> {
        loop {
            if let Some(list) = self.fresh_list() {
                return list;
            }
            let turn = Arc::clone(&self.list_turn).lock_owned().await;
            if self.fresh_list().is_none() {
                return self.read_list(turn).await.expect("listing the jobs does not panic");
            }
        }
    }

    /// If listing is slow, gives the last list at once, and reads a new one for the next viewer.
    pub async fn quick_list(self: &Arc<Self>) -> Arc<Read<Listing>> {
        let will_do = |list: &Arc<Read<Listing>>| {
            list.found.is_ok() && list.took > WORTH_WAITING && list.began.elapsed() < OLDEST
        };
        let last = lock(&self.list).clone().filter(will_do);
        let Some(last) = last else { return self.current_list().await };
        if let Ok(turn) = Arc::clone(&self.list_turn).try_lock_owned()
            && self.fresh_list().is_none()
        {
            self.read_list(turn);
        }
        last
    }

    pub async fn job(&self, key: &str) -> Result<Status, Error> {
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

    fn fresh_list(&self) -> Option<Arc<Read<Listing>>> {
        lock(&self.list).clone().filter(|list| {
            // A failure that was slow to come must not hide that the store is back.
            let rest = if list.found.is_ok() { list.took * REST_FACTOR } else { Duration::ZERO };
            self.is_fresh(list, LIST_KEPT.max(rest))
        })
    }

    fn is_fresh<T>(&self, read: &Read<T>, kept: Duration) -> bool {
        read.began.elapsed() < read.took + kept && read.orders == self.orders.load(Ordering::SeqCst)
    }

    /// In a task of its own, so that a viewer who gives up does not make the next one start over.
    fn read_list(self: &Arc<Self>, turn: OwnedMutexGuard<()>) -> JoinHandle<Arc<Read<Listing>>> {
        let (reads, grace) = (Arc::clone(self), self.grace);
        tokio::spawn(async move {
            let sorted = async {
                let jobs = reads.elector.list().await?;
                // Off the runtime, which the application's jobs share.
                let listing = spawn_blocking(move || Listing::new(jobs, grace)).await;
                Ok(listing.expect("sorting the jobs does not panic"))
            };
            let list = Arc::new(reads.read(sorted).await);
            // Freeing a long list takes time, so the old one is dropped after both locks.
            let old = lock(&reads.list).replace(Arc::clone(&list));
            drop((turn, old));
            list
        })
    }

    async fn read<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Read<T> {
        let (began, orders) = (Instant::now(), self.orders.load(Ordering::SeqCst));
        let found = request.await;
        Read { found, began, took: began.elapsed(), orders }
    }
}
