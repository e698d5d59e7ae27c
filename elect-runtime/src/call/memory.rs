//! What a node keeps in mind between calls.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::time::Duration;

use tokio::time::Instant;

use super::Call;
use crate::client::request::Reading;
use crate::record::time::micros;
use crate::record::win::Ending;
use crate::rules::claim::{Caller, OwnRuns};
use crate::rules::recover::Seen;
use crate::rules::timers::Rhythm;

/// After an outage or a loss, a node may take this long to come round to all of its keys.
const RECOVERY: Duration = Duration::from_secs(10 * 60);
/// How many keys one generation of a [`Recent`] holds. It fills a hash table of 2^16 slots exactly.
const GENERATION: usize = 57_344;

#[derive(Debug, Default)]
pub(super) struct NodeMemory {
    /// Apart, so that a flood of run-time keys cannot push out the literal ones.
    literal_keys: Recent<Sighting>,
    run_time_keys: Recent<Sighting>,
    /// For each record, the run that a call of this node makes or stands by for, and that call.
    watched: HashMap<String, (u64, u64)>,
    /// When each warning was last given, for each key's template.
    warned: Recent<Option<Instant>>,
    /// When the store's latest trouble began, and when it was last at work again.
    trouble: Option<(Instant, Option<Instant>)>,
}

/// What every call may find again, and so is not logged each time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Warning {
    Timers,
    Clock,
    Conflict,
    Starvation,
    NewServer,
    Replicas,
}

/// What a node knows of one key.
#[derive(Debug, Default)]
pub(super) struct Sighting {
    seen: Seen,
    /// The record lasts for `retention` from this moment, at the least.
    met: Option<Instant>,
    pub rhythm: Rhythm,
    pub own_runs: OwnRuns,
}

impl NodeMemory {
    pub fn of(&mut self, call: &Call) -> &mut Sighting {
        let keys =
            if call.retention.is_none() { &mut self.literal_keys } else { &mut self.run_time_keys };
        // What a scheduler's entry has seen is kept, however many other keys are called while it sleeps.
        keys.entry(&call.name, call.caller == Caller::Scheduler)
    }

    pub fn seen(&mut self, call: &Call) -> &mut Seen {
        let sighting = self.of(call);
        if sighting.met.is_some_and(|met| !must_still_exist(met.elapsed(), call.retention)) {
            (sighting.seen, sighting.met) = (Seen::default(), None);
        }
        &mut sighting.seen
    }

    pub fn learn(&mut self, call: &Call, Reading { record, stored, now, arrived, .. }: &Reading) {
        self.seen(call).learn(record, stored.state(), *now);
        // A record that a scheduler calls does not expire.
        self.of(call).met = Some(*arrived).filter(|_| call.caller != Caller::Scheduler);
        if let Some((_, over @ None)) = &mut self.trouble {
            *over = Some(*arrived);
        }
    }

    pub fn stop_keeping(&mut self, name: &str) {
        for keys in [&mut self.literal_keys, &mut self.run_time_keys] {
            keys.stop_keeping(name).into_iter().for_each(|it| it.met = Some(Instant::now()));
        }
    }

    /// A request has failed, or has shown a loss. Gives when that trouble began.
    pub fn note_trouble(&mut self, now: Instant) -> Instant {
        let goes_on =
            |(_, over): &(_, Option<Instant>)| over.is_none_or(|over| now < over + RECOVERY);
        let began = self.trouble.filter(goes_on).map_or(now, |(began, _)| began);
        self.trouble.insert((began, None)).0
    }

    pub fn run_ended(&mut self, call: &Call, ending: Ending, took: Duration) {
        self.unwatch(call);
        let sighting = self.of(call);
        sighting.own_runs = sighting.own_runs.after(&call.options, ending, took);
        sighting.rhythm.took += micros(took);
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
        let is_repeated = matches!(
            warning,
            Warning::Clock | Warning::Conflict | Warning::NewServer | Warning::Replicas
        );
        let last = self.warned.entry((label, warning), false);
        last.take_if(|last| is_repeated && last.elapsed() >= Duration::from_secs(60));
        last.is_none() && last.replace(Instant::now()).is_none()
    }
}

/// A record that expires lasts at least `retention` after a call has met it. Forgetting it well
/// before then keeps an expiry from passing for a loss.
pub(crate) fn must_still_exist(seen_ago: Duration, retention: Option<Duration>) -> bool {
    retention.is_none_or(|retention| seen_ago < retention / 2)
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

impl<V: Default> Recent<V> {
    /// The key's value. Once it is `kept`, it is not forgotten until [`stop_keeping`](Self::stop_keeping).
    pub fn entry(&mut self, key: impl Hash, kept: bool) -> &mut V {
        let hash = self.hasher.hash_one(key);
        if kept || self.kept.contains_key(&hash) {
            let mut earlier = || self.young.remove(&hash).or_else(|| self.old.remove(&hash));
            return self.kept.entry(hash).or_insert_with(|| earlier().unwrap_or_default());
        }
        if self.young.len() >= GENERATION && !self.young.contains_key(&hash) {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.entry(hash).or_insert_with(|| self.old.remove(&hash).unwrap_or_default())
    }

    fn stop_keeping(&mut self, key: impl Hash) -> Option<&mut V> {
        let value = self.kept.remove(&self.hasher.hash_one(&key))?;
        let entry = self.entry(key, false);
        *entry = value;
        Some(entry)
    }
}
