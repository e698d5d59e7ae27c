//! Users' text and times, as a page shows them.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};

use crate::Status;
use crate::operator::words::{escape, local_time, relative_with};
use crate::record::time::timestamp;

/// Escapes what is not printable, and keeps right-to-left text from reordering the words around it.
pub(super) fn plain(text: &str) -> Markup {
    html! { bdi { (escape(text)) } }
}

/// Shows what is between backticks as code, unless they do not pair up.
pub(super) fn sentence(text: &str) -> Markup {
    let text = escape(text);
    if text.matches('`').count() % 2 == 1 {
        return html! { (text) };
    }
    html! {
        @for (index, piece) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

/// Such as `3h 12m ago` or `in 5s`, with the time itself on hover.
pub(super) fn ago(job: &Status, time: SystemTime) -> Markup {
    hovering(job, time, &relative_with(job, time, roughly))
}

/// Such as `for 3h 12m`, for what began at `time`.
pub(super) fn lasting(job: &Status, time: SystemTime) -> Markup {
    let length = job.as_of().duration_since(time).unwrap_or_default();
    hovering(job, time, &format!("for {}", roughly(length)))
}

fn hovering(job: &Status, time: SystemTime, words: &str) -> Markup {
    html! { time datetime=(timestamp(time)) title=(local_time(job, time)) { (words) } }
}

/// Coarser than the command's, so that a page that is left open does not flicker.
fn roughly(length: Duration) -> String {
    let (seconds, minutes, hours) =
        (length.as_secs(), length.as_secs() / 60, length.as_secs() / 3600);
    match hours {
        0 if minutes == 0 => format!("{seconds}s"),
        0 => format!("{minutes}m"),
        1..48 => format!("{hours}h {}m", minutes % 60),
        _ => format!("{} days", hours / 24),
    }
}

/// In the job's zone.
pub(super) fn at(job: &Status, time: SystemTime) -> Markup {
    html! { time datetime=(timestamp(time)) { (local_time(job, time)) } }
}

pub(super) fn at_and_ago(job: &Status, time: SystemTime) -> Markup {
    html! { (at(job, time)) " " span.muted.whole { (relative_with(job, time, roughly)) } }
}

pub(super) fn schedule_in_words(job: &Status) -> String {
    match (job.calendar(), job.schedule()) {
        (Some(calendar), _) => calendar.describe(),
        (None, Some("always")) => "Always, on one node".into(),
        (None, Some("once")) => "Once, until it succeeds".into(),
        (None, Some(schedule)) => schedule.replace("once_per", "Once every"),
        (None, None) => "Whenever it is called".into(),
    }
}
