//! A job's schedule as its record has it, so that anyone can tell when the job is due.

use std::fmt;
use std::time::Duration;

use elect_grammar::Calendar;
use serde::{Deserialize, Serialize};

use super::bell::tone;
use super::time::{HOUR, Micros, as_date, as_span, is_default};

/// Long enough to notice two nodes that each call once a week, with schedules of their own.
const SCHEDULES_KEPT_FOR: Micros = 8 * 24 * HOUR;
const MOST_SCHEDULES_KEPT: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub schedule: Schedule,
    #[serde(with = "as_span")]
    pub ttl: Micros,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Schedule {
    Cron(Cron),
    OncePer(Period),
    Always,
    Once,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cron {
    /// The expression, and then the zone.
    #[serde(rename = "ticks")]
    pub text: String,
    /// The first tick that has been neither taken nor dropped.
    #[serde(with = "as_date")]
    pub due: Micros,
    /// In a backlog, when work began on the latest tick that was taken.
    #[serde(default, with = "as_date", skip_serializing_if = "is_default")]
    pub moved_on: Option<Micros>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Period {
    #[serde(with = "as_span")]
    pub length: Micros,
    /// When the next period begins.
    #[serde(with = "as_date")]
    pub due: Micros,
}

/// The options, beside the schedule, that decide when a run is owed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Policy {
    /// One less than `attempts`.
    #[serde(skip_serializing_if = "is_default")]
    pub retries: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub takeover: bool,
    #[serde(with = "as_span", skip_serializing_if = "is_default")]
    pub catch_up: Option<Micros>,
    #[serde(with = "as_span", skip_serializing_if = "is_default")]
    pub backfill: Option<Micros>,
    #[serde(skip_serializing_if = "is_default")]
    pub spread: Option<Spread>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Spread {
    #[serde(with = "as_span")]
    pub limit: Micros,
    /// The key's place within the limit, from 0 to `u32::MAX`.
    pub share: u32,
}

/// The latest change of schedule, or of the function that runs the job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Change {
    #[serde(with = "as_date")]
    pub at: Micros,
    /// The schedules of the latest changes, oldest first. The last is the one that it changed to.
    pub schedules: Vec<String>,
    /// When the schedule first went back to one that it had just left.
    #[serde(default, with = "as_date", skip_serializing_if = "is_default")]
    pub conflict_since: Option<Micros>,
    /// The ids of the nodes that made the change before this one, and this one, if they are schedulers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub nodes: [Option<String>; 2],
}

/// How often a job with only `key` has run. `rules/pace.rs` keeps it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pace {
    /// When the first and the last of its runs began.
    #[serde(with = "as_date")]
    pub first: Micros,
    #[serde(with = "as_date")]
    pub last: Micros,
    /// The latest gaps between runs, oldest first.
    pub gaps_ms: Vec<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub is_steady: bool,
    /// The longest recent gap that is taken for normal.
    #[serde(skip_serializing_if = "is_default")]
    pub longest: Option<Lull>,
    /// A gap that was late, and has not yet recurred.
    #[serde(skip_serializing_if = "is_default")]
    pub late: Option<Lull>,
}

/// A gap between two runs, and when one like it last ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lull {
    #[serde(with = "as_span")]
    pub length: Micros,
    #[serde(with = "as_date")]
    pub seen: Micros,
}

impl Cron {
    pub fn new(text: &str, due: Micros) -> Self {
        Self { text: text.to_owned(), due, moved_on: None }
    }

    /// `None` in a build without the feature `cron`, and for a text from a newer release.
    pub fn calendar(&self) -> Option<Calendar> {
        Calendar::from_stored(&self.text).ok()
    }

    pub fn tick_before_due(&self) -> Option<Micros> {
        self.calendar()?.latest(self.due.checked_sub(1)?)
    }
}

impl Change {
    pub fn after(
        last: Option<&Self>,
        [from, to]: [&str; 2],
        by: Option<&str>,
        now: Micros,
    ) -> Self {
        let known = last.filter(|last| now < last.at + SCHEDULES_KEPT_FOR);
        let mut schedules = known.map(|last| last.schedules.clone()).unwrap_or_default();
        let since = last.filter(|last| last.is_recent(now)).and_then(|last| last.conflict_since);
        let overruled = known.and_then(|last| last.nodes[1].clone());
        let has_changed_its_mind = by.is_some() && by == overruled.as_deref();
        let is_conflict = schedules.iter().any(|known| known == to) && !has_changed_its_mind;
        let conflict_since = is_conflict.then(|| since.unwrap_or(now));
        schedules.retain(|known| known != from && known != to);
        schedules.extend([from, to].map(str::to_owned));
        schedules.drain(..schedules.len().saturating_sub(MOST_SCHEDULES_KEPT));
        Self { at: now, schedules, conflict_since, nodes: [overruled, by.map(str::to_owned)] }
    }

    /// Whether the deploy or the conflict that it is part of may still be going on.
    pub fn is_recent(&self, now: Micros) -> bool {
        now < self.at + HOUR
    }
}

impl Spread {
    pub fn new(limit: Micros, key: &str) -> Self {
        Self { limit, share: tone(key) }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cron(cron) => write!(f, "cron {}", cron.text),
            Self::OncePer(period) => {
                let length = humantime::format_duration(Duration::from_micros(period.length));
                write!(f, "once_per {length}")
            }
            Self::Always => f.write_str("always"),
            Self::Once => f.write_str("once"),
        }
    }
}

impl Schedule {
    /// Whether each run goes on from the one before, as there are no ticks or periods.
    pub fn is_one_piece_of_work(&self) -> bool {
        self.due().is_none()
    }

    /// The next tick or period.
    pub fn due(&self) -> Option<Micros> {
        match self {
            Self::Cron(Cron { due, .. }) | Self::OncePer(Period { due, .. }) => Some(*due),
            Self::Always | Self::Once => None,
        }
    }
}
