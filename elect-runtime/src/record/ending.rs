use std::fmt;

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
    /// Shutdown or a dropped future cancelled the run, or the body handed it over.
    Cancelled,
    /// The run lost its lease, or an operator released it.
    LeaseLost,
    /// The lease ran out with no word from the node: it died, or was cut off or paused.
    Abandoned,
    /// The run did not finish, and a standby ran the job again.
    TakenOver,
}

impl Ending {
    /// For people and metrics. A record has its own spelling.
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
