//! The parts of a [`Status`](crate::Status).

use std::fmt;
use std::time::{Duration, SystemTime};

use crate::record::missed::{MissReason, Stretch};
use crate::record::node::Node;
use crate::record::time::{Micros, system_time};
use crate::record::win::{Ending, Reason, Win};

/// What a job is doing. It displays as the `elect` command prints it. See [`Status`](crate::Status) for an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum JobState {
    /// The key has no record: the job was never called, or its record has expired.
    Unknown,
    /// A run holds the lease. A dead node's run counts until its lease runs out.
    Running,
    /// An operator has released the run, and its node has not yet let go.
    Releasing,
    /// An operator has paused the job, and no run is in progress.
    Paused,
    /// The store lost the record, so nobody may win until a forgotten run has had time to show itself.
    OnHold,
    /// No run is in progress, and the last win was less than `ttl` ago.
    TermOpen,
    /// Any node may win, once the job is due.
    Idle,
    /// In a list, a record that cannot be read. [`Status::error`](crate::Status::error) says why.
    Unreadable,
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

/// One run in a job's history. See [`Status`](crate::Status) for an example.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunRecord {
    win: Win,
    duration: Duration,
    ending: Option<Ending>,
    pub(super) output: Option<String>,
}

impl RunRecord {
    pub(super) fn new(win: &Win, successor: Option<&Win>, now: Micros) -> Self {
        let ending = match (win.ending, successor) {
            (_, Some(next)) if next.reason == Reason::Takeover => Some(Ending::TakenOver),
            (Some(ending), _) => Some(ending),
            (None, None) if win.is_running(now) => None,
            (None, _) => Some(Ending::Abandoned),
        };
        let until = if ending.is_some() { win.until } else { now };
        Self {
            win: win.clone(),
            duration: Duration::from_micros(until.saturating_sub(win.at)),
            ending,
            output: None,
        }
    }

    /// The node that ran it.
    pub fn node(&self) -> &Node {
        &self.win.node
    }

    /// The run's [fence](crate::Run::fence).
    pub fn fence(&self) -> u64 {
        self.win.fence
    }

    /// When the node won.
    pub fn started(&self) -> SystemTime {
        system_time(self.win.at)
    }

    /// How long it has run. For a node that went silent, how long it held the lease.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// How it ended, or `None` while it is in progress.
    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    /// The run's [tick](crate::Run::tick).
    pub fn tick(&self) -> Option<SystemTime> {
        self.win.tick.map(system_time)
    }

    /// The run's [attempt](crate::Run::attempt).
    pub fn attempt(&self) -> u32 {
        self.win.attempt()
    }

    /// The body's error with its causes, or its panic's message: one line, cut after 500 bytes. See
    /// [`omit_error_text`](crate::Builder::omit_error_text).
    pub fn error(&self) -> Option<&str> {
        Some(self.win.error.as_str()).filter(|error| !error.is_empty())
    }

    /// The last 4 KiB of standard error, for a command under `elect run` that did not succeed. Only the
    /// latest such run has it, and not in a list.
    pub fn output(&self) -> Option<&str> {
        self.output.as_deref()
    }
}

/// Ticks in a row that were missed for one reason, from [`Status::missed`](crate::Status::missed).
///
/// ```
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), elect_runtime::Error> {
/// use elect_runtime::{Job, MissReason};
/// use std::time::{Duration, SystemTime};
///
/// let hour = Duration::from_secs(3600);
/// let midnight = SystemTime::UNIX_EPOCH + hour * 24 * 20_000;
/// let elect = elect_runtime::testing::isolate_at(midnight);
/// let (elector, job) = (elect.elector(), Job::new("report").cron("@hourly"));
/// elector.run(&job, async {}).await?;
/// tokio::time::sleep(hour * 4).await;
/// elector.run(&job, async {}).await?;
///
/// let status = elector.status("report").await?;
/// let missed = &status.missed()[0];
/// assert_eq!((missed.first(), missed.last()), (midnight + hour, midnight + hour * 3));
/// assert_eq!((missed.count(), missed.reason()), (3, MissReason::Overtaken));
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MissedTicks(pub(crate) Stretch);

impl MissedTicks {
    /// The earliest of the ticks.
    pub fn first(&self) -> SystemTime {
        system_time(self.0.first)
    }

    /// The latest of the ticks.
    pub fn last(&self) -> SystemTime {
        system_time(self.0.last)
    }

    /// How many ticks there are.
    pub fn count(&self) -> u64 {
        self.0.count
    }

    /// Why they were missed.
    pub fn reason(&self) -> MissReason {
        self.0.reason
    }

    /// Whether an operator has [accepted](crate::Elector::dismiss) that they were missed.
    pub fn is_dismissed(&self) -> bool {
        self.0.is_dismissed
    }
}
