//! A cron expression in a time zone.

mod cache;
#[cfg_attr(not(feature = "cron"), path = "no_cron.rs")]
mod cron;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use self::cache::{Cache, CalendarText};
use self::cron::Ticks;
use crate::settings::Refusal;

const MICROS_PER_SECOND: u64 = 1_000_000;

/// Every call of a job checks its options, so each calendar is parsed and tried only once. There
/// is room for 100,000 tenants with a schedule each, as written and as stored.
static CACHE: Cache<Result<Calendar, Refusal>> = Cache::new(220_000);

/// The ticks of a cron expression in a time zone. Times are microseconds since the Unix epoch.
/// Clones are cheap.
#[derive(Clone)]
pub struct Calendar(Arc<Shared>);

struct Shared {
    ticks: Ticks,
    /// The tick that `latest` last found, up to the one after it, in seconds. Nearly every
    /// question is about the present, and so falls in it.
    interval: Mutex<Range<u64>>,
}

impl Calendar {
    /// Reads an expression and an IANA zone, which is UTC by default.
    ///
    /// # Errors
    /// If either is not valid, if the schedule never fires, or if the feature `cron` is off.
    pub fn parse(expression: &str, zone: Option<&str>) -> Result<Self, Refusal> {
        let source =
            CalendarText::Written { expression: expression.into(), zone: zone.map(Box::from) };
        CACHE.get_or_make(source, || Ticks::parse(expression, zone).map(Self::new))
    }

    /// Like [`parse`](Self::parse), for the time of a crontab's line, which means what it does to cron.
    ///
    /// # Errors
    /// As for [`parse`](Self::parse).
    pub fn from_crontab(expression: &str, zone: Option<&str>) -> Result<Self, Refusal> {
        Self::from_stored(&Ticks::text_for_crontab(expression, zone)?)
    }

    /// Reads what [`as_str`](Self::as_str) gave, in this release or an earlier one.
    ///
    /// # Errors
    /// As for [`parse`](Self::parse).
    pub fn from_stored(text: &str) -> Result<Self, Refusal> {
        CACHE.get_or_make(CalendarText::Stored(text.into()), || {
            Ticks::from_stored(text).map(Self::new)
        })
    }

    fn new(ticks: Ticks) -> Self {
        Self(Arc::new(Shared { ticks, interval: Mutex::default() }))
    }

    /// The last tick at or before `micros`. Ticks lie between the epoch and the year 5000.
    #[must_use]
    pub fn latest(&self, micros: u64) -> Option<u64> {
        let seconds = micros / MICROS_PER_SECOND;
        if let Some(interval) = self.known_interval(seconds) {
            return Some(interval.start * MICROS_PER_SECOND);
        }
        let latest = self.0.ticks.at_or_before(seconds)?;
        if let Some(next) = self.0.ticks.after(seconds) {
            *self.interval() = latest..next;
        }
        Some(latest * MICROS_PER_SECOND)
    }

    /// The first tick after `micros`.
    #[must_use]
    pub fn next(&self, micros: u64) -> Option<u64> {
        let seconds = micros / MICROS_PER_SECOND;
        let known = self.known_interval(seconds).map(|interval| interval.end);
        Some(known.or_else(|| self.0.ticks.after(seconds))? * MICROS_PER_SECOND)
    }

    /// How many ticks there are from `first` until before `end`. The cost grows with the days and
    /// not with the ticks. Beyond ten years it is an estimate.
    #[must_use]
    pub fn count(&self, first: u64, end: u64) -> u64 {
        self.0.ticks.count(first.div_ceil(MICROS_PER_SECOND)..end.div_ceil(MICROS_PER_SECOND))
    }

    /// The expression with single spaces and then the zone, such as `0 2 * * * Europe/Berlin`.
    /// Records hold this text.
    #[must_use]
    pub fn as_str(&self) -> &str {
        self.0.ticks.as_str()
    }

    /// The schedule in words, and then its zone, such as `At 02:00 (Europe/Berlin)`.
    #[must_use]
    pub fn describe(&self) -> String {
        self.0.ticks.describe()
    }

    /// Reads a time such as `2025-03-04 02:30`, `2025-03-04T01:30:00Z` or `2025-03-04`.
    ///
    /// A time with no offset is in the calendar's zone. If the clocks skip or repeat it, it means
    /// the tick that the schedule has for it. A date alone means that day's only tick, or its
    /// start if it has none. The answer need not be a tick.
    ///
    /// # Errors
    /// If the text is no time, or does not say which of several ticks it means.
    pub fn parse_time(&self, text: &str) -> Result<u64, String> {
        self.0.ticks.parse_time(text)
    }

    /// A time in the calendar's zone, to the second, such as `2025-03-04 02:30:00+01:00`.
    /// [`parse_time`](Self::parse_time) reads it back. From the year 5000 on it is `never`.
    #[must_use]
    pub fn format_time(&self, micros: u64) -> String {
        self.0.ticks.format_time(micros / MICROS_PER_SECOND).unwrap_or_else(|| "never".into())
    }

    fn known_interval(&self, seconds: u64) -> Option<Range<u64>> {
        Some(self.interval().clone()).filter(|interval| interval.contains(&seconds))
    }

    fn interval(&self) -> MutexGuard<'_, Range<u64>> {
        self.0.interval.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Calendar {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Calendar").field(&self.as_str()).finish()
    }
}

#[cfg(all(test, feature = "cron"))]
mod tests {
    use super::{Arc, CACHE, Calendar, CalendarText};

    #[test]
    fn each_of_100_000_calendars_is_parsed_once() {
        let of_tenant = |n: u32| {
            let expression =
                format!("{} {} {} {} * *", n % 60, n / 60 % 60, n / 3600 % 24, 1 + n / 86_400);
            Calendar::parse(&expression, None).unwrap()
        };
        let first: Vec<_> = (0..100_000).map(of_tenant).collect();
        assert!((0..).zip(&first).all(|(n, known)| Arc::ptr_eq(&known.0, &of_tenant(n).0)));

        let stored = || Calendar::from_stored("@daily UTC").unwrap();
        assert!(Arc::ptr_eq(&stored().0, &stored().0));
    }

    #[test]
    fn a_schedule_that_never_fires_is_searched_once() {
        let (expression, zone) = ("0 2 30 FEB *", Some("Europe/Berlin"));
        let refusal = Calendar::parse(expression, zone).unwrap_err();
        assert!(refusal.reason.contains("never fires"), "{}", refusal.reason);

        let source =
            CalendarText::Written { expression: expression.into(), zone: zone.map(Box::from) };
        assert_eq!(CACHE.get_or_make(source, || panic!("searched again")).unwrap_err(), refusal);
    }
}
