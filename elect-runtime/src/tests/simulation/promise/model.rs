//! The checker's own account of a key: its tries at the job, and the orders that stood.

use std::ops::Range;

use super::super::journal::{CallEntry, Journal, Origin, RunEntry, WinEntry, WriteEntry};
use super::super::mishaps::Order;
use super::super::plan::Plan;
use super::super::spec::Spec;
use super::super::time::{Micros, NEVER, micros};
use super::eras::{self, Era};
use super::tally::Tally;
use crate::Ending;

pub struct Model<'a> {
    pub plan: &'a Plan,
    /// Its place among the plan's keys.
    pub key: usize,
    pub journal: &'a Journal,
    pub tally: &'a Tally,
    /// One for each win, in order.
    pub tries: Vec<Try<'a>>,
    pub eras: Vec<Era>,
    /// When each `forget` was written.
    forgets: Vec<Micros>,
}

/// A win, with what its body saw and did.
pub struct Try<'a> {
    pub win: &'a WinEntry,
    pub call: &'a CallEntry,
    pub run: Option<&'a RunEntry>,
    pub spec: &'a Spec,
    pub fence: u64,
    pub at: Micros,
    pub tick: Option<Micros>,
    pub attempt: u32,
    pub end: End,
    /// Filled in by [`super::reasons`].
    pub reasons: Vec<(Reason, Work)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum End {
    Succeeded,
    /// With an error, a panic or a timeout.
    Failed,
    /// It failed after `give_up`.
    GaveUp,
    /// Its work is owed again after this wait.
    HandedOver(Micros),
    /// It was cancelled, died with its node, or never began.
    Interrupted,
}

/// Why a run may start. From outside there can be more than one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Due,
    Retry,
    Handover,
    Takeover,
    Trigger,
    Rerun,
}

/// Who asked for the work that a run begins or continues.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    Scheduled,
    /// A trigger, when nothing was owed.
    Extra,
    /// `trigger_tick`.
    Rerun,
}

impl<'a> Try<'a> {
    fn new(journal: &'a Journal, win: &'a WinEntry) -> Self {
        let (fence, call) = (win.stored.fence, &journal.calls[win.call]);
        let run = journal.runs.iter().find(|run| run.fence == fence);
        let (tick, attempt) = run.map_or(win.noted, |run| (run.tick, run.attempt));
        let end = match run.and_then(|run| Some((run.returned?, run.handover, run.gave_up))) {
            Some((Ending::Finished | Ending::Failed, Some(wait), _)) => {
                End::HandedOver(micros(wait))
            }
            Some((Ending::Finished, ..)) => End::Succeeded,
            Some((.., true)) => End::GaveUp,
            Some(_) => End::Failed,
            // A body cannot see why it is dropped. `truth` checks this one.
            None if win.stored.ending == Some(Ending::TimedOut) => End::Failed,
            None => End::Interrupted,
        };
        let (spec, at) = (&call.spec, win.stored.at);
        Self { win, call, run, spec, fence, at, tick, attempt, end, reasons: vec![] }
    }

    pub fn may_be(&self, reason: Reason) -> bool {
        self.reasons.iter().any(|(it, _)| *it == reason)
    }

    pub fn must_be(&self, reason: Reason) -> bool {
        self.reasons.iter().all(|(it, _)| *it == reason)
    }

    pub fn may_do(&self, work: Work) -> bool {
        self.reasons.iter().any(|(_, it)| *it == work)
    }

    pub fn must_do(&self, work: Work) -> bool {
        self.reasons.iter().all(|(_, it)| *it == work)
    }

    pub fn lasts(&self) -> bool {
        self.win.undone == NEVER
    }

    /// Whether another run is owed for its work, if this is how it ended.
    pub fn leaves_work(&self, end: End) -> bool {
        match end {
            End::Succeeded | End::GaveUp => false,
            End::HandedOver(_) => true,
            End::Failed | End::Interrupted => {
                self.attempt < self.spec.attempts && !self.must_do(Work::Extra)
            }
        }
    }
}

impl<'a> Model<'a> {
    pub fn new(plan: &'a Plan, key: usize, journal: &'a Journal, tally: &'a Tally) -> Self {
        let tries = journal.wins.iter().map(|win| Try::new(journal, win)).collect();
        let model =
            Self { plan, key, journal, tally, tries, eras: Vec::new(), forgets: Vec::new() };
        let forgets = journal.writes.iter().filter(|it| model.order_of(it) == Some(Order::Forget));
        let model = Self { forgets: forgets.map(|it| it.at).collect(), ..model };
        Self { eras: eras::find(&model), ..model }
    }

    pub fn order_of(&self, write: &WriteEntry) -> Option<Order> {
        let Origin::Order(index) = write.origin else { return None };
        Some(self.journal.orders[index].order)
    }

    pub fn era_at(&self, time: Micros) -> Option<&Era> {
        self.eras.iter().find(|era| era.began < time && time < era.ended)
    }

    /// When an operator last had the job start afresh, as far as the store knew at this time, or 0.
    pub fn forgotten_at(&self, time: Micros) -> Micros {
        let stands = |at: &&Micros| **at < time && !self.journal.forgot(**at, time);
        self.forgets.iter().rfind(stands).copied().unwrap_or(0)
    }

    pub fn with_fence(&self, fence: u64) -> &Try<'a> {
        self.tries.iter().rfind(|it| it.fence == fence).expect("every run has a win")
    }

    /// The tries that were not taken back.
    pub fn lasting(&self) -> impl DoubleEndedIterator<Item = &Try<'a>> + Clone {
        self.tries.iter().filter(|it| it.lasts())
    }

    /// The tries that stood at this time, had the store forgotten nothing. The newest comes first.
    pub fn before(&self, time: Micros) -> impl Iterator<Item = &Try<'a>> + Clone {
        let since = self.forgotten_at(time);
        let earlier = &self.tries[..self.tries.partition_point(|it| it.win.written < time)];
        let earlier = earlier.iter().rev().take_while(move |it| it.win.written > since);
        earlier.filter(move |it| time < it.win.undone)
    }

    /// The pauses that the store knew of at this time. The last may have no end.
    pub fn pauses(&self, time: Micros) -> Vec<Range<Micros>> {
        let mut pauses: Vec<Range<Micros>> = Vec::new();
        for (entry, write) in self.journal.written_orders() {
            let is_put_back = |later: &WriteEntry| {
                let (was, is) = (write.after, later.after);
                let is_same = match entry.order {
                    Order::Pause => was.paused == is.paused,
                    _ => was.resumed == is.resumed && is.paused.is_none() && was.resumed.is_some(),
                };
                is_same
                    && (write.at..=time).contains(&later.at)
                    && !self.journal.forgot(later.at, time)
            };
            if write.at > time
                || self.journal.forgot(write.at, time)
                    && !self.journal.writes.iter().any(is_put_back)
            {
                continue;
            }
            match (entry.order, pauses.last_mut().filter(|pause| pause.end == NEVER)) {
                (Order::Pause, None) => pauses.push(write.decided..NEVER),
                (Order::Resume | Order::Forget, Some(pause)) => pause.end = write.decided,
                _ => {}
            }
        }
        pauses
    }

    pub fn is_paused(&self, time: Micros) -> bool {
        self.pauses(time).last().is_some_and(|pause| pause.end == NEVER)
    }

    /// Whether a caller without `cron` won near enough to the tick for that to count as its run.
    pub fn stood_in_for(&self, tick: Micros) -> bool {
        self.tries.iter().any(|it| it.tick.is_none() && it.at.abs_diff(tick) < micros(it.spec.ttl))
    }

    pub fn fell_in_a_pause(&self, tick: Micros) -> bool {
        let mut orders = self.journal.written_orders();
        orders.any(|(_, write)| {
            write.at > tick && self.pauses(write.at).iter().any(|it| it.contains(&tick))
        })
    }
}
