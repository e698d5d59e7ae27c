//! One won election, and the run that followed it.

use super::ending::Ending;
use super::node::Node;
use super::time::Micros;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Win {
    pub fence: u64,
    pub node: Node,
    /// Numbers the node's calls in the order that they began.
    pub call: u64,
    pub at: Micros,
    /// When the term closes.
    pub term: Micros,
    pub kind: Kind,
    pub state: State,
    pub reason: Reason,
    pub tick: Option<Micros>,
    pub attempt: u32,
    /// Whether this is an attempt at a past tick that an operator ordered.
    pub is_rerun: bool,
    pub used_trigger: bool,
    /// The wait before the next attempt if this one fails, or `None` if it is the last.
    pub backoff: Option<Micros>,
    /// Set if the body handed its work over: the wait until that work is owed again.
    pub handover: Option<Micros>,
    /// Why the run failed, or empty.
    pub error: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A term with no run, from `Elector::elect`.
    Term,
    Run,
    /// A run that standbys watch, and take over if it is cut short.
    Watched,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Leased {
        expires: Micros,
    },
    /// An operator has ordered that the lease not be renewed.
    Revoked {
        expires: Micros,
    },
    Ended {
        ending: Ending,
        at: Micros,
    },
}

/// Why a run is owed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    /// Its tick or period has come.
    Due,
    /// The run before it did not succeed, and `attempts` allows another.
    Retry,
    /// The run before it called `hand_over` or `retry_after`.
    Handover,
    /// The run before it was cut short, and the job has `takeover`.
    Takeover,
    /// An operator asked for it.
    Trigger,
}

impl Reason {
    /// Whether the run goes on with work that an earlier one left undone.
    pub fn continues(self) -> bool {
        matches!(self, Self::Retry | Self::Handover | Self::Takeover)
    }
}

impl Win {
    /// A first attempt at a job with no options, whose lease lasts as long as its term.
    pub fn new(fence: u64, node: Node, call: u64, at: Micros, term: Micros) -> Self {
        Self {
            fence,
            node,
            call,
            at,
            term,
            kind: Kind::Run,
            state: State::Leased { expires: term },
            reason: Reason::Due,
            tick: None,
            attempt: 1,
            is_rerun: false,
            used_trigger: false,
            backoff: None,
            handover: None,
            error: String::new(),
        }
    }

    pub fn is_on(&self, node: &Node) -> bool {
        self.node.id() == node.id()
    }

    pub fn is_by(&self, node: &Node, call: u64) -> bool {
        self.is_on(node) && self.call == call
    }

    /// How the node said that the run ended, if it has said so.
    pub fn ending(&self) -> Option<Ending> {
        match self.state {
            State::Ended { ending, .. } => Some(ending),
            _ => None,
        }
    }

    pub fn succeeded(&self) -> bool {
        self.ending() == Some(Ending::Finished)
    }

    /// When the run ended, or else when its lease runs out.
    pub fn over_by(&self) -> Micros {
        match self.state {
            State::Leased { expires } | State::Revoked { expires } => expires,
            State::Ended { at, .. } => at,
        }
    }

    pub fn is_running(&self, now: Micros) -> bool {
        self.ending().is_none() && self.over_by() > now
    }

    /// Whether the body has not come to an end of its own, and perhaps never will.
    pub fn may_be_cut_short(&self) -> bool {
        matches!(self.ending(), None | Some(Ending::Cancelled | Ending::LeaseLost))
    }

    /// Whether a standby has, or may yet have, this run to take over.
    pub fn needs_standby(&self) -> bool {
        self.kind == Kind::Watched && self.may_be_cut_short()
    }

    /// Makes sure that no run, of any release, goes on with what this one left undone.
    pub fn make_final(&mut self) {
        (self.backoff, self.handover) = (None, None);
        if self.kind == Kind::Watched {
            self.kind = Kind::Run;
        }
    }
}
