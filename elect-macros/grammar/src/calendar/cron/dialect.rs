//! Recognises schedules that were written for other tools, and says what to write here.

use super::expression;
use super::field::WEEKDAYS;
use super::zoned::find_zone;
use crate::duration;
use crate::name::Name;

/// systemd's words for whole schedules. Its week starts on Monday.
const SYSTEMD_WORDS: [(&str, &str); 9] = [
    ("minutely", "* * * * *"),
    ("hourly", "@hourly"),
    ("daily", "@daily"),
    ("weekly", "0 0 * * MON"),
    ("monthly", "@monthly"),
    ("quarterly", "0 0 1 */3 *"),
    ("semiannually", "0 0 1 */6 *"),
    ("yearly", "@yearly"),
    ("annually", "@yearly"),
];

/// What to write in place of a text that is no valid expression, if its dialect is known.
///
/// The advice does not quote the text, which may end in a command with a password.
pub(super) fn advice(written: &str) -> Option<String> {
    if written.len() > expression::MAX_BYTES {
        return None;
    }
    let fields: Vec<_> = written.split_whitespace().collect();
    let dialects = [zone, command, random_time, interval, event_bridge, systemd];
    dialects.iter().find_map(|advice| advice(&fields))
}

fn valid_text(fields: &[&str]) -> Option<String> {
    Some(expression::parse_written(&fields.join(" ")).ok()?.text)
}

/// `CRON_TZ=Europe/Berlin 0 2 * * *`, or `0 2 * * * Europe/Berlin`.
fn zone(fields: &[&str]) -> Option<String> {
    let first = fields.first()?;
    let zone = if let Some(name) = first.strip_prefix("CRON_TZ=").or(first.strip_prefix("TZ=")) {
        find_zone(name).ok()
    } else {
        let (last, schedule) = fields.split_last()?;
        valid_text(schedule)?;
        Some(find_zone(last).ok()?)
    };
    let option = zone.as_ref().and_then(|zone| zone.iana_name()).map(|it| format!("tz = {it:?}"));
    let option = option.as_deref().unwrap_or(Name::Tz.example());
    Some(format!(
        "the time zone is an option of its own: take it out of the schedule, and write `{option}`"
    ))
}

/// A whole line of a crontab: `0 2 * * * /usr/bin/backup`.
fn command(fields: &[&str]) -> Option<String> {
    let (schedule, rest) = [6, 5, 1].into_iter().find_map(|length| {
        let (schedule, rest) = fields.split_at_checked(length)?;
        Some((valid_text(schedule)?, rest))
    })?;
    // The last word of `0 0 9 * * Mondy` is a slip in a sixth field.
    let is_like_a_weekday = |word: &str| {
        let word = word.to_ascii_uppercase();
        word == "L"
            || word.starts_with(|c: char| c.is_ascii_digit() || c == '*')
            || WEEKDAYS.iter().any(|day| word.starts_with(day)) && !word.contains(['.', '_'])
    };
    let mut words = rest.iter().skip(usize::from(is_like_a_weekday(rest.first()?)));
    words.any(|word| word.contains(char::is_alphabetic)).then(|| {
        format!("a command does not belong in the schedule: write only `cron = {schedule:?}`")
    })
}

/// Jenkins's `H/15 * * * *`, and OpenBSD's `0~30 * * * *`.
pub(super) fn random_time(fields: &[&str]) -> Option<String> {
    let mut items = fields.iter().flat_map(|field| field.split(','));
    let is_random = |item: &str| item.contains('~') || item.split(['/', '(']).next() == Some("H");
    items.any(is_random).then(|| {
        "Jenkins's `H` and OpenBSD's `~` pick a time at random: write the earliest time, and add \
         `spread`, like `cron = \"*/15 * * * *\"` with `spread = \"15m\"` for `H/15 * * * *`"
            .into()
    })
}

/// Go's `@every 90m`, and AWS's `rate(5 minutes)`.
fn interval(fields: &[&str]) -> Option<String> {
    let length = if fields.first()?.eq_ignore_ascii_case("@every") {
        fields[1..].concat()
    } else {
        let rate = fields.concat().strip_prefix("rate(")?.strip_suffix(')')?.to_owned();
        rate.trim_end_matches('s').replace("minute", "m").replace("hour", "h").replace("day", "d")
    };
    let is_valid = duration::from_text(Name::OncePer, &length).is_ok();
    let option = if is_valid { &format!("once_per = {length:?}") } else { Name::OncePer.example() };
    Some(format!("this schedule is an interval: write `{option}` in place of `cron`"))
}

/// `cron(0 12 ? * 2-6 *)`, or the same fields alone. The year is last, and Sunday is 1.
fn event_bridge(fields: &[&str]) -> Option<String> {
    let text = fields.join(" ");
    let inner = text.strip_prefix("cron(").and_then(|rest| rest.strip_suffix(')'));
    let fields: Vec<_> = inner.unwrap_or(&text).split_whitespace().collect();
    let [minute, hour, day, month, weekdays, year] = fields[..] else { return None };
    if inner.is_none() && day != "?" && weekdays != "?" {
        return None;
    }
    let weekdays = if weekdays == "L" { "SAT".into() } else { with_names(weekdays, 1)? };
    let schedule = [minute, hour, day, month, &weekdays].join(" ").replace('?', "*");
    let schedule = valid_text(&[&schedule])?;
    let limit = if year == "*" { "" } else { ", and check the year in the job" };
    Some(format!(
        "this schedule is EventBridge's, which ends with a year: write `cron = {schedule:?}`{limit}"
    ))
}

/// `daily`, `Mon..Fri 09:00` and `*-*-01 02:00`.
fn systemd(fields: &[&str]) -> Option<String> {
    let text = fields.join(" ");
    let text = text.strip_prefix("OnCalendar=").unwrap_or(&text);
    let word = SYSTEMD_WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
    let advice = match word {
        Some((_, schedule)) => format!("write `cron = {schedule:?}`"),
        None if fields.len() < 5 && [":", "..", "*-"].iter().any(|mark| text.contains(mark)) => {
            "write minute, hour, day, month and weekday, \
             like `cron = \"0 9 * * MON-FRI\"` for `Mon..Fri 09:00`"
                .into()
        }
        None => return None,
    };
    Some(format!("this schedule looks like systemd's `OnCalendar`: {advice}"))
}

/// Refuses weekday numbers in six fields, where Sunday is 0 in Spring but 1 in Quartz.
pub(super) fn check_weekdays(written: &str) -> Result<(), String> {
    let fields: Vec<_> = written.split_whitespace().collect();
    let [_, _, _, _, _, weekdays] = fields[..] else { return Ok(()) };
    let Some((from_0, from_1)) = with_names(weekdays, 0).zip(with_names(weekdays, 1)) else {
        return Ok(());
    };
    let days = |names: &str| {
        let parsed = expression::parse_written(&format!("0 0 * * {names}"));
        parsed.map(|it| it.cron.pattern.days_of_week).ok()
    };
    // `1-7` is the whole week either way.
    if days(&from_0) == days(&from_1) {
        return Ok(());
    }
    Err(format!(
        "the weekdays of {written:?} can be read in two ways: write `{from_0}` if Sunday is 0, as \
         in crontab and Spring, or `{from_1}` if Sunday is 1, as in Quartz and the cron crate"
    ))
}

/// The field with a name for each number, if all of them are weekdays where Sunday is `sunday`.
fn with_names(weekdays: &str, sunday: usize) -> Option<String> {
    let name = |day: &str| match day.parse::<usize>() {
        Ok(number @ ..=7) => Some(WEEKDAYS[number.checked_sub(sunday)? % 7].to_owned()),
        Ok(_) => None,
        Err(_) => Some(day.to_owned()),
    };
    let items = weekdays.split(',').map(|item| {
        // A step from 7 is at the week's end already, but `SUN/2` would have three more days.
        let item =
            if item.starts_with("7/") && !item.contains(['#', 'L', 'l']) { "7" } else { item };
        let (days, rest) = item.split_at(item.find(['/', '#', 'L', 'l']).unwrap_or(item.len()));
        let days = days.split('-').map(name).collect::<Option<Vec<_>>>()?.join("-");
        Some(if rest.eq_ignore_ascii_case("L") { days + "#L" } else { days + rest })
    });
    Some(items.collect::<Option<Vec<_>>>()?.join(","))
}
