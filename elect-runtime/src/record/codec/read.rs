use super::extras;
use super::names::{
    ENDINGS, KINDS, LEASED, REASONS, REVOKED, TOOK_OVER, VERSION, WIN, first_tick_in_fence, named,
    slot,
};
use super::words::{number, number_or_none, optional, words};
use crate::error::{Cause, StoreError};
use crate::format::fields::{FORMAT, Fields, HISTORY};
use crate::record::node::Node;
use crate::record::plan::{Cron, Period, Plan, Schedule};
use crate::record::record::{Orders, Record, Vote};
use crate::record::win::{Kind, Reason, State, Win};

/// Reads a record that exists. Its earlier wins are read only with `history`.
pub(crate) fn read(fields: &Fields, history: bool) -> Result<Record, StoreError> {
    match fields.get(FORMAT) {
        Some(VERSION) => record(fields, history).ok_or_else(StoreError::damaged_record),
        other => match other.and_then(number).zip(fields.get("fence")) {
            Some((version @ 2.., _)) => Err(StoreError::new(
                Cause::Record,
                format_args!(
                    "the record has format version {version}, from a newer release of elect: upgrade this node"
                ),
            )),
            _ => Err(StoreError::foreign_record()),
        },
    }
}

/// `None` if it is damaged, here and below.
fn record(fields: &Fields, history: bool) -> Option<Record> {
    let text = |name: &str| fields.get(name).filter(|text| !text.is_empty());
    let count = |name| text(name).map_or(Some(0), number);
    let packed = |name: &str, note_name: &str| {
        optional(text(name), |packed| win(words(packed)?, text(note_name)))
    };
    let (mut last, mut period) = (None, None);
    if count("win")? != 0 {
        let mut values = [""; WIN.len()];
        for (value, name) in values.iter_mut().zip(WIN) {
            *value = fields.get(name)?;
        }
        let (win, its_period) = win(values, text("note"))?;
        (last, period) = (Some(win), its_period);
    }
    let stored_plan = optional(text("plan"), |text| plan(text, last.as_ref()))?;
    let mut record = Record {
        fence: count("fence")?,
        hold: Some(count("hold")?).filter(|hold| *hold > 0),
        vote: optional(text("vote"), vote)?,
        plan: match (stored_plan, period.zip(last.as_ref())) {
            (Some(plan), _) if plan.is_current => Some(plan),
            (_, Some((period, last))) => {
                Some(Plan::new(last.term.saturating_sub(last.at), Schedule::OncePer(period)))
            }
            (outdated, None) => outdated,
        },
        win: last,
        orders: optional(text("orders"), orders)?.unwrap_or_default(),
        stamp: count("stamp")?,
        archived: count("archived")?,
        has_history: history,
        success: packed("success", "success_note")?.map(|(win, _)| Box::new(win)),
        ..Record::default()
    };
    optional(text("extras"), |text| extras::read(text, &mut record))?;
    if let Some(tick) = first_tick_in_fence(record.fence).filter(|_| record.win.is_none()) {
        (record.first_tick, record.fence) = (Some(tick), 0);
    }
    for number in (0..record.archived).rev().take(if history { HISTORY } else { 0 }) {
        let [name, note_name] = slot(number);
        let Some((win, period)) = packed(&name, &note_name)? else { break };
        if record.past.is_empty() {
            record.period_before_win = period;
        }
        record.past.push(win);
    }
    Some(record)
}

/// A stored win also holds the `once_per` schedule.
fn win(values: [&str; WIN.len()], note_text: Option<&str>) -> Option<(Win, Option<Period>)> {
    let [fence, node, call, at, term, lease, due, period, kind, state, name] = values;
    let (fence, lease, due) = (number(fence)?, number(lease)?, number(due)?);
    let mut win = Win {
        kind: if kind == TOOK_OVER { Kind::Run } else { named(&KINDS, kind)? },
        state: match state {
            LEASED => State::Leased { expires: lease },
            REVOKED => State::Revoked { expires: lease },
            ending => State::Ended { ending: named(&ENDINGS, ending)?, at: lease },
        },
        ..Win::new(fence, Node::new(node, name), number(call)?, number(at)?, number(term)?)
    };
    // A node of the first release leaves the note of an earlier win behind.
    let own_note = note_text.and_then(|text| text.split_once(' '));
    if let Some((_, text)) = own_note.filter(|(tag, _)| number(tag) == Some(fence)) {
        note(text, &mut win)?;
    }
    if kind == TOOK_OVER {
        win.reason = Reason::Takeover;
    }
    Some((win, number_or_none(period)?.map(|length| Period { length, due })))
}

fn note(text: &str, win: &mut Win) -> Option<()> {
    let [tick, attempt, backoff, reason, triggered, handed_over, error] = words(text)?;
    (win.tick, win.backoff) = (number_or_none(tick)?, number_or_none(backoff)?);
    (win.attempt, win.reason) = (attempt.parse().ok()?, named(&REASONS, reason)?);
    (win.used_trigger, win.handover) = (triggered == "1", (handed_over == "1").then_some(0));
    error.clone_into(&mut win.error);
    Some(())
}

fn vote(text: &str) -> Option<Vote> {
    let [closes, ballot, leader] = words(text)?;
    Some(Vote { closes: number(closes)?, ballot: ballot.parse().ok()?, leader: leader.to_owned() })
}

/// A plan has the record's fence as it was written. A later win was by a job with another schedule.
fn plan(text: &str, last: Option<&Win>) -> Option<Plan> {
    let [fence, ttl, schedule] = words(text)?;
    let schedule = match schedule {
        "always" => Schedule::Always,
        "once" => Schedule::Once,
        cron => {
            let [due, calendar] = words(cron.strip_prefix("cron ")?)?;
            Schedule::Cron(Cron::new(calendar, number(due)?))
        }
    };
    let fence = number(fence)?;
    Some(Plan { ttl: number(ttl)?, schedule, is_current: last.is_none_or(|it| it.fence <= fence) })
}

fn orders(text: &str) -> Option<Orders> {
    let [paused, triggered] = words(text)?;
    let (paused, triggered) = (number_or_none(paused)?, number_or_none(triggered)?);
    Some(Orders { paused, triggered, ..Orders::default() })
}
