use std::time::{Duration, SystemTime};

use crate::record::ending::Ending;
use crate::record::node::Node;
use crate::record::time::{Micros, system_time};
use crate::record::win::{Reason, Win};

/// One run in a job's history. See [`Status`](crate::Status) for an example.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunRecord {
    node: Node,
    fence: u64,
    started: SystemTime,
    duration: Duration,
    ending: Option<Ending>,
    tick: Option<SystemTime>,
    attempt: u32,
    error: String,
}

impl RunRecord {
    pub(super) fn new(win: &Win, successor: Option<&Win>, now: Micros) -> Self {
        let ending = match (win.ending(), successor) {
            (_, Some(next)) if next.reason == Reason::Takeover => Some(Ending::TakenOver),
            (Some(ending), _) => Some(ending),
            (None, None) if win.is_running(now) => None,
            (None, _) => Some(Ending::Abandoned),
        };
        let until = if ending.is_some() { win.over_by() } else { now };
        Self {
            node: win.node.clone(),
            fence: win.fence,
            started: system_time(win.at),
            duration: Duration::from_micros(until.saturating_sub(win.at)),
            ending,
            tick: win.tick.map(system_time),
            attempt: win.attempt,
            error: win.error.clone(),
        }
    }

    /// The node that ran it.
    #[must_use]
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// The run's [fence](crate::Run::fence).
    #[must_use]
    pub fn fence(&self) -> u64 {
        self.fence
    }

    /// When the node won.
    #[must_use]
    pub fn started(&self) -> SystemTime {
        self.started
    }

    /// How long it has run. For a node that went silent, how long it held the lease.
    #[must_use]
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// How it ended, or `None` while it is in progress.
    #[must_use]
    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    /// The run's [tick](crate::Run::tick).
    #[must_use]
    pub fn tick(&self) -> Option<SystemTime> {
        self.tick
    }

    /// The run's [attempt](crate::Run::attempt).
    #[must_use]
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The body's error with its causes, or its panic's message: one line, cut after 500 bytes. See
    /// [`omit_error_text`](crate::Builder::omit_error_text).
    #[must_use]
    pub fn error(&self) -> Option<&str> {
        Some(self.error.as_str()).filter(|error| !error.is_empty())
    }
}
