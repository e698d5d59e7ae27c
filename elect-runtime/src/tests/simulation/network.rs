//! One node's way to the store, and the switch that stops its process.

use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::chance::up_to;
use super::journal::{Origin, Sight};
use super::world::{World, Write, key_of};
use crate::store::{Page, Snapshot, StoreError, Swap, Swapped};
use crate::{Cause, Store, lock};

tokio::task_local! {
    /// With the key that the call or the order is about.
    pub static ORIGIN: (usize, Origin);
}

#[derive(Debug, Clone)]
pub struct Host {
    pub world: Arc<Mutex<World>>,
    pub frozen_until: Arc<Mutex<Instant>>,
    pub cut_off_until: Arc<Mutex<Instant>>,
    /// Cancelled to drop the calls that are under way.
    pub calls: Arc<Mutex<CancellationToken>>,
}

impl Host {
    pub fn new(world: &Arc<Mutex<World>>) -> Self {
        let now = || Arc::new(Mutex::new(Instant::now()));
        Self {
            world: world.clone(),
            frozen_until: now(),
            cut_off_until: now(),
            calls: Arc::default(),
        }
    }

    pub fn drop_calls(&self) {
        std::mem::take(&mut *lock(&self.calls)).cancel();
    }

    /// Runs a task of this node's process.
    pub fn start(&self, task: impl Future<Output = ()> + Send + 'static) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let (host, task) = (self.clone(), Box::pin(task));
        runtime.spawn(async move { host.run(task).await });
    }

    /// Makes no progress while the process is frozen.
    pub async fn run(&self, task: impl Future<Output = ()>) {
        let (mut task, mut thawed) = (pin!(task), pin!(sleep(Duration::ZERO)));
        poll_fn(|cx| {
            let until = *lock(&self.frozen_until);
            if Instant::now() < until {
                thawed.as_mut().reset(until);
                ready!(thawed.as_mut().poll(cx));
            }
            catch_unwind(AssertUnwindSafe(|| task.as_mut().poll(cx))).unwrap_or_else(|_| {
                lock(&self.world).panicked = true;
                Poll::Ready(())
            })
        })
        .await;
    }

    fn check_link(&self) -> Result<(), StoreError> {
        if Instant::now() < *lock(&self.cut_off_until) {
            return Err(StoreError::new(Cause::Unreachable, "cut off"));
        }
        Ok(())
    }

    /// Hands the node a reply, or lets it find out that there is none.
    async fn receive<T>(&self, name: &str, reply: Option<(T, Sight)>) -> Result<T, StoreError> {
        let Some((answer, sight)) = reply else {
            // A lost message is noticed at once, as when a connection is reset, or only by silence.
            let is_silent = lock(&self.world).rng.bool();
            if is_silent {
                pending::<()>().await;
            }
            return Err(StoreError::new(Cause::NoAnswer, "connection reset"));
        };
        let journals = &mut lock(&self.world).journals;
        match (key_of(name), origin(name)) {
            (Some(key), Origin::Call(call)) => journals[key].calls[call].answers.push(sight),
            (Some(key), Origin::Order(order)) => journals[key].orders[order].answered = sight.at,
            _ => {}
        }
        Ok(answer)
    }
}

/// A request's way to the store and back. `bad` is the share of messages, in percent, that are each of
/// slow and lost.
async fn round_trip<T>(
    world: &Mutex<World>,
    bad: u8,
    name: &str,
    serve: impl FnOnce(&mut World) -> T,
) -> Option<(T, Sight)> {
    let (sent, there) = (Instant::now(), transit(&mut lock(world), bad)?);
    sleep(there).await;
    let (answer, sight, back) = {
        let world = &mut *lock(world);
        (serve(world), world.sight(name), transit(world, bad)?)
    };
    sleep(back).await;
    Some((answer, Sight { took: sent.elapsed(), ..sight }))
}

/// A call's look at the job that it comes after is none of that job's calls.
fn origin(name: &str) -> Origin {
    let own = ORIGIN.try_with(|origin| *origin).ok().filter(|(key, _)| key_of(name) == Some(*key));
    own.map_or(Origin::Background, |(_, origin)| origin)
}

fn strikes(world: &mut World, bad: u8) -> bool {
    !world.calm && world.rng.u8(..100) < bad
}

/// How long a message takes, unless it is lost.
fn transit(world: &mut World, bad: u8) -> Option<Duration> {
    let ttl = world.plan.spec.ttl;
    let longest = match (strikes(world, bad), world.rng.bool()) {
        // About as long as a request waits for its answer.
        (true, true) => (ttl / 5).min(Duration::from_secs(1)),
        (true, false) => ttl * 2,
        (false, _) => world.plan.latency(),
    };
    (!strikes(world, bad)).then(|| up_to(&mut world.rng, longest))
}

impl Store for Host {
    async fn load(&self, name: &str, history: bool) -> Result<Snapshot, StoreError> {
        self.check_link()?;
        let bad = lock(&self.world).plan.bad_loads;
        let reply = round_trip(&self.world, bad, name, |world| world.load(name, history)).await;
        self.receive(name, reply).await
    }

    async fn swap(&self, swap: &Swap<'_>) -> Result<Swapped, StoreError> {
        self.check_link()?;
        let (replies, reply) = oneshot::channel();
        {
            let world = &mut *lock(&self.world);
            let lost_rings = world.plan.scheduler.map_or(0, |it| it.lost_rings);
            if swap.name.ends_with("schedulers") && strikes(world, lost_rings) {
                return Err(StoreError::new(Cause::Unreachable, "the ring is lost"));
            }
            let decided =
                match (key_of(swap.name).map(|key| &world.journals[key]), origin(swap.name)) {
                    (Some(it), Origin::Call(call)) => {
                        it.calls[call].answers.last().map_or(0, |it| it.at)
                    }
                    (Some(it), Origin::Order(order)) => it.orders[order].answered,
                    _ => world.now(),
                };
            let write = Write {
                name: swap.name.to_owned(),
                origin: origin(swap.name),
                version: swap.version.map(str::to_owned),
                deadline: swap.deadline,
                decided,
                changes: swap.changes.clone(),
            };
            let bad = world.plan.bad_swaps;
            if strikes(world, bad) {
                tokio::spawn(deliver(self.world.clone(), bad, write.clone(), None));
            }
            tokio::spawn(deliver(self.world.clone(), bad, write, Some(replies)));
        }
        self.receive(swap.name, reply.await.ok()).await
    }

    async fn list(&self, _: &str, _: Option<&str>) -> Result<Page, StoreError> {
        unreachable!("the fleet knows its keys")
    }
}

/// A swap travels on when its sender has given up. A copy of it gets no reply.
async fn deliver(
    world: Arc<Mutex<World>>,
    bad: u8,
    write: Write,
    replies: Option<oneshot::Sender<(Swapped, Sight)>>,
) {
    let is_copy = replies.is_none();
    let reply = round_trip(&world, bad, &write.name, |world| world.swap(&write, is_copy)).await;
    if let (Some(replies), Some(reply)) = (replies, reply) {
        _ = replies.send(reply);
    }
}
