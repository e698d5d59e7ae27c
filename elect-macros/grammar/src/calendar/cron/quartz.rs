//! Refuses weekday numbers that may have been written for a scheduler in which Sunday is 1.

use super::expression;
use super::field::WEEKDAYS;

/// Those schedulers all have six fields, as Spring does, in which Sunday is 0.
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
