//! Runs a [`Timetable`] on tokio: it starts the calls that are due, and feeds back what they show.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::list::{Function, List, ListChange, Subscription};
use super::listener::{Clock, Listener};
use super::queue::Id;
use super::timetable::{Called, Key, Timetable};
use crate::call::engine::Engine;
use crate::call::pass::{EntryCall, Fate, Pass, Passed};
use crate::call::slots::{Slot, Slots};
use crate::client::request::{Lane, Reading, Request};
use crate::elector::RELEASE_ALLOWANCE;
use crate::error::{Error, StoreError};
use crate::rules::orders;
use crate::telemetry;

const RETIRED_AT_ONCE: usize = 16;
/// The group of the entries that belong to no list. It has slots for all of them.
const JOBS: usize = 0;

/// What the driver's tasks tell it. Sending fails only once the driver is gone.
enum News {
    ListChanged(ListChange),
    NewKey(Id, Key),
    CallEnded(Id, Arc<Slot>, Passed),
    BellRead(Result<Reading, StoreError>),
    NotRetired(Vec<Key>),
}

pub(super) struct Driver {
    engine: Arc<Engine>,
    timetable: Timetable<Function>,
    clock: Clock,
    listener: Listener,
    /// The name and the slots of each group.
    groups: Vec<(&'static str, Slots)>,
    slot_given_up: Arc<Notify>,
    calls_in_progress: usize,
    /// These are tried again after the next reading of the bell.
    not_retired: Vec<Key>,
    events: UnboundedSender<News>,
    inbox: UnboundedReceiver<News>,
    /// Ends every task when the driver is dropped.
    dropped: CancellationToken,
}

impl Driver {
    pub fn new(
        engine: Arc<Engine>,
        jobs: Vec<Function>,
        lists: Vec<List>,
        concurrency: usize,
        refresh: Duration,
    ) -> Self {
        let (slot_given_up, (events, inbox)) = (Arc::new(Notify::new()), unbounded_channel());
        let slots = |count| Slots::new(count, slot_given_up.clone());
        let mut groups = vec![("job", slots(usize::MAX))];
        groups.extend(lists.iter().map(|list| (list.name, slots(concurrency))));
        let mut driver = Self {
            engine,
            timetable: Timetable::new(groups.len(), fastrand::Rng::new()),
            clock: Clock::new(Instant::now()),
            listener: Listener::default(),
            groups,
            slot_given_up,
            calls_in_progress: 0,
            not_retired: Vec::new(),
            events,
            inbox,
            dropped: CancellationToken::new(),
        };
        for (serial, job) in (0..).zip(jobs) {
            driver.timetable.add(Id::new(JOBS, &serial, serial), job, 0);
        }
        for (group, list) in (JOBS + 1..).zip(lists) {
            let events = driver.events.clone();
            let tell = Box::new(move |change| _ = events.send(News::ListChanged(change)));
            driver.spawn((list.follow)(Subscription { group, refresh, tell }));
        }
        driver
    }

    pub async fn run(mut self) -> Result<(), Error> {
        let shutdown = self.engine.shutdown.begun.clone();
        while !shutdown.is_cancelled() {
            let alarm = self.start_what_is_due(Instant::now());
            let event = tokio::select! {
                biased;
                event = self.inbox.recv() => event,
                () = self.slot_given_up.notified() => None,
                () = sleep_until(alarm.unwrap_or_else(Instant::now)), if alarm.is_some() => None,
                () = shutdown.cancelled() => None,
            };
            if let Some(event) = event {
                self.take_in(event)?;
            }
            while let Ok(event) = self.inbox.try_recv() {
                self.take_in(event)?;
            }
        }
        self.wait_for_calls().await;
        Ok(())
    }

    /// Returns when something more will be due, unless that depends on an event.
    fn start_what_is_due(&mut self, now: Instant) -> Option<Instant> {
        if self.listener.next_reading(now).is_some_and(|due| due <= now) {
            (self.listener.last_asked, self.listener.is_asking) = (Some(now), true);
            let engine = self.engine.clone();
            self.spawn_for_event(async move { News::BellRead(engine.visit_bell(&[]).await) });
        }
        let mut alarm = self.listener.next_reading(now);
        if !self.listener.has_tried() {
            return alarm;
        }
        for group in 0..self.groups.len() {
            while self.start_call(group, now).is_some() {}
            let (name, slots) = &self.groups[group];
            let wake = self.timetable.next_wake(group).filter(|_| slots.busy() < slots.count);
            alarm = alarm.into_iter().chain(wake.map(|wake| self.clock.moment(wake))).min();
            telemetry::metrics::scheduler_load(
                name,
                self.timetable.groups[group].entries,
                slots.busy(),
            );
        }
        self.retire_unused_keys();
        alarm
    }

    /// `None` if the group has no free slot, or no entry that is due.
    fn start_call(&mut self, group: usize, now: Instant) -> Option<()> {
        let slot = Arc::new(self.groups[group].1.try_take()?);
        let (id, entry) = self.timetable.begin_call(group, self.clock.time(now))?;
        let (function, known_keys) = (entry.function.clone(), entry.keys.clone());
        let events = self.events.clone();
        let on_key = Box::new(move |key: &str| {
            if !known_keys.iter().any(|known| **known == *key) {
                _ = events.send(News::NewKey(id, key.into()));
            }
        });
        let call = EntryCall { slot: slot.clone(), on_key, was_invalid: entry.is_invalid };
        let pass = Pass::make(Some(self.engine.clone()), Some(call), move || function());
        self.calls_in_progress += 1;
        self.spawn_for_event(async move { News::CallEnded(id, slot, pass.await) });
        Some(())
    }

    fn retire_unused_keys(&mut self) {
        let keys = self.timetable.take_unused_keys();
        if !keys.is_empty() {
            for key in &keys {
                self.engine.stop_keeping(key);
            }
            let engine = self.engine.clone();
            self.spawn_for_event(async move { News::NotRetired(retire(&engine, keys).await) });
        }
    }

    fn take_in(&mut self, event: News) -> Result<(), Error> {
        match event {
            News::ListChanged(ListChange { added, removed }) => {
                let now = self.clock.time(Instant::now());
                for (id, function) in added {
                    self.timetable.add(id, function, now);
                }
                for id in removed {
                    self.timetable.remove(id);
                }
            }
            News::NewKey(id, key) => self.timetable.calls_key(id, key),
            News::CallEnded(id, slot, passed) => {
                slot.free();
                self.call_ended(id, passed)?;
            }
            News::BellRead(heard) => self.bell_read(heard),
            News::NotRetired(keys) => self.not_retired.extend(keys),
        }
        Ok(())
    }

    fn call_ended(&mut self, id: Id, passed: Passed) -> Result<(), Error> {
        self.calls_in_progress -= 1;
        let is_invalid = match passed.invalid() {
            Some(error) if id.group == JOBS => return Err(error.clone()),
            invalid => invalid.is_some(),
        };
        let (Passed { reports, wake, is_partial }, now) = (passed, Instant::now());
        self.listener.met_ttl(reports.iter().filter_map(|it| it.ttl).min());
        let has_won = reports.iter().any(|it| matches!(it.fate, Fate::Succeeded | Fate::Ran));
        let keys = (!is_partial).then(|| reports.into_iter().map(|it| it.key).collect());
        let wake = wake.map(|wake| self.clock.wake_time(wake, now));
        self.timetable.call_ended(
            id,
            &Called { wake, has_won, is_invalid, keys },
            self.clock.time(now),
        );
        Ok(())
    }

    fn bell_read(&mut self, heard: Result<Reading, StoreError>) {
        match heard {
            Ok(reading) => {
                let has_stepped_back = self
                    .clock
                    .correct(reading.arrived, &(reading.now..=reading.latest(reading.arrived)));
                let now = self.clock.time(Instant::now());
                if has_stepped_back {
                    self.timetable.wake_all(now);
                }
                self.listener.heard(reading.record.bell.as_deref(), &mut self.timetable, now);
            }
            Err(error) => {
                if self.listener.failed(&mut self.timetable, self.clock.time(Instant::now())) {
                    telemetry::bell_unreadable(&error.reason);
                }
            }
        }
        self.not_retired.drain(..).for_each(|key| self.timetable.note_if_unused(key));
    }

    /// Shutdown cancels runs, but not what a function does outside them. So this wait has a limit.
    async fn wait_for_calls(&mut self) {
        let calls_end = async {
            while self.calls_in_progress > 0 {
                let has_ended = matches!(self.inbox.recv().await, Some(News::CallEnded(..)));
                self.calls_in_progress -= usize::from(has_ended);
            }
        };
        let time_is_up = async {
            self.engine.shutdown.grace_over.cancelled().await;
            sleep(RELEASE_ALLOWANCE).await;
        };
        tokio::select! {
            biased;
            () = calls_end => {}
            () = time_is_up => {}
        }
    }

    fn spawn_for_event(&self, task: impl Future<Output = News> + Send + 'static) {
        let events = self.events.clone();
        self.spawn(async move { _ = events.send(task.await) });
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let dropped = self.dropped.clone();
        let task = async move { _ = dropped.run_until_cancelled(task).await };
        self.engine.executor.spawn_beside_caller(Box::pin(task.in_current_span()));
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.dropped.cancel();
        self.timetable.keys().for_each(|key| self.engine.stop_keeping(key));
        for (name, _) in &self.groups {
            telemetry::metrics::scheduler_load(name, 0, 0);
        }
    }
}

/// Marks keys that no entry calls any more, so that they do not look late. It stops at an outage, and gives
/// the keys to try again later.
async fn retire(engine: &Engine, mut keys: Vec<Key>) -> Vec<Key> {
    let (mut marked, mut failed) = (Vec::new(), Vec::new());
    while failed.is_empty() && !keys.is_empty() {
        let batch = keys.split_off(keys.len().saturating_sub(RETIRED_AT_ONCE));
        let answers = join_all(batch.iter().map(|key| mark(engine, key))).await;
        for (key, answer) in batch.into_iter().zip(answers) {
            match answer {
                Ok(false) => {}
                Ok(true) => {
                    telemetry::retired(&key);
                    marked.push(key.to_string());
                }
                Err(error) if error.cause.is_lasting() => {
                    telemetry::retiring_failed(&key, &error.reason);
                }
                Err(_) => failed.push(key),
            }
        }
    }
    // A node whose list still has the key calls it again, which clears the mark.
    engine.ring(marked).await;
    [failed, keys].concat()
}

/// Whether the mark is new.
async fn mark(engine: &Engine, key: &str) -> Result<bool, StoreError> {
    let name = engine.name(key);
    let mut request = Request::new(&name, Lane::Call);
    engine
        .client
        .update(&mut request, |record, at: &Reading| orders::retire(record, at.now))
        .await?;
    Ok(request.may_have_written.is_some())
}
