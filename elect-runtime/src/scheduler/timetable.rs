//! When each of a scheduler's entries is called. It does no I/O, and is handed the store's time.
//!
//! An entry is a job, or one item of a list. It is either asleep in its group's queue or being called,
//! so its calls never overlap.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use super::queue::{Id, Key, Queue};
use crate::record::time::Micros;

/// The wake time of an entry that only an order or a visit can wake.
const NEVER: Micros = Micros::MAX;

/// `F` is what the driver calls.
pub(super) struct Timetable<F> {
    entries: BTreeMap<Id, Entry<F>>,
    pub groups: Vec<Queue>,
    callers: BTreeSet<(Key, Id)>,
    /// How many entries have not yet shown which key they call.
    unknown_entries: usize,
    last_visited: Id,
}

pub(super) struct Entry<F> {
    pub function: F,
    pub keys: Vec<Key>,
    pub has_failed: bool,
    pub has_reached_a_job: bool,
    is_known: bool,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    Asleep(Micros),
    Calling,
    /// Its call may have read the record before an order changed it, so another follows.
    CallingAndWoken,
    CallingAndRemoved,
}

/// What a call has shown.
pub(super) struct Called<'a> {
    pub wake: Option<Micros>,
    pub has_won: bool,
    pub has_failed: bool,
    /// All the keys that the entry calls, unless a failure may have cut it short.
    pub keys: Option<Vec<&'a str>>,
}

impl<F> Timetable<F> {
    pub fn new(groups: usize, mut random: fastrand::Rng) -> Self {
        Self {
            entries: BTreeMap::new(),
            groups: (0..groups).map(|_| Queue::new(random.fork())).collect(),
            callers: BTreeSet::new(),
            unknown_entries: 0,
            last_visited: Id::place(random.u64(..)),
        }
    }

    /// A new entry is due at once, as only a call can tell when its job is.
    pub fn add(&mut self, id: Id, function: F, now: Micros) {
        let (keys, state) = (Vec::new(), State::Asleep(now));
        self.entries.insert(
            id,
            Entry {
                function,
                keys,
                has_failed: false,
                has_reached_a_job: false,
                is_known: false,
                state,
            },
        );
        self.groups[id.group].insert(now, id);
        self.groups[id.group].entries += 1;
        self.groups[id.group].new.insert(id);
        self.unknown_entries += 1;
    }

    /// A call in progress goes on to its end.
    pub fn remove(&mut self, id: Id) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        if let State::Asleep(wake) = entry.state {
            self.groups[id.group].remove(wake, id);
            self.discard(id);
        } else {
            entry.state = State::CallingAndRemoved;
        }
    }

    /// When the group next has an entry to call.
    pub fn next_wake(&self, group: usize) -> Option<Micros> {
        self.groups[group].first_wake().filter(|wake| *wake != NEVER)
    }

    /// The entry of this group to call now. [`call_ended`](Self::call_ended) must follow.
    pub fn begin_call(&mut self, group: usize, now: Micros) -> Option<(Id, &Entry<F>)> {
        let id = self.groups[group].pop_due(now)?;
        self.take(id)
    }

    /// As [`begin_call`](Self::begin_call), but only for an entry that has never been called.
    pub fn begin_first_call(&mut self, group: usize) -> Option<(Id, &Entry<F>)> {
        self.take(*self.groups[group].new.first()?)
    }

    fn take(&mut self, id: Id) -> Option<(Id, &Entry<F>)> {
        let (entry, queue) = (self.entries.get_mut(&id)?, &mut self.groups[id.group]);
        if let State::Asleep(wake) = std::mem::replace(&mut entry.state, State::Calling) {
            queue.remove(wake, id);
        }
        queue.new.remove(&id);
        Some((id, entry))
    }

    pub fn entry(&self, id: Id) -> Option<&Entry<F>> {
        self.entries.get(&id).filter(|entry| !matches!(entry.state, State::CallingAndRemoved))
    }

    /// One of an entry's keys, if other entries of its group call every one of them.
    pub fn shared_key(&self, id: Id) -> Option<&Key> {
        let is_rival =
            |other: Id| other != id && other.group == id.group && self.entry(other).is_some();
        let keys = &self.entry(id)?.keys;
        keys.first().filter(|_| keys.iter().all(|key| self.callers_of(key).any(is_rival)))
    }

    pub fn knows_all_entries(&self) -> bool {
        self.unknown_entries == 0
    }

    /// The entry's call is about to read a job's record. A job of another elector gives no key.
    pub fn calls_key(&mut self, id: Id, key: Option<Key>) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        self.unknown_entries -= usize::from(!std::mem::replace(&mut entry.is_known, true));
        entry.has_reached_a_job = true;
        if let Some(key) = key.filter(|key| !entry.keys.contains(key)) {
            entry.keys.push(key.clone());
            self.groups.iter_mut().for_each(|group| _ = group.unused.remove(&key));
            self.callers.insert((key, id));
        }
    }

    pub fn call_ended(&mut self, id: Id, called: &Called<'_>, now: Micros) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        let wake = match entry.state {
            State::CallingAndRemoved => return self.discard(id),
            State::CallingAndWoken => now,
            _ => called.wake.unwrap_or(NEVER),
        };
        (entry.state, entry.has_failed) = (State::Asleep(wake), called.has_failed);
        self.unknown_entries -= usize::from(!std::mem::replace(&mut entry.is_known, true));
        let is_gone = |key: &mut Key| {
            called.keys.as_ref().is_some_and(|keys| !keys.iter().any(|it| **it == **key))
        };
        for key in entry.keys.extract_if(.., is_gone).collect::<Vec<_>>() {
            self.stops_calling(id, key);
        }
        let queue = &mut self.groups[id.group];
        queue.insert(wake, id);
        if called.has_won {
            queue.won(id);
        }
    }

    pub fn wake_callers_of(&mut self, key: &Key, now: Micros) {
        for id in self.callers_of(key).collect::<Vec<_>>() {
            self.wake(id, now);
        }
    }

    pub fn wake_all(&mut self, now: Micros) {
        for id in self.entries.keys().copied().collect::<Vec<_>>() {
            self.wake(id, now);
        }
    }

    /// Wakes the entries one after another, one each time, to find orders whose ring was lost.
    pub fn visit_next(&mut self, now: Micros) {
        let later = self.entries.range((Excluded(self.last_visited), Unbounded));
        let is_asleep = |entry: &Entry<F>| matches!(entry.state, State::Asleep(_));
        if let Some((&id, _)) = later.chain(&self.entries).find(|(_, entry)| is_asleep(entry)) {
            self.last_visited = id;
            self.wake(id, now);
        }
    }

    /// The keys that no entry calls any more. An item that has changed is a new entry with the key of
    /// the old one, so none is given until all new entries have shown their keys.
    pub fn take_unused_keys(&mut self) -> Vec<Key> {
        let groups =
            self.groups.iter_mut().filter(|group| self.unknown_entries == 0 && !group.keeps_keys);
        groups.flat_map(|group| std::mem::take(&mut group.unused)).collect()
    }

    pub fn note_if_unused(&mut self, key: Key, group: usize) {
        if self.callers_of(&key).next().is_none() {
            self.groups[group].unused.insert(key);
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.callers
            .iter()
            .map(|(key, _)| key)
            .chain(self.groups.iter().flat_map(|group| &group.unused))
    }

    fn callers_of<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = Id> + 'a {
        let from_key = self.callers.range((key.clone(), Id::place(0))..);
        from_key.take_while(move |(known, _)| known == key).map(|(_, caller)| *caller)
    }

    fn stops_calling(&mut self, id: Id, key: Key) {
        self.callers.remove(&(key.clone(), id));
        self.note_if_unused(key, id.group);
    }

    fn wake(&mut self, id: Id, now: Micros) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        match entry.state {
            State::Asleep(wake) if wake > now => {
                let queue = &mut self.groups[id.group];
                queue.remove(wake, id);
                queue.insert(now, id);
                entry.state = State::Asleep(now);
            }
            State::Calling => entry.state = State::CallingAndWoken,
            _ => {}
        }
    }

    fn discard(&mut self, id: Id) {
        let Some(entry) = self.entries.remove(&id) else { return };
        self.groups[id.group].entries -= 1;
        self.groups[id.group].new.remove(&id);
        self.unknown_entries -= usize::from(!entry.is_known);
        for key in entry.keys {
            self.stops_calling(id, key);
        }
    }
}
