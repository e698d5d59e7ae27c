//! What a call brings to an election, and what it is told.

use std::time::Duration;

use elect_grammar::{Due, Options};

use super::after::Standing;
use super::next_run::Terms;
use super::timers::Timer;
use crate::outcome::Skip;
use crate::record::Record;
use crate::record::missed::Stretch;
use crate::record::node::Node;
use crate::record::plan::{Policy, Spread};
use crate::record::time::{Micros, micros};
use crate::record::win::Ending;

/// Who makes a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    /// The user's own code or timer, which may be early, and may not call again soon.
    Direct,
    /// `Elector::elect`, which wants a term and no run.
    Term,
    /// `schedule`, which comes back when it is told to, and at least in every `ttl`.
    Schedule,
    /// A `Scheduler`, which comes back when it is told to, or when the bell rings for the key.
    Scheduler,
}

#[derive(Debug, Clone)]
pub(crate) struct Claim<'a> {
    pub key: &'a str,
    pub node: &'a Node,
    pub call: u64,
    pub options: &'a Options,
    pub caller: Caller,
    pub start: Start,
    pub ballot: u32,
    pub hold_if_missing: bool,
    /// When the server started or was promoted, if it may have lost a lease then.
    pub server_since: Option<Micros>,
    /// The fence of the run that this call stands by for.
    pub watching: Option<u64>,
    pub own_runs: OwnRuns,
    pub timer: Option<Timer>,
    /// For how long before this call the node has found the store down, or short of records.
    pub trouble_for: Micros,
    /// The function or program that makes the call, if that is known.
    pub runner: Option<&'a str>,
    /// False for a scheduler's call that has no slot, and only keeps the record up to date.
    pub may_start: bool,
    /// A tick, how the jobs in `after` stand for it, and the key of the first that is not done.
    pub looked_up: Option<(Micros, Standing, &'a str)>,
    pub has_permit: bool,
}

/// When the call began, on the store's clock. A request's time in transit is unknown, so it is a range.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Start {
    pub earliest: Micros,
    pub latest: Micros,
}

/// How this node's last runs of the job went.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct OwnRuns {
    pub last_failed: bool,
    /// How many runs in a row have lasted less than `ttl`.
    pub quick_endings: u8,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// The record's latest win is this call's.
    Won {
        /// How long the run had been due, unless this win only confirms an earlier one.
        late_by: Option<Micros>,
    },
    Lost {
        skip: Skip,
        /// The fence of a run that needs a standby.
        unfinished: Option<u64>,
        /// When another call could fare better, if that is known.
        try_at: Option<Micros>,
    },
    /// It depends on other nodes: ask again now and then, and at this time at the latest.
    Poll(Micros),
    /// Ask again at this time.
    Sleep(Micros),
    /// The job has `once`, and its key has succeeded as another kind of job.
    KeyIsSpent,
    /// The call could win, but for this.
    Needs(Need),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// To know how the jobs in `after` stand for this tick.
    LookUp(Micros),
    /// For one of those to succeed.
    OtherJob,
    Permit,
}

/// What to report, once the change that caused it is stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Event {
    Dropped(Stretch),
    ScheduleChanged { from: String, to: String, due: Option<Micros>, is_conflict: bool },
}

impl Caller {
    pub fn comes_back(self) -> bool {
        matches!(self, Self::Schedule | Self::Scheduler)
    }
}

impl Claim<'_> {
    pub fn ttl(&self) -> Micros {
        micros(self.options.ttl)
    }

    /// What the record is to hold of the caller's options. A job with only `key` stores none.
    pub(super) fn policy(&self) -> Option<Policy> {
        let (retries, takeover) = (self.options.attempts - 1, self.options.takeover);
        let policy = Policy { retries, takeover, ..Policy::default() };
        match self.options.due {
            Due::EveryCall => None,
            Due::Cron { catch_up, backfill, spread, .. } => Some(Policy {
                catch_up: catch_up.map(micros),
                backfill: backfill.map(micros),
                spread: spread.map(|limit| Spread::new(micros(limit), self.key)),
                ..policy
            }),
            _ => Some(policy),
        }
    }

    /// The terms that the caller is judged by, once the record has its schedule.
    pub(super) fn terms<'a>(&self, record: &'a Record, now: Micros) -> Terms<'a> {
        match (&self.options.due, self.caller) {
            (Due::EveryCall, _) => Terms::without_schedule(self.watching.is_some()),
            // A user's timer may be a tenth of a period early, and its call is judged as of its start.
            (Due::OncePer(length), Caller::Direct) => {
                let periods_by = self.start.latest.min(now) + micros(*length) / 10;
                Terms { periods_by, ..Terms::of(record, now) }
            }
            _ => Terms::of(record, now),
        }
    }
}

impl OwnRuns {
    pub fn after(self, options: &Options, ending: Ending, took: Duration) -> Self {
        let is_quick = options.is_always() && took < options.ttl;
        // With no retry and no calendar, a node that lets others go first could only lose the run.
        let may_rest =
            options.attempts > 1 || !matches!(options.due, Due::EveryCall | Due::OncePer(_));
        Self {
            last_failed: may_rest
                && matches!(ending, Ending::Failed | Ending::Panicked | Ending::TimedOut),
            quick_endings: if is_quick { (self.quick_endings + 1).min(3) } else { 0 },
        }
    }
}
