//! Reads a cron expression, and refuses those that would not do what they seem to say.

use croner::parser::{CronParser, Year};
use croner::{Cron, CronError};

use super::field::{self, FIELDS};
use crate::name::Name;

pub(super) const MAX_BYTES: usize = 512;
pub(super) const NICKNAMES: [&str; 7] =
    ["@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"];

/// A schedule, and the text that a record holds for it.
pub(super) struct Expression {
    pub cron: Cron,
    pub text: String,
}

/// Like [`parse`], and also takes long names and ranges that wrap round, which it respells.
pub(super) fn parse_written(expression: &str) -> Result<Expression, String> {
    parse(expression).or_else(|reason| {
        let respelt = (expression.len() <= MAX_BYTES).then(|| field::respell(expression));
        respelt.flatten().map_or(Err(reason), |respelt| parse(&respelt))
    })
}

fn parse(expression: &str) -> Result<Expression, String> {
    parse_with(expression, |fields| check_days(fields).and_then(|()| check_steps(fields)))
}

/// Takes two limited day fields and long steps too, as cron does. A record may have those from a crontab.
pub(super) fn parse_as_cron_does(expression: &str) -> Result<Expression, String> {
    parse_with(expression, |_| Ok(()))
}

/// The text is the expression with single spaces.
fn parse_with(
    expression: &str,
    check_meaning: fn(&[&str]) -> Result<(), String>,
) -> Result<Expression, String> {
    if expression.len() > MAX_BYTES {
        let bytes = expression.len();
        return Err(format!("`cron` is {bytes} bytes long: shorten it to at most {MAX_BYTES}"));
    }
    let fields: Vec<_> = expression.split_whitespace().collect();
    let text = fields.join(" ");
    let parser = CronParser::builder()
        .year(Year::Disallowed)
        // Allows `0/15`, which Quartz and Spring write for `*/15`.
        .sloppy_ranges(true)
        // To cron, `0 0 13 * FRI` is either day, but `0 0 */2 * FRI` is both.
        .dom_and_dow(
            limited_days(&fields).is_some_and(|it| it.iter().any(|it| it.starts_with('*'))),
        )
        .build();
    check(&fields)
        .and_then(|()| check_meaning(&fields))
        .and_then(|()| parser.parse(&text).map_err(explain))
        .map(|cron| Expression { cron, text })
        .map_err(|reason| format!("the schedule {expression:?} is not valid: {reason}"))
}

fn check(fields: &[&str]) -> Result<(), String> {
    if let Some(odd) = fields.iter().flat_map(|field| field.chars()).find(|c| !c.is_ascii_graphic())
    {
        return Err(format!("remove {odd:?}"));
    }
    match fields {
        [only] if NICKNAMES.iter().any(|name| only.eq_ignore_ascii_case(name)) => Ok(()),
        [only] if only.eq_ignore_ascii_case("@reboot") => {
            Err("a fleet has no single start; for a job that must succeed once, write `once`"
                .into())
        }
        [first, ..] if first.starts_with('@') => {
            Err(format!("write one of {}, with nothing after it", NICKNAMES.join(", ")))
        }
        [_, _, day, _, _] | [_, _, _, day, _, _] if day.to_ascii_uppercase().contains("L-") => {
            Err("days cannot be counted back from `L`; write `L` for the last day of a month, \
                 or a range such as `26-29` and check the date in the body"
                .into())
        }
        [_, _, _, _, _] | [_, _, _, _, _, _] => Ok(()),
        [_, _, _, _, _, _, _] => Err("remove the seventh field, since a year cannot be set".into()),
        _ => Err(format!(
            "write five fields (minute, hour, day, month, weekday), or six with seconds first, \
             like `{}`",
            Name::Cron.example()
        )),
    }
}

/// The day and the weekday, if neither is left open.
fn limited_days<'a>(fields: &[&'a str]) -> Option<[&'a str; 2]> {
    let [.., day, _, weekday] = *fields else { return None };
    Some([day, weekday]).filter(|days| !days.iter().any(|field| matches!(*field, "*" | "?")))
}

fn check_days(fields: &[&str]) -> Result<(), String> {
    if limited_days(fields).is_none() {
        return Ok(());
    }
    Err("it limits both the day and the weekday, and schedulers disagree on what that means; \
         write `*` for one of them, and `MON#1` for the first Monday of a month"
        .into())
}

/// A step starts again with each hour, day and so on, so `*/90` in minutes would be hourly.
fn check_steps(fields: &[&str]) -> Result<(), String> {
    for (text, field) in fields.iter().rev().zip(FIELDS.iter().rev()) {
        let (name, values) = (field.name, field.count);
        let mut steps =
            text.split(',').filter_map(|item| item.split_once('/')?.1.parse::<usize>().ok());
        if let Some(step) = steps.find(|&step| step > values) {
            return Err(format!(
                "the {name} field has only {values} values, so it cannot step by {step}; \
                 for an interval, write `once_per`"
            ));
        }
    }
    Ok(())
}

fn explain(error: CronError) -> String {
    let detail = match error {
        CronError::InvalidPattern(detail)
        | CronError::IllegalCharacters(detail)
        | CronError::ComponentError(detail) => detail.replace("CronPattern", "It"),
        other => other.to_string(),
    };
    format!(
        "{}. Write minute (0-59), hour (0-23), day (1-31), month (JAN-DEC) and weekday (SUN-SAT), \
         like `{}`",
        detail.trim_end_matches('.'),
        Name::Cron.example()
    )
}
