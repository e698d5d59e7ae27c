//! Bounds how many of a scheduler's calls are at work at once.

use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use crate::lock;

#[derive(Clone)]
pub(crate) struct Slots {
    free: Arc<Semaphore>,
    pub count: usize,
    /// False for the slots of calls that only look at a record.
    may_start: bool,
    /// Told when a call gives up its slot and goes on.
    given_up: Arc<Notify>,
}

/// One call's claim to a slot, which it may give up and take again.
pub(crate) struct Slot {
    slots: Slots,
    permit: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Slots {
    pub fn new(count: usize, may_start: bool, given_up: Arc<Notify>) -> Self {
        let count = count.min(Semaphore::MAX_PERMITS);
        Self { free: Arc::new(Semaphore::new(count)), count, may_start, given_up }
    }

    /// Calls that wait to take their slot again come before this.
    pub fn try_take(&self) -> Option<Slot> {
        let permit = self.free.clone().try_acquire_owned().ok()?;
        Some(Slot { slots: self.clone(), permit: Mutex::new(Some(permit)) })
    }

    pub fn busy(&self) -> usize {
        self.count - self.free.available_permits()
    }
}

impl Slot {
    pub fn may_start(&self) -> bool {
        self.slots.may_start
    }

    /// Whether the call is keeping another from starting a run.
    pub fn is_in_the_way(&self) -> bool {
        self.may_start() && lock(&self.permit).is_some()
    }

    /// For a call that has ended.
    pub fn free(&self) {
        *lock(&self.permit) = None;
    }

    /// For a call that goes on, but should keep no other from starting.
    pub fn give_up(&self) {
        self.free();
        self.slots.given_up.notify_one();
    }

    pub async fn take_again(&self) {
        // Another job of the same call may have taken it already.
        if lock(&self.permit).is_none() {
            let permit = self.slots.free.clone().acquire_owned().await.ok();
            *lock(&self.permit) = permit;
        }
    }
}
