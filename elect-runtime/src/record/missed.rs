//! The ticks of a `cron` job that have not succeeded, and are no longer owed.

use std::fmt;

use elect_grammar::Calendar;
use serde::{Deserialize, Serialize};

use super::time::{Micros, as_date, is_default};

/// How many stretches a record keeps.
const MOST_STRETCHES: usize = 20;

/// Ticks in a row that were missed for one reason.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stretch {
    #[serde(with = "as_date")]
    pub first: Micros,
    #[serde(with = "as_date")]
    pub last: Micros,
    pub count: u64,
    pub reason: MissReason,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_dismissed: bool,
    /// The calendar that they are ticks of, as the job may have another by now.
    pub calendar: String,
}

/// Why ticks were missed. It displays as a sentence. See [`MissedTicks`](crate::MissedTicks) for an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MissReason {
    /// No node could start before the next tick.
    Overtaken,
    /// No node could start in the time that `catch_up` allows.
    TooLate,
    /// No node could start before the tick was older than `backfill` allows.
    TooOld,
    /// The tick was owed when a pause began, and a later one fell in the pause.
    Paused,
    /// The schedule changed, and the new one had no tick to run in its place.
    ScheduleChanged,
    /// The run died with its node, or a later tick came before its next attempt.
    Unfinished,
    /// The last attempt ended with no success.
    Failed,
    /// The key was off its scheduler's list. These ticks were never owed, so they are no fault.
    Retired,
    /// The tick waited for a job in `after`, until it was owed no more.
    WaitedForJob,
    /// The tick waited for a permit of its `limit`, until it was owed no more.
    WaitedForPermit,
    /// A job in `after` never owed the tick that this one would follow.
    NothingToFollow,
    /// The record had no room for more stretches. This one counts the missed ticks of the oldest.
    Unlisted,
    /// A node or command of an older release moved past the tick, and no run was made for it.
    Skipped,
    /// The record does not show a run, but there may have been one: by a node without `cron`, or
    /// before the store lost its data. A reason that only a later release knows also shows as this.
    #[serde(other)]
    Unrecorded,
}

/// The latest stretches, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MissedList(pub Vec<Stretch>);

impl Stretch {
    /// The ticks of `calendar` from `from` until before `end`, if there are any.
    pub fn between(
        calendar: &Calendar,
        from: Micros,
        end: Micros,
        reason: MissReason,
    ) -> Option<Self> {
        let first = calendar.next(from.saturating_sub(1)).filter(|first| *first < end)?;
        let (last, count) = (calendar.latest(end - 1)?, calendar.count(first, end));
        Some(Self { last, count, ..Self::one(calendar.as_str(), first, reason) })
    }

    pub fn one(calendar: &str, tick: Micros, reason: MissReason) -> Self {
        let calendar = calendar.to_owned();
        Self { first: tick, last: tick, count: 1, reason, is_dismissed: false, calendar }
    }

    pub fn ticks(&self) -> impl Iterator<Item = Micros> {
        let calendar = self.calendar();
        std::iter::successors(Some(self.first), move |tick| calendar.as_ref()?.next(*tick))
            .take_while(|tick| *tick <= self.last)
    }

    pub fn contains(&self, tick: Micros) -> bool {
        let is_a_tick = || self.calendar().is_some_and(|it| it.latest(tick) == Some(tick));
        let is_within =
            tick == self.first || ((self.first..=self.last).contains(&tick) && is_a_tick());
        is_within && self.reason != MissReason::Unlisted
    }

    /// Whether `trigger --missed` orders these ticks.
    pub fn can_be_rerun(&self) -> bool {
        !self.is_dismissed && !matches!(self.reason, MissReason::Unrecorded | MissReason::Unlisted)
    }

    fn calendar(&self) -> Option<Calendar> {
        Calendar::from_stored(&self.calendar).ok()
    }

    fn is_followed_by(&self, next: &Self) -> bool {
        (self.reason, self.is_dismissed, &self.calendar)
            == (next.reason, next.is_dismissed, &next.calendar)
            && self.calendar().and_then(|calendar| calendar.next(self.last)) == Some(next.first)
    }

    /// What is left before and after one of its ticks.
    fn without(&self, tick: Micros) -> impl Iterator<Item = Self> + use<> {
        let part = |from, end| {
            let part = Self::between(&self.calendar()?, from, end, self.reason)?;
            Some(Self { is_dismissed: self.is_dismissed, ..part })
        };
        [part(self.first, tick), part(tick + 1, self.last + 1)].into_iter().flatten()
    }
}

impl MissedList {
    pub fn contains(&self, tick: Micros) -> bool {
        self.0.iter().any(|stretch| stretch.contains(tick))
    }

    pub fn add(&mut self, ticks: Stretch) {
        if self.0.iter().any(|it| it.contains(ticks.first) && it.contains(ticks.last)) {
            return;
        }
        let place = self.0.partition_point(|stretch| stretch.first < ticks.first);
        match self.0[..place].last_mut().filter(|before| before.is_followed_by(&ticks)) {
            Some(before) => {
                (before.last, before.count) =
                    (ticks.last, before.count.saturating_add(ticks.count));
            }
            None => self.0.insert(place, ticks),
        }
        self.trim();
    }

    pub fn remove(&mut self, tick: Micros) {
        while let Some(place) = self.0.iter().position(|stretch| stretch.contains(tick)) {
            let rest = self.0[place].without(tick);
            self.0.splice(place..=place, rest);
        }
        self.trim();
    }

    /// The oldest stretches make room. Unless they were dismissed, their ticks are still counted.
    fn trim(&mut self) {
        while self.0.len() > MOST_STRETCHES {
            let oldest = self.0.remove(0);
            match &mut self.0[0] {
                _ if oldest.is_dismissed => {}
                next if next.is_dismissed => *next = oldest,
                next => {
                    let (last, count) = (next.last, next.count.saturating_add(oldest.count));
                    *next = Stretch {
                        last,
                        count,
                        ..Stretch::one("", oldest.first, MissReason::Unlisted)
                    };
                }
            }
        }
    }
}

impl fmt::Display for MissReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Overtaken => "no node could start before the next tick",
            Self::TooLate => "no node could start in the time that `catch_up` allows",
            Self::TooOld => "no node could start in the time that `backfill` allows",
            Self::Paused => "the job was paused first",
            Self::ScheduleChanged => "the schedule has changed",
            Self::Unfinished => "its run died, or had not succeeded by the next tick",
            Self::Failed => "its last attempt did not succeed",
            Self::WaitedForJob => "a job in `after` did not succeed in time",
            Self::WaitedForPermit => "no permit of its `limit` was free in time",
            Self::NothingToFollow => "a job in `after` never owed the tick before it",
            Self::Retired => "no scheduler's list had the key",
            Self::Unlisted => "the record has no room to say which, and the log names them",
            Self::Skipped => "an older release of elect moved past it",
            Self::Unrecorded => "no run is on record, but there may have been one",
        })
    }
}
