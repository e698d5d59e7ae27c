//! Reads the time of a tick as a person types it.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, TimeZoneDatabase};

use super::zoned::Zoned;
use crate::calendar::MICROS_PER_SECOND;

type Parsed<T> = Result<T, Box<dyn std::error::Error>>;

/// Gives microseconds since the Unix epoch.
pub(super) fn parse(text: &str, schedule: &Zoned) -> Result<u64, String> {
    read(text.trim(), schedule).map_err(|reason| format!("the time {text:?} {reason}"))
}

fn read(text: &str, schedule: &Zoned) -> Parsed<u64> {
    let pieces = Pieces::parse(text).map_err(|_| {
        "cannot be read: write a date and a time that exist, like \"2025-03-04 02:30\" or \
         \"2025-03-04T01:30:00Z\""
    })?;
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
    let named_zone = pieces.to_time_zone_with(&TimeZoneDatabase::bundled());
    let named_zone = named_zone.map_err(|_| "names a time zone that does not exist")?;

    let instant = match (pieces.to_numeric_offset(), named_zone, pieces.time()) {
        (Some(offset), _, _) => offset.to_timestamp(civil).ok(),
        (None, Some(zone), _) if zone.iana_name() != schedule.zone.iana_name() => {
            return Err("is in another zone than the job's: add its offset".into());
        }
        (None, _, Some(_)) => on_the_clock(civil, schedule)?,
        (None, _, None) => match schedule.wall_clock.first_on(pieces.date()) {
            // The tick may be on the next day: in Nuuk's spring, 23:30 becomes midnight.
            Some(time) if schedule.wall_clock.times_a_day() == 1 => on_the_clock(time, schedule)?,
            _ => return only_tick_of(pieces.date(), schedule),
        },
    };
    instant.and_then(|it| it.as_microsecond().try_into().ok()).ok_or_else(out_of_range)
}

fn on_the_clock(civil: DateTime, schedule: &Zoned) -> Parsed<Option<Timestamp>> {
    let zone = schedule.zone_name();
    let is_scheduled = schedule.wall_clock.has(civil);
    let candidates = schedule.zone.to_ambiguous_timestamp(civil);
    let (offset, earlier) = (candidates.offset(), candidates.earlier().ok());
    match offset {
        AmbiguousOffset::Gap { .. } => {
            let jump = earlier.and_then(|before| schedule.zone.following(before).next());
            match jump.map(|jump| jump.timestamp()) {
                Some(jump) if is_scheduled && schedule.makes_up_at(jump.as_second()) => {
                    Ok(Some(jump))
                }
                _ => Err(format!("does not exist in {zone}, where the clocks skip it").into()),
            }
        }
        AmbiguousOffset::Fold { .. } if is_scheduled && schedule.keeps_pace() => {
            let [first, second] = [earlier, candidates.later().ok()]
                .map(|it| it.and_then(to_seconds).and_then(|it| schedule.format(it)));
            let (first, second) = first.zip(second).ok_or_else(out_of_range)?;
            Err(format!("comes twice in {zone}: write {first:?} or {second:?}").into())
        }
        _ => Ok(earlier),
    }
}

fn only_tick_of(day: Date, schedule: &Zoned) -> Parsed<u64> {
    let start = schedule.zone.to_timestamp(day.to_datetime(Time::midnight())).ok();
    let start = start.and_then(to_seconds).ok_or_else(out_of_range)?;
    let next_that_day = |time: u64| {
        let is_that_day = |tick: &u64| schedule.local(*tick).is_some_and(|it| it.date() == day);
        schedule.after(time).filter(is_that_day)
    };
    let first = next_that_day(start.saturating_sub(1));
    if first.and_then(next_that_day).is_some() {
        let example = first.and_then(|tick| schedule.format(tick)).unwrap_or_default();
        return Err(format!("is a day with several ticks: add a time, like {example:?}").into());
    }
    Ok(first.unwrap_or(start) * MICROS_PER_SECOND)
}

fn to_seconds(time: Timestamp) -> Option<u64> {
    time.as_second().try_into().ok()
}

fn out_of_range() -> Box<dyn std::error::Error> {
    "is before 1970, or too far ahead".into()
}
