//! One won election, and the run that followed it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::node::{self, Node};
use super::plan::Period;
use super::time::{Micros, as_date, as_span, is_default};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "each is a stored fact")]
pub(crate) struct Win {
    #[serde(default, with = "as_date", skip_serializing_if = "is_default")]
    pub tick: Option<Micros>,
    #[serde(rename = "started", with = "as_date")]
    pub at: Micros,
    /// When the run ended or, with no `ending`, when its lease runs out.
    #[serde(with = "as_date")]
    pub until: Micros,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ending: Option<Ending>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: String,
    #[serde(with = "node::as_text")]
    pub node: Node,
    /// Numbers the node's calls in the order that they began.
    pub call: u64,
    pub fence: u64,
    /// For how long after its start the win keeps other nodes' timers from running the job.
    #[serde(with = "as_span")]
    pub term: Micros,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Reason,
    /// How many attempts the same work had before this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier_attempts: u32,
    /// Whether this is an attempt at a past tick that an operator ordered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_rerun: bool,
    /// Whether this goes on with a run that a trigger added.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_extra: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub used_trigger: bool,
    /// Whether an operator has ordered that the lease not be renewed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_revoked: bool,
    /// The wait before the next attempt if this one fails, or `None` if it is the last.
    #[serde(default, with = "as_span", skip_serializing_if = "is_default")]
    pub backoff: Option<Micros>,
    /// Set if the body handed its work over: the wait until that work is owed again.
    #[serde(default, with = "as_span", skip_serializing_if = "is_default")]
    pub handover: Option<Micros>,
    /// When the call began, if a timer of a job with only `key` made it.
    #[serde(default, with = "as_date", skip_serializing_if = "is_default")]
    pub timer: Option<Micros>,
    /// The `once_per` schedule as the win found it, for an undo to put back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub period_before: Option<Period>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// A term with no run, from `Elector::elect`.
    Term,
    /// A run that standbys watch, and take over if it is cut short.
    Watched,
    /// A run of a job with `once`.
    Once,
    #[default]
    #[serde(other)]
    Run,
}

/// Why a run is owed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reason {
    /// The run before it did not succeed, and `attempts` allows another.
    Retry,
    /// The run before it called `hand_over` or `retry_after`.
    Handover,
    /// The run before it was cut short, and the job has `takeover`.
    Takeover,
    /// An operator asked for it.
    Trigger,
    /// Its tick or period has come.
    #[default]
    #[serde(other)]
    Due,
}

impl Reason {
    /// Whether the run goes on with work that an earlier one left undone.
    pub fn continues(self) -> bool {
        matches!(self, Self::Retry | Self::Handover | Self::Takeover)
    }
}

impl Win {
    /// A first attempt at a job with no options, whose lease and term last for `ttl`.
    pub fn new(fence: u64, node: Node, call: u64, at: Micros, ttl: Micros) -> Self {
        Self {
            tick: None,
            at,
            until: at + ttl,
            ending: None,
            error: String::new(),
            node,
            call,
            fence,
            term: ttl,
            kind: Kind::Run,
            reason: Reason::Due,
            earlier_attempts: 0,
            is_rerun: false,
            is_extra: false,
            used_trigger: false,
            is_revoked: false,
            backoff: None,
            handover: None,
            timer: None,
            period_before: None,
        }
    }

    pub fn attempt(&self) -> u32 {
        self.earlier_attempts.saturating_add(1)
    }

    pub fn term_closes(&self) -> Micros {
        self.at + self.term
    }

    pub fn is_on(&self, node: &Node) -> bool {
        self.node.id() == node.id()
    }

    pub fn is_by(&self, node: &Node, call: u64) -> bool {
        self.is_on(node) && self.call == call
    }

    /// Whether an operator added the work, which the schedule did not owe.
    pub fn was_ordered(&self) -> bool {
        self.reason == Reason::Trigger || self.is_rerun || self.is_extra
    }

    pub fn succeeded(&self) -> bool {
        self.ending == Some(Ending::Finished)
    }

    pub fn is_running(&self, now: Micros) -> bool {
        self.ending.is_none() && self.until > now
    }

    /// Whether the body has not come to an end of its own, and perhaps never will.
    pub fn may_be_cut_short(&self) -> bool {
        matches!(self.ending, None | Some(Ending::Cancelled | Ending::LeaseLost))
    }

    /// Whether a standby has, or may yet have, this run to take over.
    pub fn needs_standby(&self) -> bool {
        self.kind == Kind::Watched && self.may_be_cut_short()
    }

    /// Makes sure that no run goes on with what this one left undone.
    pub fn make_final(&mut self) {
        (self.backoff, self.handover) = (None, None);
        if self.kind == Kind::Watched {
            self.kind = Kind::Run;
        }
    }
}

/// How a run ended. It displays as the label that logs, metrics and the `elect` command use.
///
/// ```
/// assert_eq!(elect_runtime::Ending::TimedOut.to_string(), "timed_out");
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// The body returned, and not with `Err`.
    Finished,
    /// The body panicked.
    Panicked,
    /// The run reached its `timeout`.
    TimedOut,
    /// Shutdown or a dropped future cancelled the run, or the body handed it over.
    Cancelled,
    /// The run lost its lease, or an operator released it.
    LeaseLost,
    /// The lease ran out with no word from the node: it died, or was cut off or paused.
    Abandoned,
    /// The run did not finish, and a standby ran the job again.
    TakenOver,
    /// The body returned `Err`. An ending that only a later release knows also shows as this.
    #[serde(other)]
    Failed,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
