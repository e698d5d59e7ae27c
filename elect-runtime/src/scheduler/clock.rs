//! A scheduler's reckoning of the store's time.

use std::ops::RangeInclusive;
use std::time::Duration;

use tokio::time::Instant;

use crate::client::request::{Wake, shifted};
use crate::record::time::{Micros, YEAR};

/// Two readings of one clock, or of two that are kept in step, differ by less than this.
const TOLERANCE: Micros = 1_000_000;

/// The store's time as a scheduler reckons it. Entries sleep by this, as a node's own clock can drift by
/// seconds in a day.
#[derive(Debug, Clone, Copy)]
pub(super) struct Clock {
    at: Instant,
    store_time: Micros,
}

impl Clock {
    /// It counts from 0 until it is first corrected.
    pub fn new(now: Instant) -> Self {
        Self { at: now, store_time: 0 }
    }

    pub fn time(self, moment: Instant) -> Micros {
        shifted(self.store_time, self.at, moment)
    }

    pub fn moment(self, time: Micros) -> Instant {
        self.at + Duration::from_micros(time.saturating_sub(self.store_time).min(YEAR))
    }

    /// Moves the clock as little as a reading allows, so that a slow answer does not spoil it.
    /// Returns whether the store's clock has stepped back.
    pub fn correct(&mut self, at: Instant, possible: &RangeInclusive<Micros>) -> bool {
        let reckoned = self.time(at);
        *self = Self { at, store_time: reckoned.clamp(*possible.start(), *possible.end()) };
        self.store_time + TOLERANCE < reckoned
    }

    /// When an entry is to wake, which is never before `now`.
    ///
    /// The store's own time is used if it can be, so that the entries of one tick wake together. It
    /// cannot be if the record is on a shard with another clock.
    pub fn wake_time(self, wake: Wake, now: Instant) -> Micros {
        let (reckoned, now) = (self.time(wake.at), self.time(now));
        let agrees = |time: &Micros| *time > now && time.abs_diff(reckoned) < TOLERANCE;
        wake.store_time.filter(agrees).unwrap_or(reckoned.max(now))
    }
}
