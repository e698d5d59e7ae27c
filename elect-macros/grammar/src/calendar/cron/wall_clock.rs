//! The times that a schedule names on a wall clock, which knows nothing of zones.
//!
//! Times are seconds since that clock showed the start of 1970, so each day has 86,400.

use std::ops::Range;

use croner::{Cron, CronComponent};
use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;

const DAY: i64 = 86_400;

pub(super) struct WallClock {
    cron: Cron,
    /// The hours, the minutes and the seconds at which it fires, each in order.
    fields: [Vec<u16>; 3],
}

impl WallClock {
    pub fn new(cron: Cron) -> Self {
        let pattern = &cron.pattern;
        let fields =
            [&pattern.hours, &pattern.minutes, &pattern.seconds].map(CronComponent::values);
        Self { cron, fields }
    }

    pub fn describe(&self) -> String {
        self.cron.describe()
    }

    pub fn has(&self, time: DateTime) -> bool {
        self.cron.is_time_matching(&time) == Ok(true)
    }

    pub fn at_or_after(&self, time: i64) -> Option<i64> {
        to_seconds(self.cron.find_next_occurrence(&to_civil(time)?, true).ok()?)
    }

    pub fn at_or_before(&self, time: i64) -> Option<i64> {
        to_seconds(self.cron.find_previous_occurrence(&to_civil(time)?, true).ok()?)
    }

    /// The first time on `date`, if the schedule has that date.
    pub fn first_on(&self, date: Date) -> Option<DateTime> {
        let [hour, minute, second] = self.fields.each_ref().map(|it| i8::try_from(it[0]).ok());
        Some(date.at(hour?, minute?, second?, 0)).filter(|&first| self.has(first))
    }

    /// How many times there are on each date that the schedule has.
    pub fn times_a_day(&self) -> u64 {
        self.before(DAY)
    }

    /// How many times `range` has on each of its dates. It does not search for each time.
    pub fn count_by_date(&self, Range { start, end }: Range<i64>) -> impl Iterator<Item = u64> {
        let midnights = (start.div_euclid(DAY)..).map(|day| day * DAY);
        midnights.take_while(move |&midnight| start.max(midnight) < end).map(move |midnight| {
            let first = to_civil(midnight).and_then(|civil| self.first_on(civil.date()));
            let [from, to] = [start, end].map(|time| (time - midnight).clamp(0, DAY));
            first.map_or(0, |_| self.before(to) - self.before(from))
        })
    }

    /// How many of a day's times are less than `seconds` after midnight.
    fn before(&self, seconds: i64) -> u64 {
        let digits = [seconds / 3600, seconds / 60 % 60, seconds % 60];
        let (mut earlier, mut is_tied) = (0, true);
        for (values, digit) in self.fields.iter().zip(digits) {
            let below = values.partition_point(|&value| i64::from(value) < digit);
            earlier = earlier * values.len() + if is_tied { below } else { 0 };
            is_tied &= values.get(below).is_some_and(|&value| i64::from(value) == digit);
        }
        earlier as u64
    }
}

fn to_civil(seconds: i64) -> Option<DateTime> {
    Some(Offset::UTC.to_datetime(Timestamp::from_second(seconds).ok()?))
}

fn to_seconds(civil: DateTime) -> Option<i64> {
    Some(Offset::UTC.to_timestamp(civil).ok()?.as_second())
}
