//! Timers that are not aligned, for a job with only `key`.
//!
//! Nodes A and B call once a minute, at :00 and :20. At :20, B finds that A's timer has run the job
//! since B's previous call, and skips. If A leaves, B finds no such run, and takes over.

use crate::record::node::Node;
use crate::record::time::{MINUTE, Micros, SECOND};
use crate::record::win::Win;

/// Two gaps of a timer differ by less than this, or by less than a thousandth. A call that follows a
/// timer's may be ten times further off, as chance is then the less likely cause.
const JITTER: Micros = SECOND / 10;
/// Cron and its like fire this soon after a whole minute.
const CALENDAR_DELAY: Micros = 5 * SECOND;

/// A node's latest call of a job, on the store's clock.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Rhythm {
    began: Micros,
    /// How long the call lasted, with its run.
    pub took: Micros,
    /// The time to its start from the start, and from the end, of the call before it.
    gap: Micros,
    rest: Micros,
    is_timer: bool,
}

/// A call that a timer has made.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Timer {
    pub fired: Micros,
    previous: Micros,
}

impl Rhythm {
    /// Takes in a call that has begun, and says whether a timer made it. `tokio::time::interval` keeps
    /// the gap from start to start, and a loop that sleeps keeps the rest after each call.
    pub fn call(&mut self, began: Micros, ttl: Micros) -> Option<Timer> {
        let gap = began.saturating_sub(self.began);
        let rest = gap.saturating_sub(self.took);
        let (last, tolerance) = (*self, if self.is_timer { 10 } else { 1 });
        let are_equal =
            |a: Micros, b: Micros| a > ttl && a.abs_diff(b) < (a / 1000).max(JITTER) * tolerance;
        let is_timer = are_equal(gap, last.gap) || are_equal(rest, last.rest);
        *self = Self { began, took: 0, gap, rest, is_timer };
        is_timer.then_some(Timer { fired: began, previous: last.began })
    }
}

impl Timer {
    /// Whether this call leaves the job to the timer that made the `last` win.
    pub fn yields_to(self, last: &Win, node: &Node, ttl: Micros) -> bool {
        // One cron that calls the nodes in turn looks like a timer on each, but every call must run.
        let is_calendar = |rival| [rival, self.fired].iter().all(|it| it % MINUTE < CALENDAR_DELAY);
        !last.is_on(node)
            && last.timer.is_some_and(|rival| rival > self.previous + ttl && !is_calendar(rival))
    }
}
