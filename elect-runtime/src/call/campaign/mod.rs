//! Asks the store until a call has won or lost.

mod loss;
mod needs;

use std::sync::Arc;
use std::time::Duration;

use elect_grammar::Due;
use tokio::time::{Instant, sleep_until};

use super::after::{self, LookUp};
use super::cleanup::Duty;
use super::engine::Engine;
use super::failover::{self, Replication};
use super::lease::{Lease, slept};
use super::memory::Warning;
use super::permits::Permit;
use super::rig::Force;
use super::run::current;
use super::slots::Slot;
use super::{Call, ComeBack};
use crate::client::request::{Lane, Reading, Request};
use crate::client::retry::{Backoff, Retries};
use crate::error::{Error, StoreError};
use crate::format::Stored;
use crate::outcome::{Skip, SkipReason};
use crate::record::node::Node;
use crate::record::time::{Micros, micros};
use crate::record::{Record, Writing};
use crate::rules::claim::{Caller, Claim, Event, Start, Verdict};
use crate::rules::recover::{Held, Seen};
use crate::rules::timers::Timer;
use crate::rules::{election, jumps};
use crate::telemetry::metrics;

/// How many loads a call may repeat because its runtime was blocked.
const RELOADS: u32 = 3;

pub(crate) enum Election {
    Won(Won),
    Lost {
        skip: Skip,
        come_back: ComeBack,
        /// Whether some of the call's time went on a wait for other nodes or for the store.
        has_waited: bool,
    },
}

pub(crate) struct Won {
    pub(super) call: Arc<Call>,
    pub(super) held: Arc<Held>,
    pub(super) lease: Lease,
    pub(super) reading: Box<Reading>,
    pub(super) permit: Option<Box<Permit>>,
}

pub(crate) async fn campaign(engine: &Engine, call: Arc<Call>) -> Result<Election, Error> {
    let mut campaign = Campaign::new(engine, &call);
    let election =
        match engine.forced() {
            Some(Force::Loss) => Ok(campaign
                .lose(Skip::new(SkipReason::TermOpen, Some(Node::new("rival", "rival"))), None)),
            // With no retries, so that a test on the real clock does not wait.
            Some(Force::Outage) => Err(StoreError::forced_outage().into()),
            _ => campaign.run().await,
        };
    match (&election, campaign.began.elapsed()) {
        (Ok(Election::Won(won)), took) => call.subject().won(&won.held.win, took),
        (Ok(Election::Lost { skip, .. }), took) => call.subject().skipped(skip, took),
        (Err(_), took) => metrics::election(call.label, "error", took),
    }
    election
}

struct Campaign<'a> {
    engine: &'a Engine,
    call: &'a Arc<Call>,
    began: Instant,
    /// Fixed by the first answer that was read promptly.
    start: Option<Start>,
    reloads: u32,
    timer: Option<Timer>,
    ballot: u32,
    /// The fence of the run that this call stands by for.
    watching: Option<u64>,
    polls: Backoff,
    retries: Retries,
    has_waited: bool,
    /// For how long the machine had slept before the latest request.
    slept: Duration,
    /// Whether the store may have a win for this call that is not being run.
    in_doubt: bool,
    looked_up: Option<Box<LookUp>>,
    permit: Option<Box<Permit>>,
    replication: Replication,
}

/// One request. Dropping it takes in what its swap has done, or may have, even if no answer came.
struct Attempt<'a, 'b> {
    campaign: &'b mut Campaign<'a>,
    request: Request<'a>,
    events: Vec<Event>,
}

impl<'a> Campaign<'a> {
    fn new(engine: &'a Engine, call: &'a Arc<Call>) -> Self {
        let began = Instant::now();
        Self {
            engine,
            call,
            began,
            start: None,
            reloads: 0,
            timer: None,
            ballot: fastrand::u32(..),
            watching: None,
            polls: Backoff::new(call.options.ttl),
            retries: Retries::new(&call.options),
            has_waited: false,
            slept: Duration::ZERO,
            in_doubt: false,
            looked_up: None,
            permit: None,
            replication: Replication::default(),
        }
    }

    async fn run(&mut self) -> Result<Election, Error> {
        let Self { engine, call, .. } = *self;
        // Shutdown ends a wait, but not a request: others may have lost to that one already.
        while !engine.shutdown.begun.is_cancelled() {
            let asked = Instant::now();
            let (answer, was_connecting) = self.ask().await;
            if engine.shutdown.grace_over.is_cancelled() {
                // No body could start now. A win is undone, for another node to take.
                break;
            }
            let (verdict, reading) = match answer {
                Ok(answer) => answer,
                Err(error) => {
                    engine.memory().note_trouble(asked);
                    let dialling = was_connecting.then(|| engine.client.store.connect_timeout());
                    // A standby outwaits any outage.
                    self.retries.limit =
                        self.watching.map(|_| Duration::MAX).or(call.options.retry_for);
                    let pause =
                        self.retries.after(error.cause, asked.elapsed(), dialling).ok_or(error)?;
                    self.has_waited = true;
                    self.wait(Instant::now() + pause, None).await;
                    continue;
                }
            };
            match verdict {
                // The node takes no note of such a win. If a failover loses it, its tick is still owed.
                Verdict::Won { .. } if !self.replication.is_done(engine, call, &reading).await => {
                    self.retries = Retries::new(&call.options);
                    let until = self.next_poll();
                    self.wait(until, None).await;
                    continue;
                }
                Verdict::Poll(_) => failover::explain_hold(engine, call, &reading),
                _ => {}
            }
            self.take_note_of(&reading);
            if let Some(election) = self.act_on(verdict, reading).await? {
                return Ok(election);
            }
        }
        if call.options.is_once() {
            return Err(Error::Shutdown { key: call.key().to_owned() });
        }
        Ok(self.lose(Skip::new(SkipReason::ShuttingDown, None), None))
    }

    /// Also says whether the request was still opening a connection when it ended.
    async fn ask(&mut self) -> (Result<(Verdict, Reading), StoreError>, bool) {
        let Self { engine, call, .. } = *self;
        self.slept = slept();
        // From before the load, or another call's newer fence would look like lost state.
        let seen = engine.memory().seen(call).clone();
        // A lease that may be running must not queue behind calls that have none.
        let lane = if self.in_doubt { Lane::Holder } else { Lane::Call };
        let request = call.request(lane);
        let mut attempt = Attempt { campaign: self, request, events: Vec::new() };
        let Attempt { campaign, request, events } = &mut attempt;
        let rule = |record: &mut Record, at: &Reading| campaign.decide(record, at, &seen, events);
        (engine.client.update(request, rule).await, request.is_connecting)
    }

    fn decide(
        &mut self,
        record: &mut Record,
        at: &Reading,
        seen: &Seen,
        events: &mut Vec<Event>,
    ) -> Verdict {
        let Self { engine, call, began, .. } = *self;
        events.clear();
        // If the runtime was blocked before it read the answer, the store's time in that answer is too
        // old to work out when the call began.
        let is_stale = at.arrived - at.asked > call.request(Lane::Call).patience;
        if is_stale && self.start.is_none() && record.win.is_some() && self.reloads < RELOADS {
            self.reloads += 1;
            return Verdict::Sleep(at.now);
        }
        let start = *self.start.get_or_insert_with(|| {
            if matches!(call.options.due, Due::EveryCall)
                && call.caller == Caller::Direct
                && !call.options.every_call
            {
                self.timer = engine
                    .memory()
                    .of(call)
                    .rhythm
                    .call(at.latest(began), micros(call.options.ttl));
            }
            Start { earliest: at.earliest(began), latest: at.latest(began) }
        });
        let trouble = seen.is_ahead_of(record).then(|| engine.memory().note_trouble(began));
        let claim = Claim {
            key: call.key(),
            node: &call.node,
            call: call.number,
            options: &call.options,
            caller: call.caller,
            start,
            ballot: self.ballot,
            hold_if_missing: engine.settings.hold_missing_records,
            server_since: failover::server_since(engine, at),
            watching: self.watching,
            own_runs: engine.memory().of(call).own_runs,
            timer: self.timer.filter(|_| self.watching.is_none()),
            trouble_for: trouble.map_or(0, |since| micros(began - since)),
            runner: call.runner.as_deref(),
            looked_up: self.looked_up.as_ref().map(|it| (it.tick, it.standing, &*it.key)),
            has_permit: self.permit.is_some(),
            may_start: call.slot.as_ref().is_none_or(|slot| slot.may_start()),
        };
        if let Some(rig) = engine.rig.as_ref().filter(|_| engine.forced() == Some(Force::Win)) {
            return rig.win(record, &claim, at.now);
        }
        if at.stored == Stored::Format1 {
            record.writing = Writing::Always;
        }
        let verdict = election::acquire(record, &claim, seen, at.now, events);
        // The template is not worth a write of its own.
        if record.template != call.label && *record != *at.record {
            call.label.clone_into(&mut record.template);
        }
        verdict
    }

    fn take_note_of(&mut self, reading: &Reading) {
        let (Self { engine, call, .. }, Reading { record, now, .. }) = (&*self, reading);
        engine.memory().learn(call, reading);
        if let Some(step) = jumps::ahead_by(record, Some(micros(call.options.ttl)), *now)
            && engine.memory().may_warn(call.label, Warning::Clock)
        {
            call.subject().clock_stepped_back(step);
        }
        self.retries = Retries::new(&call.options);
    }

    /// `None` if the call must ask again.
    async fn act_on(
        &mut self,
        verdict: Verdict,
        reading: Reading,
    ) -> Result<Option<Election>, Error> {
        let (call, key) = (self.call, self.call.key());
        let encloses = |fence| current().is_some_and(|run| run.is_within(key, fence));
        let enclosing_run = reading.record.win.as_ref().filter(|last| encloses(last.fence));
        // A scheduler calls again at the end of a wait, unless this call has a ballot or a run to watch.
        let may_come_back = call.caller == Caller::Scheduler
            && call.options.vote.is_none()
            && self.watching.is_none();
        let until = match verdict {
            Verdict::Won { late_by } => {
                return Ok(self.accept(reading, late_by).map(Election::Won));
            }
            Verdict::KeyIsSpent => {
                return Err(Error::invalid_job(format!(
                    "`{key}` has `once`, but has succeeded as another kind of job, so it would never run: use a new key"
                )));
            }
            // A call from inside the run that it would wait for could never end.
            _ if enclosing_run.is_some() && call.options.is_once() => {
                return Err(Error::invalid_job(format!(
                    "`{key}` runs `once`, and its body calls it again"
                )));
            }
            _ if enclosing_run.is_some() => {
                let skip =
                    Skip::new(SkipReason::Running, enclosing_run.map(|run| run.node.clone()));
                return Ok(Some(self.lose(skip, None)));
            }
            Verdict::Lost { skip, unfinished: Some(fence), .. }
                if self.engine.memory().stand_by(call, fence) =>
            {
                self.watching = Some(fence);
                call.subject().standing_by(fence, &skip);
                return Ok(None);
            }
            Verdict::Needs(need) => return Box::pin(self.meet(need, &reading)).await,
            Verdict::Lost { skip, try_at, .. } => {
                self.permit = None;
                after::ring_if_awaited(self.engine, call, &reading.record).await;
                return Ok(Some(self.lose(skip, Some((&reading, try_at)))));
            }
            Verdict::Poll(time) | Verdict::Sleep(time) if may_come_back => {
                let skip = Skip::new(SkipReason::NotDue, None);
                return Ok(Some(self.lose(skip, Some((&reading, Some(time))))));
            }
            Verdict::Poll(time) => reading.wake(time).at.min(self.next_poll()),
            Verdict::Sleep(time) => reading.wake(time).at,
        };
        self.wait(until, call.slot.as_deref()).await;
        Ok(None)
    }

    /// A win that was heard too late to start on is asked for again, which renews it.
    fn accept(&mut self, reading: Reading, late_by: Option<Micros>) -> Option<Won> {
        let (call, Record { win, plan, policy, .. }) = (self.call, &*reading.record);
        let lease = Some(Lease::new(call.options.ttl, reading.decided, self.slept))
            .filter(|it| it.is_fresh(Instant::now()))?;
        let held = Held {
            win: win.clone()?,
            plan: plan.clone(),
            policy: *policy,
            ttl: micros(call.options.ttl),
        };
        (self.in_doubt, self.watching) = (false, None);
        self.engine.memory().watch(call, held.win.fence);
        if let Some(late_by) = late_by.filter(|_| call.caller == Caller::Scheduler) {
            metrics::start_lateness(call.label, Duration::from_micros(late_by));
        }
        Some(Won {
            call: call.clone(),
            held: Arc::new(held),
            lease,
            reading: Box::new(reading),
            permit: self.permit.take(),
        })
    }

    fn next_poll(&mut self) -> Instant {
        Instant::now() + self.polls.pause()
    }

    /// Leaves `slot` to other calls meanwhile.
    async fn wait(&mut self, until: Instant, slot: Option<&Slot>) {
        if until <= Instant::now() {
            return;
        }
        // A win that may have been written still needs its permit.
        self.permit.take_if(|_| !self.in_doubt);
        self.has_waited = true;
        let wait = async {
            slot.inspect(|slot| slot.give_up());
            sleep_until(until).await;
            if let Some(slot) = slot {
                slot.take_again().await;
            }
        };
        Box::pin(self.engine.shutdown.begun.run_until_cancelled(wait)).await;
    }
}

impl Drop for Attempt<'_, '_> {
    fn drop(&mut self) {
        let (Some(writing), Campaign { engine, call, in_doubt, .. }) =
            (self.request.may_have_written, &mut *self.campaign)
        else {
            return;
        };
        *in_doubt |= writing == Writing::Lease;
        for event in &self.events {
            match event {
                Event::Dropped(ticks) => call.subject().dropped(ticks),
                Event::ScheduleChanged { from, to, due, is_conflict: false } => {
                    call.subject().schedule_changed(from, to, *due);
                }
                Event::ScheduleChanged { from, to, .. } => {
                    if engine.memory().may_warn(call.label, Warning::Conflict) {
                        call.subject().warn(format_args!(
                            "has `{to}` on this node and `{from}` on another, so it may run on both \
                             schedules: unless a deploy is under way, give every node the same one"
                        ));
                    }
                }
            }
        }
    }
}

impl Drop for Campaign<'_> {
    fn drop(&mut self) {
        let mut memory = self.engine.memory();
        memory.of(self.call).rhythm.took = micros(self.began.elapsed());
        if self.watching.is_some() {
            memory.unwatch(self.call);
        }
        drop(memory);
        if self.in_doubt {
            self.engine.cleanups.add(self.call.clone(), Duty::Undo);
        }
    }
}
