//! The fixed words of the format.

use crate::format::fields::{HISTORY, NOTES};
use crate::record::ending::Ending;
use crate::record::time::{Micros, SECOND};
use crate::record::win::{Kind, Reason};

pub(super) const VERSION: &str = "1";

/// The latest win's fields, in the order that they have when packed into one.
pub(super) const WIN: [&str; 11] =
    ["win", "node", "attempt", "at", "term", "lease", "due", "period", "kind", "state", "name"];

pub(super) const KINDS: [(Kind, &str); 3] =
    [(Kind::Term, "term"), (Kind::Run, "run"), (Kind::Watched, "takeover")];
/// A takeover is stored as a kind of its own, with the reason `retry`.
pub(super) const TOOK_OVER: &str = "heir";

pub(super) const LEASED: &str = "running";
pub(super) const REVOKED: &str = "revoked";

/// No win is stored as `abandoned`, as its node never said how it ended. A tally may be.
pub(super) const ENDINGS: [(Ending, &str); 7] = [
    (Ending::Finished, "finished"),
    (Ending::Failed, "failed"),
    (Ending::Panicked, "panicked"),
    (Ending::TimedOut, "timed_out"),
    (Ending::Cancelled, "cancelled"),
    (Ending::LeaseLost, "lease_lost"),
    (Ending::Abandoned, "abandoned"),
];

pub(super) const REASONS: [(Reason, &str); 5] = [
    (Reason::Due, "due"),
    (Reason::Retry, "retry"),
    (Reason::Takeover, "retry"),
    (Reason::Handover, "handover"),
    (Reason::Trigger, "trigger"),
];

/// Until its first win, a `cron` job stores this number less its first tick, in seconds, as its
/// fence. That is far below any win's, and lower for a later tick. So an older node, which
/// compares only fences, notices a record that has been replaced by one that does not owe its tick.
const SECONDS_TO_THE_YEAR_2286: u64 = 10_000_000_000;

pub(super) fn fence_for_first_tick(tick: Micros) -> u64 {
    SECONDS_TO_THE_YEAR_2286.saturating_sub(tick / SECOND).max(1)
}

pub(super) fn first_tick_in_fence(fence: u64) -> Option<Micros> {
    // A test's clock may start in 1970, when wins have fences below these.
    let is_of_a_tick = (SECONDS_TO_THE_YEAR_2286 / 2..=SECONDS_TO_THE_YEAR_2286).contains(&fence);
    is_of_a_tick.then(|| (SECONDS_TO_THE_YEAR_2286 - fence) * SECOND)
}

pub(super) fn name_of<T: PartialEq>(names: &[(T, &'static str)], value: &T) -> &'static str {
    names.iter().find(|(known, _)| known == value).map_or("", |(_, name)| name)
}

pub(super) fn named<T: Copy>(names: &[(T, &str)], name: &str) -> Option<T> {
    names.iter().find(|(_, known)| *known == name).map(|(value, _)| *value)
}

/// The fields of the win that entered the history as this number, and of its note.
pub(super) fn slot(number: u64) -> [String; 2] {
    [format!("past:{}", number % HISTORY as u64), format!("note:{}", number % NOTES as u64)]
}
