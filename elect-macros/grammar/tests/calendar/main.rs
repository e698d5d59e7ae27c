//! What a schedule means. These pin croner and jiff, whose releases have changed that before.

mod count;
mod dialects;
mod every_zone;
mod spellings;
mod ticks;
mod typed_times;

use elect_grammar::{Calendar, Name};
use jiff::tz::TimeZoneDatabase;
use jiff::{Timestamp, ZonedDateTime};

const SECOND: u64 = 1_000_000;
const HOUR: u64 = 3600 * SECOND;

/// Between them: none, an hour at night, at midnight, just before it, half an hour, two hours,
/// the southern seasons, and a change around Ramadan.
const ZONES: [&str; 10] = [
    "Asia/Kathmandu",
    "Europe/Berlin",
    "America/New_York",
    "America/Santiago",
    "America/Havana",
    "America/Nuuk",
    "Australia/Lord_Howe",
    "Antarctica/Troll",
    "Pacific/Chatham",
    "Africa/Casablanca",
];

fn calendar(expression: &str, zone: &str) -> Calendar {
    Calendar::parse(expression, Some(zone)).unwrap()
}

fn at(time: &str) -> u64 {
    time.parse::<Timestamp>().unwrap().as_microsecond().try_into().unwrap()
}

fn local(micros: u64, zone: &str) -> ZonedDateTime {
    let zone = TimeZoneDatabase::bundled().get(zone).unwrap();
    Timestamp::from_microsecond(micros.try_into().unwrap()).unwrap().to_zoned_datetime(zone)
}

/// The ticks after `start`, each checked against a search in the other direction.
fn ticks(calendar: &Calendar, start: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(calendar.next(start), move |&tick| {
        let next = calendar.next(tick)?;
        for between in [tick, tick + 1, tick.midpoint(next), next - 1] {
            // A calendar remembers the last interval, so move it on to make both calls search.
            assert_eq!(calendar.latest(next), Some(next), "{calendar:?}");
            assert_eq!(calendar.next(between), Some(next), "{calendar:?} at {between}");
            assert_eq!(calendar.latest(between), Some(tick), "{calendar:?} at {between}");
            assert_eq!(calendar.next(tick), Some(next), "{calendar:?} after {between}");
        }
        Some(next)
    })
}

#[track_caller]
fn assert_ticks(expression: &str, zone: &str, start: &str, expected: &[&str]) {
    let found: Vec<_> = ticks(&calendar(expression, zone), at(start))
        .take(expected.len())
        .map(|tick| local(tick, zone).strftime("%m-%d %H:%M%:z").to_string())
        .collect();
    assert_eq!(found, expected, "{expression} in {zone}");
}

#[track_caller]
fn assert_refused(expression: &str, advice: &str) {
    let refusal = Calendar::parse(expression, None).unwrap_err();
    assert_eq!(refusal.option, Name::Cron);
    assert!(refusal.reason.contains(advice), "{expression:?}: {}", refusal.reason);
    assert!(!refusal.reason.contains(char::is_control), "{:?}", refusal.reason);
}
