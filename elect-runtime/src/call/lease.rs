//! The holder's view of its lease: when to renew, and when it is gone.

use std::time::Duration;

use tokio::time::Instant;

use crate::client::retry::Backoff;
use crate::rules::ttl;

#[derive(Debug)]
pub(crate) struct Lease {
    ttl: Duration,
    expires: Instant,
    next_renewal: Instant,
    backoff: Backoff,
    /// For how long the machine had slept when the lease was asked for.
    slept: Duration,
    pub lost: bool,
}

impl Lease {
    /// A lease decided on a record that was asked for at `asked`. The store counts from a later moment.
    pub fn new(ttl: Duration, asked: Instant, slept: Duration) -> Self {
        Self {
            ttl,
            expires: asked + ttl::trusted_lease(ttl),
            next_renewal: asked + ttl::between_renewals(ttl),
            backoff: Backoff::new(ttl),
            slept,
            lost: false,
        }
    }

    /// `None` once the lease is lost, and for good.
    pub fn time_left(&mut self, now: Instant) -> Option<Duration> {
        let now = now + self.slept_since();
        self.lost |= now >= self.expires;
        (!self.lost).then(|| self.expires - now)
    }

    /// When to renew, or to notice that it is too late.
    pub fn next_step(&self) -> Instant {
        let next = self.next_renewal.min(self.expires);
        next.checked_sub(self.slept_since()).unwrap_or(next)
    }

    /// Whether enough of it is left to start a body on.
    pub fn is_fresh(&self, now: Instant) -> bool {
        now + self.slept_since() + ttl::lease_to_start_on(self.ttl) <= self.expires
    }

    pub fn renewed(&mut self, asked: Instant, slept: Duration, now: Instant) {
        if self.time_left(now).is_some() {
            *self = Self::new(self.ttl, asked, slept);
        }
    }

    pub fn renewal_failed(&mut self, now: Instant) {
        self.next_renewal = now + self.slept_since() + self.backoff.pause();
    }

    fn slept_since(&self) -> Duration {
        slept().saturating_sub(self.slept)
    }
}

/// For how long the machine has been suspended. An `Instant` stands still meanwhile, but the store's
/// clock does not.
#[cfg(unix)]
pub(crate) fn slept() -> Duration {
    use rustix::time::{ClockId, clock_gettime};
    #[cfg(any(target_os = "linux", target_os = "android"))]
    const NEVER_STOPS: ClockId = ClockId::Boottime;
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    const NEVER_STOPS: ClockId = ClockId::Monotonic;
    static START: std::sync::OnceLock<(std::time::Instant, Duration)> = std::sync::OnceLock::new();

    let uptime = || Duration::try_from(clock_gettime(NEVER_STOPS)).unwrap_or_default();
    // In this order, a delay between the readings of the two clocks never looks like sleep.
    let (awake, up) = *START.get_or_init(|| (std::time::Instant::now(), uptime()));
    let slept = uptime().saturating_sub(up).saturating_sub(awake.elapsed());
    // Whole hundredths, so that the noise of the readings is none.
    Duration::new(slept.as_secs(), slept.subsec_millis() / 10 * 10_000_000)
}

/// On Windows an `Instant` counts the time asleep.
#[cfg(not(unix))]
pub(crate) fn slept() -> Duration {
    Duration::ZERO
}
