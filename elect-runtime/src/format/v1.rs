//! Reads format 1, which releases up to `ec3d2b2` wrote. Nothing writes it.
//!
//! Its fields are words with spaces between, times are microseconds, and `0` stands for none. Older
//! nodes left behind the facts that they did not know. So many facts name a fence, and count only while
//! that fence is the latest. Each reader here gives `None` for text that is damaged.

use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde::de::value::{Error, StrDeserializer};

use super::fields::{Fields, HISTORY, NOTES_1, RING, SUCCESS, SUCCESS_NOTE_1};
use crate::error::StoreError;
use crate::record::missed::{MissReason, Stretch};
use crate::record::node::Node;
use crate::record::plan::{Change, Cron, Period, Plan, Policy, Schedule, Spread};
use crate::record::time::{Micros, NEVER};
use crate::record::win::{Kind, Reason, Win};
use crate::record::{Checkpoint, Failure, Record, Rerun, Vote};
use crate::rules::tally;

/// The latest win's fields, in the order that a win of the history has them as words.
const WIN: [&str; 11] =
    ["win", "node", "attempt", "at", "term", "lease", "due", "period", "kind", "state", "name"];

/// Until its first win, a `cron` job had a fence a little below this, which stood for its first tick.
const FIRST_TICK_BASE: u64 = 10_000_000_000;

/// How far `ec3d2b2` had followed the record. The nodes before it kept no tally.
#[derive(Default)]
struct TallyMarks {
    wins: u64,
    due_tick: Option<Micros>,
    /// The fence at the last change of schedule.
    changed: u64,
}

pub(super) fn read(fields: &Fields, history: bool) -> Result<Record, StoreError> {
    let record = record(fields, history);
    record.ok_or_else(|| StoreError::damaged_record("a field of format 1 cannot be read"))
}

fn record(fields: &Fields, history: bool) -> Option<Record> {
    let text = |name: &str| fields.get(name).filter(|text| !text.is_empty());
    let count = |name| text(name).map_or(Some(0), number);
    let (fence, hold, archived) = (count("fence")?, nonzero(count("hold")?), count("archived")?);
    let mut record = Record { hold, archived, fence, ..Record::default() };
    if count("win")? != 0 {
        let values: Option<Vec<_>> = WIN.iter().map(|name| fields.get(name)).collect();
        let (last, period) = win(values?.try_into().ok()?, text("note"))?;
        record.plan = period.map(|it| Plan { schedule: Schedule::OncePer(it), ttl: last.term });
        // The second release stored no options, and did whatever the latest win asked for.
        record.policy.retries = last.backoff.map_or(0, |_| last.attempt());
        record.policy.takeover = last.kind == Kind::Watched;
        record.win = Some(last);
    } else if (FIRST_TICK_BASE / 2..=FIRST_TICK_BASE).contains(&fence) {
        record.fence = 0;
    }
    if let Some(packed) = text(SUCCESS) {
        record.success = Some(Box::new(win(words(packed)?, text(SUCCESS_NOTE_1))?.0));
    }
    for number in (0..usize::try_from(archived).ok()?).rev().take(if history { HISTORY } else { 0 })
    {
        let Some(packed) = text(&RING[number % HISTORY]) else { break };
        record.past.push(win(words(packed)?, text(&NOTES_1[number % NOTES_1.len()]))?.0);
    }
    let mut followed = TallyMarks::default();
    let named = ["vote", "plan", "orders"].into_iter().filter_map(|name| Some((name, text(name)?)));
    for (name, text) in named {
        fact(name, text, &mut record, &mut followed)?;
    }
    for line in text("extras").unwrap_or_default().lines() {
        let (name, text) = line.split_once(' ')?;
        fact(name, text, &mut record, &mut followed)?;
    }
    record.plan.take_if(|_| record.orders.is_forgotten);
    if record.schedule() == Some(&Schedule::Once) {
        let wins = record.win.iter_mut().chain(record.success.as_deref_mut());
        wins.filter(|it| it.tick.is_none() && it.fence > followed.changed)
            .for_each(|it| it.kind = Kind::Once);
        record.tally.has_run_once = record.success.as_ref().is_some_and(|it| it.kind == Kind::Once);
    }
    complete_tally(&mut record, &followed);
    Some(record)
}

/// A win also held the `once_per` schedule.
fn win(values: [&str; WIN.len()], note: Option<&str>) -> Option<(Win, Option<Period>)> {
    let [fence, id, call, at, term, lease, due, period, kind, state, name] = values;
    let (at, due) = (number(at)?, number(due)?);
    let term = number(term)?.saturating_sub(at);
    let mut win = Win::new(number(fence)?, Node::new(id, name), number(call)?, at, term);
    (win.until, win.is_revoked) = (number(lease)?, state == "revoked");
    if !matches!(state, "running" | "revoked") {
        win.ending = Some(word(state)?);
    }
    if let Some(note) = note.and_then(|note| note.strip_prefix(fence)?.strip_prefix(' ')) {
        let [tick, attempt, backoff, reason, triggered, handed_over, error] = words(note)?;
        (win.tick, win.backoff) = (nonzero(number(tick)?), nonzero(number(backoff)?));
        win.earlier_attempts = attempt.parse::<u32>().ok()?.saturating_sub(1);
        (win.used_trigger, win.handover) = (triggered == "1", (handed_over == "1").then_some(0));
        (win.reason, win.error) = (word(reason)?, error.to_owned());
    }
    match kind {
        "term" => win.kind = Kind::Term,
        "takeover" => win.kind = Kind::Watched,
        "heir" => win.reason = Reason::Takeover,
        "run" => {}
        _ => return None,
    }
    Some((win, nonzero(number(period)?).map(|length| Period { length, due })))
}

/// Takes in a field, or a line of the field `extras`.
fn fact(name: &str, text: &str, record: &mut Record, followed: &mut TallyMarks) -> Option<()> {
    let (latest, orders) = (record.win.as_ref().map_or(0, |last| last.fence), &mut record.orders);
    match name {
        "vote" => {
            let ([closes, ballot], leader) = numbers(text)?;
            record.vote = Some(Vote { closes, ballot: small(ballot), leader: leader.to_owned() });
        }
        "plan" => {
            let ([fence, ttl], schedule) = numbers(text)?;
            let schedule = match schedule.strip_prefix("cron ") {
                Some(cron) => {
                    numbers(cron).map(|([due], it)| Schedule::Cron(Cron::new(it, due)))?
                }
                None => word(schedule)?,
            };
            if latest <= fence {
                record.plan = Some(Plan { schedule, ttl });
            }
        }
        "orders" => [orders.paused, orders.triggered] = numbers(text)?.0.map(nonzero),
        "resumed" => orders.resumed = Some(number(text)?),
        "retired" => {
            orders.retired = numbers(text).map(|([of, at], _)| (of == latest).then_some(at))?;
        }
        "forgotten" => orders.is_forgotten = record.fence == number(text)?,
        "rerun" => {
            let [tick, attempt, not_before] = numbers(text)?.0;
            orders.add_rerun(Rerun { tick, attempt: small(attempt), not_before });
        }
        "policy" => {
            let [attempts, takeover, catch_up, backfill, limit, share] = numbers(text)?.0;
            record.policy = Policy {
                retries: small(attempts).saturating_sub(1),
                takeover: takeover == 1,
                catch_up: nonzero(catch_up),
                backfill: nonzero(backfill),
                spread: nonzero(limit).map(|limit| Spread { limit, share: small(share) }),
            };
        }
        "change" => {
            let ([at, fence, since], schedules) = numbers(text)?;
            let schedules = schedules.split('\t').map(str::to_owned).collect();
            record.change = Some(
                Change { at, schedules, conflict_since: nonzero(since), nodes: [None, None] }
                    .into(),
            );
            followed.changed = fence;
        }
        "win" => {
            let [fence, is_rerun, backoff, handed_over, wait] = numbers(text)?.0;
            match record.win.as_mut().filter(|_| fence == latest) {
                Some(last) if is_rerun == 1 => {
                    (last.is_rerun, last.backoff) = (true, nonzero(backoff));
                    last.handover = (handed_over == 1).then_some(wait);
                }
                Some(last) => last.handover = last.handover.and(Some(wait)),
                None => {}
            }
        }
        "missed" => {
            let ([first, last, count], rest) = numbers(text)?;
            let [reason, dismissed, calendar] = words(rest)?;
            let one = Stretch::one(calendar, first, word(reason)?);
            record.missed.0.push(Stretch { last, count, is_dismissed: dismissed == "1", ..one });
        }
        "tally" => {
            let ([wins, last_success, last_tick, due], failure) = numbers(text)?;
            (followed.wins, followed.due_tick) = (wins, nonzero(due));
            let tally = &mut record.tally;
            (tally.last_success, tally.last_tick) = (nonzero(last_success), nonzero(last_tick));
            if !failure.is_empty() {
                let ([runs, since, fence], rest) = numbers(failure)?;
                let [ending, error] = words(rest)?;
                let (runs, ending, error) = (small(runs), word(ending)?, unescaped(error)?);
                tally.failure = Some(Failure { runs, since, fence, ending, error });
            }
        }
        "checkpoint" => {
            let ([fence, tick], text) = numbers(text)?;
            let (text, tick) = (unescaped(text)?, nonzero(tick));
            record.checkpoint = Some(Checkpoint { text, fence, tick });
        }
        _ => {}
    }
    Some(())
}

/// Counts the wins of the first two releases, and lists the ticks that their nodes passed with no run.
fn complete_tally(record: &mut Record, followed: &TallyMarks) {
    let uncounted = usize::try_from(record.archived.saturating_sub(followed.wins)).unwrap_or(0);
    let wins: Vec<_> =
        record.win.iter().chain(record.past.iter().take(uncounted)).cloned().collect();
    let reason = if wins.len() > uncounted { MissReason::Skipped } else { MissReason::Unrecorded };
    let passed = record.cron().zip(followed.due_tick);
    if let Some(ticks) =
        passed.and_then(|(cron, from)| Stretch::between(&cron.calendar()?, from, cron.due, reason))
    {
        record.missed.add(ticks);
        wins.iter().filter_map(|win| win.tick).for_each(|tick| record.missed.remove(tick));
    }
    // If the latest win succeeded, its note has replaced that of the earlier success.
    if let Some(success) =
        record.success.clone().filter(|_| !wins.first().is_some_and(Win::succeeded))
    {
        tally::count(record, &success, false, MissReason::Failed);
    }
    for pair in wins.windows(2).rev() {
        tally::count(record, &pair[1], pair[0].reason.continues(), MissReason::Failed);
    }
    record.tally.has_latest = followed.wins > record.archived;
}

/// Capped, so that sums of a damaged record's numbers cannot overflow.
fn number(text: &str) -> Option<u64> {
    text.parse().ok().map(|number: u64| number.min(NEVER))
}

fn nonzero(number: u64) -> Option<u64> {
    (number > 0).then_some(number)
}

fn small(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

/// The numbers at the start of the text, and the rest of it.
fn numbers<const COUNT: usize>(text: &str) -> Option<([u64; COUNT], &str)> {
    let mut pieces = text.splitn(COUNT + 1, ' ');
    let numbers: Option<Vec<_>> = pieces.by_ref().take(COUNT).map(number).collect();
    Some((numbers?.try_into().ok()?, pieces.next().unwrap_or_default()))
}

/// Splits at spaces. The last word keeps any that remain.
fn words<const COUNT: usize>(text: &str) -> Option<[&str; COUNT]> {
    text.splitn(COUNT, ' ').collect::<Vec<_>>().try_into().ok()
}

/// Both formats have the same words for endings and reasons.
fn word<T: DeserializeOwned>(text: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<Error>::new(text)).ok()
}

fn unescaped(text: &str) -> Option<String> {
    Some(percent_decode_str(text).decode_utf8().ok()?.into_owned())
}
