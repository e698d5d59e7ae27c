//! The calls in progress of one `each`, or of all other jobs, and what the roster says of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Notify;

use super::queue::{Id, Line};
use super::timetable::{Roll, Timetable};
use crate::call::slots::{Slot, Slots};
use crate::record::roster::Share;
use crate::record::time::Micros;

/// How many of the runs that take all slots are named, and how many characters of each key.
const NAMED: usize = 3;
const LONGEST_KEY: usize = 100;

pub(super) struct Group {
    pub name: &'static str,
    pub slots: Slots,
    /// For reading records while `slots` are all taken. With no record, an item's first tick would be lost.
    slots_to_look: Slots,
    /// When each call in progress began, and its slot.
    pub calls: BTreeMap<Id, (Micros, Arc<Slot>)>,
    last_start: Micros,
    /// Whether the roster says so.
    is_behind: bool,
}

impl Group {
    pub fn new(name: &'static str, count: usize, given_up: &Arc<Notify>) -> Self {
        let [slots, slots_to_look] =
            [true, false].map(|may_start| Slots::new(count, may_start, given_up.clone()));
        Self { name, slots, slots_to_look, calls: BTreeMap::new(), last_start: 0, is_behind: false }
    }

    pub fn is_full(&self) -> bool {
        self.slots.busy() == self.slots.count
    }

    /// A slot, and the first line that it may serve.
    pub fn free_slot(&self) -> Option<(Slot, Line)> {
        let to_look = || Some((self.slots_to_look.try_take()?, Line::ToRead));
        self.slots.try_take().map(|slot| (slot, Line::Ordered)).or_else(to_look)
    }

    pub fn began(&mut self, id: Id, slot: Arc<Slot>, now: Micros) {
        self.last_start = if slot.may_start() { now } else { self.last_start };
        self.calls.insert(id, (now, slot));
    }

    /// Whether work has waited for half a `period`, or would have if there were any.
    fn is_behind(&self, roll: &Roll, period: Micros, now: Micros) -> bool {
        let since = roll
            .queue
            .first_wake(Line::Second)
            .filter(|wake| *wake > 0)
            .unwrap_or(now)
            .min(self.last_start);
        roll.stuck > 0 || self.is_full() && since + period / 2 < now
    }

    /// Whether the others should hear from this node before its turn.
    pub fn has_news(&self, roll: &Roll, period: Micros, now: Micros) -> bool {
        roll.unknown == 0 && roll.cohort.has_changed()
            || self.is_behind != self.is_behind(roll, period, now)
    }

    pub fn share<F>(
        &mut self,
        timetable: &mut Timetable<F>,
        group: usize,
        period: Micros,
        now: Micros,
    ) -> Share {
        self.is_behind = self.is_behind(&timetable.groups[group], period, now);
        let calls = self
            .calls
            .iter()
            .filter(|(_, (_, slot))| self.is_behind && self.is_full() && slot.is_in_the_way());
        let mut oldest: Vec<_> = calls
            .filter_map(|(id, (began, _))| Some((began, &timetable.entry(*id)?.jobs.last()?.0)))
            .collect();
        oldest.sort();
        let in_the_way = oldest
            .iter()
            .take(NAMED)
            .map(|(_, key)| key.chars().take(LONGEST_KEY).collect())
            .collect();
        let roll = &mut timetable.groups[group];
        let (name, digests, busy) =
            (self.name.to_owned(), roll.cohort.digests(now), self.slots.busy());
        Share { name, digests, entries: roll.entries, busy, is_behind: self.is_behind, in_the_way }
    }
}
