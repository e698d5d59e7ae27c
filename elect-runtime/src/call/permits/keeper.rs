//! The task that leases a pool's permits from the store, renews them, and gives them back.

use std::sync::Arc;
use std::time::Duration;

use elect_grammar::Limit;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout, timeout_at};

use super::pool::{Leased, PermitPool, PermitPools};
use crate::call::Call;
use crate::call::engine::Engine;
use crate::call::lease::{Lease, slept};
use crate::client::Client;
use crate::client::request::{Lane, Lifetime, Reading, Request};
use crate::error::StoreError;
use crate::lock;
use crate::record::Record;
use crate::record::node::Node;
use crate::record::time::micros;
use crate::rules::limit::{self, Demand, Grant};
use crate::rules::ttl;

/// Starts the pool and its keeper if the node has none for this limit.
pub(super) fn join_queue(
    engine: &Engine,
    call: &Call,
    limit: &Limit,
    name: &str,
) -> oneshot::Receiver<Result<Leased, StoreError>> {
    let ((sender, receiver), mut pools) = (oneshot::channel(), lock(&engine.pools));
    let pool = pools.entry((limit.clone(), call.options.ttl)).or_insert_with(|| {
        let (pool, pools, client) =
            (Arc::<PermitPool>::default(), engine.pools.clone(), engine.client.clone());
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

struct PoolKeeper {
    pool: Arc<PermitPool>,
    pools: Arc<PermitPools>,
    client: Arc<Client>,
    node: Node,
    name: String,
    limit: Limit,
    ttl: Duration,
    seat: u64,
}

impl PoolKeeper {
    async fn keep(&self) {
        let (mut last_gain, mut given_out) = (Instant::now(), 0);
        loop {
            let ((held, wanted), slept) = (lock(&self.pool.stock).demand(), slept());
            let given_before = std::mem::replace(&mut given_out, lock(&self.pool.stock).given_out);
            let demand = Demand {
                node: &self.node,
                seat: self.seat,
                limit: self.limit.runs,
                ttl: micros(self.ttl),
                held,
                wanted,
                has_passed_one: given_out > given_before,
            };
            let time_left =
                lock(&self.pool.stock).lease.as_mut().and_then(|it| it.time_left(Instant::now()));
            match timeout(time_left.unwrap_or(self.ttl), self.ask(&demand)).await {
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
    async fn ask(&self, demand: &Demand<'_>) -> Result<(Grant, Instant), StoreError> {
        let (lifetime, patience) =
            (Lifetime::Retention(self.ttl * 2), ttl::request_timeout(self.ttl));
        let mut request =
            Request { lifetime, patience, ..Request::new(&self.name, Lane::Background) };
        let rule = |record: &mut Record, at: &Reading| limit::ask(record, demand, at.now);
        let (grant, reading) = self.client.update(&mut request, rule).await?;
        Ok((grant, reading.decided))
    }
}
