//! What is wrong with a scheduler's lists and functions, which have no job's record to show it in.
//!
//! Each gets a record of its own while a node keeps saying so. That record soon expires, so the fault of a
//! function that a deploy has removed ends by itself.

use std::collections::BTreeMap;

use super::queue::{Id, Key};
use crate::record::bell::tone;
use crate::record::time::{MINUTE, Micros};

/// How often a node says again what is wrong.
pub(super) const REPEAT: Micros = MINUTE;

#[derive(Default)]
pub(super) struct Faults(BTreeMap<Key, RaisedFault>);

#[derive(Default)]
struct RaisedFault {
    /// For each entry that the fault is about, from when it counts, and the reason.
    reasons: BTreeMap<Id, (Micros, String)>,
    look_at: Option<Micros>,
    /// The entry whose reason the store has.
    told: Option<Id>,
}

/// The key under which a function's faults show, such as `scheduler:billing::sync`.
pub(super) fn key_of(function: &str, suffix: &str) -> Key {
    let name = function.chars().filter(|c| c.is_alphanumeric() || "_:".contains(*c));
    format!("scheduler:{}{suffix}", name.take(200).collect::<String>()).into()
}

impl Faults {
    /// The fault shows at `from`, unless it is mended first.
    pub fn raise(&mut self, key: &Key, about: Id, reason: String, from: Micros) {
        let fault = self.0.entry(key.clone()).or_default();
        let from = fault.reasons.get(&about).map_or(from, |(known, _)| from.min(*known));
        fault.reasons.insert(about, (from, reason));
        if fault.told.is_none() {
            fault.look_at = Some(fault.look_at.map_or(from, |known| known.min(from)));
        }
    }

    pub fn mend(&mut self, key: &Key, about: Id) {
        let Some(fault) = self.0.get_mut(key) else { return };
        fault.reasons.remove(&about);
        if fault.told == Some(about) {
            fault.look_at = Some(0);
        } else if fault.told.is_none() && fault.reasons.is_empty() {
            self.0.remove(key);
        }
    }

    /// An operator may have dismissed the fault, which only telling it again can show.
    pub fn hear(&mut self, rung: u32) {
        self.0
            .iter_mut()
            .filter(|(key, _)| tone(key) == rung)
            .for_each(|(_, it)| it.look_at = Some(0));
    }

    pub fn next_look(&self) -> Option<Micros> {
        self.0.values().filter_map(|fault| fault.look_at).min()
    }

    /// What to tell the store now. No reason means that the fault is over.
    pub fn take_due(&mut self, now: Micros) -> Vec<(Key, Option<String>)> {
        let mut news = Vec::new();
        for (key, fault) in
            self.0.iter_mut().filter(|(_, it)| it.look_at.is_some_and(|at| at <= now))
        {
            let counts = fault.reasons.iter().find(|(_, (from, _))| *from <= now);
            if counts.is_some() || fault.told.is_some() {
                news.push((key.clone(), counts.map(|(_, (_, reason))| reason.clone())));
            }
            fault.told = counts.map(|(about, _)| *about);
            let next = || fault.reasons.values().map(|(from, _)| *from).min();
            fault.look_at = counts.map(|_| now + REPEAT).or_else(next);
        }
        self.0.retain(|_, fault| !fault.reasons.is_empty());
        news
    }
}
