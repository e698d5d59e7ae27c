//! The permits that a node has of one limit, and its calls that wait for one.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use elect_grammar::Limit;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use crate::call::lease::Lease;
use crate::call::run::Run;
use crate::error::StoreError;
use crate::lock;
use crate::rules::limit::Grant;

/// Each pool has a task that keeps it, and takes it out of here when it has no work.
pub(crate) type PermitPools = Mutex<HashMap<(Limit, Duration), Arc<PermitPool>>>;

#[derive(Default)]
pub(crate) struct PermitPool {
    pub(super) stock: Mutex<Stock>,
    pub(super) changed: Notify,
}

#[derive(Default)]
pub(super) struct Stock {
    pub(super) granted: u32,
    to_yield: u32,
    pub(super) lease: Option<Lease>,
    /// How often the lease has been lost. A permit from before that is void.
    pub(super) losses: u32,
    /// The permits that calls have, by number, each with its run once that has begun.
    pub(super) in_use: HashMap<u64, Option<Run>>,
    pub(super) given_out: u64,
    pub(super) queue: Lines,
}

type Applicant = oneshot::Sender<Result<Leased, StoreError>>;

/// A line of calls for each key's template. The lines take turns, so that one job's backlog of 1,000
/// tenants does not starve another job with its `limit_key`.
#[derive(Default)]
pub(super) struct Lines(pub VecDeque<(&'static str, VecDeque<Applicant>)>);

impl Lines {
    pub(super) fn push(&mut self, label: &'static str, call: Applicant) {
        match self.0.iter_mut().find(|(known, _)| *known == label) {
            Some((_, line)) => line.push_back(call),
            None => self.0.push_back((label, [call].into())),
        }
    }

    fn pop(&mut self) -> Option<Applicant> {
        let (label, mut line) = self.0.pop_front()?;
        let call = line.pop_front();
        self.0.extend((!line.is_empty()).then_some((label, line)));
        call
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|(_, line)| line.len()).sum()
    }

    fn forget_dropped_calls(&mut self) {
        self.0.retain_mut(|(_, line)| {
            line.retain(|call| !call.is_closed());
            !line.is_empty()
        });
    }
}

pub(super) struct Leased {
    pub(super) pool: Arc<PermitPool>,
    pub(super) number: u64,
    pub(super) losses: u32,
}

impl Drop for Leased {
    fn drop(&mut self) {
        let mut stock = lock(&self.pool.stock);
        stock.in_use.remove(&self.number);
        let yields = stock.to_yield.min(stock.granted).min(1);
        (stock.granted, stock.to_yield) = (stock.granted - yields, stock.to_yield - yields);
        if yields > 0 || stock.queue.0.is_empty() {
            self.pool.changed.notify_one();
        }
        drop(stock);
        self.pool.hand_out();
    }
}

impl PermitPool {
    /// Gives the free permits to the calls that have waited longest.
    pub(super) fn hand_out(self: &Arc<Self>) {
        loop {
            let mut stock = lock(&self.stock);
            stock.check_lease();
            let is_free = stock.in_use.len() < stock.granted as usize;
            let mut waiters = std::iter::from_fn(|| is_free.then(|| stock.queue.pop())?);
            let Some(waiter) = waiters.find(|waiter| !waiter.is_closed()) else { return };
            stock.given_out += 1;
            let leased =
                Leased { pool: self.clone(), number: stock.given_out, losses: stock.losses };
            stock.in_use.insert(leased.number, None);
            // A permit that is not taken is dropped here, which needs the lock.
            drop(stock);
            _ = waiter.send(Ok(leased));
        }
    }
}

impl Stock {
    pub(super) fn check_lease(&mut self) {
        if self.lease.take_if(|lease| lease.time_left(Instant::now()).is_none()).is_some() {
            (self.granted, self.to_yield, self.losses) = (0, 0, self.losses + 1);
            self.in_use.values().flatten().for_each(Run::lose_lease);
        }
    }

    pub(super) fn take_in(&mut self, grant: Grant, lease: Lease) {
        self.check_lease();
        (self.granted, self.to_yield, self.lease) =
            (grant.permits, grant.to_yield, Some(lease).filter(|_| grant.permits > 0));
    }

    pub(super) fn fail(&mut self, error: &StoreError) {
        self.lease.iter_mut().for_each(|lease| lease.renewal_failed(Instant::now()));
        std::iter::from_fn(|| self.queue.pop())
            .for_each(|waiter| _ = waiter.send(Err(error.clone())));
    }

    /// How many permits the node holds and wants, once it has dropped those that it has no work for.
    pub(super) fn demand(&mut self) -> (u32, u32) {
        self.check_lease();
        self.queue.forget_dropped_calls();
        let wanted = u32::try_from(self.in_use.len() + self.queue.len()).unwrap_or(u32::MAX);
        self.granted = self.granted.min(wanted);
        (self.granted, wanted)
    }
}
