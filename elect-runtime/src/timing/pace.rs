//! When a function that calls jobs is next called, by `schedule` or by a `Scheduler`.

use std::time::Duration;

use elect_grammar::{DEFAULT_TTL, Due, Options};
use tokio::time::Instant;

use super::ttl;
use crate::record::time::{Micros, micros};

/// A slow pass with fewer calls than this is slow because the link is, so no rest follows it.
const MANY_CALLS: usize = 10;

/// When to call again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Wake {
    pub at: Instant,
    /// The same moment on the store's clock, if it came from there.
    pub store_time: Option<Micros>,
}

impl From<Instant> for Wake {
    fn from(at: Instant) -> Self {
        Self { at, store_time: None }
    }
}

/// What the calls of one pass have shown.
#[derive(Debug, Default)]
pub(crate) struct Pace {
    calls: usize,
    shortest_ttl: Option<Duration>,
    first_due: Option<Wake>,
    /// When to see whether another node's run has ended.
    first_look: Option<Wake>,
    /// Whether some of the pass's time went on a run or a wait.
    was_busy: bool,
}

impl Pace {
    pub fn called(&mut self, ttl: Duration) {
        self.calls += 1;
        self.shortest_ttl = Some(self.shortest_ttl.map_or(ttl, |shortest| shortest.min(ttl)));
    }

    pub fn due(&mut self, wake: Option<Wake>) {
        self.first_due = self.first_due.into_iter().chain(wake).min();
    }

    pub fn look(&mut self, wake: Option<Wake>) {
        self.first_look = self.first_look.into_iter().chain(wake).min();
    }

    pub fn worked_or_waited(&mut self) {
        self.was_busy = true;
    }

    /// Another pass follows at once. Tokio's timers count in milliseconds.
    pub fn again(&mut self, now: Instant) {
        self.due(Some((now + Duration::from_millis(1)).into()));
    }

    /// After an error that may pass, such as an outage.
    pub fn retry(&mut self, now: Instant) {
        self.due(Some((now + ttl::longest_pause(self.ttl())).into()));
        self.worked_or_waited();
    }

    pub fn shortest_ttl(&self) -> Option<Duration> {
        self.shortest_ttl
    }

    pub fn ttl(&self) -> Duration {
        self.shortest_ttl.unwrap_or(DEFAULT_TTL)
    }

    /// For a `Scheduler`, which hears of orders from the bell. `None` if nothing will fall due.
    pub fn next_wake(&self) -> Option<Wake> {
        self.first_due.into_iter().chain(self.first_look).min()
    }

    /// For `schedule`, which hears of orders only by calling.
    pub fn next_pass(&self, began: Instant, ended: Instant) -> Instant {
        let (ttl, took) = (self.ttl(), ended - began);
        let first_due = self.first_due.map(|due| due.at);
        // Passes that make many calls and no run take a tenth of the time at most.
        let must_rest = !self.was_busy && self.calls >= MANY_CALLS;
        let rested = if must_rest { ended + took * 9 } else { began };
        if rested <= began + ttl {
            let look = self.first_look.map(|look| look.at.max(rested));
            return [first_due, look].into_iter().flatten().fold(began + ttl, Instant::min);
        }
        // A job that falls due ends the rest. If it is due soon after the rest, that goes on until then.
        first_due.filter(|due| *due < rested + took * 10).unwrap_or(rested)
    }
}

/// When a job that is running or paused may next fall due, which its election does not say.
pub(crate) fn next_tick(options: &Options, now: Micros) -> Option<Micros> {
    match &options.due {
        Due::Cron { calendar, .. } => calendar.next(now),
        Due::OncePer(period) => Some(now + micros(*period)),
        Due::EveryCall | Due::Always | Due::Once => None,
    }
}
