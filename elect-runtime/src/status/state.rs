use std::fmt;

use crate::record::record::Record;
use crate::record::time::Micros;
use crate::record::win::State;

/// What a job is doing. It displays as the `elect` command prints it. See [`Status`](crate::Status) for an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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

pub(super) fn state(record: &Record, now: Micros) -> JobState {
    match &record.win {
        Some(last) if last.is_running(now) => match last.state {
            State::Revoked { .. } => JobState::Releasing,
            _ => JobState::Running,
        },
        _ if record.is_blank() => JobState::Unknown,
        _ if record.orders.paused.is_some() => JobState::Paused,
        _ if record.held_until(now).is_some() => JobState::OnHold,
        Some(last) if last.term > now => JobState::TermOpen,
        _ => JobState::Idle,
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unknown => "unknown",
            Self::Running => "running",
            Self::Releasing => "releasing",
            Self::Paused => "paused",
            Self::OnHold => "on_hold",
            Self::TermOpen => "term_open",
            Self::Idle => "idle",
            Self::Unreadable => "unreadable",
        })
    }
}
