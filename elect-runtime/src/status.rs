use std::fmt;
use std::time::{Duration, SystemTime};

use crate::Node;
use crate::rules::protocol::{Kind, Micros, State, Win};
use crate::rules::record::{HISTORY, Record};

/// A job's holder and its last runs. Times are by the store's clock.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), elect_runtime::Error> {
/// # let elector = elect_runtime::testing::isolate().elector();
/// use elect_runtime::{Ending, Job};
///
/// elector.run(&Job::new("report"), async {}).await?;
///
/// let status = elector.status("report").await?;
/// assert_eq!(status.holder(), Some(elector.node()));
/// assert_eq!(status.runs()[0].ending(), Some(Ending::Finished));
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Status {
    holder: Option<Node>,
    due: Option<SystemTime>,
    runs: Vec<RunRecord>,
    last_success: Option<RunRecord>,
}

/// One run in a job's history. See [`Status`] for an example.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunRecord {
    node: Node,
    fence: u64,
    started: SystemTime,
    duration: Duration,
    ending: Option<Ending>,
}

/// How a run ended. It displays as the label that logs, metrics and the `elect` command use.
///
/// ```
/// assert_eq!(elect_runtime::Ending::TimedOut.to_string(), "timed_out");
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The body returned, and not with `Err`.
    Finished,
    /// The body returned `Err`.
    Failed,
    /// The body panicked.
    Panicked,
    /// The run reached its `timeout`.
    TimedOut,
    /// Shutdown or a dropped future cancelled the run.
    Cancelled,
    /// The run lost its lease, or an operator released it.
    LeaseLost,
    /// The lease ran out with no word from the node: it died, or was cut off or paused.
    Abandoned,
    /// The run did not finish, and a standby ran the job again.
    TakenOver,
}

impl Status {
    pub(crate) fn new(record: &Record, now: Micros) -> Self {
        let mut runs = Vec::new();
        let mut successor = None;
        for win in record.win.iter().chain(&record.past) {
            if win.kind != Kind::Term && runs.len() < HISTORY {
                runs.push(RunRecord::new(win, successor, now));
            }
            successor = Some(win);
        }
        let latest = record.win.as_ref();
        let success = latest.filter(|win| win.succeeded()).or(record.success.as_ref());
        Self {
            holder: latest.filter(|win| win.term.max(win.lease) > now).map(|win| win.node.clone()),
            due: latest.filter(|win| win.period > 0).map(|win| system_time(win.due)),
            last_success: success.map(|win| RunRecord::new(win, None, now)),
            runs,
        }
    }

    /// The node whose run is in progress or whose term is open.
    #[must_use]
    pub fn holder(&self) -> Option<&Node> {
        self.holder.as_ref()
    }

    /// When the next run of a `once_per` job is due.
    #[must_use]
    pub fn due(&self) -> Option<SystemTime> {
        self.due
    }

    /// The last 20 runs, newest first, with the one in progress. Empty if the job never ran.
    #[must_use]
    pub fn runs(&self) -> &[RunRecord] {
        &self.runs
    }

    /// The last run that [finished](Ending::Finished), however many have failed since.
    #[must_use]
    pub fn last_success(&self) -> Option<&RunRecord> {
        self.last_success.as_ref()
    }
}

impl RunRecord {
    fn new(win: &Win, successor: Option<&Win>, now: Micros) -> Self {
        let ending = match (win.state, successor) {
            (_, Some(next)) if next.kind == Kind::Heir => Some(Ending::TakenOver),
            (State::Ended(ending), _) => Some(ending),
            (_, None) if win.lease > now => None,
            _ => Some(Ending::Abandoned),
        };
        Self {
            node: win.node.clone(),
            fence: win.fence,
            started: system_time(win.at),
            duration: Duration::from_micros(win.lease.min(now).saturating_sub(win.at)),
            ending,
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
}

impl Ending {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Failed => "failed",
            Self::Panicked => "panicked",
            Self::TimedOut => "timed_out",
            Self::Cancelled => "cancelled",
            Self::LeaseLost => "lease_lost",
            Self::Abandoned => "abandoned",
            Self::TakenOver => "taken_over",
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.label())
    }
}

fn system_time(store_time: Micros) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(store_time)
}
