//! Different ways to write the same times, and the text that a record gets for each.

use elect_grammar::Calendar;
use fastrand::Rng;

use crate::{HOUR, ZONES, assert_refused, assert_ticks, at, calendar, local, ticks};

const BERLIN: &str = "Europe/Berlin";

/// The ticks within three hours of each change of the clocks in 2025 and 2026.
fn near_changes(calendar: &Calendar, zone: &str) -> Vec<u64> {
    let start = local(at("2025-01-01T00:00Z"), zone);
    let changes = start.time_zone().following(start.timestamp());
    changes
        .map(|change| u64::try_from(change.timestamp().as_microsecond()).unwrap())
        .take_while(|&change| change < at("2027-01-01T00:00Z"))
        .flat_map(|change| {
            std::iter::successors(calendar.next(change - 3 * HOUR), |&tick| calendar.next(tick))
                .take_while(move |&tick| tick < change + 3 * HOUR)
        })
        .collect()
}

fn list(values: impl Iterator<Item = usize>) -> String {
    values.map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}

#[test]
fn every_spelling_of_hourly_runs_in_both_passes_of_the_repeated_hour() {
    let autumn = ["10-26 02:00+02:00", "10-26 02:00+01:00", "10-26 03:00+01:00"];
    for hours in ["*", "*/1", "0/1", "0-23", "0-23/1", "0-11,12-23", "12-11", &list(0..24)] {
        assert_ticks(&format!("0 {hours} * * *"), BERLIN, "2025-10-25T23:30Z", &autumn);
    }
}

#[test]
fn twelve_times_a_day_keep_their_pace_and_fewer_run_once_each() {
    let (spring, autumn) = ("2025-03-30T00:30Z", "2025-10-25T23:30Z");
    for hours in ["*/2", &list((0..24).step_by(2))] {
        let expression = format!("0 {hours} * * *");
        assert_ticks(&expression, BERLIN, spring, &["03-30 04:00+02:00"]);
        assert_ticks(&expression, BERLIN, autumn, &["10-26 02:00+02:00", "10-26 02:00+01:00"]);
    }
    for hours in ["2/12", "2-14/12", "2,14"] {
        let expression = format!("0 {hours} * * *");
        assert_ticks(&expression, BERLIN, spring, &["03-30 03:00+02:00"]);
        assert_ticks(&expression, BERLIN, autumn, &["10-26 02:00+02:00", "10-26 14:00+01:00"]);
    }
}

/// Several ways to write one random set of values of a field that has `count` of them.
fn spellings(rng: &mut Rng, count: usize, steps: &[usize]) -> Vec<String> {
    let first = if rng.bool() { 0 } else { rng.usize(..4) };
    let last = if rng.bool() { count - 1 } else { rng.usize(first..count) };
    let step = steps[rng.usize(..steps.len())];
    let mut all = vec![list((first..=last).step_by(step)), format!("{first}-{last}/{step}")];
    all.extend((step == 1).then(|| format!("{first}-{last}")));
    all.extend((last == count - 1).then(|| format!("{first}/{step}")));
    all.extend((last == count - 1 && first == 0).then(|| format!("*/{step}")));
    all
}

#[test]
fn spellings_agree_with_each_other_and_with_what_is_read_from_a_record() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..150 {
        let zone = rng.choice(ZONES).unwrap();
        let seconds = rng.choice(["", "", "0 ", "*/60 ", "0,30 "]).unwrap();
        let minutes = spellings(&mut rng, 60, &[15, 30, 60, 60]);
        let hours = spellings(&mut rng, 24, &[1, 1, 2, 3, 6, 12, 24]);
        let days = rng.choice(["* * *", "* * *", "* * MON-THU", "* MAR *"]).unwrap();
        let expected = calendar(&format!("{seconds}{} {} {days}", minutes[0], hours[0]), zone);
        let expected = near_changes(&expected, zone);

        for hours in &hours {
            let written = format!("{seconds}{} {hours} {days}", rng.choice(&minutes).unwrap());
            let ours = calendar(&written, zone);
            assert_eq!(ours.as_str(), format!("{written} {zone}"));
            assert_eq!(near_changes(&ours, zone), expected, "{ours:?}");

            let read_back = Calendar::from_stored(ours.as_str()).unwrap();
            assert_eq!(read_back.as_str(), ours.as_str());
            assert_eq!(near_changes(&read_back, zone), expected, "{ours:?}");
        }
    }
}

#[test]
fn a_text_that_an_earlier_release_stored_is_read_unless_it_is_damaged() {
    let old = Calendar::from_stored("0 0-11,0/24 * * * Europe/Berlin").unwrap();
    assert_eq!(near_changes(&old, BERLIN), near_changes(&calendar("0 0-11 * * *", BERLIN), BERLIN));
    for damaged in ["", "UTC", "@daily", "0 2 * * *", "0 2 * * * Mars/Olympus", "0 0 30 2 * UTC"] {
        assert!(Calendar::from_stored(damaged).is_err(), "{damaged}");
    }
}

#[test]
fn a_range_may_wrap_round() {
    for (written, listed) in [
        ("0 9 * * FRI-MON", "0 9 * * FRI,SAT,SUN,MON"),
        ("0 9 * * wed,6-1", "0 9 * * wed,SAT,SUN,MON"),
        ("0 9 * * 7-2", "0 9 * * SUN,MON,TUE"),
        ("0 22-2 * * *", "0 22,23,0,1,2 * * *"),
        ("0 21-4/3 * * *", "0 21,0,3 * * *"),
        ("58-1 0 0 * * *", "58,59,0,1 0 0 * * *"),
        ("0 0 30-2 NOV-FEB *", "0 0 30,31,1,2 NOV,DEC,JAN,FEB *"),
    ] {
        assert_eq!(calendar(written, "UTC").as_str(), format!("{listed} UTC"));
    }
    let weekend = [
        "01-03 09:00+00:00",
        "01-04 09:00+00:00",
        "01-05 09:00+00:00",
        "01-06 09:00+00:00",
        "01-10 09:00+00:00",
    ];
    assert_ticks("0 9 * * FRI-MON", "UTC", "2025-01-01T00:00Z", &weekend);
}

#[test]
fn weekday_numbers_in_six_fields_are_refused_with_both_readings() {
    for (weekdays, here, in_quartz) in [
        ("2-6", "TUE-SAT", "MON-FRI"),
        ("6L", "SAT#L", "FRI#L"),
        ("2#1", "TUE#1", "MON#1"),
        ("1,7", "MON,SUN", "SUN,SAT"),
        ("6-2", "SAT-TUE", "FRI-MON"),
        ("2/2", "TUE/2", "MON/2"),
        ("7/2", "SUN", "SAT"),
        ("1-7/2", "MON-SUN/2", "SUN-SAT/2"),
        ("MON,4", "MON,THU", "MON,WED"),
    ] {
        let expression = format!("0 0 9 ? * {weekdays}");
        assert_refused(&expression, &format!("write `{here}` if Sunday is 0"));
        assert_refused(&expression, &format!("or `{in_quartz}` if Sunday is 1"));

        let [numbered, named] = [weekdays, here].map(|it| format!("0 9 * * {it}"));
        assert_same_ticks(&calendar(&numbered, "UTC"), &named);
        calendar(&format!("0 0 9 ? * {in_quartz}"), "UTC");
    }
}

#[test]
fn weekday_numbers_are_read_where_they_have_one_meaning() {
    for (numbered, named) in [
        ("0 9 * * 2-6", "0 9 * * TUE-SAT"),
        ("0 0 9 * * 0-4", "0 9 * * SUN-THU"),
        ("0 0 9 * * 6,0", "0 9 * * SAT,SUN"),
        ("0 0 9 * * 1-7", "0 9 * * *"),
        ("0 0 9 * * 7,1-6", "0 9 * * *"),
        ("0 0 9 * * */2", "0 9 * * SUN,TUE,THU,SAT"),
    ] {
        assert_same_ticks(&calendar(numbered, "UTC"), named);
    }
    assert_same_ticks(&Calendar::from_stored("0 0 9 * * 2-6 UTC").unwrap(), "0 9 * * TUE-SAT");
}

#[track_caller]
fn assert_same_ticks(found: &Calendar, expected: &str) {
    let first = |calendar| ticks(calendar, at("2025-01-01T00:00Z")).take(10).collect::<Vec<_>>();
    let expected = calendar(expected, "UTC");
    assert_eq!(first(found), first(&expected), "{found:?}");
}

#[test]
fn a_schedule_in_words() {
    assert_eq!(calendar("0 2 * * *", BERLIN).describe(), "At 02:00 (Europe/Berlin)");
    assert_eq!(calendar("*/15 * * * *", "UTC").describe(), "At every 15 minutes (UTC)");
    let uneven = calendar("*/45 * * * *", "UTC");
    assert_eq!(uneven.describe(), "At minute 0 and 45 past every hour (UTC)");
}

#[test]
fn a_step_is_called_an_interval_only_if_it_is_one() {
    for (template, unit, count) in [
        ("{} * * * * *", "seconds", 60),
        ("{} 0 9 * * *", "seconds", 60),
        ("{} * * * *", "minutes", 60),
        ("{} 9 * * *", "minutes", 60),
        ("0 {} * * *", "hours", 24),
        ("* {} * * *", "hours", 24),
        ("0 0 {} * *", "days", 31),
        ("0 0 1 {} *", "months", 12),
        ("0 0 * * {}", "days", 7),
    ] {
        for step in 2..count {
            let says_every = |range: &str| {
                let expression = template.replace("{}", &format!("{range}/{step}"));
                calendar(&expression, "UTC").describe().contains(&format!("every {step} {unit}"))
            };
            assert_eq!(says_every("*"), count % step == 0, "{template} by {step}");
            assert!(!says_every("1-5") || step * 2 == count, "{template} by {step}");
        }
    }
}

#[test]
fn a_weekday_step_ends_with_its_range_or_on_saturday() {
    const NAMES: [&str; 8] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"];
    let days_of = |field: &str| {
        let (calendar, start) =
            (calendar(&format!("0 9 * * {field}"), "UTC"), at("2025-01-05T00:00Z"));
        let week = ticks(&calendar, start).map(|tick| (tick - start) / (24 * HOUR));
        week.take_while(|&day| day < 7).map(|day| usize::try_from(day).unwrap()).collect::<Vec<_>>()
    };
    assert_eq!([days_of("MON/2"), days_of("1/2")], [[1, 3, 5]; 2]);

    for (first, step) in (0..=7).flat_map(|first| (1..=7).map(move |step| (first, step))) {
        let up_to = |last: usize| {
            let days = (first..=last).step_by(step).map(|day| day % 7);
            Vec::from_iter(days.collect::<std::collections::BTreeSet<_>>())
        };
        assert_eq!(days_of(&format!("{first}/{step}")), up_to(first.max(6)), "{first}/{step}");
        for (last, last_name) in NAMES.iter().enumerate() {
            let expected = up_to(if last < first { last + 7 } else { last });
            assert_eq!(
                days_of(&format!("{first}-{last}/{step}")),
                expected,
                "{first}-{last}/{step}"
            );
            if first < 7 && last < 7 {
                let field = format!("{}-{last_name}/{step}", NAMES[first]);
                assert_eq!(days_of(&field), expected, "{field}");
                assert_eq!(days_of(&format!("{}/{step}", NAMES[first])), up_to(6), "{field}");
            }
        }
    }
}
