//! A job's valid options, and the check that makes them from its settings.

use std::time::Duration;

use crate::calendar::Calendar;
use crate::name::Name;
use crate::settings::{Refusal, Settings, Value};
use crate::{conflicts, limits};

/// The `ttl` of a job that sets none.
pub const DEFAULT_TTL: Duration = Duration::from_secs(10);

const MOST_AFTER: usize = 20;

/// Options that are within their limits and go together, with the defaults filled in.
#[derive(Debug, Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of the attribute")]
pub struct Options {
    /// How long a term and a lease last.
    pub ttl: Duration,
    /// When the job is due.
    pub due: Due,
    /// How many runs one tick may have.
    pub attempts: u32,
    /// The wait before the second attempt.
    pub backoff: Duration,
    /// How long a run may last.
    pub timeout: Option<Duration>,
    /// How long a call retries the store, if not for the default time.
    pub retry_for: Option<Duration>,
    /// Whether a body goes on after it has lost its lease.
    pub finish_on_lease_lost: bool,
    /// Whether the last winner is preferred.
    pub sticky: bool,
    /// The window in which callers draw lots.
    pub vote: Option<Duration>,
    /// Whether losers stand by.
    pub takeover: bool,
    /// Whether a call runs even if another node's timer has just run the job.
    pub every_call: bool,
    /// The keys of the jobs that must succeed before each tick.
    pub after: Vec<String>,
    /// The most runs at once.
    pub limit: Option<Limit>,
}

/// A bound on the runs of several keys in the whole fleet.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Limit {
    /// The `limit_key`, or else the template of the keys.
    pub name: String,
    /// How many runs may be in progress.
    pub runs: u32,
}

/// When a job is due.
#[derive(Debug, Clone)]
pub enum Due {
    /// At every call.
    EveryCall,
    /// This long after its last run.
    OncePer(Duration),
    /// Once for each tick of a calendar.
    Cron {
        /// The ticks.
        calendar: Calendar,
        /// How late a tick may first start. Without it, until the next tick.
        catch_up: Option<Duration>,
        /// How old a tick may be and still run, after those before it. Never set with `catch_up`.
        backfill: Option<Duration>,
        /// The limit of the offset at which each key starts after a tick.
        spread: Option<Duration>,
    },
    /// Whenever no run is in progress.
    Always,
    /// Until one run has succeeded.
    Once,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            ttl: DEFAULT_TTL,
            due: Due::EveryCall,
            attempts: 1,
            backoff: DEFAULT_TTL,
            timeout: None,
            retry_for: None,
            finish_on_lease_lost: false,
            sticky: false,
            vote: None,
            takeover: false,
            every_call: false,
            after: Vec::new(),
            limit: None,
        }
    }
}

impl Options {
    /// The calendar of a `cron` job.
    pub fn calendar(&self) -> Option<&Calendar> {
        if let Due::Cron { calendar, .. } = &self.due { Some(calendar) } else { None }
    }

    /// Whether a caller may go on only when a run has succeeded.
    pub fn is_once(&self) -> bool {
        matches!(self.due, Due::Once)
    }

    /// Whether a run goes on until its node stops.
    pub fn is_always(&self) -> bool {
        matches!(self.due, Due::Always)
    }
}

impl Settings {
    /// Checks each value, and then each pair. An unknown value counts as valid, and the options
    /// have the default in its place.
    ///
    /// # Errors
    /// The first thing that is wrong.
    pub fn check(&self) -> Result<Options, Refusal> {
        self.check_limits()?;
        conflicts::check(self)?;
        let ttl = self.ttl.known().copied().unwrap_or(DEFAULT_TTL);
        Ok(Options {
            ttl,
            due: self.due()?,
            attempts: self.attempts.known().copied().unwrap_or(1),
            backoff: self.backoff.known().copied().unwrap_or(ttl),
            timeout: self.timeout.known().copied(),
            retry_for: self.retry_for.known().copied(),
            finish_on_lease_lost: self.finish_on_lease_lost,
            sticky: self.sticky,
            vote: self.vote.known().copied(),
            takeover: self.takeover,
            every_call: self.every_call,
            after: self.after.clone(),
            limit: None,
        })
    }

    /// As [`check`](Self::check), for the job with this key, made from this template.
    ///
    /// # Errors
    /// The first thing that is wrong.
    pub fn check_for(&self, key: &str, template: Option<&str>) -> Result<Options, Refusal> {
        let (options, template) = (self.check()?, template.filter(|it| it.contains('{')));
        conflicts::check_against_key(self, key, template.is_some())?;
        let name = self.limit_key.known().map(String::as_str).or(template);
        let limit =
            name.zip(self.limit.known()).map(|(name, &runs)| Limit { name: name.to_owned(), runs });
        Ok(Options { limit, ..options })
    }

    fn check_limits(&self) -> Result<(), Refusal> {
        for (name, value) in [
            (Name::Ttl, self.ttl),
            (Name::OncePer, self.once_per),
            (Name::CatchUp, self.catch_up),
            (Name::Backfill, self.backfill),
            (Name::Spread, self.spread),
            (Name::Backoff, self.backoff),
            (Name::Timeout, self.timeout),
            (Name::RetryFor, self.retry_for),
            (Name::Vote, self.vote),
        ] {
            if let Some(&length) = value.known() {
                limits::check_duration(name, length)
                    .map_err(|reason| Refusal::new(name, format!("{reason}, not {length:?}")))?;
            }
        }
        if self.limit == Value::Known(0) {
            return Err(Refusal::new(
                Name::Limit,
                "with a `limit` of 0 nothing would run: write 1 or more",
            ));
        }
        if self.after.len() > MOST_AFTER {
            return Err(Refusal::new(
                Name::After,
                format!("`after` takes at most {MOST_AFTER} keys"),
            ));
        }
        if let Some(&count) = self.attempts.known() {
            limits::check_attempts(count)
                .map_err(|reason| Refusal::new(Name::Attempts, format!("{reason}, not {count}")))?;
        }
        Ok(())
    }

    fn due(&self) -> Result<Due, Refusal> {
        let zone = self.tz.known().map(String::as_str);
        if let Some(expression) = self.cron.known() {
            return Ok(Due::Cron {
                calendar: if self.is_crontab {
                    Calendar::from_crontab(expression, zone)?
                } else {
                    Calendar::parse(expression, zone)?
                },
                catch_up: self.catch_up.known().copied(),
                backfill: self.backfill.known().copied(),
                spread: self.spread.known().copied(),
            });
        }
        if self.cron.is_set() {
            // The expression is unknown, but the zone and the feature can be checked with any.
            Calendar::parse("@daily", zone)?;
        }
        Ok(match self.once_per.known() {
            Some(&period) => Due::OncePer(period),
            None if self.always => Due::Always,
            None if self.once => Due::Once,
            None => Due::EveryCall,
        })
    }
}
