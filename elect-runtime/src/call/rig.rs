//! The outcomes that a test forces on its elector.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::SystemTime;

use super::run::Run;
use crate::lock;
use crate::record::time::{Micros, store_time};
use crate::record::{Checkpoint, Record};
use crate::rules::claim::{Caller, Claim, OwnRuns, Verdict};
use crate::rules::election;
use crate::rules::recover::Seen;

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
pub(crate) struct Rig(Mutex<RigState>);

#[derive(Debug, Default)]
struct RigState {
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
}

impl Rig {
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

    pub(super) fn body_polled(&self, run: &Run) {
        let mut state = lock(&self.0);
        state.last_fence = state.last_fence.max(run.fence());
        state.runs.retain(|_, run| run.ending().is_none());
        if state.force == Some(Force::LeaseLost) {
            run.lose_lease();
        }
        state.runs.insert((run.key().to_owned(), run.fence()), run.clone());
    }

    /// Wins a record of the call's own, by a trigger.
    pub(super) fn win(&self, record: &mut Record, claim: &Claim, now: Micros) -> Verdict {
        let RigState { run, last_fence, .. } = &*lock(&self.0);
        (record.fence, record.orders.triggered) = (record.fence.max(*last_fence), Some(now));
        // A direct call would wait for a tick that is near.
        let caller = if claim.caller == Caller::Term { Caller::Term } else { Caller::Schedule };
        let claim =
            Claim { caller, own_runs: OwnRuns::default(), may_start: true, ..claim.clone() };
        let verdict = election::acquire(record, &claim, &Seen::default(), now, &mut Vec::new());
        if let Some(win) = &mut record.win {
            win.tick = run.tick.or(win.tick);
            win.earlier_attempts = run.attempt.map_or(0, |attempt| attempt.saturating_sub(1));
            let (fence, tick) = (win.fence, win.tick);
            record.checkpoint = run.checkpoint.clone().map(|text| Checkpoint { text, fence, tick });
            record.tally.last_success = run.last_success;
        }
        verdict
    }
}
