//! Times as an operator types and reads them.

use crate::{ZONES, at, calendar, ticks};

fn read(expression: &str, text: &str) -> Result<u64, String> {
    calendar(expression, "Europe/Berlin").parse_time(text)
}

#[test]
fn a_time_with_no_offset_is_in_the_zone_of_the_calendar() {
    for text in [
        "2025-03-04 02:30",
        " 2025-03-04T02:30:00 ",
        "2025-03-04T01:30:00Z",
        "2025-03-04 02:30:00+01:00",
        "2025-03-03 20:30-05",
        "2025-03-04T02:30[Europe/Berlin]",
        "2025-03-04",
    ] {
        assert_eq!(read("30 2 * * *", text), Ok(at("2025-03-04T01:30Z")), "{text}");
    }
    assert_eq!(read("@daily", "2025-03-04"), Ok(at("2025-03-03T23:00Z")));
    assert_eq!(read("0 9 1 * *", "2025-03-04"), Ok(at("2025-03-03T23:00Z")), "a day with no tick");
    assert_eq!(read("@daily", "2025-03-04T00:00:00.5Z"), Ok(at("2025-03-04T00:00:00.5Z")));
}

#[test]
fn a_time_that_the_clocks_skip_or_repeat_means_its_tick() {
    assert_eq!(read("30 2 * * *", "2025-03-30 02:30"), Ok(at("2025-03-30T03:00+02:00")));
    assert_eq!(read("30 2 * * *", "2025-10-26 02:30"), Ok(at("2025-10-26T02:30+02:00")));
    for text in ["2025-03-30 02:30", "2025-03-30"] {
        assert_eq!(read("*/5 2 * * *", text), Ok(at("2025-03-30T03:00+02:00")), "{text}");
    }
    for text in ["2025-03-29 23:30", "2025-03-29"] {
        let tick = calendar("30 23 * * SAT", "America/Nuuk").parse_time(text);
        assert_eq!(tick, Ok(at("2025-03-30T00:00-01:00")), "{text}");
    }
}

#[test]
fn a_time_that_is_unclear_is_refused_with_what_to_write() {
    for (expression, text, advice) in [
        (
            "30 * * * *",
            "2025-10-26 02:30",
            r#""2025-10-26 02:30:00+02:00" or "2025-10-26 02:30:00+01:00""#,
        ),
        ("30 * * * *", "2025-03-30 02:30", "does not exist in Europe/Berlin"),
        ("30 2 * * *", "2025-03-30 02:10", "does not exist in Europe/Berlin"),
        ("30 * * * *", "2025-03-04", r#"add a time, like "2025-03-04 00:30:00+01:00""#),
        ("@daily", "2025-03-04T00:00[Asia/Tokyo]", "add its offset"),
        ("@daily", "2025-02-30", "cannot be read"),
        ("@daily", "yesterday\u{1b}", r"yesterday\u{1b}"),
        ("@daily", "", "cannot be read"),
        ("@daily", "1969-12-31 12:00", "before 1970"),
        ("@daily", "9999-12-31 23:59", "too far ahead"),
    ] {
        let reason = read(expression, text).unwrap_err();
        assert!(reason.contains(advice), "{text:?}: {reason}");
    }
}

#[test]
fn every_tick_is_read_back_as_it_is_printed() {
    for zone in ZONES {
        let calendar = calendar("30 0-3 * MAR,APR,OCT,NOV SUN", zone);
        for tick in ticks(&calendar, at("2025-01-01T00:00Z")).take(70) {
            assert_eq!(calendar.parse_time(&calendar.format_time(tick)), Ok(tick), "{zone}");
        }
        assert_eq!(calendar.format_time(u64::MAX), "never");
    }
}
