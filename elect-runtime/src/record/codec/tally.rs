//! The line `tally` of the field `extras`.

use std::fmt::Write;

use super::names::{ENDINGS, name_of, named};
use super::words::{escaped, number, number_or_none, optional, unescaped, words};
use crate::record::plan::{Plan, Schedule};
use crate::record::record::{Failure, Record, Tally};

pub(super) fn write(text: &mut String, record: &Record) {
    let (Tally { counted, last_success, last_tick, failure }, due) = contents(record);
    if record.tally == Tally::default() && due == 0 {
        return;
    }
    let (last_success, last_tick) = (last_success.unwrap_or(0), last_tick.unwrap_or(0));
    _ = write!(text, "tally {counted} {last_success} {last_tick} {due} ");
    if let Some(Failure { runs, since, fence, ending, error }) = failure {
        _ = write!(text, "{runs} {since} {fence} {} {}", name_of(&ENDINGS, ending), escaped(error));
    }
    text.push('\n');
}

/// The line also has a copy of the tick that is due. Older nodes move only the one in `plan`.
pub(super) fn contents(record: &Record) -> (&Tally, u64) {
    (&record.tally, record.cron().map_or(0, |cron| cron.moved_from.unwrap_or(cron.due)))
}

pub(super) fn read(text: &str, record: &mut Record) -> Option<()> {
    let [counted, last_success, last_tick, due, failure_text] = words(text)?;
    record.tally = Tally {
        counted: number(counted)?,
        last_success: number_or_none(last_success)?,
        last_tick: number_or_none(last_tick)?,
        failure: optional(Some(failure_text), failure)?,
    };
    if let Some(Plan { schedule: Schedule::Cron(cron), .. }) = &mut record.plan {
        cron.moved_from = number_or_none(due)?.filter(|copy| *copy < cron.due);
    }
    Some(())
}

fn failure(text: &str) -> Option<Failure> {
    let [runs, since, fence, ending, error] = words(text)?;
    Some(Failure {
        runs: runs.parse().ok()?,
        since: number(since)?,
        fence: number(fence)?,
        ending: named(&ENDINGS, ending)?,
        error: unescaped(error)?,
    })
}
