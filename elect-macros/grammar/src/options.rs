//! A job's options, once they are known to be valid.

use std::time::Duration;

use crate::calendar::Calendar;

/// The `ttl` of a job that sets none.
pub const DEFAULT_TTL: Duration = Duration::from_secs(10);

/// Options that are within their limits and go together, with the defaults filled in.
#[derive(Debug, Clone)]
pub struct Options {
    /// How long a term and a lease last.
    pub ttl: Duration,
    /// When the job is due.
    pub due: Due,
    /// How many runs one tick may have.
    pub attempts: u32,
    /// The wait before the second attempt.
    pub backoff: Duration,
    /// How long a run may last.
    pub timeout: Option<Duration>,
    /// How long a call retries the store, if not for the default time.
    pub retry_for: Option<Duration>,
    /// Whether a body goes on after it has lost its lease.
    pub finish_on_lease_lost: bool,
    /// Whether the last winner is preferred.
    pub sticky: bool,
    /// The window in which callers draw lots.
    pub vote: Option<Duration>,
    /// Whether losers stand by.
    pub takeover: bool,
}

/// When a job is due.
#[derive(Debug, Clone)]
pub enum Due {
    /// At every call.
    EveryCall,
    /// This long after its last run.
    OncePer(Duration),
    /// Once for each tick of a calendar.
    Cron {
        /// The ticks.
        calendar: Calendar,
        /// How late a tick may first start. Without it, until the next tick.
        catch_up: Option<Duration>,
        /// How old a tick may be and still run, after those before it. Never set with `catch_up`.
        backfill: Option<Duration>,
        /// The limit of the offset at which each key starts after a tick.
        spread: Option<Duration>,
    },
    /// Whenever no run is in progress.
    Always,
    /// Until one run has succeeded.
    Once,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            ttl: DEFAULT_TTL,
            due: Due::EveryCall,
            attempts: 1,
            backoff: DEFAULT_TTL,
            timeout: None,
            retry_for: None,
            finish_on_lease_lost: false,
            sticky: false,
            vote: None,
            takeover: false,
        }
    }
}

impl Options {
    /// The calendar of a `cron` job.
    #[must_use]
    pub fn calendar(&self) -> Option<&Calendar> {
        if let Due::Cron { calendar, .. } = &self.due { Some(calendar) } else { None }
    }

    /// Whether a caller may go on only when a run has succeeded.
    #[must_use]
    pub fn is_once(&self) -> bool {
        matches!(self.due, Due::Once)
    }

    /// Whether a run goes on until its node stops.
    #[must_use]
    pub fn is_always(&self) -> bool {
        matches!(self.due, Due::Always)
    }
}
