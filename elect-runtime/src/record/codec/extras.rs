//! The field `extras`: a line for each fact that earlier releases do not know. One field is quicker to
//! load than many.
//!
//! An older node's win leaves these lines behind. So those that a win outdates have a fence.

use std::fmt::Write;

use super::names::named;
use super::tally;
use super::words::{escaped, number, number_or_none, unescaped, words};
use crate::record::missed::{MissReason, MissedTicks};
use crate::record::plan::{Change, Policy, Spread};
use crate::record::record::{Checkpoint, Record, Rerun};
use crate::record::win::Win;

const USUAL_LENGTH: usize = 128;

pub(super) fn spell(record: &Record) -> String {
    let Record { policy, orders, .. } = record;
    let mut text = String::with_capacity(USUAL_LENGTH);
    tally::write(&mut text, record);
    let mut line = |line: std::fmt::Arguments<'_>| _ = writeln!(text, "{line}");
    if *policy != Policy::default() {
        let Policy { attempts, takeover, catch_up, backfill, spread } = *policy;
        let Spread { limit, share } = spread.unwrap_or(Spread { limit: 0, share: 0 });
        let (catch_up, backfill) = (catch_up.unwrap_or(0), backfill.unwrap_or(0));
        let takeover = u8::from(takeover);
        line(format_args!("policy {attempts} {takeover} {catch_up} {backfill} {limit} {share}"));
    }
    if let Some(Change { at, fence, schedules, conflict_since }) = record.change.as_deref() {
        let (conflict_since, schedules) = (conflict_since.unwrap_or(0), schedules.join("\t"));
        line(format_args!("change {at} {fence} {conflict_since} {schedules}"));
    }
    if let Some(last) = record.win.as_ref().filter(|last| has_line(last)) {
        let (fence, is_rerun) = (last.fence, u8::from(last.is_rerun));
        let (backoff, handed_over) = (last.backoff.unwrap_or(0), u8::from(last.handover.is_some()));
        let wait = last.handover.unwrap_or(0);
        line(format_args!("win {fence} {is_rerun} {backoff} {handed_over} {wait}"));
    }
    for MissedTicks { first, last, count, reason, is_dismissed, calendar } in &record.missed.0 {
        let (reason, dismissed) = (reason.label(), u8::from(*is_dismissed));
        line(format_args!("missed {first} {last} {count} {reason} {dismissed} {calendar}"));
    }
    for Rerun { tick, attempt, not_before } in &orders.reruns {
        line(format_args!("rerun {tick} {attempt} {not_before}"));
    }
    if let Some(at) = orders.resumed {
        line(format_args!("resumed {at}"));
    }
    if let Some(at) = orders.retired {
        line(format_args!("retired {} {at}", record.win.as_ref().map_or(0, |last| last.fence)));
    }
    if orders.is_forgotten {
        line(format_args!("forgotten {}", record.fence));
    }
    if let Some(Checkpoint { fence, tick, text }) = &record.checkpoint {
        line(format_args!("checkpoint {fence} {} {}", tick.unwrap_or(0), escaped(text)));
    }
    text
}

/// Whether [`spell`] gives both the same text. This is quicker than spelling them.
pub(super) fn are_same(a: &Record, b: &Record) -> bool {
    let has_no_fence = |it: &Record| {
        !it.win.as_ref().is_some_and(has_line)
            && it.orders.retired.is_none()
            && !it.orders.is_forgotten
    };
    if has_no_fence(a) && has_no_fence(b) {
        (a.policy, &a.change, &a.missed, &a.orders.reruns, a.orders.resumed)
            == (b.policy, &b.change, &b.missed, &b.orders.reruns, b.orders.resumed)
            && (tally::contents(a), &a.checkpoint) == (tally::contents(b), &b.checkpoint)
    } else {
        spell(a) == spell(b)
    }
}

/// Whether a win has facts that its note cannot hold.
fn has_line(win: &Win) -> bool {
    win.is_rerun || win.handover.is_some_and(|wait| wait > 0)
}

/// The rest of the record must have been read.
pub(super) fn read(text: &str, record: &mut Record) -> Option<()> {
    for line in text.lines() {
        match line.split_once(' ')? {
            ("tally", text) => tally::read(text, record)?,
            ("policy", text) => record.policy = policy(text)?,
            ("change", text) => record.change = Some(Box::new(change(text)?)),
            ("win", text) => win(text, record.win.as_mut())?,
            ("missed", text) => record.missed.0.push(missed(text)?),
            ("rerun", text) => record.orders.add_rerun(rerun(text)?),
            ("resumed", at) => record.orders.resumed = Some(number(at)?),
            ("retired", text) => {
                let [fence, at] = words(text)?;
                let is_latest = record.win.as_ref().map_or(0, |last| last.fence) == number(fence)?;
                record.orders.retired = Some(number(at)?).filter(|_| is_latest);
            }
            ("forgotten", fence) => record.orders.is_forgotten = record.fence == number(fence)?,
            ("checkpoint", text) => record.checkpoint = Some(checkpoint(text)?),
            _ => {}
        }
    }
    Some(())
}

fn policy(text: &str) -> Option<Policy> {
    let [attempts, takeover, catch_up, backfill, limit, share] = words(text)?;
    let share = share.parse().ok()?;
    Some(Policy {
        attempts: attempts.parse().ok()?,
        takeover: takeover == "1",
        catch_up: number_or_none(catch_up)?,
        backfill: number_or_none(backfill)?,
        spread: number_or_none(limit)?.map(|limit| Spread { limit, share }),
    })
}

fn change(text: &str) -> Option<Change> {
    let [at, fence, conflict_since, schedules] = words(text)?;
    Some(Change {
        at: number(at)?,
        fence: number(fence)?,
        schedules: schedules.split('\t').map(str::to_owned).collect(),
        conflict_since: number_or_none(conflict_since)?,
    })
}

fn win(text: &str, last: Option<&mut Win>) -> Option<()> {
    let [fence, is_rerun, backoff, handed_over, wait] = words(text)?;
    let (fence, backoff, wait) = (number(fence)?, number_or_none(backoff)?, number(wait)?);
    match last.filter(|last| last.fence == fence) {
        Some(last) if is_rerun == "1" => {
            (last.is_rerun, last.backoff) = (true, backoff);
            last.handover = (handed_over == "1").then_some(wait);
        }
        // An older node may have given the handover up since.
        Some(last) => last.handover = last.handover.and(Some(wait)),
        None => {}
    }
    Some(())
}

fn missed(text: &str) -> Option<MissedTicks> {
    let [first, last, count, reason, dismissed, calendar] = words(text)?;
    Some(MissedTicks {
        first: number(first)?,
        last: number(last)?,
        count: number(count)?,
        reason: named(&MissReason::LABELS, reason).unwrap_or(MissReason::Unrecorded),
        is_dismissed: dismissed == "1",
        calendar: calendar.to_owned(),
    })
}

fn rerun(text: &str) -> Option<Rerun> {
    let [tick, attempt, not_before] = words(text)?;
    let (tick, attempt) = (number(tick)?, attempt.parse().ok()?);
    Some(Rerun { tick, attempt, not_before: number(not_before)? })
}

fn checkpoint(text: &str) -> Option<Checkpoint> {
    let [fence, tick, text] = words(text)?;
    Some(Checkpoint { fence: number(fence)?, tick: number_or_none(tick)?, text: unescaped(text)? })
}
