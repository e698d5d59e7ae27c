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

/// The job's name as it was typed, and beside it the key that orders take, if that differs.
pub(super) fn key_beside_name(job: &Status) -> Markup {
    html! { @if job.name().is_some() { p.muted.exact { "Key " code { (plain(job.key())) } } } }
}

pub(super) fn name(job: &Status) -> Markup {
    plain(job.name().as_deref().unwrap_or(job.key()))
}

/// The error in it is the user's text, and so has no code in it.
pub(super) fn diagnosis(job: &Status, grace: Duration) -> Markup {
    let (words, error) = (job.diagnosis(grace), job.failure().unwrap_or_default());
    match words.split_once(error).filter(|_| error.contains('`')) {
        Some((before, after)) => html! { (sentence(before)) (plain(error)) (sentence(after)) },
        None => sentence(&words),
    }
}

/// Shows as code what stands between a backtick that starts a word and one that ends a word. A key is
/// one word, so its own backticks stay.
pub(super) fn sentence(text: &str) -> Markup {
    let text = escape(text);
    let starts_word = |&at: &usize| at == 0 || text[..at].ends_with([' ', '(']);
    let ends_word = |&at: &usize| {
        let after = text[at + 1..].trim_start_matches(['.', ',', ':', ';', ')']);
        after.is_empty() || after.starts_with(' ')
    };
    let mut backticks = text.match_indices('`').map(|(at, _)| at);
    let (mut pieces, mut done) = (Vec::new(), 0);
    while let Some((open, close)) = backticks.find(starts_word).zip(backticks.find(ends_word)) {
        pieces
            .push(html! { (with_whole_dates(&text[done..open])) code { (text[open + 1..close]) } });
        done = close + 1;
    }
    html! { @for piece in pieces { (piece) } (with_whole_dates(&text[done..])) }
}

/// Keeps each date, such as `2026-03-04 02:30:00+01:00`, on one line.
fn with_whole_dates(text: &str) -> Markup {
    const SHAPE: &[u8] = b"0000-00-00 00:00:00";
    let shape = |byte: &u8| if byte.is_ascii_digit() { b'0' } else { *byte };
    let is_date = |bytes: &[u8]| bytes.iter().map(shape).eq(SHAPE.iter().copied());
    let Some(start) = text.as_bytes().windows(SHAPE.len()).position(is_date) else {
        return html! { (text) };
    };
    let zone = text[start + SHAPE.len()..].bytes().take(6).take_while(u8::is_ascii_graphic);
    let end = start + SHAPE.len() + zone.count();
    html! { (text[..start]) span.whole { (text[start..end]) } (with_whole_dates(&text[end..])) }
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
