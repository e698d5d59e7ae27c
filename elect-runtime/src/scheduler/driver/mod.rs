//! Runs a [`Timetable`] on tokio: it starts the calls that are due, and feeds back what they show.

mod calls;
mod roster;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::clock::Clock;
use super::entry::Urge;
use super::faults::Faults;
use super::group::Group;
use super::list::{EntryFunction, List, ListChange, Subscription};
use super::marks;
use super::queue::{Id, Key, Line};
use super::seat::{Renewed, Seat};
use super::timetable::Timetable;
use super::watch::{FunctionWatch, ListWatch};
use crate::call::engine::Engine;
use crate::call::pass::Passed;
use crate::client::request::Reading;
use crate::elector::RELEASE_ALLOWANCE;
use crate::error::{Error, StoreError};
use crate::record::time::{MINUTE, Micros, micros};
use crate::telemetry;

/// The group of the entries that belong to no list. It has slots for all of them.
const JOBS: usize = 0;

/// What the driver's tasks tell it. Sending fails only once the driver is gone.
enum Feedback {
    ListRead(usize, Result<ListChange, String>),
    NewJob(Id, Option<(Key, u64)>),
    Awaits(Id, u32),
    OwnRing(u32),
    CallEnded(Id, Passed),
    Dismissed(Key),
    Renewed(Result<(Renewed, Reading), StoreError>),
    NotRetired(Vec<Key>),
}

pub(super) struct Driver {
    engine: Arc<Engine>,
    timetable: Timetable<EntryFunction>,
    clock: Clock,
    seat: Seat,
    /// How long after a change some nodes may still have the list from before it.
    refresh: Micros,
    groups: Vec<Group>,
    /// One for each group but the first.
    lists: Vec<ListWatch>,
    /// One for each list, and then one for each `job`.
    functions: Vec<FunctionWatch>,
    faults: Faults,
    slot_given_up: Arc<Notify>,
    /// These are tried again after the next reading of the bell.
    not_retired: Vec<Key>,
    events: UnboundedSender<Feedback>,
    inbox: UnboundedReceiver<Feedback>,
    /// Ends every task when the driver is dropped.
    dropped: CancellationToken,
}

impl Driver {
    pub fn new(
        engine: Arc<Engine>,
        jobs: Vec<(&'static str, EntryFunction)>,
        lists: Vec<List>,
        concurrency: usize,
        refresh: Duration,
    ) -> Self {
        let (slot_given_up, (events, inbox)) = (Arc::new(Notify::new()), unbounded_channel());
        let (group, seat) =
            (|name, count| Group::new(name, count, &slot_given_up), Seat::new(fastrand::u32(..)));
        let mut groups = vec![group("job", usize::MAX)];
        groups.extend(lists.iter().map(|list| group(list.name, concurrency)));
        let names = lists.iter().map(|list| list.name).chain(jobs.iter().map(|(name, _)| *name));
        let mut driver = Self {
            engine,
            timetable: Timetable::new(groups.len(), seat.number, fastrand::Rng::new()),
            clock: Clock::new(Instant::now()),
            seat,
            refresh: micros(refresh).min(5 * MINUTE),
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
            not_retired: Vec::new(),
            events,
            inbox,
            dropped: CancellationToken::new(),
        };
        for (serial, (_, job)) in (0..).zip(jobs) {
            driver.timetable.add(Id::new(JOBS, &serial, serial), job);
        }
        for (group, list) in (JOBS + 1..).zip(lists) {
            let events = driver.events.clone();
            let tell = Box::new(move |read| _ = events.send(Feedback::ListRead(group, read)));
            driver.spawn((list.follow)(Subscription { group, refresh, tell }));
        }
        driver
    }

    pub async fn run(mut self) -> Result<(), Error> {
        let shutdown = self.engine.shutdown.begun.clone();
        let mut own_rings = self.engine.own_rings.subscribe();
        while !shutdown.is_cancelled() {
            let alarm = self.start_what_is_due(self.clock.time(Instant::now()));
            let alarm = alarm.map(|time| self.clock.moment(time));
            let event = tokio::select! {
                biased;
                event = self.inbox.recv() => event,
                tone = own_rings.recv() => tone.ok().map(Feedback::OwnRing),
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
        let (engine, seat) = (self.engine.clone(), self.seat.number);
        // After a failure the seat runs out by itself.
        _ = tokio::join!(
            timeout(RELEASE_ALLOWANCE, marks::leave_roster(&engine, seat)),
            self.wait_for_calls()
        );
        Ok(())
    }

    /// Returns when something more will be due, unless that depends on an event.
    fn start_what_is_due(&mut self, now: Micros) -> Option<Micros> {
        let mut alarm = None;
        for number in 0..if self.seat.has_tried() { self.groups.len() } else { 0 } {
            while self.start_call(number, now).is_some() {}
            let (group, roll) = (&self.groups[number], &self.timetable.groups[number]);
            let wake = roll.queue.first_wake(Line::ToRead).filter(|_| !group.is_full());
            alarm = alarm.into_iter().chain(wake).min();
            telemetry::metrics::scheduler_load(group.name, roll.entries, group.slots.busy());
        }
        self.retire_unused_keys();
        self.tell_faults(now);
        let mut groups = self.groups.iter().zip(&self.timetable.groups);
        let has_news = groups.any(|(group, roll)| group.has_news(roll, self.seat.period(), now));
        if self.seat.next_renewal(has_news).is_some_and(|due| due <= now) {
            self.renew_seat(now);
        }
        [alarm, self.faults.next_look(), self.seat.next_renewal(has_news)]
            .into_iter()
            .flatten()
            .min()
    }

    fn tell_faults(&mut self, now: Micros) {
        for (key, reason) in self.faults.take_due(now) {
            let (engine, events) = (self.engine.clone(), self.events.clone());
            // After a failure it is told again in a minute, or its record expires.
            self.spawn(async move {
                if let Ok(true) = marks::fault(&engine, &key, reason.as_deref()).await {
                    _ = events.send(Feedback::Dismissed(key));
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
            self.spawn_for_event(async move {
                Feedback::NotRetired(marks::retire(&engine, keys).await)
            });
        }
    }

    fn take_in(&mut self, event: Feedback) -> Result<(), Error> {
        let now = self.clock.time(Instant::now());
        match event {
            Feedback::ListRead(group, Ok(change)) => self.list_read(group, change, now),
            Feedback::ListRead(group, Err(error)) => self.lists[group - 1].failed(
                &self.engine.error_to_store(&error),
                &mut self.faults,
                now,
            ),
            Feedback::NewJob(id, job) => {
                self.timetable.calls_job(id, job);
                self.functions[function_of(id, self.lists.len())]
                    .reached_a_job(id, &mut self.faults);
            }
            Feedback::Awaits(id, tone) => self.timetable.awaits(id, tone),
            Feedback::OwnRing(tone) => self.timetable.hear(tone, Urge::OwnOrder),
            Feedback::CallEnded(id, passed) => self.call_ended(id, &passed)?,
            Feedback::Dismissed(key) => {
                for (list, group) in self.lists.iter().zip(&mut self.timetable.groups[1..]) {
                    group.keeps_keys &= list.emptied != key;
                }
            }
            Feedback::Renewed(answer) => self.seat_renewed(answer),
            Feedback::NotRetired(keys) => self.not_retired.extend(keys),
        }
        Ok(())
    }

    fn list_read(&mut self, group: usize, change: ListChange, now: Micros) {
        if let Some(may_retire) = self.lists[group - 1].read(&change, &mut self.faults, now) {
            self.timetable.groups[group].keeps_keys = !may_retire;
        }
        for (id, function) in change.added {
            self.timetable.add(id, function);
        }
        for id in change.removed {
            self.timetable.remove(id);
            self.functions[group - 1].complain(id, None, &mut self.faults, now);
        }
    }

    /// Shutdown cancels runs, but not what a function does outside them. So this wait has a limit.
    async fn wait_for_calls(&mut self) {
        let calls_end = async {
            while self.groups.iter().any(|group| !group.calls.is_empty()) {
                if let Some(Feedback::CallEnded(id, _)) = self.inbox.recv().await {
                    self.groups[id.group].calls.remove(&id);
                }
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

    fn spawn_for_event(&self, task: impl Future<Output = Feedback> + Send + 'static) {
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
