//! How long a request may take, and how long a call goes on asking a store that fails.

use std::time::Duration;

use elect_grammar::Options;

use super::backoff::Backoff;
use super::ttl;
use crate::error::Cause;

/// A connection takes up to this many round trips to open.
pub(crate) const ROUND_TRIPS_TO_CONNECT: u32 = 8;

/// How long one request may take.
pub(crate) fn patience(options: &Options) -> Duration {
    ttl::request_timeout(options.ttl)
}

/// One try that failed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Try {
    pub cause: Cause,
    pub took: Duration,
    /// Whether a connection was still being opened.
    pub connecting: bool,
}

/// A series of failed tries.
#[derive(Debug)]
pub(crate) struct Retries {
    /// Time spent on tries and pauses. Time lost to a queue or a blocked runtime is not in it.
    spent: Option<Duration>,
    backoff: Backoff,
    /// How long the store is set to wait for a connection, as for a server that sleeps.
    pub connect_timeout: Duration,
}

impl Retries {
    pub fn new(options: &Options) -> Self {
        Self { spent: None, backoff: Backoff::new(options.ttl), connect_timeout: Duration::ZERO }
    }

    /// The pause before the next try, or `None` to give up. A standby outwaits any outage.
    pub fn after(&mut self, failed: Try, options: &Options, is_standby: bool) -> Option<Duration> {
        if failed.cause.is_lasting() {
            return None;
        }
        let took = failed.took.min(patience(options));
        let Some(spent) = &mut self.spent else {
            // One retry is owed whatever the time: the connection may only have been stale.
            self.spent = Some(took);
            return Some(Duration::ZERO);
        };
        *spent += took;
        let dialling = if failed.connecting {
            (patience(options) * ROUND_TRIPS_TO_CONNECT).max(self.connect_timeout)
        } else {
            Duration::ZERO
        };
        let by_default = ttl::retry_for(options.ttl).max(dialling);
        let limit =
            if is_standby { Duration::MAX } else { options.retry_for.unwrap_or(by_default) };
        let pause = self.backoff.pause().min(limit.saturating_sub(*spent));
        *spent += pause;
        (!pause.is_zero()).then_some(pause)
    }
}
