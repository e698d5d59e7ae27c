//! Reads the time of a crontab's line.
//!
//! No message quotes it. A line with too few fields has its command there, and maybe a password.

use super::dialect::random_time;
use super::expression::{NICKNAMES, parse_as_cron_does};
use super::field::{FIELDS, Field, respell, shorten_names};

/// Gives the text that a record holds for five fields or a nickname.
pub(super) fn read(written: &str) -> Result<String, String> {
    let written = shorten_names(written);
    parse_as_cron_does(&written).map(|it| it.text).map_err(|_| explain(&written))
}

fn explain(written: &str) -> String {
    if written.starts_with('@') {
        return format!("write five fields, or one of @reboot, {}", NICKNAMES.join(", "));
    }
    // Some crons wrap `22-2` round, and Debian's never runs it.
    if let Some(list) = respell(written).and_then(|it| parse_as_cron_does(&it).ok()) {
        return format!(
            "crons disagree on a range that ends before it starts: write `{}`",
            list.text
        );
    }
    let mut fields = written.split_whitespace().zip(&FIELDS[1..]).enumerate();
    let bad = fields.find(|(place, (text, _))| {
        let mut alone = ["*"; 5];
        alone[*place] = text;
        parse_as_cron_does(&alone.join(" ")).is_err()
    });
    let order = "write minute, hour, day, month and weekday, and then the command";
    let Some((place, (text, field @ Field { name, .. }))) = bad else { return order.into() };
    // Further on, a `~` is more likely the start of `~/bin/backup`.
    random_time(&[text])
        .filter(|_| place < 2)
        .unwrap_or_else(|| format!("the {name} ({}) is not valid: {order}", field.range()))
}
