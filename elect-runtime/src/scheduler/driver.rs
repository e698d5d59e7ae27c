//! Runs a [`Timetable`] on tokio: it starts the calls that are due, and feeds back what they show.

use std::sync::{Arc, Once};

use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::clock::Clock;
use super::event::{Event, Events, Function};
use super::id::Id;
use super::keys::Key;
use super::list::{List, Subscription};
use super::listener::Listener;
use super::retire::retire;
use super::settings::Settings;
use super::timetable::{Called, Timetable};
use crate::call::bell::Heard;
use crate::call::shared::Engine;
use crate::call::slots::Slots;
use crate::elector::RELEASE_ALLOWANCE;
use crate::error::{Error, StoreError};
use crate::schedule::{EntryCall, Findings, Pass};
use crate::telemetry;

/// The group of the entries that belong to no list. It has slots for all of them.
const JOBS: usize = 0;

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
    always_warning: Arc<Once>,
    events: Events,
    inbox: UnboundedReceiver<Event>,
    /// Ends every task when the driver is dropped.
    dropped: CancellationToken,
}

impl Driver {
    pub fn new(
        engine: Arc<Engine>,
        jobs: Vec<Function>,
        lists: Vec<List>,
        settings: Settings,
    ) -> Self {
        let (slot_given_up, (events, inbox)) = (Arc::new(Notify::new()), unbounded_channel());
        let slots = |count| Slots::new(count, slot_given_up.clone());
        let mut groups = vec![("job", slots(usize::MAX))];
        groups.extend(lists.iter().map(|list| (list.name, slots(settings.concurrency))));
        let mut driver = Self {
            engine,
            timetable: Timetable::new(groups.len(), fastrand::Rng::new()),
            clock: Clock::new(Instant::now()),
            listener: Listener::default(),
            groups,
            slot_given_up,
            calls_in_progress: 0,
            not_retired: Vec::new(),
            always_warning: Arc::new(Once::new()),
            events,
            inbox,
            dropped: CancellationToken::new(),
        };
        for (serial, job) in (0..).zip(jobs) {
            driver.timetable.add(Id::new(JOBS, &serial, serial), job, 0);
        }
        for (group, list) in (JOBS + 1..).zip(lists) {
            let events = driver.events.clone();
            driver.spawn((list.follow)(Subscription { group, refresh: settings.refresh, events }));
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
            self.listener.asking(now);
            let engine = self.engine.clone();
            self.spawn_for_event(async move { Event::BellRead(engine.bell.listen().await) });
        }
        let mut alarm = self.listener.next_reading(now);
        if !self.listener.has_tried() {
            return alarm;
        }
        for group in 0..self.groups.len() {
            while self.start_call(group, now).is_some() {}
            let (name, slots) = &self.groups[group];
            let wake = self.timetable.next_wake(group).filter(|_| !slots.are_full());
            alarm = alarm.into_iter().chain(wake.map(|wake| self.clock.moment(wake))).min();
            telemetry::scheduler::load(name, self.timetable.entries_in(group), slots.busy());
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
                _ = events.send(Event::NewKey(id, key.into()));
            }
        });
        let call = EntryCall { slot: slot.clone(), on_key, was_invalid: entry.is_invalid };
        let pass = Pass::new(Some(self.engine.clone()), self.always_warning.clone(), Some(call));
        self.calls_in_progress += 1;
        self.spawn_for_event(async move {
            Event::CallEnded(id, slot, Box::new(pass.make(|| function()).await))
        });
        Some(())
    }

    fn retire_unused_keys(&mut self) {
        let keys = self.timetable.take_unused_keys();
        if !keys.is_empty() {
            for key in &keys {
                self.engine.stop_keeping(key);
            }
            let engine = self.engine.clone();
            self.spawn_for_event(async move { Event::NotRetired(retire(&engine, keys).await) });
        }
    }

    fn take_in(&mut self, event: Event) -> Result<(), Error> {
        match event {
            Event::ListChanged { added, removed } => {
                let now = self.clock.time(Instant::now());
                for (id, function) in added {
                    self.timetable.add(id, function, now);
                }
                for id in removed {
                    self.timetable.remove(id);
                }
            }
            Event::NewKey(id, key) => self.timetable.calls_key(id, key),
            Event::CallEnded(id, slot, findings) => {
                slot.free();
                self.call_ended(id, *findings)?;
            }
            Event::BellRead(heard) => self.bell_read(heard),
            Event::NotRetired(keys) => self.not_retired.extend(keys),
        }
        Ok(())
    }

    fn call_ended(&mut self, id: Id, findings: Findings) -> Result<(), Error> {
        let Findings { mut pace, fatal, keys, has_won, has_failed, needs_polling, .. } = findings;
        self.calls_in_progress -= 1;
        let is_invalid = match fatal {
            Some(error) if id.group == JOBS => return Err(error),
            fatal => fatal.is_some(),
        };
        let now = Instant::now();
        if needs_polling {
            pace.due(Some((now + pace.ttl()).into()));
        }
        self.listener.met_ttl(pace.shortest_ttl());
        let wake = pace.next_wake().map(|wake| self.clock.wake_time(wake, now));
        let called = Called { wake, has_won, is_invalid, keys: (!has_failed).then_some(keys) };
        self.timetable.call_ended(id, &called, self.clock.time(now));
        Ok(())
    }

    fn bell_read(&mut self, heard: Result<Heard, StoreError>) {
        match heard {
            Ok(Heard { bell, arrived, store_time }) => {
                let has_stepped_back = self.clock.correct(arrived, &store_time);
                let now = self.clock.time(Instant::now());
                if has_stepped_back {
                    self.timetable.wake_all(now);
                }
                self.listener.heard(&bell, &mut self.timetable, now);
            }
            Err(error) => {
                if self.listener.failed(&mut self.timetable, self.clock.time(Instant::now())) {
                    telemetry::scheduler::bell_unreadable(&error.reason);
                }
            }
        }
        self.not_retired.drain(..).for_each(|key| self.timetable.put_back_unused(key));
    }

    /// Shutdown cancels runs, but not what a function does outside them. So this wait has a limit.
    async fn wait_for_calls(&mut self) {
        let calls_end = async {
            while self.calls_in_progress > 0 {
                let has_ended = matches!(self.inbox.recv().await, Some(Event::CallEnded(..)));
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

    fn spawn_for_event(&self, task: impl Future<Output = Event> + Send + 'static) {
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
            telemetry::scheduler::load(name, 0, 0);
        }
    }
}
