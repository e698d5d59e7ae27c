//! What a seed stands for: a fleet, a job, and what goes wrong when. Spans are on the store's clock.

use std::time::Duration;

use fastrand::Rng;

use super::chance::{share, up_to};
use super::mishaps::Mishap;
use super::spec::{Kind, Spec, with};
use crate::Job;
use crate::tests::pick;

pub const TICKS: u32 = 10;
pub const KEYS: [&str; 3] = ["a", "b", "c"];

#[derive(Debug, Clone)]
pub struct Plan {
    pub seed: u64,
    pub spec: Spec,
    /// The later versions of the job.
    pub deploys: Vec<Spec>,
    /// Without it, the nodes that have no timer run `schedule`.
    pub scheduler: Option<Scheduling>,
    /// How many of [`KEYS`] the fleet calls.
    pub keys: usize,
    /// The most runs at once of all the keys.
    pub limit: Option<u32>,
    /// Whether each key comes `after` the one before it.
    pub is_chain: bool,
    pub hold_missing_records: bool,
    /// Before this tick the fleet stands for an older release, which leaves its records in format 1.
    pub upgrade: Option<u32>,
    /// The time between the ticks of the timers, and of `cron`.
    pub period: Duration,
    /// When the fleet starts.
    pub boot: Duration,
    /// For each node, how late its timer is, or `None` if it runs `schedule`. All are below `ttl`, unless
    /// they are unaligned.
    pub skews: Vec<Option<Duration>>,
    /// How early a timer with no skew is.
    pub lead: Duration,
    /// Whether the timers of a job with only `key` are spread over the whole period.
    pub is_unaligned: bool,
    pub longest_run: Duration,
    /// The share of runs, in percent, that fail or panic.
    pub failing: u8,
    /// The share that hand over unasked, at once or with `retry_after`. If there are any, the others do so at shutdown.
    pub handing_over: u8,
    /// The share that are dropped halfway, with their node's other calls.
    pub cut_short: u8,
    /// The share of loads, in percent, that are each of slow, lost and repeated.
    pub bad_loads: u8,
    pub bad_swaps: u8,
    /// How fast the store's clock runs, in percent of the nodes' clocks.
    pub clock_rate: u32,
    /// In order of time.
    pub mishaps: Vec<(Duration, usize, Mishap)>,
}

/// How the nodes that have no timer run a `Scheduler`. The first key is its `job`, and the others are items.
#[derive(Debug, Clone, Copy)]
pub struct Scheduling {
    pub concurrency: usize,
    pub refresh: Duration,
    /// The share of writes to the bell, in percent, that fail.
    pub lost_rings: u8,
}

impl Plan {
    pub fn random(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let ttl = Duration::from_secs(pick(rng, &[1, 4, 10]));
        let (spec, period) = Spec::random(rng, ttl);
        let is_unaligned = spec.kind == Kind::EveryCall && rng.bool();
        let period = if is_unaligned { share(rng, ttl, &[250, 400, 700]) } else { period };
        let skew = if is_unaligned { period } else { share(rng, ttl, &[0, 5, 20, 50, 95]) };
        let scheduling = if spec.recurs() { pick(rng, &[0, 0, 50, 100, 100]) } else { 0 };
        // Nodes that run `schedule` ask often, so a large fleet of them would be slow to play.
        let most_nodes = match scheduling {
            0 => 5,
            _ if period > ttl => 2,
            _ => 3,
        };
        let is_cron = spec.cron().is_some();
        let mut plan = Self {
            seed,
            spec,
            deploys: Vec::new(),
            scheduler: None,
            keys: 1,
            limit: None,
            is_chain: false,
            hold_missing_records: false,
            upgrade: (rng.bool() && !is_unaligned)
                .then_some([1, 2, 3, 5][usize::try_from(seed % 4).unwrap()]),
            period,
            boot: up_to(rng, period),
            skews: (0..rng.usize(1..=most_nodes))
                .map(|_| (rng.u8(..100) >= scheduling).then(|| up_to(rng, skew)))
                .collect(),
            is_unaligned,
            lead: if is_cron { share(rng, skew, &[0, 50, 100]) } else { Duration::ZERO },
            longest_run: share(rng, ttl, &[0, 5, 20, 60, 300]),
            failing: pick(rng, &[0, 0, 30, 80]),
            handing_over: pick(rng, &[0, 0, 0, 20]),
            cut_short: 0,
            bad_loads: 0,
            bad_swaps: 0,
            clock_rate: 100,
            mishaps: Vec::new(),
        };
        if plan.has_schedule() && rng.u8(..5) < 2 {
            plan.keys = pick(rng, &[1, 2, 2, KEYS.len()]);
            plan.skews.truncate(2);
            // Only with three or more does a node leave an entry to the others.
            plan.skews.extend(vec![None; pick(rng, &[0, 0, 2, 3])]);
            plan.skews[0] = None;
            plan.scheduler = Some(Scheduling {
                concurrency: pick(rng, &[1, 10, 10]),
                refresh: share(rng, ttl, &[50, 200]),
                lost_rings: pick(rng, &[0, 0, 50, 100]),
            });
        }
        plan.add_mishaps(rng);
        if plan.keys > 1 && plan.deploys.is_empty() && !spec.outlives_lease && rng.bool() {
            plan.limit = pick(rng, &[None, Some(1), Some(1), Some(2)]);
            plan.is_chain = is_cron && (plan.limit.is_none() || rng.bool());
            plan.upgrade = None;
        }
        plan
    }

    fn add_mishaps(&mut self, rng: &mut Rng) {
        // A late trigger shows only if the next tick is far off.
        let sleeps_long = self.scheduler.is_some() && self.period > self.spec.ttl * 2;
        match rng.u8(..12) {
            1..6 if sleeps_long => self.add_triggers(rng),
            0 | 1 => return,
            2 => self.add_orders(rng),
            3 => self.add_deploys(rng),
            4 => self.add_restarts(rng),
            _ => {
                self.add_bad_network(rng);
                self.add_faults(rng);
                if rng.u8(..4) == 0 {
                    self.add_deploys(rng);
                }
            }
        }
        if self.keys > 1 && rng.bool() {
            self.add_list_changes(rng);
        }
        if self.scheduler.is_some() && rng.u8(..4) >= 2 {
            self.add_failing_wrappers(rng);
        }
        if self.scheduler.is_some() && rng.u8(..3) == 0 {
            self.add_roster_faults(rng);
        }
        self.mishaps.sort_by_key(|(at, ..)| *at);
    }

    pub fn job(&self, spec: &Spec, key: usize) -> Job {
        let job =
            with(spec.job(KEYS[key]), self.limit, |job, runs| job.limit(runs).limit_key("all"));
        with(job, key.checked_sub(1).filter(|_| self.is_chain), |job, before| {
            job.after(KEYS[before])
        })
    }

    /// Whether one key can hold up another, so that none is sure to run on time.
    pub fn has_waiting(&self) -> bool {
        self.limit.is_some() || self.is_chain
    }

    pub fn specs(&self) -> impl Iterator<Item = &Spec> {
        [&self.spec].into_iter().chain(&self.deploys)
    }

    /// The job as the fleet has it in the end.
    pub fn last_spec(&self) -> Spec {
        *self.deploys.last().unwrap_or(&self.spec)
    }

    /// Whether operators and lists are all that disturbs the fleet.
    pub fn has_only_orders(&self) -> bool {
        let is_order =
            |it| matches!(it, Mishap::Order { .. } | Mishap::Unlist { .. } | Mishap::ListFails(_));
        (self.cut_short, self.bad_loads, self.bad_swaps, self.clock_rate) == (0, 0, 0, 100)
            && !self.hold_missing_records
            && self.mishaps.iter().all(|(.., mishap)| is_order(*mishap))
    }

    /// Whether this key never has to wait for a slot.
    pub fn has_slot_for(&self, key: usize) -> bool {
        key == 0 || self.scheduler.is_none_or(|it| it.concurrency >= self.keys - 1)
    }

    /// The first one leaves time for the boot and for an early timer.
    pub fn tick(&self, number: u32) -> Duration {
        let before = self.lead.as_micros().div_ceil(self.period.as_micros()) + 1;
        self.period * (u32::try_from(before).unwrap() + number)
    }

    pub fn is_faultless(&self) -> bool {
        self.mishaps.is_empty()
    }

    pub fn timers(&self) -> impl Iterator<Item = Duration> {
        self.skews.iter().flatten().copied()
    }

    pub fn has_schedule(&self) -> bool {
        self.skews.contains(&None)
    }

    pub fn skew(&self) -> Duration {
        self.timers().max().unwrap_or_default().abs_diff(self.timers().min().unwrap_or_default())
    }

    /// The longest that a healthy message takes, one way.
    pub fn latency(&self) -> Duration {
        self.spec.ttl / 500
    }
}
