//! Stands between a call and the engine, and gives it the outcome that a test has forced.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::SystemTime;

use crate::call::call::Call;
use crate::call::campaign::{self, Decision, Won};
use crate::call::reading::Reading;
use crate::call::request::Lane;
use crate::call::run::{Run, current};
use crate::call::shared::Engine;
use crate::error::{Cause, Error, StoreError};
use crate::lock;
use crate::record::caller::Caller;
use crate::record::node::Node;
use crate::record::record::{Checkpoint, Record};
use crate::record::skip::{Skip, SkipReason};
use crate::record::time::{Micros, store_time};
use crate::rules::claim::{Claim, OwnRuns};
use crate::rules::election;
use crate::rules::recover::Seen;

static RIGS: Mutex<Vec<(Node, Weak<Rig>)>> = Mutex::new(Vec::new());
/// Spares a program that is not a test the lock.
static EVER_RIGGED: AtomicBool = AtomicBool::new(false);

/// What [`Guard::force`](crate::testing::Guard::force) can make happen. See the [module](crate::testing) for an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Force {
    /// Every call wins at once, whatever the rules say. History does not record these runs.
    Win,
    /// Every call loses to a node named `rival`.
    Loss,
    /// The store is out of reach: calls fail at once, and runs lose their lease as it runs out.
    Outage,
    /// Runs in progress lose their lease now, and later ones where they first wait or return.
    LeaseLost,
}

/// What a forced run's body is told. See [`Guard::force_run`](crate::testing::Guard::force_run).
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ForcedRun {
    tick: Option<Micros>,
    attempt: Option<u32>,
    checkpoint: Option<String>,
    last_success: Option<Micros>,
}

/// What is forced on one node.
#[derive(Debug, Default)]
pub(crate) struct Rig(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    force: Option<Force>,
    run: ForcedRun,
    runs: HashMap<(String, u64), Run>,
    last_fence: u64,
}

impl ForcedRun {
    /// A first attempt, at the latest tick if the job has ticks.
    pub fn new() -> Self {
        Self::default()
    }

    /// What [`Run::tick`] gives.
    pub fn tick(self, tick: SystemTime) -> Self {
        Self { tick: Some(store_time(tick)), ..self }
    }

    /// What [`Run::attempt`] gives.
    pub fn attempt(self, attempt: u32) -> Self {
        Self { attempt: Some(attempt), ..self }
    }

    /// What [`Run::last_checkpoint`] gives.
    pub fn checkpoint(self, text: impl Into<String>) -> Self {
        Self { checkpoint: Some(text.into()), ..self }
    }

    /// What [`Run::last_success`] gives.
    pub fn last_success(self, time: SystemTime) -> Self {
        Self { last_success: Some(store_time(time)), ..self }
    }

    fn apply(&self, record: &mut Record) {
        let Some(win) = &mut record.win else { return };
        (win.tick, win.attempt) = (self.tick.or(win.tick), self.attempt.unwrap_or(win.attempt));
        let (fence, tick) = (win.fence, win.tick);
        record.checkpoint = self.checkpoint.clone().map(|text| Checkpoint { fence, tick, text });
        record.tally.last_success = self.last_success;
    }
}

impl Rig {
    pub fn attach(self: &Arc<Self>, node: &Node) {
        EVER_RIGGED.store(true, Ordering::Release);
        let mut rigs = lock(&RIGS);
        rigs.retain(|(_, rig)| rig.strong_count() > 0);
        rigs.push((node.clone(), Arc::downgrade(self)));
    }

    pub fn of(engine: &Engine) -> Option<Arc<Self>> {
        EVER_RIGGED.load(Ordering::Acquire).then_some(())?;
        lock(&RIGS).iter().find(|(node, _)| *node == engine.settings.node)?.1.upgrade()
    }

    pub fn force(&self) -> Option<Force> {
        lock(&self.0).force
    }

    pub fn set(&self, force: Option<Force>, run: ForcedRun) {
        let mut state = lock(&self.0);
        (state.force, state.run) = (force, run);
        if force == Some(Force::LeaseLost) {
            state.runs.values().for_each(Run::lose_lease);
        }
    }

    /// To be called from the body, after each poll.
    pub fn body_polled(&self) {
        let (Some(run), mut state) = (current(), lock(&self.0)) else { return };
        state.last_fence = state.last_fence.max(run.fence());
        state.runs.retain(|_, run| run.ending().is_none());
        if state.force == Some(Force::LeaseLost) {
            run.lose_lease();
        }
        state.runs.insert((run.key().to_owned(), run.fence()), run);
    }

    /// Wins a record of the call's own, with a trigger.
    async fn win(&self, engine: &Engine, call: &Call) -> Result<Decision, Error> {
        let name = format!("forced:{}:{}", call.number, call.key());
        let call = Arc::new(Call { name, ..call.clone() });
        let win = |record: &mut Record, at: &Reading| {
            let state = lock(&self.0);
            (record.fence, record.orders.triggered) = (state.last_fence, Some(at.now));
            let claim = Claim {
                key: call.key(),
                node: &call.node,
                call: call.number,
                options: &call.options,
                // Such a call waits for no tick.
                caller: if call.caller == Caller::Term { Caller::Term } else { Caller::Schedule },
                start: at.start(at.asked),
                ballot: 0,
                hold_if_missing: false,
                watching: None,
                own_runs: OwnRuns::default(),
            };
            election::acquire(record, &claim, &Seen::default(), at.now, &mut Vec::new());
            state.run.apply(record);
            ().into()
        };
        let settled = engine.client.update::<()>(&mut call.request(Lane::Call), win).await?;
        let won = Won::new(call, settled.reading, settled.asked);
        won.map(Decision::Won).ok_or_else(|| outage().into())
    }
}

/// The engine's election, unless a test has forced the outcome.
pub(crate) async fn campaign(engine: &Engine, call: &Arc<Call>) -> (Result<Decision, Error>, bool) {
    let rig = Rig::of(engine).filter(|_| !engine.shutdown.begun.is_cancelled());
    let decision = match rig.as_ref().and_then(|rig| Some((rig, rig.force()?))) {
        Some((rig, Force::Win)) => Box::pin(rig.win(engine, call)).await,
        Some((_, Force::Loss)) => {
            Ok(Decision::lost(Skip::new(SkipReason::TermOpen, Some(Node::new("rival", "rival")))))
        }
        // With no retries, so that a test on the real clock does not wait.
        Some((_, Force::Outage)) => Err(outage().into()),
        _ => return campaign::campaign(engine, call).await,
    };
    campaign::report(call, &decision, std::time::Duration::ZERO);
    (decision, false)
}

pub(crate) fn outage() -> StoreError {
    StoreError::new(Cause::Unreachable, "the test forced an outage")
}
