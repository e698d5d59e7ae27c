//! Format 2: a record as fields of JSON. `docs/format.md` shows one.

pub(crate) mod fields;
mod v1;

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use self::fields::{
    FORMAT, Fields, HEAD_1, HISTORY, NOTES_1, OUTPUT, RING, SUCCESS, SUCCESS_NOTE_1,
};
use crate::error::{Cause, StoreError};
use crate::record::Record;

/// Far above any real fence, and low enough that a damaged one can still be raised.
const HIGHEST_FENCE: u64 = 1 << 60;

/// What the store has for a record, as far as its next write must know.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Stored {
    Nothing,
    Format1,
    Format2 {
        state: Arc<str>,
        /// Whether `state` is known to hold nothing from a later release.
        is_understood: bool,
    },
}

impl Stored {
    /// The record's head as JSON.
    pub fn state(&self) -> Option<&Arc<str>> {
        if let Self::Format2 { state, .. } = self { Some(state) } else { None }
    }
}

/// A record in format 1 can only be converted with all of its history.
pub(crate) fn is_format_1(fields: &Fields) -> bool {
    fields.get(FORMAT) == Some("1")
}

/// Reads a record that exists. Its earlier wins are read only with `history`.
pub(crate) fn read(fields: &Fields, history: bool) -> Result<(Record, Stored), StoreError> {
    match fields.get(FORMAT).and_then(|text| text.parse::<u64>().ok()) {
        Some(1) => return Ok((v1::read(fields, history)?, Stored::Format1)),
        // All that a Redis script leaves if it is refused after its first write.
        Some(2) if fields.iter().count() == 1 => return Ok((Record::default(), Stored::Nothing)),
        Some(2) => {}
        Some(version @ 3..) if fields.get("fence").is_some() => {
            let newer = "from a newer release of elect: upgrade this node";
            let reason = format_args!("the record has format version {version}, {newer}");
            return Err(StoreError::new(Cause::Record, reason));
        }
        _ => return Err(StoreError::foreign_record()),
    }
    let mut record: Record = required(fields, "state")?;
    record.fence = required::<u64>(fields, "fence")?.min(HIGHEST_FENCE);
    record.checkpoint = optional(fields, "checkpoint")?;
    record.success = optional(fields, SUCCESS)?;
    record.output = if history { optional(fields, OUTPUT)? } else { None };
    for number in (0..record.archived).rev().take(if history { HISTORY } else { 0 }) {
        let Some(win) = optional(fields, slot(number))? else { break };
        record.past.push(win);
    }
    let state = fields.get("state").unwrap_or_default().into();
    Ok((record, Stored::Format2 { state, is_understood: false }))
}

/// The fields that turn `before` into `after`, and what the store has once they are written.
pub(crate) fn changes(stored: &Stored, before: &Record, after: &Record) -> (Fields, Stored) {
    let (blank, is_new) = (Record::default(), stored.state().is_none());
    let before = if is_new { &blank } else { before };
    let newer = match stored {
        Stored::Format2 { state, is_understood: false } if **state != json(before) => {
            serde_json::from_str(state).ok()
        }
        _ => None,
    };
    let newer = newer.map(|stored: Value| (stored, value(before)));
    let keeping_newer = |new: &dyn Fn() -> Value, path| {
        let (stored, known) = newer.as_ref()?;
        Some(keep_unknown(stored.pointer(path)?, known.pointer(path)?, new()).to_string())
    };

    let state = keeping_newer(&|| value(after), "").unwrap_or_else(|| json(after));
    let written = Stored::Format2 { state: state.as_str().into(), is_understood: newer.is_none() };
    let mut fields = vec![("state", state)];
    if is_new {
        fields.push((FORMAT, "2".to_owned()));
    }
    if after.fence != before.fence || is_new {
        fields.push(("fence", after.fence.to_string()));
    }
    if after.checkpoint != before.checkpoint {
        fields.push(("checkpoint", after.checkpoint.as_ref().map(json).unwrap_or_default()));
    }
    if after.output != before.output {
        fields.push((OUTPUT, after.output.as_ref().map(json).unwrap_or_default()));
    }
    let archive = |win| keeping_newer(&|| value(win), "/latest").unwrap_or_else(|| json(win));
    if after.success != before.success {
        fields.push((SUCCESS, after.success.as_deref().map(archive).unwrap_or_default()));
    }
    let added = (before.archived..after.archived).rev().zip(&after.past).take(HISTORY);
    fields.extend(added.map(|(number, win)| (slot(number), archive(win))));
    let removed = (after.archived..before.archived).rev().take(HISTORY);
    fields.extend(removed.map(|number| (slot(number), String::new())));

    let mut changes = Fields::from_iter(fields);
    if *stored == Stored::Format1 {
        let rings = RING.iter().chain(&*NOTES_1).map(String::as_str);
        let old = HEAD_1.into_iter().chain([SUCCESS, SUCCESS_NOTE_1]).chain(rings);
        let cleared = old.filter(|name| changes.get(name).is_none()).map(|name| (name, ""));
        changes.merge(&cleared.collect());
    }
    (changes, written)
}

/// Carries into `new` what a later release has stored. `known` is `stored` as this release understood
/// it. Say that `stored` has `"ending": "evicted"`, which `known` has as `failed`: the word stays for as
/// long as `new` says `failed` too.
fn keep_unknown(stored: &Value, known: &Value, new: Value) -> Value {
    match (stored, new) {
        (_, new) if new == *known && !stored.is_null() => stored.clone(),
        // With another fence it is another run, which must not inherit the facts of this one.
        (Value::Object(stored), Value::Object(new)) if stored.get("fence") == new.get("fence") => {
            let unknown = stored.iter().filter(|(name, _)| known.get(name).is_none());
            let mut merged: Map<_, _> =
                unknown.map(|(name, it)| (name.clone(), it.clone())).collect();
            for (name, new) in new {
                let kept =
                    keep_unknown(stored.get(&name).unwrap_or(&Value::Null), &known[&name], new);
                merged.insert(name, kept);
            }
            merged.into()
        }
        (Value::Array(stored), Value::Array(new)) => {
            let place = |item: &Value| known.as_array()?.iter().position(|known| known == item);
            let kept = |item| place(&item).and_then(|at| stored.get(at).cloned()).unwrap_or(item);
            new.into_iter().map(kept).collect()
        }
        (_, new) => new,
    }
}

/// The field of the win that entered the history as this number.
fn slot(number: u64) -> &'static str {
    &RING[usize::try_from(number % HISTORY as u64).unwrap_or(0)]
}

fn optional<T: DeserializeOwned>(fields: &Fields, name: &str) -> Result<Option<T>, StoreError> {
    fields.get(name).filter(|text| !text.is_empty()).map(|_| required(fields, name)).transpose()
}

fn required<T: DeserializeOwned>(fields: &Fields, name: &str) -> Result<T, StoreError> {
    serde_json::from_str(fields.get(name).unwrap_or_default()).map_err(|error| {
        let cause = error.to_string().replace(char::is_control, " ");
        StoreError::damaged_record(format_args!("its field `{name}` cannot be read: {cause:.200}"))
    })
}

/// Only a map with keys that are not text can fail to be written, and a record has none.
fn json(value: &impl Serialize) -> String {
    // Room for most records. Growing the text step by step takes longer than writing it.
    let mut text = Vec::with_capacity(1000);
    _ = serde_json::to_writer(&mut text, value);
    String::from_utf8(text).unwrap_or_default()
}

fn value(value: &impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}
