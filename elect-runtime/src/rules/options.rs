//! A job's options, their limits, and the timings that follow from them.

use std::ops::RangeInclusive;
use std::time::Duration;

const DAY: u64 = 24 * 60 * 60;
const TTL_RANGE: RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(30 * DAY);
const DURATION_RANGE: RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(366 * DAY);

/// What becomes of a body that has lost its lease.
///
/// ```
/// use elect_runtime::{Job, OnLeaseLost};
///
/// let job = Job::new("backup").on_lease_lost(OnLeaseLost::Finish);
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnLeaseLost {
    /// Drop it, before any other node can start the job.
    #[default]
    Cancel,
    /// Let it go on, though another run may overlap it. `timeout` and shutdown still cancel it.
    Finish,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Options {
    pub ttl: Duration,
    pub once_per: Option<Duration>,
    pub timeout: Option<Duration>,
    pub retry_for: Option<Duration>,
    pub on_lease_lost: OnLeaseLost,
    pub sticky: bool,
    pub vote: Option<Duration>,
    pub takeover: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            ttl: Duration::from_secs(10),
            once_per: None,
            timeout: None,
            retry_for: None,
            on_lease_lost: OnLeaseLost::Cancel,
            sticky: false,
            vote: None,
            takeover: false,
        }
    }
}

impl Options {
    /// `elect-macros` applies the same rules to literals at compile time.
    pub fn check(&self) -> Result<(), String> {
        let ttl = self.ttl;
        if !TTL_RANGE.contains(&ttl) {
            return Err(format!("`ttl` is {ttl:?}, and must be from 100 ms to 30 days"));
        }
        for (name, value) in [
            ("once_per", self.once_per),
            ("timeout", self.timeout),
            ("retry_for", self.retry_for),
            ("vote", self.vote),
        ] {
            if let Some(value) = value.filter(|value| !DURATION_RANGE.contains(value)) {
                return Err(format!("`{name}` is {value:?}, and must be from 1 ms to 366 days"));
            }
        }
        if self.sticky && self.vote.is_some() {
            return Err("`sticky` keeps a job on one node and `vote` spreads it: choose one".into());
        }
        if self.takeover && self.on_lease_lost == OnLeaseLost::Finish {
            return Err("`takeover` would start a second run beside the one that `on_lease_lost = \"finish\"` lets go on: choose one".into());
        }
        if let Some(window) = self.vote.filter(|window| *window >= ttl / 2) {
            return Err(format!("`vote` is {window:?}, and must be below half of `ttl` ({ttl:?})"));
        }
        if self.retry_limit() > ttl && self.once_per.is_none() {
            return Err(format!(
                "`retry_for` is {:?}, and above `ttl` ({ttl:?}) it needs `once_per`",
                self.retry_limit()
            ));
        }
        Ok(())
    }

    pub fn retry_limit(&self) -> Duration {
        self.retry_for.unwrap_or((self.ttl / 2).min(Duration::from_secs(3)))
    }

    /// How long one request may take: short enough that a lease outlasts two dead connections.
    pub fn patience(&self) -> Duration {
        (self.ttl / 4).min(Duration::from_secs(1))
    }
}
