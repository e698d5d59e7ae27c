//! One process of the fleet, or an operator's. It writes down what its calls and orders were told.

use std::future::ready;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::Instant;

use super::body::{Broken, body};
use super::journal::{CallEntry, OrderEntry, Origin, Told};
use super::mishaps::Order;
use super::network::{Host, ORIGIN};
use super::plan::{KEYS, Scheduling};
use super::spec::Spec;
use super::time::{NEVER, micros, system_time};
use super::world::{NAMESPACE, World};
use crate::call::executor::Executor;
use crate::{Elector, Error, Job, Outcome, Scheduler, SkipReason, lock};

#[derive(Clone)]
pub struct Node {
    pub host: Host,
    pub elector: Elector,
    pub spec: Spec,
    jobs: Arc<[Job]>,
    pub runs_schedule: bool,
    known_fences: Arc<[AtomicU64; KEYS.len()]>,
}

impl Node {
    pub fn boot(world: &Arc<Mutex<World>>, name: String, spec: Spec, runs_schedule: bool) -> Self {
        let host = Host::new(world);
        let mut builder =
            Elector::builder().store(host.clone()).namespace(NAMESPACE).node_name(name);
        if lock(world).plan.hold_missing_records {
            builder = builder.hold_missing_records();
        }
        let process = host.clone();
        builder.executor = Some(Executor::Callers(Arc::new(move |task| process.start(task))));
        let node = Self {
            host,
            elector: builder.build().unwrap(),
            spec,
            jobs: (0..KEYS.len()).map(|key| lock(world).plan.job(&spec, key)).collect(),
            runs_schedule,
            known_fences: Arc::default(),
        };
        if runs_schedule {
            lock(world).schedules_running += 1;
            node.host.start(node.clone().schedule());
        }
        node
    }

    pub fn operator(world: &Arc<Mutex<World>>, spec: Spec) -> Self {
        Self::boot(world, "operator".to_owned(), spec, false)
    }

    async fn schedule(self) {
        let scheduler = lock(&self.host.world).plan.scheduler;
        match scheduler {
            None => self.elector.schedule(|| self.call(0, None)).await.unwrap(),
            Some(Scheduling { concurrency, refresh, .. }) => Scheduler::new(self.clone())
                .elector(self.elector.clone())
                .job(|node| node.wrapper(0))
                .each(|node| ready(node.list()), Self::wrapper)
                .concurrency(concurrency)
                .refresh(refresh)
                .run()
                .await
                .unwrap(),
        }
        lock(&self.host.world).schedules_running -= 1;
    }

    async fn wrapper(self, key: usize) -> Result<(), &'static str> {
        let fails = |world: &World| !world.calm && Instant::now() < world.wrapper_fails_until[key];
        if fails(&lock(&self.host.world)) {
            return Err("the database is down");
        }
        self.call(key, None).await;
        Ok(())
    }

    fn list(&self) -> Result<Vec<usize>, &'static str> {
        let world = lock(&self.host.world);
        let is_over = |until| world.calm || until <= Instant::now();
        let listed = (1..world.plan.keys).filter(|key| is_over(world.unlisted_until[*key]));
        is_over(world.list_fails_until).then(|| listed.collect()).ok_or("the database is down")
    }

    pub fn fire(&self, timer: u32) {
        let node = self.clone();
        self.host.start(async move { node.call(0, Some(timer)).await });
    }

    pub fn shut_down(&self, grace: Duration) {
        let elector = self.elector.clone();
        self.host.start(async move { elector.shutdown(grace).await });
    }

    pub fn order(self, key: usize, order: Order) {
        let Self { host, elector, spec, .. } = self;
        let world = host.world.clone();
        let (index, tick) = {
            let world = &mut *lock(&world);
            let (began, orders) = (world.now(), &mut world.journals[key].orders);
            let tick = match (order, spec.cron()) {
                (Order::TriggerTick(back), Some(it)) => {
                    Some(it.latest(began) - micros(it.step) * back)
                }
                _ => None,
            };
            orders.push(OrderEntry { order, tick, began, answered: NEVER, told: None });
            (orders.len() - 1, system_time(tick.unwrap_or(began)))
        };
        host.start(ORIGIN.scope((key, Origin::Order(index)), async move {
            let name = KEYS[key];
            let told = match order {
                Order::Pause => elector.pause(name).await,
                Order::Resume => elector.resume(name).await,
                Order::Trigger => elector.trigger(name).await,
                Order::TriggerTick(_) => elector.trigger_tick(name, tick).await,
                Order::Forget => elector.forget(name).await,
                Order::Release => elector.release(name).await.map(drop),
            };
            lock(&world).journals[key].orders[index].told = Some(told);
        }));
    }

    async fn call(&self, key: usize, timer: Option<u32>) {
        let known_fence = &self.known_fences[key];
        let call = {
            let world = &mut *lock(&self.host.world);
            let (began, calls) = (world.now(), &mut world.journals[key].calls);
            calls.push(CallEntry {
                node: self.elector.node().to_string(),
                spec: self.spec,
                timer,
                began,
                ended: NEVER,
                knew: known_fence.load(Relaxed),
                answers: Vec::new(),
                told: None,
            });
            calls.len() - 1
        };
        let run = self.elector.try_run(&self.jobs[key], async {
            let run = crate::current().unwrap();
            known_fence.fetch_max(run.fence(), Relaxed);
            body(&self.host, key, call, &run).await.then_some(()).ok_or(None::<Error>)
        });
        let run = AssertUnwindSafe(ORIGIN.scope((key, Origin::Call(call)), run)).catch_unwind();
        let dropped = lock(&self.host.calls).clone();
        let told = dropped.run_until_cancelled(run).await.map(|answer| match answer {
            Ok(Ok(Outcome::Ran(()))) => Told::Ran,
            Ok(Ok(Outcome::Skipped(skip))) => Told::Skipped(skip.reason()),
            Ok(Err(Some(Error::Panicked { .. }))) => Told::Failure,
            Ok(Err(error)) => error.map_or(Told::Failure, Told::Error),
            Err(panic) if panic.is::<Broken>() => Told::Failure,
            Err(panic) => {
                lock(&self.host.world).panicked = true;
                resume_unwind(panic)
            }
        });

        let world = &mut *lock(&self.host.world);
        let ended = world.now();
        let entry = &mut world.journals[key].calls[call];
        if let (Some(Told::Skipped(reason)), Some(sight)) = (&told, entry.answers.last())
            && *reason != SkipReason::ShuttingDown
            // Before its first win, a record's fence means something only under its own calendar.
            && (sight.record.win.is_some() || world.plan.deploys.is_empty())
        {
            known_fence.fetch_max(sight.record.fence, Relaxed);
        }
        (entry.ended, entry.told) = (ended, told);
    }
}
