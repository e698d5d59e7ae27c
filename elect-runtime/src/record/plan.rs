//! A job's schedule as its record has it, so that anyone can tell when the job is due.

use std::fmt;
use std::time::Duration;

use elect_grammar::Calendar;

use super::time::{HOUR, Micros};

/// Long enough to notice two nodes that each call once a week, with schedules of their own.
const SCHEDULES_KEPT_FOR: Micros = 8 * 24 * HOUR;
const MOST_SCHEDULES_KEPT: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Plan {
    pub ttl: Micros,
    pub schedule: Schedule,
    /// False once a caller with no schedule has won.
    pub is_current: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Schedule {
    Cron(Cron),
    OncePer(Period),
    Always,
    Once,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Cron {
    /// The expression, and then the zone.
    pub text: String,
    /// The first tick that has been neither taken nor dropped.
    pub due: Micros,
    /// Where `due` was before an older release moved it on, perhaps past ticks that did not run.
    pub moved_from: Option<Micros>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Period {
    pub length: Micros,
    /// When the next period begins.
    pub due: Micros,
}

/// The options, beside the schedule, that decide when a run is owed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Policy {
    pub attempts: u32,
    pub takeover: bool,
    pub catch_up: Option<Micros>,
    pub backfill: Option<Micros>,
    pub spread: Option<Spread>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Spread {
    pub limit: Micros,
    /// The key's place within the limit, from 0 to `u32::MAX`.
    pub share: u32,
}

/// The latest change of schedule.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Change {
    pub at: Micros,
    /// The record's fence at the time. Runs with a higher one came later.
    pub fence: u64,
    /// The schedules of the latest changes, oldest first. The last is the one that it changed to.
    pub schedules: Vec<String>,
    /// When the schedule first went back to one that it had just left.
    pub conflict_since: Option<Micros>,
}

impl Plan {
    pub fn new(ttl: Micros, schedule: Schedule) -> Self {
        Self { ttl, schedule, is_current: true }
    }
}

impl Cron {
    pub fn new(text: &str, due: Micros) -> Self {
        Self { text: text.to_owned(), due, moved_from: None }
    }

    /// `None` in a build without the feature `cron`, and for a text from a newer release.
    pub fn calendar(&self) -> Option<Calendar> {
        Calendar::from_stored(&self.text).ok()
    }
}

impl Change {
    pub fn after(last: Option<&Self>, [from, to]: [&str; 2], fence: u64, now: Micros) -> Self {
        let known = last.filter(|last| now < last.at + SCHEDULES_KEPT_FOR);
        let mut schedules = known.map(|last| last.schedules.clone()).unwrap_or_default();
        let since = last.filter(|last| last.is_recent(now)).and_then(|last| last.conflict_since);
        let conflict_since =
            schedules.iter().any(|known| known == to).then(|| since.unwrap_or(now));
        schedules.retain(|known| known != from && known != to);
        schedules.extend([from, to].map(str::to_owned));
        schedules.drain(..schedules.len().saturating_sub(MOST_SCHEDULES_KEPT));
        Self { at: now, fence, schedules, conflict_since }
    }

    /// Whether the deploy or the conflict that it is part of may still be going on.
    pub fn is_recent(&self, now: Micros) -> bool {
        now < self.at + HOUR
    }
}

impl Spread {
    pub fn new(limit: Micros, key: &str) -> Self {
        let [a, b, c, d, ..] = sha1_smol::Sha1::from(key).digest().bytes();
        Self { limit, share: u32::from_be_bytes([a, b, c, d]) }
    }
}

impl Default for Policy {
    /// For a record that has none. It allows whatever the latest win asks for.
    fn default() -> Self {
        Self { attempts: u32::MAX, takeover: true, catch_up: None, backfill: None, spread: None }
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
