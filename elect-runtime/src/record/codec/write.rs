use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::Write;

use super::extras;
use super::names::{
    ENDINGS, KINDS, LEASED, REASONS, REVOKED, TOOK_OVER, VERSION, WIN, fence_for_first_tick,
    name_of, slot,
};
use crate::format::fields::{FORMAT, Fields, RING, SUMMARY};
use crate::record::plan::{Cron, Period, Plan, Schedule};
use crate::record::record::{Record, Vote};
use crate::record::win::{Reason, State, Win};

const USUAL_PACKED_LENGTH: usize = 160;

/// The fields that turn `before` into `after`. At most one win may have entered or left the history.
///
/// On Redis only the oldest fields make a version, so it raises the stamp of `after` if `extras`
/// changes and the fence does not.
pub(crate) fn changes(before: &Record, after: &mut Record, is_new: bool) -> Fields {
    let mut changes = Changes(Vec::with_capacity(16));
    if !extras::are_same(before, after) {
        changes.set("extras", extras::spell(after));
        after.stamp = after.stamp.max(before.stamp + u64::from(after.fence == before.fence));
    }
    if is_new {
        changes.set(FORMAT, VERSION.to_owned());
    }
    let mut number = |name, of: fn(&Record) -> u64| {
        changes.compare(name, &of(before), &of(after), u64::to_string);
    };
    number("fence", fence);
    number("hold", |it| it.hold.unwrap_or(0));
    number("stamp", |it| it.stamp);
    number("archived", |it| it.archived);
    changes.compare("vote", &before.vote, &after.vote, |it| {
        it.as_ref().map_or_else(String::new, vote)
    });
    let orders = |it: &Record| [it.orders.paused, it.orders.triggered].map(|at| at.unwrap_or(0));
    changes.compare("orders", &orders(before), &orders(after), |[paused, triggered]| {
        format!("{paused} {triggered}")
    });
    changes.plan(before, after);
    changes.latest_win(before, after);
    changes.notes(before.win.as_ref(), after);
    changes.history(before, after);
    Fields::from_iter(changes.0)
}

struct Changes(Vec<(Cow<'static, str>, String)>);

impl Changes {
    fn set(&mut self, name: impl Into<Cow<'static, str>>, value: String) {
        self.0.push((name.into(), value));
    }

    fn compare<T: PartialEq>(
        &mut self,
        name: &'static str,
        old: &T,
        new: &T,
        spell: fn(&T) -> String,
    ) {
        if old != new {
            self.set(name, spell(new));
        }
    }

    /// A plan stays current only if it is written again with each win's fence.
    fn plan(&mut self, before: &Record, after: &Record) {
        let has_field = |it: &&Plan| !matches!(it.schedule, Schedule::OncePer(_));
        let (old, new) =
            (before.plan.as_ref().filter(has_field), after.plan.as_ref().filter(has_field));
        let fence_of_win = |it: &Record| it.win.as_ref().map(|win| win.fence);
        match new {
            Some(new) if !new.is_current && old.is_some_and(|old| old.schedule == new.schedule) => {
            }
            Some(new) if old != Some(new) || fence_of_win(before) != fence_of_win(after) => {
                self.set("plan", plan(new, if new.is_current { fence(after) } else { 0 }));
            }
            None if old.is_some() || (after.period().is_none() && before.period().is_some()) => {
                self.set("plan", String::new());
            }
            _ => {}
        }
    }

    fn latest_win(&mut self, before: &Record, after: &Record) {
        let Some(win) = &after.win else {
            if before.win.is_some() {
                self.set("win", "0".to_owned());
            }
            return;
        };
        let old_values = before.win.as_ref().map(|old| values(old, before.period()));
        // An older node may have left a period under another plan, which would now come to light.
        let may_hide_a_period =
            before.schedule().is_some() && before.period().is_none() && after.schedule().is_none();
        for (index, value) in values(win, after.period()).into_iter().enumerate() {
            let is_forced = may_hide_a_period && matches!(WIN[index], "due" | "period");
            if is_forced || old_values.is_none_or(|old| old[index] != value) {
                self.set(WIN[index], value.spell());
            }
        }
    }

    /// A node of the first release moves a win into the history without its note, so the note goes
    /// there at once. An earlier one may stay in a field, as its fence shows that it is another win's.
    fn notes(&mut self, old: Option<&Win>, after: &Record) {
        let Some(win) = &after.win else { return };
        let (old_note, note) = (old.map(note).unwrap_or_default(), note(win));
        if win.succeeded() && !note.is_empty() && old != Some(win) {
            self.set("success_note", note.clone());
        }
        if note != old_note {
            let [_, name] = slot(after.archived);
            self.set(name, note.clone());
            self.set("note", note);
        }
    }

    fn history(&mut self, before: &Record, after: &Record) {
        if after.orders.is_forgotten && !before.orders.is_forgotten {
            let names = RING.iter().map(String::as_str).chain(SUMMARY).chain(["note"]);
            return names.for_each(|name| self.set(name, String::new()));
        }
        match (after.archived.cmp(&before.archived), after.past.first()) {
            (Ordering::Greater, Some(archived)) => {
                let [name, _] = slot(before.archived);
                let packed = packed(values(archived, after.period_before_win));
                if archived.succeeded() {
                    self.set("success", packed.clone());
                }
                self.set(name, packed);
            }
            (Ordering::Less, _) => {
                let [name, _] = slot(after.archived);
                self.set(name, String::new());
            }
            _ => {}
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Value<'a> {
    Number(u64),
    Text(&'a str),
}

impl Value<'_> {
    fn spell(self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.to_owned(),
        }
    }
}

fn packed(values: [Value<'_>; WIN.len()]) -> String {
    let mut text = String::with_capacity(USUAL_PACKED_LENGTH);
    for value in values {
        match value {
            Value::Number(number) => _ = write!(text, "{number}"),
            Value::Text(word) => text.push_str(word),
        }
        text.push(' ');
    }
    text.pop();
    text
}

fn fence(record: &Record) -> u64 {
    record.first_tick.map_or(record.fence, fence_for_first_tick)
}

/// In the order of [`WIN`]. The `once_per` schedule is stored with the win.
fn values(win: &Win, period: Option<Period>) -> [Value<'_>; WIN.len()] {
    use Value::{Number, Text};
    let state = match win.state {
        State::Leased { .. } => LEASED,
        State::Revoked { .. } => REVOKED,
        State::Ended { ending, .. } => name_of(&ENDINGS, &ending),
    };
    let kind = if win.reason == Reason::Takeover { TOOK_OVER } else { name_of(&KINDS, &win.kind) };
    [
        Number(win.fence),
        Text(win.node.id()),
        Number(win.call),
        Number(win.at),
        Number(win.term),
        Number(win.over_by()),
        Number(period.map_or(0, |period| period.due)),
        Number(period.map_or(0, |period| period.length)),
        Text(kind),
        Text(state),
        Text(win.node.name()),
    ]
}

/// Empty for a win that the first release could have made.
fn note(win: &Win) -> String {
    let Win { fence, tick, attempt, reason, used_trigger, error, .. } = win;
    // Older nodes know nothing of reruns, so they must not see one as owed again.
    let (backoff, handed_over) =
        if win.is_rerun { (None, false) } else { (win.backoff, win.handover.is_some()) };
    let facts = (*tick, *attempt, backoff, *reason, *used_trigger, handed_over);
    if facts == (None, 1, None, Reason::Due, false, false) && error.is_empty() {
        return String::new();
    }
    format!(
        "{fence} {} {attempt} {} {} {} {} {error}",
        tick.unwrap_or(0),
        backoff.unwrap_or(0),
        name_of(&REASONS, reason),
        u8::from(*used_trigger),
        u8::from(handed_over),
    )
}

fn vote(Vote { closes, ballot, leader }: &Vote) -> String {
    format!("{closes} {ballot} {leader}")
}

fn plan(Plan { ttl, schedule, .. }: &Plan, fence: u64) -> String {
    match schedule {
        Schedule::Cron(Cron { text, due, .. }) => format!("{fence} {ttl} cron {due} {text}"),
        Schedule::Always => format!("{fence} {ttl} always"),
        Schedule::Once => format!("{fence} {ttl} once"),
        Schedule::OncePer(_) => String::new(),
    }
}
