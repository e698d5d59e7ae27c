//! Times, states and users' text, as people read them.

use std::time::{Duration, SystemTime};

use crate::record::time::store_time;
use crate::{JobState, Status};

/// Escapes what is not printable. Quotes and backslashes stay, so that a key can be copied.
pub(crate) fn escape(text: &str) -> String {
    const KEPT: [char; 3] = ['\'', '"', '\\'];
    let mut escaped = String::with_capacity(text.len());
    for piece in text.split_inclusive(KEPT) {
        let (plain, kept) = piece.split_at(piece.trim_end_matches(KEPT).len());
        escaped.extend(plain.escape_debug());
        escaped.push_str(kept);
    }
    escaped
}

/// The lines of a command's output, still to be escaped. A stack trace keeps its indents.
pub(crate) fn output_lines(output: &str) -> impl Iterator<Item = String> {
    output.lines().map(|line| line.replace('\t', "    "))
}

/// Such as `idle, overdue` or `running, paused`.
pub(crate) fn state(job: &Status) -> String {
    let notes = [
        (job.is_paused() && job.state() != JobState::Paused, ", paused"),
        (job.is_triggered(), ", triggered"),
        (job.is_overdue(), ", overdue"),
        (job.is_retired(), ", retired"),
    ];
    let mut state = job.state().to_string();
    state.extend(notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)));
    state
}

/// A span of time in its two largest units, such as `3h 12m`.
pub(crate) fn span(length: Duration) -> String {
    let whole_millis = Duration::new(length.as_secs(), length.subsec_millis() * 1_000_000);
    let exact = humantime::format_duration(whole_millis).to_string();
    exact.split(' ').take(2).collect::<Vec<_>>().join(" ")
}

/// Such as `3h 12m ago` or `in 5s`, as of when `job` was read.
pub(crate) fn relative(job: &Status, time: SystemTime) -> String {
    relative_with(job, time, |length| span(Duration::from_secs(length.as_secs())))
}

pub(crate) fn relative_with(
    job: &Status,
    time: SystemTime,
    spell: fn(Duration) -> String,
) -> String {
    match job.as_of().duration_since(time) {
        Ok(age) => format!("{} ago", spell(age)),
        Err(ahead) => format!("in {}", spell(ahead.duration())),
    }
}

/// Such as `1 job` or `12 jobs`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn no_jobs(namespace: &str, prefix: &str) -> String {
    format!("The namespace `{namespace}` has no jobs{}.", under(prefix))
}

/// Goes after "jobs", and is empty if the prefix is.
pub(crate) fn under(prefix: &str) -> String {
    if prefix.is_empty() { String::new() } else { format!(" under `{prefix}`") }
}

/// In the job's zone, such as `2026-03-04 02:30:00+01:00`, or in UTC if it has none.
pub(crate) fn local_time(job: &Status, time: SystemTime) -> String {
    job.outlook.record.local_time(store_time(time))
}
