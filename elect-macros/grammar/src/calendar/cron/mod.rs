//! Calendars, built on croner and jiff. Times are whole seconds since the Unix epoch.

mod crontab;
mod dialect;
mod expression;
mod field;
mod typed_time;
mod wall_clock;
mod zoned;

use std::ops::Range;
use std::sync::Arc;

use self::zoned::Zoned;
use super::cache::{Cache, CalendarText};
use crate::name::Name;
use crate::settings::Refusal;

/// A parsed schedule is over 500 bytes, and is needed only around its ticks. So a calendar keeps
/// only its text, and few parsed ones are kept.
static PARSED: Cache<Arc<Zoned>> = Cache::new(1024);

pub(super) struct Ticks {
    text: Box<str>,
}

impl Ticks {
    pub fn parse(expression: &str, zone: Option<&str>) -> Result<Self, Refusal> {
        let written = expression::parse_written(expression)
            .map_err(|reason| bad_expression(dialect::advice(expression).unwrap_or(reason)))?;
        dialect::check_weekdays(expression).map_err(bad_expression)?;
        let zone = zoned::find_zone(zone.unwrap_or("UTC"))?;
        let zoned = Zoned::new(written.cron, zone);
        check_that_it_fires(&zoned, &written.text)?;
        let text = format!("{} {}", written.text, zoned.zone_name()).into();
        Ok(Self { text })
    }

    pub fn text_for_crontab(expression: &str, zone: Option<&str>) -> Result<String, Refusal> {
        let expression = crontab::read(expression).map_err(bad_expression)?;
        let zone = zoned::find_zone(zone.unwrap_or("UTC"))?;
        Ok(format!("{expression} {}", zone.iana_name().unwrap_or_default()))
    }

    pub fn from_stored(text: &str) -> Result<Self, Refusal> {
        check_that_it_fires(&read(text)?, text)?;
        Ok(Self { text: text.into() })
    }

    fn zoned(&self) -> Arc<Zoned> {
        let parse = || Arc::new(read(&self.text).expect("the text has been checked"));
        PARSED.get_or_make(CalendarText::Stored(self.text.clone()), parse)
    }

    pub fn at_or_before(&self, seconds: u64) -> Option<u64> {
        self.zoned().at_or_before(seconds)
    }

    pub fn after(&self, seconds: u64) -> Option<u64> {
        self.zoned().after(seconds)
    }

    pub fn count(&self, seconds: Range<u64>) -> u64 {
        self.zoned().count(seconds)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn describe(&self) -> String {
        let zoned = self.zoned();
        format!("{} ({})", zoned.wall_clock.describe().trim_end_matches('.'), zoned.zone_name())
    }

    /// Gives microseconds, so that a fraction of a second is not taken for the tick before it.
    pub fn parse_time(&self, text: &str) -> Result<u64, String> {
        typed_time::parse(text, &self.zoned())
    }

    pub fn format_time(&self, seconds: u64) -> Option<String> {
        self.zoned().format(seconds)
    }
}

fn read(text: &str) -> Result<Zoned, Refusal> {
    let (expression, zone) = text.rsplit_once(' ').unwrap_or((text, ""));
    let expression = expression::parse_as_cron_does(expression).map_err(bad_expression)?;
    Ok(Zoned::new(expression.cron, zoned::find_zone(zone)?))
}

fn check_that_it_fires(zoned: &Zoned, expression: &str) -> Result<(), Refusal> {
    if zoned.ever_fires() {
        return Ok(());
    }
    Err(bad_expression(format!(
        "the schedule {expression:?} never fires: \
         write a date that exists, or `L` for the last day of a month"
    )))
}

fn bad_expression(reason: String) -> Refusal {
    Refusal::new(Name::Cron, reason)
}
