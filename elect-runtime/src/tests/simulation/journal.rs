//! What happened to one key. Times are on the store's clock, and no two are the same.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::mishaps::Order;
use super::spec::Spec;
use super::stored::{Stored, StoredWin};
use super::time::{Micros, NEVER, brief, since_1970};
use crate::{Ending, Error, SkipReason, Status};

#[derive(Debug, Clone, Default)]
pub struct Journal {
    pub calls: Vec<CallEntry>,
    /// In the order that their bodies began.
    pub runs: Vec<RunEntry>,
    /// For each run, until when its process is frozen.
    pub frozen: Vec<Arc<Mutex<Instant>>>,
    /// In the order that the store granted them.
    pub wins: Vec<WinEntry>,
    pub orders: Vec<OrderEntry>,
    /// The swaps that the store took, but for renewals and clean-ups that left plan and hold alone.
    pub writes: Vec<WriteEntry>,
    pub losses: Vec<Loss>,
    /// When the store may have lost the record of the limit.
    pub limit_lost: Vec<Micros>,
    /// Each `dropped` warning's first tick and count.
    pub dropped: Vec<(Micros, u64)>,
    /// Pairs of runs of which the first was at work after the second had begun.
    pub overlaps: Vec<(usize, usize)>,
    /// When the fleet had had time to get over the last fault, and when it was shut down.
    pub recovered: Range<Micros>,
    /// What a monitor saw now and then, and last of all after the shutdown.
    pub statuses: Vec<Status>,
    pub was_in_format_1: bool,
}

#[derive(Debug, Clone)]
pub struct CallEntry {
    pub node: String,
    pub spec: Spec,
    /// The number of the timer's tick, or `None` under `schedule`.
    pub timer: Option<u32>,
    pub began: Micros,
    pub ended: Micros,
    /// The highest fence that the node was sure to know of as the call began.
    pub knew: u64,
    /// What the store told it.
    pub answers: Vec<Sight>,
    /// `None` if the call was dropped, or its node died.
    pub told: Option<Told>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Told {
    Ran,
    Skipped(SkipReason),
    /// The body's own error or panic.
    Failure,
    Error(Error),
}

/// What an answer of the store showed.
#[derive(Debug, Clone, Copy)]
pub struct Sight {
    pub at: Micros,
    /// From the request until the node read this, a freeze included.
    pub took: Duration,
    pub record: Stored,
}

#[derive(Debug, Clone)]
pub struct RunEntry {
    pub call: usize,
    pub fence: u64,
    pub tick: Option<Micros>,
    pub attempt: u32,
    pub began: Micros,
    /// When the body returned or was dropped.
    pub ended: Micros,
    /// When it was last polled.
    pub worked_until: Micros,
    /// How the body ended, if it got to its end.
    pub returned: Option<Ending>,
    /// The wait that it asked for, if it called `hand_over` or `retry_after`.
    pub handover: Option<Duration>,
    pub gave_up: bool,
    /// The checkpoint that it was given, and those that it noted.
    pub given: Option<String>,
    pub noted: Vec<String>,
    pub last_success: Option<Micros>,
}

#[derive(Debug, Clone)]
pub struct WinEntry {
    pub call: usize,
    /// As the store had it at its release, or else last had it.
    pub stored: StoredWin,
    /// The stored tick and attempt, which count only if no body ran.
    pub noted: (Option<Micros>, u32),
    pub written: Micros,
    /// The latest that the store ever had its lease run until.
    pub leased_until: Micros,
    pub released: Micros,
    pub undone: Micros,
    /// The record that it was won on.
    pub before: Stored,
}

#[derive(Debug, Clone)]
pub struct OrderEntry {
    pub order: Order,
    /// The tick that it names.
    pub tick: Option<Micros>,
    pub began: Micros,
    /// When the store last answered it.
    pub answered: Micros,
    pub told: Option<Result<(), Error>>,
}

/// Who sent a request. The numbers are places in the journal of the request's key.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    Call(usize),
    Order(usize),
    Background,
}

#[derive(Debug, Clone, Copy)]
pub struct WriteEntry {
    pub origin: Origin,
    /// The time of the answer that it was decided on.
    pub decided: Micros,
    pub at: Micros,
    /// Whether a copy of the swap wrote it, so that the node was told of a conflict.
    pub by_copy: bool,
    pub before: Stored,
    pub after: Stored,
}

/// A flush or a rollback.
#[derive(Debug, Clone)]
pub struct Loss {
    pub at: Micros,
    /// When the earliest of the lost writes was made.
    pub since: Micros,
    /// When the record was next put on hold, or given a higher fence.
    pub met: Micros,
    /// Whether that was a hold.
    pub noticed: bool,
    /// Whether that write came from a node that remembered the record.
    pub remembered: bool,
}

impl Journal {
    pub fn losses_between(&self, from: Micros, to: Micros) -> impl Iterator<Item = &Loss> {
        self.losses.iter().filter(move |loss| from < loss.at && loss.at < to)
    }

    /// Whether the store had lost the write that it took at `written`, by the time `then`.
    pub fn forgot(&self, written: Micros, then: Micros) -> bool {
        self.losses_between(written, then).any(|loss| loss.since <= written)
    }

    /// The orders that changed the record, each with its write.
    pub fn written_orders(&self) -> impl DoubleEndedIterator<Item = (&OrderEntry, &WriteEntry)> {
        self.writes.iter().filter_map(|write| match write.origin {
            Origin::Order(index) => Some((&self.orders[index], write)),
            _ => None,
        })
    }
}

/// In order of time, which is shown in microseconds from the start.
impl fmt::Display for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for (index, call) in self.calls.iter().enumerate() {
            let CallEntry { node, timer, began, ended, told, .. } = call;
            let line = format!("call {index}: {node} for {timer:?}, until {ended}: {told:?}");
            lines.push((*began, line));
        }
        for WinEntry { call, stored, noted, written, released, undone, .. } in &self.wins {
            let undone =
                if *undone == NEVER { String::new() } else { format!(", undone {undone}") };
            let line = format!("call {call} won {noted:?} {stored:?}, released {released}{undone}");
            lines.push((*written, line));
        }
        lines.extend(self.runs.iter().map(|run| (run.began, format!("{run:?}"))));
        lines.extend(self.losses.iter().map(|loss| (loss.at, format!("{loss:?}"))));
        for WriteEntry { origin, decided, at, by_copy, after, .. } in &self.writes {
            let (copy, due) =
                (if *by_copy { "a copy of " } else { "" }, after.plan.map(|it| it.due));
            let record = format!("due {due:?}, hold {}", after.hold);
            lines.push((*at, format!("{copy}{origin:?} wrote as of {decided}: {record}")));
        }
        lines.extend(self.orders.iter().map(|order| (order.began, format!("{order:?}"))));
        lines.extend(self.dropped.iter().map(|(at, count)| (*at, format!("dropped {count}"))));
        lines.extend(self.statuses.iter().map(|it| {
            let missed =
                it.missed().iter().map(|it| (since_1970(it.first()), it.count(), it.reason()));
            let (missed, due): (Vec<_>, _) = (missed.collect(), it.due().map(since_1970));
            (
                since_1970(it.as_of()),
                format!("status {:?}, due {due:?}, missed {missed:?}", it.state()),
            )
        }));
        lines.sort_by_key(|(at, _)| *at);
        lines.iter().try_for_each(|(at, line)| writeln!(f, "{}", brief(&format!("{at} {line}"))))
    }
}
