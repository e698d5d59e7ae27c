//! When a scheduler reads the bell, and what it does about it. These are an idle node's only requests:
//! in each `ttl`, one load of the bell and one visit to an entry.

use std::time::Duration;

use elect_grammar::DEFAULT_TTL;
use tokio::time::Instant;

use super::timetable::Timetable;
use crate::orders::bell::{self, News};
use crate::record::bell::Bell;
use crate::record::time::Micros;

#[derive(Default)]
pub(super) struct Listener {
    last_asked: Option<Instant>,
    is_asking: bool,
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

    pub fn asking(&mut self, now: Instant) {
        (self.last_asked, self.is_asking) = (Some(now), true);
    }

    pub fn heard<F>(&mut self, bell: &Bell, timetable: &mut Timetable<F>, now: Micros) {
        (self.is_asking, self.is_failing) = (false, false);
        match bell::news(bell, self.rings_heard.replace(bell.rings)) {
            News::Keys(keys) => {
                for key in keys {
                    timetable.wake_callers_of(&key.as_str().into(), now);
                }
            }
            News::Unknown => timetable.wake_all(now),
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
