//! Bounds the requests in flight, so that a burst queues here and does not time out in the store.

use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};

use crate::error::StoreError;
use crate::lock;

/// How often a waiter checks that the queue is moving.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Each further this many waiters look that much less often, or looking would take all the time.
const LOOKERS: u32 = 1000;
/// After this many looks with no answer and no failure, the slots are taken to be held by futures
/// that nobody polls, as in a buffered stream whose consumer calls a job itself.
const SILENT_LOOKS: u32 = 3;
/// A queue is behind once a request has waited for 1/32 of its patience: 31 ms with the default `ttl`.
/// A node starts no run while its renewals are behind, so it stops long before a lease is at risk.
const LONGEST_WAIT_SHARE: u32 = 32;
/// However slow the answers, this many slots stay open.
const FEWEST_SLOTS: usize = 8;

pub(super) struct Gate {
    slots: Semaphore,
    capacity: usize,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    waiting: u32,
    closed_slots: usize,
    answers: u64,
    failures: u64,
    last_failure: Option<StoreError>,
    is_stuck: bool,
    /// Whether a request has waited too long, and the queue has not been empty since.
    is_behind: bool,
}

/// Empty for a request that went past a stuck queue.
pub(super) struct Passage<'a>(Option<(SemaphorePermit<'a>, &'a Gate)>);

/// How long an answer took. Slow ones close slots, so that an overloaded node or store does not
/// win more leases than it can start, renew and release in time.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Speed {
    Quick,
    Fair,
    Slow,
}

struct Waiter<'a>(&'a Gate);

impl Gate {
    pub fn new(capacity: usize) -> Self {
        Self { slots: Semaphore::new(capacity), capacity, progress: Mutex::default() }
    }

    /// Waits for as long as the store answers those ahead. If they all fail, so does this.
    pub async fn enter(&self, patience: Duration) -> Result<Passage<'_>, StoreError> {
        match self.slots.try_acquire() {
            Ok(permit) => Ok(Passage(Some((permit, self)))),
            Err(_) => Box::pin(self.queue(patience)).await,
        }
    }

    pub fn is_behind(&self) -> bool {
        lock(&self.progress).is_behind
    }

    async fn queue(&self, patience: Duration) -> Result<Passage<'_>, StoreError> {
        let ((_waiter, ahead), joined) = (Waiter::join(self), Instant::now());
        let (mut turn, mut silent_looks) = (pin!(self.slots.acquire()), 0);
        loop {
            let (answers, failures) = match &*lock(&self.progress) {
                Progress { is_stuck: true, .. } => return Ok(Passage(None)),
                progress => (progress.answers, progress.failures),
            };
            if let Ok(Ok(permit)) = timeout(LOOK_EVERY * (1 + ahead / LOOKERS), &mut turn).await {
                if joined.elapsed() > patience / LONGEST_WAIT_SHARE {
                    lock(&self.progress).is_behind = true;
                }
                return Ok(Passage(Some((permit, self))));
            }
            let mut progress = lock(&self.progress);
            match &progress.last_failure {
                _ if progress.answers != answers => silent_looks = 0,
                Some(failure) if progress.failures != failures => return Err(failure.clone()),
                _ => silent_looks += 1,
            }
            progress.is_stuck |= silent_looks == SILENT_LOOKS;
        }
    }
}

impl Passage<'_> {
    pub fn answered(self, speed: Speed) {
        let Some((permit, gate)) = self.0 else { return };
        let mut progress = lock(&gate.progress);
        progress.answers += 1;
        progress.is_stuck = false;
        if speed == Speed::Slow && progress.closed_slots + FEWEST_SLOTS < gate.capacity {
            progress.closed_slots += 1;
            permit.forget();
        } else if progress.closed_slots > 0 && (speed == Speed::Quick || progress.waiting == 0) {
            progress.closed_slots -= 1;
            gate.slots.add_permits(1);
        }
    }

    pub fn failed(self, failure: &StoreError) {
        let Some((_permit, gate)) = self.0 else { return };
        let mut progress = lock(&gate.progress);
        progress.failures += 1;
        progress.is_stuck = false;
        progress.last_failure = Some(failure.clone());
    }
}

impl Speed {
    pub fn of(took: Duration, patience: Duration) -> Self {
        match took {
            _ if took < patience / 2 => Self::Quick,
            _ if took < patience => Self::Fair,
            _ => Self::Slow,
        }
    }
}

impl<'a> Waiter<'a> {
    /// Also gives the number of those ahead.
    fn join(gate: &'a Gate) -> (Self, u32) {
        let mut progress = lock(&gate.progress);
        progress.waiting += 1;
        (Self(gate), progress.waiting - 1)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut progress = lock(&self.0.progress);
        progress.waiting -= 1;
        progress.is_behind &= progress.waiting > 0;
    }
}
