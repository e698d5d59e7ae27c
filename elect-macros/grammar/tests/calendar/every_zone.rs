//! Every zone, around each change of its clocks, against ticks found by watching its wall clock.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};

use crate::{SECOND, calendar};

const DAY: i64 = 86_400;
const MINUTE: usize = 60;
/// From December 2011, when Samoa left out a day, to the end of 2028.
const YEARS: Range<i64> = 1_322_697_600..1_861_920_000;

/// An expression, and whether it has a weekday, an hour and a minute. Each minute is a multiple of 5.
type Schedule = (&'static str, fn(i64, i64, i64) -> bool);

const SCHEDULES: [Schedule; 10] = [
    ("0 0 * * *", |_, hour, minute| (hour, minute) == (0, 0)),
    ("15 1,2,3 * * *", |_, hour, minute| (1..=3).contains(&hour) && minute == 15),
    ("30 23 * * SAT", |day, hour, minute| (day, hour, minute) == (6, 23, 30)),
    ("50 0,2 * * FRI,SUN", |day, hour, minute| {
        day % 5 == 0 && matches!(hour, 0 | 2) && minute == 50
    }),
    ("30 * * * *", |_, _, minute| minute == 30),
    ("0 */2 * * FRI", |day, hour, minute| day == 5 && hour % 2 == 0 && minute == 0),
    ("*/5 0 * * *", |_, hour, minute| hour == 0 && minute % 5 == 0),
    ("*/5 2 * * *", |_, hour, minute| hour == 2 && minute % 5 == 0),
    ("*/10 1-2 * * SUN", |day, hour, minute| day == 0 && matches!(hour, 1 | 2) && minute % 10 == 0),
    ("*/5 23 * * SAT", |day, hour, minute| (day, hour, minute % 5) == (6, 23, 0)),
];

fn offset(zone: &TimeZone, seconds: i64) -> i64 {
    zone.to_offset(Timestamp::from_second(seconds).unwrap()).seconds().into()
}

/// The ticks of a schedule, given each instant with what the wall clock shows at it.
fn watch(clock: &[(i64, i64)], (_, has): Schedule) -> BTreeSet<i64> {
    let is_named = |wall: &i64| has((wall / DAY + 4) % 7, wall % DAY / 3600, wall % 3600 / 60);
    let keeps_pace = (0..7)
        .any(|day| (day * DAY..(day + 1) * DAY).step_by(5 * MINUTE).filter(is_named).count() >= 12);
    let (mut ticks, mut days_with_ticks, mut skipped) = (BTreeSet::new(), BTreeSet::new(), vec![]);
    let mut furthest = clock[0].1;
    for &(instant, wall) in &clock[1..] {
        if wall > furthest + 60 {
            let passed_over = (furthest + 60..wall).step_by(MINUTE).filter(is_named);
            skipped.extend(passed_over.map(|wall| (instant, wall / DAY)));
        }
        if is_named(&wall) && (keeps_pace || wall > furthest) {
            ticks.insert(instant);
            days_with_ticks.insert(wall / DAY);
        }
        furthest = furthest.max(wall);
    }
    skipped.retain(|(_, day)| !keeps_pace || !days_with_ticks.contains(day));
    ticks.extend(skipped.iter().map(|(jump, _)| jump));
    ticks
}

fn check(name: &str, zone: &TimeZone, change: i64) {
    let instants = (change - 2 * DAY..change + 3 * DAY).step_by(MINUTE);
    let clock: Vec<_> =
        instants.map(|instant| (instant, instant + offset(zone, instant))).collect();
    let micros = |seconds: i64| u64::try_from(seconds).unwrap() * SECOND;
    let (start, end) = (micros(change - DAY), micros(change + 2 * DAY));
    for schedule in SCHEDULES {
        let expected = watch(&clock, schedule).into_iter().map(micros);
        let expected: Vec<_> = expected.filter(|tick| (start..end).contains(tick)).collect();
        let calendar = calendar(schedule.0, name);

        let forwards = std::iter::successors(calendar.next(start - 1), |&it| calendar.next(it));
        let forwards: Vec<_> = forwards.take_while(|&tick| tick < end).collect();
        assert_eq!(forwards, expected, "{calendar:?} near {change}");
        let backwards =
            std::iter::successors(calendar.latest(end - 1), |it| calendar.latest(it - 1));
        let backwards = backwards.take_while(|&tick| tick >= start);
        assert!(backwards.eq(expected.iter().rev().copied()), "{calendar:?} near {change}");
        for (before, &tick) in (0..).zip(&expected) {
            let counts = [calendar.count(start, tick), calendar.count(tick, end)];
            assert_eq!(counts, [before, expected.len() as u64 - before], "{calendar:?} at {tick}");
        }
    }
}

#[test]
fn no_change_of_the_clocks_loses_doubles_or_reorders_a_tick() {
    // Many zones make the same change, and many changes differ only in their week.
    let mut changes = BTreeMap::new();
    for name in TimeZoneDatabase::bundled().available() {
        let zone = TimeZoneDatabase::bundled().get(name.as_str()).unwrap();
        for day in (YEARS.start / DAY..YEARS.end / DAY).step_by(6).map(|day| day * DAY) {
            let (before, after) = (offset(&zone, day), offset(&zone, day + 6 * DAY));
            if before != after {
                let mut instants = (day..).step_by(60 * MINUTE);
                let change = instants.find(|&instant| offset(&zone, instant) != before).unwrap();
                changes.insert(
                    (before, after, change % (7 * DAY)),
                    (name.to_string(), zone.clone(), change),
                );
            }
        }
    }
    assert!(changes.len() > 100, "{}", changes.len());
    for (name, zone, change) in changes.values() {
        check(name, zone, *change);
    }
}
