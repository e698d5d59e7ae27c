//! What all nodes share: the store's records and its clock. It writes down what each swap did.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use tokio::time::Instant;

use super::format1;
use super::journal::{Journal, Loss, Origin, Sight, WinEntry, WriteEntry};
use super::mishaps::Mishap;
use super::plan::{KEYS, Plan};
use super::stored::{self, Stored};
use super::time::{EPOCH, Micros, NEVER, micros};
use crate::lock;
use crate::store::{Fields, Snapshot, Swapped};

pub const NAMESPACE: &str = "simulation";
const ROSTER: &str = "simulation:all schedulers";

#[derive(Debug)]
pub struct World {
    pub plan: Plan,
    pub rng: Rng,
    /// One for each key.
    pub journals: Vec<Journal>,
    /// The network has healed for good, and bodies succeed.
    pub calm: bool,
    pub schedules_running: usize,
    pub panicked: bool,
    /// For each key, until when the schedulers' list lacks it.
    pub unlisted_until: [Instant; KEYS.len()],
    pub list_fails_until: Instant,
    pub wrapper_fails_until: [Instant; KEYS.len()],
    started: Instant,
    last_reading: Micros,
    cells: BTreeMap<String, Cell>,
    /// The record that each write changed, what that held before, and when the write came.
    earlier: Vec<(String, Cell, Micros)>,
}

#[derive(Debug, Clone, Default)]
struct Cell {
    version: Option<String>,
    head: Fields,
    ring: Fields,
    stored: Stored,
}

#[derive(Debug, Clone)]
pub struct Write {
    pub name: String,
    pub origin: Origin,
    pub version: Option<String>,
    pub deadline: Micros,
    pub decided: Micros,
    pub changes: Fields,
}

/// The place in [`KEYS`] of the job that has this record.
pub fn key_of(name: &str) -> Option<usize> {
    let key = name.strip_prefix(NAMESPACE)?.strip_prefix(':')?;
    KEYS.iter().position(|known| *known == key)
}

impl World {
    pub fn new(plan: &Plan) -> Self {
        Self {
            plan: plan.clone(),
            rng: Rng::with_seed(!plan.seed),
            journals: vec![Journal::default(); plan.keys],
            calm: false,
            schedules_running: 0,
            panicked: false,
            unlisted_until: [Instant::now(); KEYS.len()],
            list_fails_until: Instant::now(),
            wrapper_fails_until: [Instant::now(); KEYS.len()],
            started: Instant::now(),
            last_reading: 0,
            cells: BTreeMap::new(),
            earlier: Vec::new(),
        }
    }

    /// The store's time. It moves on with each reading, so that events have an order.
    pub fn now(&mut self) -> Micros {
        self.last_reading = self.clock().max(self.last_reading + 1);
        self.last_reading
    }

    pub fn clock(&self) -> Micros {
        EPOCH + micros(self.started.elapsed() * self.plan.clock_rate / 100)
    }

    /// When the store's clock is this far past the start.
    pub fn moment(&self, span: Duration) -> Instant {
        self.started + span * 100 / self.plan.clock_rate
    }

    /// What the request that has just been served showed.
    pub fn sight(&self, name: &str) -> Sight {
        let record = self.cells.get(name).map(|cell| cell.stored).unwrap_or_default();
        Sight { at: self.last_reading, took: Duration::ZERO, record }
    }

    pub fn load(&mut self, name: &str, history: bool) -> Snapshot {
        let now = self.now();
        let Some(Cell { version: Some(version), head, ring, .. }) = self.cells.get(name) else {
            return Snapshot::missing(now);
        };
        let mut fields = head.clone();
        if history {
            fields.merge(ring);
        }
        Snapshot::new(now, version, fields)
    }

    pub fn swap(&mut self, write: &Write, by_copy: bool) -> Swapped {
        let now = self.now();
        let cell = self.cells.entry(write.name.clone()).or_default();
        if write.version != cell.version {
            return Swapped::Conflict(self.load(&write.name, false));
        }
        if now > write.deadline {
            return Swapped::Late(self.load(&write.name, false));
        }
        if self.plan.mishaps.iter().any(|(.., it)| matches!(it, Mishap::Rollback(_))) {
            self.earlier.push((write.name.clone(), cell.clone(), now));
        }
        cell.set(&write.changes);
        let version = now.to_string();
        cell.version = Some(version.clone());
        if let Some(key) = key_of(&write.name) {
            let before = std::mem::replace(&mut cell.stored, Stored::read(&cell.head));
            let journal = &mut self.journals[key];
            let Write { origin, decided, .. } = *write;
            note_win(journal, before, cell, origin, now);
            note_recovery(journal, before, cell.stored, origin, now);
            let after = cell.stored;
            if origin != Origin::Background
                || (before.plan, before.hold) != (after.plan, after.hold)
            {
                journal.writes.push(WriteEntry {
                    origin,
                    decided,
                    at: now,
                    by_copy,
                    before,
                    after,
                });
            }
        }
        Swapped::Written { now, version }
    }

    /// Leaves out the records with a run that has not ended, as older nodes do not take part.
    pub fn put_in_format_1(&mut self) {
        for (key, name) in KEYS.iter().enumerate().take(self.plan.keys) {
            let name = format!("{NAMESPACE}:{name}");
            let found = self.load(&name, true);
            let Ok((record, _)) = crate::format::read(&found.fields, true) else { continue };
            if record.win.as_ref().is_none_or(|last| last.ending.is_some()) {
                let cell = self.cells.get_mut(&name).unwrap();
                *cell = Cell {
                    version: Some(found.now.to_string()),
                    stored: cell.stored,
                    ..Cell::default()
                };
                cell.set(&format1::spell(&record));
                self.journals[key].was_in_format_1 = true;
            }
        }
    }

    fn note_loss_of_limit(&mut self) {
        let now = self.now();
        self.journals.iter_mut().for_each(|journal| journal.limit_lost.push(now));
    }

    pub fn flush(&mut self) {
        self.note_loss_of_limit();
        self.cells.clear();
        self.earlier.clear();
        for key in 0..self.journals.len() {
            self.note_loss(key, 0);
        }
    }

    pub fn lose_roster(&mut self) {
        self.cells.remove(ROSTER);
    }

    pub fn falsify_roster(&mut self) {
        let Some(cell) = self.cells.get_mut(ROSTER) else { return };
        let Some(state) = cell.head.get("state") else { return };
        let mut state: serde_json::Value = serde_json::from_str(state).unwrap();
        let members = state["bell"]["roster"].as_array_mut().unwrap().iter_mut();
        for list in members.flat_map(|member| member["lists"].as_array_mut().unwrap()) {
            list["is_behind"] = (list["is_behind"] != true).into();
        }
        cell.set(&Fields::from_iter([("state", state.to_string())]));
    }

    /// Loses the last few writes.
    pub fn roll_back(&mut self, writes: usize) {
        self.note_loss_of_limit();
        let kept = self.earlier.len().saturating_sub(writes);
        let mut first_lost = BTreeMap::new();
        for (name, cell, written) in self.earlier.drain(kept..).rev() {
            first_lost.extend(key_of(&name).map(|key| (key, written)));
            self.cells.insert(name, cell);
        }
        for (key, since) in first_lost {
            self.note_loss(key, since);
        }
    }

    fn note_loss(&mut self, key: usize, since: Micros) {
        let loss = Loss { at: self.now(), since, met: NEVER, noticed: false, remembered: false };
        self.journals[key].losses.push(loss);
    }
}

impl Cell {
    fn set(&mut self, changes: &Fields) {
        for (is_ring, fields) in [(false, &mut self.head), (true, &mut self.ring)] {
            let part = changes.iter().filter(|(name, _)| stored::is_in_history(name) == is_ring);
            fields.merge(&part.map(|(name, value)| (interned(name), value)).collect());
        }
    }
}

/// Spares each load a copy of the fields' names.
fn interned(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = lock(&NAMES);
    let name = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
    names.insert(name);
    name
}

fn note_win(journal: &mut Journal, before: Stored, after: &Cell, origin: Origin, now: Micros) {
    let (wins, win) = (&mut journal.wins, after.stored.win);
    let position = |fence| wins.iter().rposition(|entry| entry.stored.fence == fence);
    let gone = before.win.filter(|old| win.is_none_or(|new| new.fence < old.fence));
    let gone = gone.filter(|_| origin == Origin::Background).and_then(|it| position(it.fence));
    let known = win.and_then(|it| position(it.fence));
    if let Some(index) = gone {
        wins[index].undone = wins[index].undone.min(now);
    }
    match (win, known, origin) {
        (Some(win), Some(index), _) => {
            let entry = &mut wins[index];
            if win.ending.is_some() {
                entry.released = entry.released.min(now);
            } else {
                entry.leased_until = entry.leased_until.max(win.lease);
            }
            // The checks need to know how the run ended, which later writes may erase.
            if entry.stored.ending.is_none() {
                entry.stored = win;
            }
        }
        (Some(win), None, Origin::Call(call)) => wins.push(WinEntry {
            call,
            stored: win,
            noted: (win.tick, win.attempt),
            written: now,
            leased_until: win.lease,
            released: NEVER,
            undone: NEVER,
            before,
        }),
        (Some(win), None, _) => panic!("{win:?} came from no call"),
        (None, ..) => {}
    }
}

fn note_recovery(journal: &mut Journal, before: Stored, after: Stored, by: Origin, now: Micros) {
    if after.hold == before.hold && after.fence == before.fence {
        return;
    }
    // What a node knew before an earlier loss shows only that one.
    let is_fresh = |knew| journal.losses_between(knew, now).all(|it| it.met == NEVER);
    let remembered = matches!(by, Origin::Call(call) if journal.calls[call].knew > before.fence && is_fresh(journal.calls[call].knew));
    for loss in journal.losses.iter_mut().filter(|loss| loss.met == NEVER) {
        (loss.met, loss.noticed, loss.remembered) = (now, after.hold > before.hold, remembered);
    }
}
