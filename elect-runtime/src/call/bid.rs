//! Puts a call's claim to a record: what the rules need to know of the call, and what they decided.

use std::time::Duration;

use tokio::time::Instant;

use super::call::Call;
use super::memory::Warning;
use super::reading::Reading;
use super::request::Decided;
use super::shared::Engine;
use crate::record::record::Record;
use crate::rules::claim::{Claim, Event, Start, Verdict};
use crate::rules::recover::Seen;
use crate::rules::{election, tally, warnings};
use crate::timing::retry;

/// How many loads a call may repeat because its runtime was blocked.
const RELOADS: u32 = 3;

pub(super) struct Bid<'a> {
    engine: &'a Engine,
    call: &'a Call,
    pub began: Instant,
    /// Fixed by the first answer that was read promptly.
    start: Option<Start>,
    reloads: u32,
    /// The time since this node's previous call.
    quiet_for: Option<Duration>,
    ballot: u32,
    pub watching: Option<u64>,
    /// What the latest decision does, which is so if its swap was written.
    pub claims_win: bool,
    pub events: Vec<Event>,
    /// Whether the latest record cannot be decided on without its history.
    pub needs_history: bool,
}

impl<'a> Bid<'a> {
    pub fn new(engine: &'a Engine, call: &'a Call) -> Self {
        let began = Instant::now();
        Self {
            engine,
            call,
            began,
            start: None,
            reloads: 0,
            quiet_for: engine.memory().calling(call, began),
            ballot: fastrand::u32(..),
            watching: None,
            claims_win: false,
            events: Vec::new(),
            needs_history: false,
        }
    }

    /// `seen` must be from before the load, or another call's newer fence would look like lost state.
    pub fn decide(&mut self, record: &mut Record, at: &Reading, seen: &Seen) -> Decided<Verdict> {
        let Self { engine, call, .. } = *self;
        self.events.clear();
        self.needs_history = tally::needs_history(record);
        if self.needs_history
            || (self.start.is_none() && record.win.is_some() && self.must_reload(at))
        {
            return Verdict::Sleep(at.now).into();
        }
        let claim = Claim {
            key: call.key(),
            node: &call.node,
            call: call.number,
            options: &call.options,
            caller: call.caller,
            start: *self.start.get_or_insert_with(|| at.start(self.began)),
            ballot: self.ballot,
            hold_if_missing: engine.settings.hold_missing_records,
            watching: self.watching,
            own_runs: engine.memory().own_runs(call),
        };
        if let Some(quiet_for) = self.quiet_for.take()
            && warnings::timers_are_staggered(record, &claim, quiet_for)
            && engine.memory().may_warn(call, Warning::Timers, at.arrived)
        {
            call.subject().timers_are_staggered();
        }
        let verdict = election::acquire(record, &claim, seen, at.now, &mut self.events);
        self.claims_win = verdict == Verdict::Won;
        Decided { value: verdict, grants_lease: self.claims_win }
    }

    /// If the runtime was blocked before it read the answer, the store's time in that answer is too
    /// old to work out when the call began.
    fn must_reload(&mut self, at: &Reading) -> bool {
        self.reloads += 1;
        at.arrived - at.asked > retry::patience(&self.call.options) && self.reloads <= RELOADS
    }
}
