//! The permits that a node holds of each limit, and its calls that wait for one.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use elect_grammar::Limit;
use tokio::sync::{Notify, OwnedMutexGuard, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use super::Call;
use super::engine::Engine;
use super::lease::{Lease, slept};
use super::run::Run;
use crate::client::Client;
use crate::client::request::{Lane, Lifetime, Reading, Request};
use crate::error::StoreError;
use crate::lock;
use crate::record::Record;
use crate::record::node::Node;
use crate::record::time::micros;
use crate::record::waiting::key_of_limit;
use crate::rules::limit::{self, Demand, Grant};
use crate::rules::ttl;

/// One at a time, the calls in a body may use that body's permit.
type Turn = Arc<tokio::sync::Mutex<()>>;

tokio::task_local! {
    /// For each limit of which the bodies that are being polled have a permit, innermost last.
    static ENCLOSING: Arc<[(String, Turn)]>;
}

/// Each pool has a task that keeps it, and takes it out of here when it has no work.
pub(crate) type Pools = Mutex<HashMap<(Limit, Duration), Arc<Pool>>>;

#[derive(Default)]
pub(crate) struct Pool {
    stock: Mutex<Stock>,
    changed: Notify,
}

#[derive(Default)]
struct Stock {
    granted: u32,
    to_yield: u32,
    lease: Option<Lease>,
    /// How often the lease has been lost. A permit from before that is void.
    losses: u32,
    /// The permits that calls have, by number, each with its run once that has begun.
    in_use: HashMap<u64, Option<Run>>,
    given_out: u64,
    queue: Lines,
}

type Applicant = oneshot::Sender<Result<Leased, StoreError>>;

/// A line of calls for each key's template. The lines take turns, so that one job's backlog of 1,000
/// tenants does not starve another job with its `limit_key`.
#[derive(Default)]
struct Lines(VecDeque<(&'static str, VecDeque<Applicant>)>);

impl Lines {
    fn push(&mut self, label: &'static str, call: Applicant) {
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

    fn len(&self) -> usize {
        self.0.iter().map(|(_, line)| line.len()).sum()
    }

    fn forget_dropped_calls(&mut self) {
        self.0.retain_mut(|(_, line)| {
            line.retain(|call| !call.is_closed());
            !line.is_empty()
        });
    }
}

/// The right to one run. Dropping it passes it on.
pub(crate) struct Permit {
    source: Source,
    for_body: Arc<[(String, Turn)]>,
}

enum Source {
    Pool(Leased),
    Parent { _turn: OwnedMutexGuard<()> },
}

struct Leased {
    pool: Arc<Pool>,
    number: u64,
    losses: u32,
}

/// Waits for a permit. A failure of the store ends the wait, so that the call's own retries apply.
pub(super) async fn obtain(
    engine: &Engine,
    call: &Call,
    limit: &Limit,
) -> Option<Result<Permit, StoreError>> {
    let (name, enclosing) = (
        engine.name(&key_of_limit(&limit.name)),
        ENCLOSING.try_with(Arc::clone).unwrap_or_default(),
    );
    let source = if let Some((_, turn)) = enclosing.iter().rfind(|(known, _)| *known == name) {
        Source::Parent { _turn: turn.clone().lock_owned().await }
    } else {
        match join_queue(engine, call, limit, &name).await.ok()? {
            Ok(leased) => Source::Pool(leased),
            Err(error) => return Some(Err(error)),
        }
    };
    let for_body = enclosing.iter().cloned().chain([(name, Turn::default())]).collect();
    Some(Ok(Permit { source, for_body }))
}

fn join_queue(
    engine: &Engine,
    call: &Call,
    limit: &Limit,
    name: &str,
) -> oneshot::Receiver<Result<Leased, StoreError>> {
    let ((sender, receiver), mut pools) = (oneshot::channel(), lock(&engine.pools));
    let pool = pools.entry((limit.clone(), call.options.ttl)).or_insert_with(|| {
        let (pool, pools, client) =
            (Arc::<Pool>::default(), engine.pools.clone(), engine.client.clone());
        let (node, name, limit, ttl) =
            (call.node.clone(), name.to_owned(), limit.clone(), call.options.ttl);
        let keeper = PoolKeeper {
            pool: pool.clone(),
            pools,
            client,
            node,
            name,
            limit,
            ttl,
            seat: fastrand::u64(..),
        };
        // Shutdown waits until the permits are given back.
        let (awaited, shutdown) = (engine.calls.token(), engine.shutdown.begun.clone());
        engine.executor.spawn(Box::pin(async move {
            let at_shutdown = async {
                shutdown.cancelled().await;
                lock(&keeper.pool.stock).queue.0.clear();
                keeper.pool.changed.notify_one();
                std::future::pending::<()>().await;
            };
            tokio::select! {
                biased;
                () = keeper.keep() => drop(awaited),
                () = at_shutdown => {}
            }
        }));
        pool
    });
    let mut stock = lock(&pool.stock);
    stock.queue.push(call.label, sender);
    // With others waiting, the keeper is asking already.
    if stock.queue.len() == 1 {
        pool.changed.notify_one();
    }
    drop(stock);
    pool.hand_out();
    receiver
}

impl Permit {
    /// Cancels the run if the permit is lost, now or later.
    pub(super) fn watch_over(&self, run: &Run) {
        let Source::Pool(leased) = &self.source else { return };
        let mut stock = lock(&leased.pool.stock);
        stock.check_lease();
        if stock.losses == leased.losses {
            stock.in_use.insert(leased.number, Some(run.clone()));
        } else {
            run.lose_lease();
        }
    }

    pub(super) fn enter<T>(&self, step: impl FnOnce() -> T) -> T {
        ENCLOSING.sync_scope(self.for_body.clone(), step)
    }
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

impl Pool {
    /// Gives the free permits to the calls that have waited longest.
    fn hand_out(self: &Arc<Self>) {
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
    fn check_lease(&mut self) {
        if self.lease.take_if(|lease| lease.time_left(Instant::now()).is_none()).is_some() {
            (self.granted, self.to_yield, self.losses) = (0, 0, self.losses + 1);
            self.in_use.values().flatten().for_each(Run::lose_lease);
        }
    }

    fn take_in(&mut self, grant: Grant, lease: Lease) {
        self.check_lease();
        (self.granted, self.to_yield, self.lease) =
            (grant.permits, grant.to_yield, Some(lease).filter(|_| grant.permits > 0));
    }

    fn fail(&mut self, error: &StoreError) {
        self.lease.iter_mut().for_each(|lease| lease.renewal_failed(Instant::now()));
        std::iter::from_fn(|| self.queue.pop())
            .for_each(|waiter| _ = waiter.send(Err(error.clone())));
    }

    /// How many permits the node holds and wants, once it has dropped those that it has no work for.
    fn demand(&mut self) -> (u32, u32) {
        self.check_lease();
        self.queue.forget_dropped_calls();
        let wanted = u32::try_from(self.in_use.len() + self.queue.len()).unwrap_or(u32::MAX);
        self.granted = self.granted.min(wanted);
        (self.granted, wanted)
    }
}

struct PoolKeeper {
    pool: Arc<Pool>,
    pools: Arc<Pools>,
    client: Arc<Client>,
    node: Node,
    name: String,
    limit: Limit,
    ttl: Duration,
    seat: u64,
}

impl PoolKeeper {
    async fn keep(&self) {
        let mut last_gain = Instant::now();
        loop {
            let ((held, wanted), slept) = (lock(&self.pool.stock).demand(), slept());
            let time_left =
                lock(&self.pool.stock).lease.as_mut().and_then(|it| it.time_left(Instant::now()));
            match timeout(time_left.unwrap_or(self.ttl), self.ask(held, wanted)).await {
                Ok(Ok((grant, decided))) => {
                    lock(&self.pool.stock).take_in(grant, Lease::new(self.ttl, decided, slept));
                    last_gain = if grant.permits > held { Instant::now() } else { last_gain };
                }
                Ok(Err(error)) => lock(&self.pool.stock).fail(&error),
                Err(_lease_ran_out) => {}
            }
            self.pool.hand_out();
            let Some(next) = self.next_step(wanted, last_gain) else { return };
            _ = timeout_at(next, self.pool.changed.notified()).await;
        }
    }

    /// `None` once the node has given all permits back, and wants none.
    fn next_step(&self, last_wanted: u32, last_gain: Instant) -> Option<Instant> {
        let (mut pools, stock) = (lock(&self.pools), lock(&self.pool.stock));
        let wanted = stock.in_use.len() + stock.queue.len();
        if last_wanted == 0 && wanted == 0 {
            pools.remove(&(self.limit.clone(), self.ttl));
            return None;
        }
        // Nodes that began to wait at one tick must not all ask at the same moments.
        let pause = ttl::between_asks(self.ttl, last_gain.elapsed()).mul_f32(0.5 + fastrand::f32());
        let ask_again = Instant::now() + pause;
        Some(match stock.lease.as_ref().map(Lease::next_step) {
            Some(renewal) if wanted == stock.granted as usize => renewal,
            renewal => renewal.map_or(ask_again, |renewal| renewal.min(ask_again)),
        })
    }

    /// Also gives the moment from which the lease counts.
    async fn ask(&self, held: u32, wanted: u32) -> Result<(Grant, Instant), StoreError> {
        let demand = Demand {
            node: &self.node,
            seat: self.seat,
            limit: self.limit.runs,
            ttl: micros(self.ttl),
            held,
            wanted,
        };
        let (lifetime, patience) =
            (Lifetime::Retention(self.ttl * 2), ttl::request_timeout(self.ttl));
        let mut request =
            Request { lifetime, patience, ..Request::new(&self.name, Lane::Background) };
        let rule = |record: &mut Record, at: &Reading| limit::ask(record, &demand, at.now);
        let (grant, reading) = self.client.update(&mut request, rule).await?;
        Ok((grant, reading.decided))
    }
}
