//! Runs a [`Timetable`] on tokio: it starts the calls that are due, and feeds back what they show.

use std::sync::Arc;
use std::time::Duration;

use elect_grammar::{DEFAULT_TTL, key};
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::faults::{Faults, REPEAT};
use super::list::{Function, List, ListChange, Subscription};
use super::listener::{Clock, Listener};
use super::marks;
use super::queue::{Id, Key};
use super::timetable::{Called, Timetable};
use super::watch::{FunctionWatch, ListWatch};
use crate::call::engine::Engine;
use crate::call::pass::{EntryCall, Fate, Pass, Passed};
use crate::call::slots::{Slot, Slots};
use crate::client::request::Reading;
use crate::elector::RELEASE_ALLOWANCE;
use crate::error::{Error, StoreError};
use crate::record::time::Micros;
use crate::telemetry;

/// The group of the entries that belong to no list. It has slots for all of them.
const JOBS: usize = 0;

/// What the driver's tasks tell it. Sending fails only once the driver is gone.
enum News {
    ListRead(usize, Result<ListChange, String>),
    NewKey(Id, Option<Key>),
    CallEnded(Id, Arc<Slot>, Passed),
    Dismissed(Key),
    BellRead(Result<Reading, StoreError>),
    NotRetired(Vec<Key>),
}

struct Group {
    name: &'static str,
    slots: Slots,
    /// For first calls while `slots` are all taken. With no record, an item's first tick would be lost.
    slots_to_look: Slots,
}

pub(super) struct Driver {
    engine: Arc<Engine>,
    timetable: Timetable<Function>,
    clock: Clock,
    listener: Listener,
    groups: Vec<Group>,
    /// One for each group but the first.
    lists: Vec<ListWatch>,
    /// One for each list, and then one for each `job`.
    functions: Vec<FunctionWatch>,
    faults: Faults,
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
        jobs: Vec<(&'static str, Function)>,
        lists: Vec<List>,
        concurrency: usize,
        refresh: Duration,
    ) -> Self {
        let (slot_given_up, (events, inbox)) = (Arc::new(Notify::new()), unbounded_channel());
        let group = |name, count| {
            let slots = |may_start| Slots::new(count, may_start, slot_given_up.clone());
            Group { name, slots: slots(true), slots_to_look: slots(false) }
        };
        let mut groups = vec![group("job", usize::MAX)];
        groups.extend(lists.iter().map(|list| group(list.name, concurrency)));
        let names = lists.iter().map(|list| list.name).chain(jobs.iter().map(|(name, _)| *name));
        let mut driver = Self {
            engine,
            timetable: Timetable::new(groups.len(), fastrand::Rng::new()),
            clock: Clock::new(Instant::now()),
            listener: Listener::default(),
            groups,
            lists: (1..)
                .zip(&lists)
                .map(|(number, list)| ListWatch::new(list.reader, number))
                .collect(),
            functions: (1..)
                .zip(names)
                .map(|(number, name)| FunctionWatch::new(name, number))
                .collect(),
            faults: Faults::default(),
            slot_given_up,
            calls_in_progress: 0,
            not_retired: Vec::new(),
            events,
            inbox,
            dropped: CancellationToken::new(),
        };
        for (serial, (_, job)) in (0..).zip(jobs) {
            driver.timetable.add(Id::new(JOBS, &serial, serial), job, 0);
        }
        for (group, list) in (JOBS + 1..).zip(lists) {
            let events = driver.events.clone();
            let tell = Box::new(move |read| _ = events.send(News::ListRead(group, read)));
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
            let Group { name, slots, .. } = &self.groups[group];
            let wake = self.timetable.next_wake(group).filter(|_| slots.busy() < slots.count);
            alarm = alarm.into_iter().chain(wake.map(|wake| self.clock.moment(wake))).min();
            telemetry::metrics::scheduler_load(
                name,
                self.timetable.groups[group].entries,
                slots.busy(),
            );
        }
        self.retire_unused_keys();
        self.tell_faults(self.clock.time(now));
        alarm.into_iter().chain(self.faults.next_look().map(|time| self.clock.moment(time))).min()
    }

    /// `None` if the group has no free slot, or no entry that is due.
    fn start_call(&mut self, group: usize, now: Instant) -> Option<()> {
        let (Group { slots, slots_to_look, .. }, now) = (&self.groups[group], self.clock.time(now));
        let (slot, (id, entry)) = match slots.try_take() {
            Some(slot) => (slot, self.timetable.begin_call(group, now)?),
            None => (slots_to_look.try_take()?, self.timetable.begin_first_call(group)?),
        };
        let watch = &self.functions[function_of(id, self.lists.len())];
        if !entry.has_reached_a_job && !entry.has_failed {
            watch.reached_no_job(id, "its call has not ended", &mut self.faults, now);
        }
        let (function, known_keys) = (entry.function.clone(), entry.keys.clone());
        let (events, slot) = (self.events.clone(), Arc::new(slot));
        let on_key = Box::new(move |key: Option<&str>| {
            if !known_keys.iter().any(|known| Some(&**known) == key) {
                _ = events.send(News::NewKey(id, key.map(Key::from)));
            }
        });
        let call = EntryCall {
            slot: slot.clone(),
            on_key,
            has_failed: entry.has_failed,
            function: watch.name,
        };
        let pass = Pass::make(Some(self.engine.clone()), Some(call), move || function());
        self.calls_in_progress += 1;
        self.spawn_for_event(async move {
            let mut passed = pass.await;
            if id.group != JOBS && marks::invalid_job(&passed).await.is_err() {
                passed.wake = Some((Instant::now() + DEFAULT_TTL).into());
            }
            News::CallEnded(id, slot, passed)
        });
        Some(())
    }

    fn tell_faults(&mut self, now: Micros) {
        for (key, reason) in self.faults.take_due(now) {
            let (engine, events) = (self.engine.clone(), self.events.clone());
            // After a failure it is told again in a minute, or its record expires.
            self.spawn(async move {
                if let Ok(true) = marks::fault(&engine, &key, reason.as_deref()).await {
                    _ = events.send(News::Dismissed(key));
                }
            });
        }
    }

    fn retire_unused_keys(&mut self) {
        let keys = self.timetable.take_unused_keys();
        if !keys.is_empty() {
            for key in &keys {
                self.engine.stop_keeping(key);
            }
            let engine = self.engine.clone();
            self.spawn_for_event(
                async move { News::NotRetired(marks::retire(&engine, keys).await) },
            );
        }
    }

    fn take_in(&mut self, event: News) -> Result<(), Error> {
        let now = self.clock.time(Instant::now());
        match event {
            News::ListRead(group, Ok(change)) => self.list_read(group, change, now),
            News::ListRead(group, Err(error)) => self.lists[group - 1].failed(
                &self.engine.error_to_store(&error),
                &mut self.faults,
                now,
            ),
            News::NewKey(id, key) => {
                self.timetable.calls_key(id, key);
                self.functions[function_of(id, self.lists.len())]
                    .reached_a_job(id, &mut self.faults);
            }
            News::CallEnded(id, slot, passed) => {
                slot.free();
                self.call_ended(id, &passed)?;
            }
            News::Dismissed(key) => {
                for (list, group) in self.lists.iter().zip(&mut self.timetable.groups[1..]) {
                    group.keeps_keys &= list.emptied != key;
                }
            }
            News::BellRead(heard) => self.bell_read(heard),
            News::NotRetired(keys) => self.not_retired.extend(keys),
        }
        Ok(())
    }

    fn list_read(&mut self, group: usize, change: ListChange, now: Micros) {
        if let Some(may_retire) = self.lists[group - 1].read(&change, &mut self.faults, now) {
            self.timetable.groups[group].keeps_keys = !may_retire;
        }
        for (id, function) in change.added {
            self.timetable.add(id, function, now);
        }
        for id in change.removed {
            self.timetable.remove(id);
            self.functions[group - 1].mend(id, &mut self.faults);
        }
    }

    fn call_ended(&mut self, id: Id, passed: &Passed) -> Result<(), Error> {
        self.calls_in_progress -= 1;
        let (now, watch) = (Instant::now(), &self.functions[function_of(id, self.lists.len())]);
        let (time, reports) = (self.clock.time(now), &passed.reports);
        let shared = self.timetable.shared_key(id).map(|key| {
            Error::invalid_job(format!(
                "`{}` has the key `{key}`, as another entry has: give each its own",
                watch.name
            ))
        });
        if let Some(error) = passed
            .invalid()
            .map(|(_, error)| error)
            .or(shared.as_ref())
            .filter(|_| id.group == JOBS)
        {
            return Err(error.clone());
        }
        if let Some(error) = &passed.error
            && self.timetable.entry(id).is_some_and(|it| !it.has_failed)
        {
            telemetry::function_failed(watch.name, error);
        }
        self.listener.met_ttl(reports.iter().filter_map(|it| it.ttl).min());
        let wake = passed.wake.map(|wake| self.clock.wake_time(wake, now));
        let called = Called {
            // Only another call shows that a key is shared no more.
            wake: wake.into_iter().chain(shared.as_ref().map(|_| time + REPEAT)).min(),
            has_won: reports.iter().any(|it| matches!(it.fate, Fate::Succeeded | Fate::Ran)),
            has_failed: passed.error.is_some() || passed.invalid().is_some(),
            keys: (!passed.is_partial).then(|| reports.iter().map(|it| &*it.key).collect()),
        };
        self.timetable.call_ended(id, &called, time);

        // A job whose key is valid shows its fault in its own record.
        let unmarked =
            passed.invalid().filter(|(report, _)| key::check_finished(&report.key).is_err());
        match (
            self.timetable.entry(id),
            unmarked.map(|(_, error)| error).or(shared.as_ref()),
            &passed.error,
        ) {
            (Some(_), Some(error), _) => {
                watch.is_invalid(id, error.to_string(), &mut self.faults, time);
            }
            (Some(entry), None, Some(error)) if !entry.has_reached_a_job => {
                watch.reached_no_job(
                    id,
                    &self.engine.error_to_store(error),
                    &mut self.faults,
                    time,
                );
            }
            (Some(entry), None, None) if !entry.has_reached_a_job => {
                watch.left_out(
                    id,
                    id.group == JOBS || self.timetable.knows_all_entries(),
                    &mut self.faults,
                    time,
                );
            }
            _ => watch.mend(id, &mut self.faults),
        }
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
                self.listener.heard(
                    reading.record.bell.as_deref(),
                    &mut self.timetable,
                    &mut self.faults,
                    now,
                );
            }
            Err(error) => {
                if self.listener.failed(&mut self.timetable, self.clock.time(Instant::now())) {
                    telemetry::bell_unreadable(&error.reason);
                }
            }
        }
        self.not_retired.drain(..).for_each(|key| self.timetable.note_if_unused(key, JOBS));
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
        for Group { name, .. } in &self.groups {
            telemetry::metrics::scheduler_load(name, 0, 0);
        }
    }
}

/// The place of an entry's function among the driver's.
fn function_of(id: Id, lists: usize) -> usize {
    if id.group == JOBS { lists + id.serial } else { id.group - 1 }
}
