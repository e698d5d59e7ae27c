//! Turns the times on a wall clock into the ticks of a time zone.
//!
//! Searching and counting both go from one change of the clocks to the next. What a change does to
//! the ticks is decided in [`Zoned::stretch_at`] alone.

use std::ops::Range;

use croner::Cron;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, ZonedDateTime};

use super::wall_clock::WallClock;
use crate::name::Name;
use crate::settings::Refusal;

const YEAR: i64 = 31_556_952;
/// The rarest date, a fifth Monday in February, is at most 40 years from the next.
const LONGEST_GAP: i64 = 50 * YEAR;
/// A wrong clock can ask for a count over thousands of years.
const LONGEST_EXACT_COUNT: i64 = 10 * YEAR;
/// The start of the year 5000, where croner stops searching.
const END: i64 = 95_617_584_000;
/// Every second hour, or more often. A rarer job would miss a run that was skipped.
const FEWEST_TIMES_TO_KEEP_PACE: u64 = 12;

pub(super) struct Zoned {
    pub wall_clock: WallClock,
    pub zone: TimeZone,
}

/// The time from one change of the clocks until the next.
struct OffsetSpan {
    start: i64,
    end: i64,
    /// How far the wall clock is ahead of UTC.
    offset: i64,
    /// The one tick, at `start`, that stands for all the times that the clocks have just skipped.
    jump: Option<i64>,
    /// From here until `end`, each time on the wall clock is a tick.
    steady_from: i64,
}

impl Zoned {
    pub fn new(cron: Cron, zone: TimeZone) -> Self {
        Self { wall_clock: WallClock::new(cron), zone }
    }

    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or_default()
    }

    /// Searching only the last years makes a schedule that never fires quick to refuse.
    pub fn ever_fires(&self) -> bool {
        self.wall_clock.at_or_after(END - LONGEST_GAP).is_some()
    }

    /// Whether it runs in both passes of a repeated hour, and not for a skipped one.
    pub fn keeps_pace(&self) -> bool {
        self.wall_clock.times_a_day() >= FEWEST_TIMES_TO_KEEP_PACE
    }

    /// Whether the clocks jump at `seconds`, and a tick there makes up for the skipped times.
    pub fn makes_up_at(&self, seconds: i64) -> bool {
        self.stretch_at(seconds).is_some_and(|stretch| stretch.jump == Some(seconds))
    }

    fn stretch_at(&self, seconds: i64) -> Option<OffsetSpan> {
        let Range { start, end } = self.changes_around(seconds)?;
        let offset_at = |seconds| Some(i64::from(self.zone.to_offset(instant(seconds)?).seconds()));
        let (earlier_offset, offset) = (offset_at(start - 1)?, offset_at(start)?);

        // In Berlin's spring, `*/5 * * * *` only goes on, but `*/5 2 * * *` would lose its day.
        let fewest_to_make_up = if self.keeps_pace() { self.wall_clock.times_a_day() } else { 1 };
        let mut skipped = self.wall_clock.count_by_date(start + earlier_offset..start + offset);
        let jump = skipped.any(|times| times >= fewest_to_make_up).then_some(start);

        let second_pass = if self.keeps_pace() { 0 } else { (earlier_offset - offset).max(0) };
        let steady_from = start + second_pass + i64::from(jump.is_some());
        Some(OffsetSpan { start, end, offset, jump, steady_from })
    }

    /// The last change of the clocks at or before `seconds`, and the first after it.
    fn changes_around(&self, seconds: i64) -> Option<Range<i64>> {
        // `preceding` can miss the change with which a zone took up its present rule, such as
        // Ciudad Juárez's of 30 November 2022. `following` finds that change.
        let earlier = self.zone.preceding(instant(seconds + 1)?).next();
        let mut start = earlier.map_or(-END, |change| change.timestamp().as_second());
        for change in self.zone.following(instant(start)?) {
            match change.timestamp().as_second() {
                end if end > seconds => return Some(start..end),
                later => start = later,
            }
        }
        Some(start..END)
    }

    pub fn at_or_before(&self, seconds: u64) -> Option<u64> {
        let mut until = before_the_end(seconds)?;
        loop {
            let OffsetSpan { start, offset, jump, steady_from, .. } = self.stretch_at(until)?;
            let steady = self.wall_clock.at_or_before(until + offset)? - offset;
            if let Some(tick) = (steady >= steady_from).then_some(steady).or(jump) {
                return tick.try_into().ok();
            }
            until = start - 1;
        }
    }

    pub fn after(&self, seconds: u64) -> Option<u64> {
        let mut from = before_the_end(seconds)? + 1;
        while from < END {
            let OffsetSpan { end, offset, jump, steady_from, .. } = self.stretch_at(from)?;
            let tick = match jump {
                Some(jump) if jump == from => jump,
                _ => self.wall_clock.at_or_after(from.max(steady_from) + offset)? - offset,
            };
            if tick < end.min(END) {
                return tick.try_into().ok();
            }
            from = end;
        }
        None
    }

    pub fn count(&self, seconds: Range<u64>) -> u64 {
        let [start, end] = [seconds.start, seconds.end].map(|it| before_the_end(it).unwrap_or(END));
        let counted = self.count_exactly(start..end.min(start + LONGEST_EXACT_COUNT)).unwrap_or(0);
        let length = (end - start).max(LONGEST_EXACT_COUNT);
        let estimate = i128::from(counted) * i128::from(length) / i128::from(LONGEST_EXACT_COUNT);
        estimate.try_into().unwrap_or(u64::MAX)
    }

    fn count_exactly(&self, range: Range<i64>) -> Option<u64> {
        let (mut total, mut from) = (0, range.start);
        while from < range.end {
            let OffsetSpan { end, offset, jump, steady_from, .. } = self.stretch_at(from)?;
            let steady = from.max(steady_from) + offset..end.min(range.end) + offset;
            total += u64::from(jump == Some(from));
            total += self.wall_clock.count_by_date(steady).sum::<u64>();
            from = end;
        }
        Some(total)
    }

    pub fn format(&self, seconds: u64) -> Option<String> {
        Some(self.local(seconds)?.strftime("%F %T%:z").to_string())
    }

    pub fn local(&self, seconds: u64) -> Option<ZonedDateTime> {
        Some(instant(before_the_end(seconds)?)?.to_zoned_datetime(self.zone.clone()))
    }
}

fn instant(seconds: i64) -> Option<Timestamp> {
    Timestamp::from_second(seconds).ok()
}

fn before_the_end(seconds: u64) -> Option<i64> {
    seconds.try_into().ok().filter(|&seconds| seconds < END)
}

/// The rules are the ones built into the program, since those of two machines can differ.
pub(super) fn find_zone(name: &str) -> Result<TimeZone, Refusal> {
    let zone = TimeZoneDatabase::bundled().get(name.trim()).ok();
    zone.filter(|zone| zone.iana_name().is_some()).ok_or_else(|| {
        let example = Name::Tz.example();
        let reason = format!("{name:?} is not a time zone: write an IANA name, like `{example}`");
        Refusal::new(Name::Tz, reason)
    })
}
