//! Which ticks an expression has, and which expressions are refused.

use elect_grammar::{Calendar, Name};
use jiff::civil::Date;

use crate::{HOUR, SECOND, ZONES, assert_refused, assert_ticks, at, calendar, local, ticks};

#[test]
fn a_time_that_the_clocks_skip_runs_when_they_have_jumped() {
    let berlin = ["03-29 02:30+01:00", "03-30 03:00+02:00", "03-31 02:30+02:00"];
    assert_ticks("30 2 * * *", "Europe/Berlin", "2025-03-29T00:00Z", &berlin);
    let twice_a_day = ["03-30 03:00+02:00", "03-30 14:30+02:00"];
    assert_ticks("30 2,14 * * *", "Europe/Berlin", "2025-03-30T00:00Z", &twice_a_day);
    let santiago = ["09-07 01:00-03:00", "09-08 00:00-03:00"];
    assert_ticks("@daily", "America/Santiago", "2025-09-06T12:00Z", &santiago);
    let lord_howe = ["10-05 02:30+11:00", "10-06 02:15+11:00"];
    assert_ticks("15 2 * * *", "Australia/Lord_Howe", "2025-10-04T00:00Z", &lord_howe);
}

#[test]
fn a_skipped_time_runs_even_if_the_clocks_jump_to_a_day_that_the_schedule_lacks() {
    assert_ticks("30 23 * * *", "America/Nuuk", "2025-03-29T12:00Z", &["03-30 00:00-01:00"]);
    let saturdays = ["03-30 00:00-01:00", "04-05 23:30-01:00"];
    assert_ticks("30 23 * * SAT", "America/Nuuk", "2025-03-29T12:00Z", &saturdays);
    // Samoa left out Friday, 30 December 2011.
    let fridays = ["12-31 00:00+14:00", "01-06 09:00+14:00"];
    assert_ticks("0 9 * * FRI", "Pacific/Apia", "2011-12-28T00:00Z", &fridays);
}

#[test]
fn an_interval_that_would_lose_its_whole_day_runs_once_when_the_clocks_have_jumped() {
    let (berlin, spring) = ("Europe/Berlin", "2025-03-29T12:00Z");
    assert_ticks("*/5 2 * * *", berlin, spring, &["03-30 03:00+02:00", "03-31 02:00+02:00"]);
    assert_ticks("* * 2 * 3 SUN#L", berlin, spring, &["03-30 03:00+02:00", "03-29 03:00+02:00"]);
    assert_ticks("*/5 2,4 * * SUN", berlin, spring, &["03-30 04:00+02:00"]);
}

#[test]
fn a_time_that_the_clocks_repeat_runs_the_first_time_only() {
    let berlin = ["10-26 02:30+02:00", "10-26 14:30+01:00", "10-27 02:30+01:00"];
    assert_ticks("30 2,14 * * *", "Europe/Berlin", "2025-10-25T18:00Z", &berlin);
    let havana = ["11-02 00:00-04:00", "11-03 00:00-05:00"];
    assert_ticks("0 0 * * *", "America/Havana", "2025-11-01T12:00Z", &havana);
    let lord_howe = ["04-06 01:45+11:00", "04-07 01:45+10:30"];
    assert_ticks("45 1 * * *", "Australia/Lord_Howe", "2025-04-05T00:00Z", &lord_howe);
}

#[test]
fn an_interval_keeps_its_pace_when_the_clocks_change() {
    for start in ["2025-03-29T22:00Z", "2025-10-25T22:00Z"].map(at) {
        let found: Vec<_> =
            ticks(&calendar("*/15 * * * *", "Europe/Berlin"), start).take(24).collect();
        assert_eq!(found, (1..=24).map(|quarter| start + quarter * HOUR / 4).collect::<Vec<_>>());
    }
}

#[test]
fn a_daily_job_has_one_tick_for_each_local_day_of_a_year() {
    let new_year = Date::new(2025, 1, 1).unwrap();
    let days: Vec<_> =
        std::iter::successors(Some(new_year), |day| day.tomorrow().ok()).take(365).collect();
    for zone in ZONES {
        for expression in ["0 0 * * *", "45 1 * * *", "15 2 * * *", "50 2 * * *", "30 23 * * *"] {
            // In Nuuk the clocks skip from 23:00 to midnight, where that day's tick then falls.
            let slack = if expression == "30 23 * * *" { SECOND } else { 0 };
            let found: Vec<_> = ticks(&calendar(expression, zone), at("2024-12-30T00:00Z"))
                .map(|tick| local(tick - slack, zone).date())
                .skip_while(|&day| day < new_year)
                .take(365)
                .collect();
            assert_eq!(found, days, "{expression} in {zone}");
        }
    }
}

#[test]
fn a_tick_is_the_latest_from_its_own_microsecond_on() {
    let (nightly, tick) = (calendar("0 2 * * *", "UTC"), at("2025-06-02T02:00Z"));
    for before in [tick - 300_000, tick - 1] {
        assert_eq!(nightly.latest(before), Some(tick - 24 * HOUR));
        assert_eq!(nightly.next(before), Some(tick));
    }
    for after in [tick, tick + 1, tick + 300_000] {
        assert_eq!(nightly.latest(after), Some(tick));
        assert_eq!(nightly.next(after), Some(tick + 24 * HOUR));
    }
}

#[test]
fn any_instant_has_an_answer() {
    let (nightly, end) = (calendar("0 2 * * *", "Europe/Berlin"), at("5000-01-01T00:00Z"));
    assert_eq!((nightly.latest(0), nightly.next(0)), (None, Some(HOUR)));
    assert_eq!(nightly.next(end - 1), None);
    for beyond in [end, 2 * end, u64::MAX / 2, u64::MAX] {
        assert_eq!((nightly.latest(beyond), nightly.next(beyond)), (None, None));
    }
}

#[test]
fn expressions_as_people_write_them() {
    for (expression, first) in [
        ("*/10 * * * * *", "2025-01-01T00:00:10Z"),
        ("0/15 * * * *", "2025-01-01T00:15Z"),
        ("*/60 * * * *", "2025-01-01T01:00Z"),
        ("0 0 12 ? * MON-FRI", "2025-01-01T12:00Z"),
        ("0 0 12 15 * ?", "2025-01-15T12:00Z"),
        ("0 9 * * 1", "2025-01-06T09:00Z"),
        ("0 9 * * 0", "2025-01-05T09:00Z"),
        ("0 9 * * 7", "2025-01-05T09:00Z"),
        ("0 9 * mar sat-sun", "2025-03-01T09:00Z"),
        ("0 0 L FEB *", "2025-02-28T00:00Z"),
        ("0 0 * * FRI#2", "2025-01-10T00:00Z"),
        ("0 0 * * FRI#L", "2025-01-31T00:00Z"),
        ("0 0 * * 5L", "2025-01-31T00:00Z"),
        ("0 0 29 2 *", "2028-02-29T00:00Z"),
        ("0 0 * FEB MON#5", "2044-02-29T00:00Z"),
        ("@hourly", "2025-01-01T01:00Z"),
        ("@DAILY", "2025-01-02T00:00Z"),
        ("@weekly", "2025-01-05T00:00Z"),
        ("@monthly", "2025-02-01T00:00Z"),
        ("@yearly", "2026-01-01T00:00Z"),
    ] {
        let next = calendar(expression, "UTC").next(at("2025-01-01T00:00Z"));
        assert_eq!(next, Some(at(first)), "{expression}");
    }
}

#[test]
fn a_misleading_or_malformed_expression_is_refused_with_advice() {
    for (expression, advice) in [
        ("0 0 30 2 *", "never fires"),
        ("0 0 31 APR,JUN *", "never fires"),
        ("0 0 13 * FRI", "both the day and the weekday"),
        ("0 0 0 */2 * MON", "both the day and the weekday"),
        ("*/90 * * * *", "the minute field has only 60 values"),
        ("5,0/90 * * * * *", "the second field has only 60 values"),
        ("0 */36 * * *", "the hour field has only 24 values"),
        ("0 0 */45 * *", "`once_per`"),
        ("0 0 2 * * * 2030", "remove the seventh field"),
        ("0 0 L-2 * *", "write `L` for the last day of a month, or a range"),
        ("0 25-2 * * *", "hour (0-23)"),
        ("0 22-2/0 * * *", "zero"),
        ("@reboot", "`once`"),
        ("@every 5m", "`once_per"),
        ("@nightly", "@daily"),
        ("CRON_TZ=Europe/Berlin 0 2 * * *", "`tz = "),
        ("", "five fields"),
        ("0 2 * *", "five fields"),
        ("0 24 * * *", "hour (0-23)"),
        ("*/0 * * * *", "zero"),
        ("0 2 * ? *", "illegal character '?'"),
        ("0 2 * * \u{1b}[2J", r"remove '\u{1b}'"),
        (&"1,".repeat(300), "at most 512"),
    ] {
        assert_refused(expression, advice);
    }
}

#[test]
fn a_zone_is_an_iana_name_in_any_case() {
    assert_eq!(Calendar::parse("@daily", None).unwrap().as_str(), "@daily UTC");
    assert_eq!(calendar("@daily", "utc").as_str(), "@daily UTC");
    assert_eq!(calendar(" 0  2\t* * *\n", "europe/berlin").as_str(), "0 2 * * * Europe/Berlin");
    for zone in ["", "Berlin", "CEST", "+02:00", "UTC+2", "local", "Etc/Unknown", "../UTC"] {
        let refusal = Calendar::parse("@daily", Some(zone)).unwrap_err();
        assert_eq!(refusal.option, Name::Tz, "{zone}");
        assert!(refusal.reason.contains("Europe/Berlin"), "{}", refusal.reason);
    }
}

#[test]
fn a_random_expression_is_refused_or_has_ticks_that_agree() {
    let odd = ["?", "L", "W", "#", "/", "-", ",", "+", "0", "31", "65535", "MON", "FEB", "é", "@"];
    let common = ["*", "*", "*", "*", "1", "2", "*/5", "1-3", "2,7"];
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..2000 {
        let fields = (0..rng.usize(5..=6)).map(|_| match rng.u8(..8) {
            0 => (0..rng.usize(1..4)).map(|_| rng.choice(odd).unwrap()).collect(),
            _ => rng.choice(common).unwrap().to_owned(),
        });
        let expression = fields.collect::<Vec<_>>().join(" ");
        if let Ok(calendar) = Calendar::parse(&expression, rng.choice(ZONES)) {
            let start = at("2025-01-01T00:00Z") + rng.u64(..365 * 24 * HOUR);
            assert_eq!(ticks(&calendar, start).take(3).count(), 3, "{calendar:?}");
            accepted += 1;
        }
    }
    assert!((200..1800).contains(&accepted), "{accepted} accepted");
}
