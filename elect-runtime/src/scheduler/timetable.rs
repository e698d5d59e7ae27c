//! When each of a scheduler's entries is called. It does no I/O, and is handed the store's time.
//!
//! An entry is either asleep or being called, so its calls never overlap.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use super::cohort::{Cohort, Role};
use super::entry::{Called, Entry, State, Urge};
use super::queue::{Id, Key, Line, Queue};
use crate::record::bell::tone;
use crate::record::time::Micros;

pub(super) struct Timetable<F> {
    entries: BTreeMap<Id, Entry<F>>,
    pub groups: Vec<Roll>,
    /// The entries that call each key, by the key's tone.
    callers: BTreeSet<(u32, Id)>,
    last_visited: Id,
}

/// What the timetable has for one group.
pub(super) struct Roll {
    pub queue: Queue,
    pub cohort: Cohort,
    pub entries: usize,
    /// How many of them have [not shown their keys](Entry::is_unknown), and how many [are stuck](Entry::is_stuck).
    pub unknown: usize,
    pub stuck: usize,
    /// Keys that have lost their last caller, which was of this group.
    unused: BTreeSet<Key>,
    /// Whether those are kept from retiring.
    pub keeps_keys: bool,
}

impl Roll {
    fn enter<F>(&mut self, id: Id, entry: &Entry<F>) {
        entry.places().for_each(|place| self.queue.insert(place, id));
        self.entries += 1;
        self.unknown += usize::from(entry.is_unknown());
        self.stuck += usize::from(entry.is_stuck());
    }

    fn leave<F>(&mut self, id: Id, entry: &Entry<F>) {
        entry.places().for_each(|place| self.queue.remove(place, id));
        self.entries -= 1;
        self.unknown -= usize::from(entry.is_unknown());
        self.stuck -= usize::from(entry.is_stuck());
    }

    /// Every change to an entry goes through here, which keeps the queue and the counts true.
    fn change<F, T>(
        &mut self,
        id: Id,
        entry: &mut Entry<F>,
        change: impl FnOnce(&mut Entry<F>, &mut Cohort) -> T,
    ) -> T {
        self.leave(id, entry);
        let result = change(entry, &mut self.cohort);
        self.enter(id, entry);
        result
    }
}

impl<F> Timetable<F> {
    pub fn new(groups: usize, seat: u32, mut random: fastrand::Rng) -> Self {
        let roll = |_| Roll {
            queue: Queue::new(random.fork()),
            cohort: Cohort::new(seat),
            entries: 0,
            unknown: 0,
            stuck: 0,
            unused: BTreeSet::new(),
            keeps_keys: false,
        };
        let groups = (0..groups).map(roll).collect();
        Self {
            entries: BTreeMap::new(),
            groups,
            callers: BTreeSet::new(),
            last_visited: Id::place(random.u64(..)),
        }
    }

    pub fn add(&mut self, id: Id, function: F) {
        self.groups[id.group].enter(id, self.entries.entry(id).or_insert(Entry::new(function)));
    }

    /// A call in progress goes on to its end.
    pub fn remove(&mut self, id: Id) {
        match self.entries.get_mut(&id) {
            Some(entry) if entry.state != State::Asleep => entry.state = State::CallingAndRemoved,
            _ => self.discard(id),
        }
    }

    pub fn entry(&self, id: Id) -> Option<&Entry<F>> {
        self.entries.get(&id).filter(|entry| entry.state != State::CallingAndRemoved)
    }

    /// The entry to call now, from this line or one after it. [`call_ended`](Self::call_ended) must follow.
    pub fn begin_call(
        &mut self,
        group: usize,
        first: Line,
        now: Micros,
    ) -> Option<(Id, &Entry<F>)> {
        let id = self.groups[group].queue.next_due(first, now)?;
        self.change(id, |entry, _| (entry.state, entry.urge) = (State::Calling, None));
        Some((id, self.entries.get(&id)?))
    }

    /// The entry's call is about to read a job's record. A job of another elector gives no key.
    pub fn calls_job(&mut self, id: Id, job: Option<(Key, u64)>) {
        let job = job.filter(|(key, _)| self.entries.get(&id).is_some_and(|it| !it.has_key(key)));
        if let Some((key, _)) = &job {
            self.callers.insert((tone(key), id));
            self.groups.iter_mut().for_each(|group| _ = group.unused.remove(key));
        }
        self.change(id, |entry, cohort| {
            entry.has_reached_a_job = true;
            if let Some(job) = job {
                entry.version = cohort.add(job.1);
                entry.jobs.reserve_exact(1);
                entry.jobs.push(job);
            }
        });
    }

    /// `calls_no_more` picks the keys that the entry has given up.
    pub fn call_ended(&mut self, id: Id, called: Called, calls_no_more: impl Fn(&str) -> bool) {
        if self.entry(id).is_none() {
            return self.discard(id);
        }
        let gone = self.change(id, |entry, cohort| {
            let gone: Vec<_> = entry.jobs.extract_if(.., |(key, _)| calls_no_more(key)).collect();
            (entry.state, entry.last) = (State::Asleep, Some(called));
            entry.role = entry.role_in(cohort, id.rank);
            gone
        });
        gone.into_iter().flatten().for_each(|job| self.stops_calling(id, job));
        if called.has_won {
            self.groups[id.group].queue.won(id);
        }
    }

    /// Works out each entry's role again, after the group's cohort has changed.
    pub fn cast_roles(&mut self, group: usize) {
        let members = &mut self.groups[group];
        for (id, entry) in self.entries.iter_mut().filter(|(id, _)| id.group == group) {
            let role = entry.role_in(&members.cohort, id.rank);
            if role != entry.role {
                members.change(*id, entry, |entry, _| entry.role = role);
            }
        }
    }

    pub fn hear(&mut self, tone: u32) {
        for id in self.callers_of(tone).collect::<Vec<_>>() {
            self.change(id, |entry, _| entry.urge = Some(Urge::Order));
        }
    }

    pub fn read_all_again(&mut self) {
        for (id, entry) in &mut self.entries {
            self.groups[id.group]
                .change(*id, entry, |it, _| it.urge = it.urge.max(Some(Urge::Read)));
        }
    }

    /// Has the entries read one after another, one each time, to find orders whose ring was lost.
    pub fn visit_next(&mut self) {
        let later = self.entries.range((Excluded(self.last_visited), Unbounded));
        let is_own = |it: &Entry<F>| it.state == State::Asleep && it.role == Some(Role::First);
        if let Some((&id, _)) = later.chain(&self.entries).find(|(_, entry)| is_own(entry)) {
            self.last_visited = id;
            self.change(id, |entry, _| entry.urge = entry.urge.max(Some(Urge::Read)));
        }
    }

    /// One of an entry's keys, if other entries of its group call every one of them.
    pub fn shared_key(&self, id: Id) -> Option<&Key> {
        let is_shared = |key: &Key| {
            let mut rivals =
                self.callers_of(tone(key)).filter(|it| *it != id && it.group == id.group);
            rivals.any(|rival| self.entry(rival).is_some_and(|it| it.has_key(key)))
        };
        let mut keys = self.entry(id)?.jobs.iter().map(|(key, _)| key);
        keys.clone().next().filter(|_| keys.all(is_shared))
    }

    /// The keys that no entry calls any more. An item that has changed is a new entry with the key of
    /// the old one, so none is given until all new entries have shown their keys.
    pub fn take_unused_keys(&mut self) -> Vec<Key> {
        let are_known = self.groups.iter().all(|group| group.unknown == 0);
        let groups = self.groups.iter_mut().filter(|group| are_known && !group.keeps_keys);
        groups.flat_map(|group| std::mem::take(&mut group.unused)).collect()
    }

    pub fn note_if_unused(&mut self, key: Key, group: usize) {
        if !self
            .callers_of(tone(&key))
            .any(|id| self.entries.get(&id).is_some_and(|it| it.has_key(&key)))
        {
            self.groups[group].unused.insert(key);
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        let called = self.entries.values().flat_map(|entry| &entry.jobs).map(|(key, _)| key);
        called.chain(self.groups.iter().flat_map(|group| &group.unused))
    }

    fn change<T>(
        &mut self,
        id: Id,
        change: impl FnOnce(&mut Entry<F>, &mut Cohort) -> T,
    ) -> Option<T> {
        Some(self.groups[id.group].change(id, self.entries.get_mut(&id)?, change))
    }

    fn callers_of(&self, tone: u32) -> impl Iterator<Item = Id> {
        let from_tone = self.callers.range((tone, Id::place(0))..);
        from_tone.take_while(move |(known, _)| *known == tone).map(|(_, caller)| *caller)
    }

    fn stops_calling(&mut self, id: Id, (key, job): (Key, u64)) {
        let mut others = self.entries.get(&id).into_iter().flat_map(|entry| &entry.jobs);
        if others.all(|(other, _)| tone(other) != tone(&key)) {
            self.callers.remove(&(tone(&key), id));
        }
        self.groups[id.group].cohort.remove(job);
        self.note_if_unused(key, id.group);
    }

    fn discard(&mut self, id: Id) {
        let Some(entry) = self.entries.remove(&id) else { return };
        self.groups[id.group].leave(id, &entry);
        entry.jobs.into_iter().for_each(|job| self.stops_calling(id, job));
    }
}
