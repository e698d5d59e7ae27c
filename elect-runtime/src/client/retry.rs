//! How long a request may take, and how long a call goes on asking a store that fails.

use std::pin::pin;
use std::time::Duration;

use elect_grammar::Options;
use tokio::time::timeout;

use crate::error::Cause;
use crate::rules::ttl;

/// A connection takes up to this many round trips to open.
pub(crate) const ROUND_TRIPS_TO_CONNECT: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const SLICES: u32 = 8;

/// A timeout that counts only the time in which its runtime is at work. It waits in slices, so that
/// however long the runtime is blocked, that uses up one.
pub(crate) async fn within<T>(patience: Duration, request: impl Future<Output = T>) -> Option<T> {
    let mut request = pin!(request);
    for _ in 0..SLICES {
        if let Ok(answer) = timeout(patience / SLICES, &mut request).await {
            return Some(answer);
        }
    }
    None
}

/// The pauses between retries and between polls: they double up to a limit.
#[derive(Debug)]
pub(crate) struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn new(ttl: Duration) -> Self {
        Self { next: FIRST_PAUSE, longest: ttl::longest_pause(ttl) }
    }

    pub fn pause(&mut self) -> Duration {
        let pause = self.next.min(self.longest);
        self.next = pause * 2;
        pause
    }
}

/// A series of failed tries.
#[derive(Debug)]
pub(crate) struct Retries {
    /// Time spent on tries and pauses. Time lost to a queue or a blocked runtime is not in it.
    spent: Option<Duration>,
    backoff: Backoff,
    ttl: Duration,
    /// How long to go on, if not for the default time.
    pub limit: Option<Duration>,
}

impl Retries {
    pub fn new(options: &Options) -> Self {
        let Options { ttl, retry_for, .. } = *options;
        Self { spent: None, backoff: Backoff::new(ttl), ttl, limit: retry_for }
    }

    /// The pause before the next try, or `None` to give up. If a connection was still being opened,
    /// `dialling` is how long the store is set to wait for one, as for a server that sleeps.
    pub fn after(
        &mut self,
        cause: Cause,
        took: Duration,
        dialling: Option<Duration>,
    ) -> Option<Duration> {
        if cause.is_lasting() {
            return None;
        }
        let patience = ttl::request_timeout(self.ttl);
        let Some(spent) = &mut self.spent else {
            // One retry is owed whatever the time: the connection may only have been stale.
            self.spent = Some(took.min(patience));
            return Some(Duration::ZERO);
        };
        *spent += took.min(patience);
        let dialling = dialling.map(|limit| limit.max(patience * ROUND_TRIPS_TO_CONNECT));
        let limit =
            self.limit.unwrap_or(ttl::retry_for(self.ttl).max(dialling.unwrap_or_default()));
        let pause = self.backoff.pause().min(limit.saturating_sub(*spent));
        *spent += pause;
        (!pause.is_zero()).then_some(pause)
    }
}
