//! Asks the store until a call has won or lost.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::bid::Bid;
use super::call::Call;
use super::cleanup::Duty;
use super::reading::Reading;
use super::request::{Lane, Request, Settled};
use super::run::current;
use super::shared::Engine;
use super::slots::Slot;
use super::warn;
use crate::error::{Error, StoreError};
use crate::record::caller::Caller;
use crate::record::kind;
use crate::record::record::Record;
use crate::record::skip::{Skip, SkipReason};
use crate::record::time::{Micros, micros};
use crate::rules::claim::Verdict;
use crate::rules::next_run;
use crate::rules::recover::Held;
use crate::timing::backoff::Backoff;
use crate::timing::lease::Lease;
use crate::timing::pace::{self, Wake};
use crate::timing::retry::{Retries, Try};

pub(crate) enum Decision {
    Won(Won),
    Lost {
        skip: Skip,
        /// When another call could fare better, if that is known.
        try_at: Option<Wake>,
        /// When a scheduled job that is running or paused may next fall due.
        next_tick: Option<Wake>,
    },
}

impl Decision {
    pub fn lost(skip: Skip) -> Self {
        Self::Lost { skip, try_at: None, next_tick: None }
    }
}

pub(crate) struct Won {
    pub call: Arc<Call>,
    pub(super) held: Arc<Held>,
    pub(super) lease: Lease,
    pub(super) reading: Box<Reading>,
}

impl Won {
    /// For the latest win of a record that was asked for at `asked`.
    pub fn new(call: Arc<Call>, reading: Reading, asked: Instant) -> Option<Self> {
        let (Record { win, plan, policy, .. }, ttl) = (&*reading.record, call.options.ttl);
        let held =
            Held { win: win.clone()?, plan: plan.clone(), policy: *policy, ttl: micros(ttl) };
        Some(Self {
            call,
            held: Arc::new(held),
            lease: Lease::new(ttl, asked),
            reading: Box::new(reading),
        })
    }
}

/// Also says whether the call had to wait for another node or for the store.
pub(crate) async fn campaign(engine: &Engine, call: &Arc<Call>) -> (Result<Decision, Error>, bool) {
    let mut campaign = Campaign::new(engine, call);
    let decision = campaign.decide().await;
    report(call, &decision, campaign.bid.began.elapsed());
    (decision, campaign.has_waited)
}

pub(crate) fn report(call: &Call, decision: &Result<Decision, Error>, took: Duration) {
    match decision {
        Ok(Decision::Won(won)) => call.subject().won(&won.held.win, took),
        Ok(Decision::Lost { skip, .. }) => call.subject().skipped(skip, took),
        Err(_) => call.subject().undecided(took),
    }
}

struct Campaign<'a> {
    engine: &'a Engine,
    call: &'a Arc<Call>,
    request: Request<'a>,
    bid: Bid<'a>,
    polls: Backoff,
    retries: Retries,
    has_waited: bool,
    /// When the record said that a scheduler's run was due, for the metric of lateness.
    due: Option<Micros>,
    /// Whether the store may have a win for this call that is not being run.
    in_doubt: bool,
}

enum Step {
    Done(Decision),
    /// After a failure, or at once.
    AskAt(Instant),
    /// The rule has told the call to wait until then.
    Wait(Instant),
}

impl<'a> Campaign<'a> {
    fn new(engine: &'a Engine, call: &'a Arc<Call>) -> Self {
        let history = kind::waits_for_success(&call.options);
        Self {
            engine,
            call,
            request: Request { history, ..call.request(Lane::Call) },
            bid: Bid::new(engine, call),
            polls: Backoff::new(call.options.ttl),
            retries: Retries::new(&call.options),
            has_waited: false,
            due: None,
            in_doubt: false,
        }
    }

    async fn decide(&mut self) -> Result<Decision, Error> {
        let shutdown = &self.engine.shutdown;
        // Shutdown ends a wait, but not a request: others may have lost to that one already.
        while !shutdown.begun.is_cancelled() {
            let asked = Instant::now();
            let seen = self.engine.memory().seen(self.call, asked);
            let decide = |record: &mut Record, at: &Reading| {
                if cfg!(feature = "metrics") && self.call.slot.is_some() && !self.in_doubt {
                    self.due = next_run::due(record, at.now);
                }
                self.bid.decide(record, at, &seen)
            };
            let answer = self.engine.client.update(&mut self.request, decide).await;
            self.account_for_swap();
            if shutdown.grace_over.is_cancelled() {
                // No body could start now. A win is undone, for another node to take.
                break;
            }
            let step = match answer {
                Ok(_) if self.bid.needs_history => {
                    self.request.history = true;
                    continue;
                }
                Ok(settled) => self.hear(settled)?,
                Err(error) => self.retry(error, asked)?,
            };
            match step {
                Step::Done(decision) => return Ok(decision),
                Step::AskAt(moment) | Step::Wait(moment) if moment <= Instant::now() => {}
                Step::AskAt(moment) => self.wait(moment, None).await,
                Step::Wait(moment) => self.wait(moment, self.call.slot.as_deref()).await,
            }
        }
        if kind::waits_for_success(&self.call.options) {
            return Err(Error::Shutdown { key: self.call.key().to_owned() });
        }
        Ok(Decision::lost(Skip::SHUTTING_DOWN))
    }

    /// Leaves `slot` to other calls meanwhile.
    async fn wait(&mut self, until: Instant, slot: Option<&Slot>) {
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

    /// Takes in what the last swap has done, or may have.
    fn account_for_swap(&mut self) {
        let events = std::mem::take(&mut self.bid.events);
        if std::mem::take(&mut self.request.trace.may_have_written) {
            if self.bid.claims_win {
                // Its lease is running, so it must not queue behind calls that have none.
                (self.in_doubt, self.request.lane) = (true, Lane::Holder);
            }
            for event in &events {
                warn::of_event(self.engine, self.call, event);
            }
        }
    }

    fn hear(&mut self, settled: Settled<Verdict>) -> Result<Step, Error> {
        let Settled { value: verdict, reading, asked } = settled;
        let (call, now) = (self.call, Instant::now());
        self.retries = Retries::new(&call.options);
        self.engine.memory().learn(call, &reading, now);
        warn::of_record(self.engine, call, &reading);
        if let Some(step) = self.refuse_to_wait_for_itself(&reading, &verdict)? {
            return Ok(step);
        }
        Ok(match verdict {
            Verdict::Won => self.accept(Won::new(call.clone(), reading, asked), now),
            Verdict::Lost { skip, unfinished: Some(fence), .. }
                if self.engine.memory().stand_by(call, fence) =>
            {
                self.bid.watching = Some(fence);
                call.subject().standing_by(fence, &skip);
                Step::AskAt(now)
            }
            Verdict::Lost { skip, try_at, .. } => self.lose(skip, try_at, &reading),
            Verdict::Poll(time) | Verdict::Sleep(time) if self.may_come_back() => {
                self.lose(Skip::new(SkipReason::NotDue, None), Some(time), &reading)
            }
            Verdict::Poll(time) => Step::Wait(reading.moment(time).min(now + self.polls.pause())),
            Verdict::Sleep(time) => Step::Wait(reading.moment(time)),
        })
    }

    /// A scheduler calls again at the end of a wait, unless this call has a ballot or a run to watch.
    fn may_come_back(&self) -> bool {
        self.call.slot.is_some() && self.call.options.vote.is_none() && self.bid.watching.is_none()
    }

    fn lose(&self, skip: Skip, try_at: Option<Micros>, reading: &Reading) -> Step {
        let wants_tick = self.call.caller == Caller::Schedule
            && matches!(skip.reason(), SkipReason::Running | SkipReason::Paused);
        let next_tick = wants_tick.then(|| pace::next_tick(&self.call.options, reading.now));
        let wake = |time| reading.wake(time);
        let (try_at, next_tick) = (try_at.map(wake), next_tick.flatten().map(wake));
        Step::Done(Decision::Lost { skip, try_at, next_tick })
    }

    /// A call from inside the run that it would wait for could never end.
    fn refuse_to_wait_for_itself(
        &self,
        reading: &Reading,
        verdict: &Verdict,
    ) -> Result<Option<Step>, Error> {
        let key = self.call.key();
        let encloses = |fence| current().is_some_and(|run| run.is_within(key, fence));
        let last = reading.record.win.as_ref().filter(|_| *verdict != Verdict::Won);
        let Some(last) = last.filter(|last| encloses(last.fence)) else { return Ok(None) };
        if kind::waits_for_success(&self.call.options) {
            return Err(Error::invalid_job(format!(
                "`{key}` runs `once`, and its body calls it again"
            )));
        }
        let skip = Skip::new(SkipReason::Running, Some(last.node.clone()));
        Ok(Some(Step::Done(Decision::lost(skip))))
    }

    fn accept(&mut self, won: Option<Won>, now: Instant) -> Step {
        // A win that was heard too late to start on is asked for again, which renews it.
        let Some(won) = won.filter(|won| won.lease.is_fresh(now)) else { return Step::AskAt(now) };
        (self.in_doubt, self.bid.watching) = (false, None);
        self.engine.memory().watch(self.call, won.held.win.fence);
        if let Some(due) = self.due {
            let lateness = won.held.win.at.saturating_sub(due);
            self.call.subject().started_late(Duration::from_micros(lateness));
        }
        Step::Done(Decision::Won(won))
    }

    fn retry(&mut self, error: StoreError, asked: Instant) -> Result<Step, Error> {
        let connecting = self.request.trace.is_connecting;
        let failed = Try { cause: error.cause, took: asked.elapsed(), connecting };
        self.retries.connect_timeout = self.engine.client.store.connect_timeout();
        let pause = self.retries.after(failed, &self.call.options, self.bid.watching.is_some());
        self.has_waited = true;
        Ok(Step::AskAt(Instant::now() + pause.ok_or(error)?))
    }
}

impl Drop for Campaign<'_> {
    fn drop(&mut self) {
        self.account_for_swap();
        let mut memory = self.engine.memory();
        memory.calling(self.call, Instant::now());
        if self.bid.watching.is_some() {
            memory.unwatch(self.call);
        }
        drop(memory);
        if self.in_doubt {
            self.engine.cleanups.add(self.call.clone(), Duty::Undo);
        }
    }
}
