//! What a node keeps in mind between calls.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, RandomState};
use std::time::Duration;

use tokio::time::Instant;

use super::Call;
use crate::client::request::Reading;
use crate::record::time::{Micros, micros};
use crate::record::win::Ending;
use crate::rules::claim::{Caller, OwnRuns};
use crate::rules::recover::{self, Seen, SeenTicks};

/// How many keys one generation of a [`Recent`] holds. It fills a hash table of 2^16 slots exactly.
const GENERATION: usize = 57_344;

#[derive(Debug)]
pub(super) struct NodeMemory {
    /// Times are kept as microseconds since this, which takes half the room.
    began: Instant,
    /// Apart, so that a flood of run-time keys cannot push out the literal ones.
    literal_keys: Recent<Sighting>,
    run_time_keys: Recent<Sighting>,
    /// Each with the hash of the calendar that it holds for.
    ticks: Recent<(u64, SeenTicks)>,
    /// For each record, the run that a call of this node makes or stands by for, and that call.
    watched: HashMap<String, (u64, u64)>,
    /// When each warning was last given, for each key's template.
    warned: Recent<Option<Instant>>,
}

/// What every call may find again, and so is not logged each time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Warning {
    Timers,
    Inherited,
    Clock,
    Conflict,
    Starvation,
    NewServer,
    Replicas,
}

#[derive(Debug, Clone, Copy, Default)]
struct Sighting {
    fence: u64,
    /// Its record lasts for `retention` from this time, at the least.
    at: Micros,
    /// When a call of this node was last at work on the key.
    called: Micros,
    own_runs: OwnRuns,
}

impl NodeMemory {
    pub fn new() -> Self {
        Self {
            began: Instant::now(),
            literal_keys: Recent::default(),
            run_time_keys: Recent::default(),
            ticks: Recent::default(),
            watched: HashMap::new(),
            warned: Recent::default(),
        }
    }

    pub fn seen(&mut self, call: &Call, now: Instant) -> Seen {
        let now = micros(now - self.began);
        let is_recent = |it: &Sighting| {
            must_still_exist(Duration::from_micros(now.saturating_sub(it.at)), call.retention)
        };
        let Some(sighting) = self.sightings(call).get(&call.name).filter(is_recent) else {
            return Seen::default();
        };
        let ticks = call.options.calendar().and_then(|calendar| {
            let (seen_under, ticks) = self.ticks.get(&call.name)?;
            (seen_under == hash(calendar.as_str())).then_some(ticks)
        });
        Seen { fence: sighting.fence, ticks }
    }

    pub fn learn(&mut self, call: &Call, reading: &Reading) {
        let (record, now) = (&reading.record, Instant::now());
        if self.seen(call, now).is_ahead_of(record) {
            return;
        }
        let called = micros(now - self.began);
        // A scheduler sleeps until the record's next deadline, which may be beyond `retention`.
        let asleep = match call.caller {
            Caller::Scheduler => recover::expiry(record, 0, reading.now) - reading.now,
            _ => 0,
        };
        let own_runs = self.own_runs(call);
        let sighting = Sighting { fence: record.fence, at: called + asleep, called, own_runs };
        remember(self.sightings(call), call, sighting);
        if let Some((calendar, ticks)) = SeenTicks::of(record, reading.now) {
            remember(&mut self.ticks, call, (hash(calendar), ticks));
        }
    }

    pub fn stop_keeping(&mut self, name: &str) {
        self.literal_keys.stop_keeping(name);
        self.run_time_keys.stop_keeping(name);
        self.ticks.stop_keeping(name);
    }

    /// Notes that the node is calling, and returns how long it had not been.
    pub fn calling(&mut self, call: &Call, now: Instant) -> Option<Duration> {
        let now = micros(now - self.began);
        let sightings = self.sightings(call);
        let earlier = sightings.get(&call.name)?;
        sightings.insert(&call.name, Sighting { called: now, ..earlier });
        Some(Duration::from_micros(now.saturating_sub(earlier.called)))
    }

    pub fn own_runs(&mut self, call: &Call) -> OwnRuns {
        self.sightings(call).get(&call.name).unwrap_or_default().own_runs
    }

    pub fn run_ended(&mut self, call: &Call, ending: Ending, took: Duration) {
        self.unwatch(call);
        let sighting = self.sightings(call).get(&call.name).unwrap_or_default();
        let own_runs = sighting.own_runs.after(&call.options, ending, took);
        self.sightings(call).insert(&call.name, Sighting { own_runs, ..sighting });
    }

    /// Whether the call is the node's one standby for this run. A standby for an earlier run does
    /// not count, as it stops waiting when it next asks.
    pub fn stand_by(&mut self, call: &Call, fence: u64) -> bool {
        let is_free = self.watched.get(&call.name).is_none_or(|(watched, _)| *watched != fence);
        if is_free {
            self.watch(call, fence);
        }
        is_free
    }

    /// A node does not stand by for a run that it is making, as the body may be waiting for that call.
    pub fn watch(&mut self, call: &Call, fence: u64) {
        if call.options.takeover {
            self.watched.insert(call.name.clone(), (fence, call.number));
        }
    }

    pub fn unwatch(&mut self, call: &Call) {
        if self.watched.get(&call.name).is_some_and(|(_, watcher)| *watcher == call.number) {
            self.watched.remove(&call.name);
        }
    }

    /// True once for each job, or once a minute for what an operator can mend with no deploy.
    pub fn may_warn(&mut self, label: &str, warning: Warning) -> bool {
        let now = Instant::now();
        let is_repeated = matches!(
            warning,
            Warning::Clock | Warning::Conflict | Warning::NewServer | Warning::Replicas
        );
        let last = self.warned.get((label, warning));
        let may =
            last.flatten().is_none_or(|last| is_repeated && now - last >= Duration::from_secs(60));
        if may {
            self.warned.insert((label, warning), Some(now));
        }
        may
    }

    fn sightings(&mut self, call: &Call) -> &mut Recent<Sighting> {
        if call.retention.is_none() { &mut self.literal_keys } else { &mut self.run_time_keys }
    }
}

/// A record that expires lasts at least `retention` after a call has met it. Forgetting it well
/// before then keeps an expiry from passing for a loss.
pub(crate) fn must_still_exist(seen_ago: Duration, retention: Option<Duration>) -> bool {
    retention.is_none_or(|retention| seen_ago < retention / 2)
}

/// What a scheduler's entry has seen is kept, however many other keys are called while it sleeps.
fn remember<V: Clone>(recent: &mut Recent<V>, call: &Call, value: V) {
    match call.caller {
        Caller::Scheduler => recent.keep(&call.name, value),
        _ => recent.insert(&call.name, value),
    }
}

fn hash(calendar: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(calendar)
}

/// A bounded map. When the young generation is full, the old one is forgotten.
#[derive(Debug, Default)]
pub(crate) struct Recent<V> {
    /// Keys are kept as hashes, since each may be 4 KiB long.
    hasher: RandomState,
    young: HashMap<u64, V>,
    old: HashMap<u64, V>,
    /// These belong to no generation.
    kept: HashMap<u64, V>,
}

impl<V: Clone> Recent<V> {
    pub fn get(&self, key: impl Hash) -> Option<V> {
        let hash = self.hasher.hash_one(key);
        [&self.kept, &self.young, &self.old].into_iter().find_map(|map| map.get(&hash)).cloned()
    }

    pub fn insert(&mut self, key: impl Hash, value: V) {
        let hash = self.hasher.hash_one(key);
        match self.kept.get_mut(&hash) {
            Some(kept) => *kept = value,
            None => self.insert_young(hash, value),
        }
    }

    /// Inserts a value that is not forgotten until [`stop_keeping`](Self::stop_keeping).
    pub fn keep(&mut self, key: impl Hash, value: V) {
        self.kept.insert(self.hasher.hash_one(key), value);
    }

    pub fn stop_keeping(&mut self, key: impl Hash) {
        let hash = self.hasher.hash_one(key);
        if let Some(value) = self.kept.remove(&hash) {
            self.insert_young(hash, value);
        }
    }

    fn insert_young(&mut self, hash: u64, value: V) {
        if self.young.len() == GENERATION {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.insert(hash, value);
    }
}
