//! What a node asks of a store, and what the store answers.

use std::time::Duration;

use crate::{Ending, Error, Node, Skip};

/// A span of time, or an instant on the store's clock since the Unix epoch. Lua counts these exactly.
pub(crate) type Micros = u64;

pub(crate) fn micros(duration: Duration) -> Micros {
    duration.as_micros().try_into().unwrap_or(Micros::MAX)
}

/// One atomic change to a job's record. Each is safe to repeat.
#[derive(Debug, Clone)]
pub(crate) enum Operation {
    Acquire(Claim),
    /// Carries the whole win, so that it can restore a record that the store has lost.
    Renew {
        win: Win,
        ttl: Micros,
    },
    /// Restores as a renewal does. `age` is the time since the body ended.
    Release {
        win: Win,
        ttl: Micros,
        ending: Ending,
        age: Micros,
    },
    /// Takes back a win that its caller never used.
    Undo {
        node: Node,
        attempt: u64,
    },
    /// An operator's order that the run with this fence be refused its next renewal.
    #[cfg(any(feature = "cli", test))]
    Revoke {
        fence: u64,
    },
}

/// One request of a call that wants to win.
#[derive(Debug, Clone)]
pub(crate) struct Claim {
    pub node: Node,
    /// Numbers the node's calls in the order they began. Every request of a call has the same one.
    pub attempt: u64,
    pub kind: Kind,
    pub ttl: Micros,
    /// The time since the call began.
    pub age: Micros,
    /// The store's time at sending, as the node reckons it from its last answer: if anything, early.
    pub sent: Micros,
    /// How long after `sent` the node still listens for the answer.
    pub patience: Micros,
    /// The highest fence that the node remembers for this key, or 0.
    pub seen_fence: u64,
    pub hold_if_missing: bool,
    /// `once_per`, or 0.
    pub period: Micros,
    pub preference: Preference,
    /// The fence of the run that a standby watches, or 0.
    pub watching: u64,
}

/// Which of the callers that could win does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Preference {
    First,
    Sticky,
    Vote { window: Micros, ballot: u32 },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Win {
    pub fence: u64,
    pub node: Node,
    pub attempt: u64,
    pub at: Micros,
    /// When the term closes.
    pub term: Micros,
    /// When the lease runs out or, once it is released, when the run ended.
    pub lease: Micros,
    pub due: Micros,
    pub period: Micros,
    pub kind: Kind,
    pub state: State,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A term with no run, from `Elector::elect`.
    Term,
    Run,
    /// A run that a standby may take over.
    Takeover,
    /// The run of a standby that took over. It is not handed over again.
    Heir,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    Revoked,
    Ended(Ending),
}

impl Win {
    pub fn is_by(&self, node: &Node, attempt: u64) -> bool {
        self.node.id() == node.id() && self.attempt == attempt
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, State::Ended(_))
    }

    pub fn succeeded(&self) -> bool {
        self.state == State::Ended(Ending::Finished)
    }

    /// Whether a standby has, or may yet have, this run to take over.
    pub fn needs_standby(&self) -> bool {
        self.kind == Kind::Takeover
            && matches!(
                self.state,
                State::Running
                    | State::Revoked
                    | State::Ended(Ending::Cancelled | Ending::LeaseLost)
            )
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Reply {
    pub now: Micros,
    /// The highest fence in the record.
    pub fence: u64,
    pub verdict: Verdict,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Verdict {
    Won(Win),
    /// `unfinished` is the fence of a run that [needs a standby](Win::needs_standby).
    Lost {
        skip: Skip,
        unfinished: Option<u64>,
    },
    /// Not decided yet: ask again within this long.
    Wait(Micros),
    /// The claim arrived after its sender had stopped listening, and was ignored.
    Late,
    Done,
    /// The operation was stale, and touched nothing.
    Refused,
    Revoked,
}

#[derive(Debug, Clone)]
pub(crate) struct StoreError {
    pub fault: Fault,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The operation did not happen, and may work later.
    Unavailable,
    /// The operation may have happened, or may yet.
    Unanswered,
    /// The operation did not happen, and will not until someone mends the set-up.
    Rejected,
}

impl StoreError {
    pub fn new(fault: Fault, reason: impl Into<String>) -> Self {
        Self { fault, reason: reason.into() }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Store { reason: error.reason }
    }
}
