//! Schedules that are pasted from other tools.

use elect_grammar::Calendar;

use crate::{assert_refused, calendar};

#[test]
fn names_are_read_at_any_length() {
    for (written, read) in [
        ("0 0 9 * * Monday", "0 0 9 * * MON"),
        ("0 9 * January *", "0 9 * JAN *"),
        ("0 9 * June,Sept-december Tues-Thursday/2", "0 9 * JUN,SEP-DEC TUE-THU/2"),
        ("0 9 * May Friday#2", "0 9 * May FRI#2"),
        ("0 9 * * Friday-Monday", "0 9 * * FRI,SAT,SUN,MON"),
    ] {
        assert_eq!(calendar(written, "UTC").as_str(), format!("{read} UTC"));
    }
    for slip in ["0 9 * * Mondays", "0 0 9 * * Mondy", "0 9 * Monday *", "0 0 9 * * 8"] {
        assert_refused(slip, "weekday (SUN-SAT)");
    }
}

#[test]
fn another_dialect_is_refused_with_what_to_write() {
    for (written, advice) in [
        ("H/15 * * * *", "`spread`"),
        ("H H(0-7) * * *", "`spread`"),
        ("0~30 * * * *", "`spread`"),
        ("0 12 * * ? *", r#"`cron = "0 12 * * *"`"#),
        ("cron(0 12 * * ? *)", r#"`cron = "0 12 * * *"`"#),
        ("cron(0/5 8-17 ? * 2-6 *)", r#"`cron = "0/5 8-17 * * MON-FRI"`"#),
        ("15 10 ? * 6L 2030", r#"`cron = "15 10 * * FRI#L"`, and check the year"#),
        ("rate(5 minutes)", r#"`once_per = "5m"`"#),
        ("rate(1 hour)", r#"`once_per = "1h"`"#),
        ("rate(7 days)", r#"`once_per = "7d"`"#),
        ("@every 90m", r#"`once_per = "90m"`"#),
        ("@every 1h30m10s", r#"`once_per = "1h30m10s"`"#),
        ("@every", r#"`once_per = "1h"`"#),
        ("daily", r#"systemd's `OnCalendar`: write `cron = "@daily"`"#),
        ("OnCalendar=weekly", r#"`cron = "0 0 * * MON"`"#),
        ("Mon..Fri 09:00", "systemd"),
        ("*-*-01 02:00:00 Europe/Berlin", "systemd"),
        ("0 0 2 * * * Europe/Berlin", r#"`tz = "Europe/Berlin"`"#),
        ("0 2 * * * utc", r#"`tz = "UTC"`"#),
        ("@daily Asia/Tokyo", r#"`tz = "Asia/Tokyo"`"#),
        ("CRON_TZ=Asia/Tokyo 0 2 * * *", r#"`tz = "Asia/Tokyo"`"#),
        (
            "0 2 * * * /usr/bin/backup",
            r#"a command does not belong in the schedule: write only `cron = "0 2 * * *"`"#,
        ),
        ("0 2 * * 1 root cd ~ && curl http://localhost", r#"only `cron = "0 2 * * 1"`"#),
        ("0 0 2 * * * monitor.sh", r#"only `cron = "0 0 2 * * *"`"#),
        ("0 2 * * * monitor --all", r#"only `cron = "0 2 * * *"`"#),
        ("@daily backup", r#"only `cron = "@daily"`"#),
    ] {
        assert_refused(written, advice);
    }
}

#[test]
fn a_command_is_not_quoted() {
    let refusal = Calendar::parse("0 2 * * * PGPASSWORD=secret pg_dump", None).unwrap_err();
    assert!(refusal.reason.contains("a command") && !refusal.reason.contains("secret"));
}

#[test]
fn advice_can_be_spelt_as_flags() {
    for (written, advice) in [
        ("rate(5 minutes)", "write `--once-per 5m` in place of `--cron`"),
        ("0 2 * * * Europe/Berlin", "write `--tz Europe/Berlin`"),
        (
            "H/15 * * * *",
            r#"add `--spread`, like `--cron "*/15 * * * *"` with `--spread 15m` for `H/15"#,
        ),
        ("@reboot", "write `--once`"),
        ("0 0 9 * * 2-6", "`MON-FRI` if Sunday is 1, as in Quartz and the cron crate"),
    ] {
        let reason = Calendar::parse(written, None).unwrap_err().with_flags();
        assert!(reason.contains(advice), "{reason}");
    }
}
