//! When a scheduler reads the bell, and what it does about it. These are an idle node's only requests:
//! in each `ttl`, one load of the bell and one visit to an entry.

use std::ops::RangeInclusive;
use std::time::Duration;

use elect_grammar::DEFAULT_TTL;
use tokio::time::Instant;

use super::faults::Faults;
use super::timetable::Timetable;
use crate::client::request::{Wake, shifted};
use crate::record::bell::Bell;
use crate::record::time::{Micros, YEAR};

#[derive(Default)]
pub(super) struct Listener {
    pub last_asked: Option<Instant>,
    pub is_asking: bool,
    shortest_ttl: Option<Duration>,
    rings_heard: Option<u64>,
    is_failing: bool,
}

impl Listener {
    /// Entries wait for this, or a ring could fall between their first call and the first reading.
    pub fn has_tried(&self) -> bool {
        self.rings_heard.is_some() || self.is_failing
    }

    pub fn met_ttl(&mut self, ttl: Option<Duration>) {
        self.shortest_ttl = self.shortest_ttl.into_iter().chain(ttl).min();
    }

    /// `None` while a reading is in progress.
    pub fn next_reading(&self, now: Instant) -> Option<Instant> {
        let ttl = self.shortest_ttl.unwrap_or(DEFAULT_TTL);
        (!self.is_asking).then(|| self.last_asked.map_or(now, |last| last + ttl))
    }

    pub fn heard<F>(
        &mut self,
        bell: Option<&Bell>,
        timetable: &mut Timetable<F>,
        faults: &mut Faults,
        now: Micros,
    ) {
        (self.is_asking, self.is_failing) = (false, false);
        match bell.and_then(|bell| bell.news(self.rings_heard.replace(bell.rings))) {
            Some(keys) => {
                for key in keys {
                    timetable.wake_callers_of(&key.as_str().into(), now);
                    faults.ask_about(key);
                }
            }
            None => timetable.wake_all(now),
        }
        timetable.visit_next(now);
    }

    /// Whether the reading before this one worked.
    pub fn failed<F>(&mut self, timetable: &mut Timetable<F>, now: Micros) -> bool {
        self.is_asking = false;
        timetable.visit_next(now);
        !std::mem::replace(&mut self.is_failing, true)
    }
}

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
