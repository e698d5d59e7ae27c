//! What goes wrong in a plan, and what operators do.

use std::time::Duration;

use fastrand::Rng;

use super::chance::{share, up_to};
use super::plan::{Plan, TICKS};
use crate::tests::pick;

/// Each befalls one node, or is about one key.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mishap {
    /// The node dies, and a new one takes its place.
    Crash,
    Shutdown {
        grace: Duration,
    },
    /// The same, and the new node has this one of the plan's `deploys`.
    Deploy {
        grace: Duration,
        version: usize,
    },
    Freeze(Duration),
    CutOff(Duration),
    DropCalls,
    Flush,
    /// The store loses its last few writes, as on failover to a lagging replica.
    Rollback(usize),
    Order {
        key: usize,
        order: Order,
    },
    /// The schedulers' list lacks the key for a while.
    Unlist {
        key: usize,
        span: Duration,
    },
    ListFails(Duration),
    /// The roster goes, or says the opposite of the truth on who is behind.
    RosterIsLost,
    RosterLies,
    /// One more scheduler starts.
    Join,
    /// On every node, the scheduled function fails before it reaches the key's job.
    WrapperFails {
        key: usize,
        span: Duration,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Order {
    Pause,
    Resume,
    Trigger,
    Release,
    /// Of the tick that is this many before the latest.
    TriggerTick(u64),
    Forget,
}

impl Plan {
    pub(super) fn add_bad_network(&mut self, rng: &mut Rng) {
        self.bad_loads = pick(rng, &[0, 3, 10, 25]);
        self.bad_swaps = pick(rng, &[0, 3, 10, 25]);
        self.clock_rate = pick(rng, &[100, 100, 95, 105]);
        self.hold_missing_records = rng.u8(..4) == 0;
    }

    pub(super) fn add_faults(&mut self, rng: &mut Rng) {
        let (theme, writes) = (rng.u8(..6), rng.usize(1..=3));
        self.cut_short = if self.spec.takeover { pick(rng, &[0, 40]) } else { 0 };
        for _ in 0..rng.usize(1..12) {
            let span = up_to(rng, self.spec.ttl * 3);
            let common = [
                Mishap::Crash,
                Mishap::Shutdown { grace: span / 10 },
                Mishap::Freeze(span),
                Mishap::CutOff(span),
                Mishap::DropCalls,
            ];
            let mishap = match (rng.u8(..8), theme) {
                (0..3, 0) => Mishap::DropCalls,
                (0..3, 1) => Mishap::Flush,
                (0..3, 2) => Mishap::Rollback(writes),
                (0..3, 3) => {
                    let order = self.random_order(rng);
                    pick(rng, &[order, order, Mishap::Flush, Mishap::Rollback(writes)])
                }
                (0..5, 4..) => self.random_order(rng),
                _ => pick(rng, &common),
            };
            self.add(rng, mishap);
        }
    }

    pub(super) fn add_orders(&mut self, rng: &mut Rng) {
        for _ in 0..rng.usize(1..10) {
            let order = self.random_order(rng);
            self.add(rng, order);
        }
    }

    pub(super) fn add_triggers(&mut self, rng: &mut Rng) {
        for key in (0..self.keys).cycle().take(6) {
            self.add(rng, Mishap::Order { key, order: Order::Trigger });
        }
    }

    pub(super) fn add_list_changes(&mut self, rng: &mut Rng) {
        for _ in 0..rng.usize(1..4) {
            let span = up_to(rng, self.period * 6);
            let unlist = Mishap::Unlist { key: rng.usize(1..self.keys), span };
            let mishap = pick(rng, &[unlist, unlist, Mishap::ListFails(span)]);
            self.add(rng, mishap);
        }
    }

    pub(super) fn add_failing_wrappers(&mut self, rng: &mut Rng) {
        for _ in 0..rng.usize(1..3) {
            let (key, span) = (rng.usize(..self.keys), up_to(rng, self.period * 6));
            self.add(rng, Mishap::WrapperFails { key, span });
        }
    }

    pub(super) fn add_roster_faults(&mut self, rng: &mut Rng) {
        for _ in 0..rng.usize(1..5) {
            let mishap = pick(
                rng,
                &[Mishap::RosterIsLost, Mishap::RosterLies, Mishap::RosterLies, Mishap::Crash],
            );
            self.add(rng, mishap);
        }
        if self.deploys.is_empty() {
            self.add(rng, Mishap::Join);
        }
    }

    /// The store restarts empty, perhaps with the job paused.
    pub(super) fn add_restarts(&mut self, rng: &mut Rng) {
        let pause = rng.bool().then_some(Mishap::Order { key: 0, order: Order::Pause });
        for mishap in pause.into_iter().chain([Mishap::Flush; 2]) {
            self.add(rng, mishap);
        }
    }

    /// One or two, the second of which may be a rollback. Each takes all nodes at once, or one by one.
    pub(super) fn add_deploys(&mut self, rng: &mut Rng) {
        let mut start = self.tick(0);
        for version in 0..rng.usize(1..=2) {
            let spec = loop {
                let changed = self.last_spec().changed(rng);
                if changed.recurs() || !self.has_schedule() {
                    break if version > 0 && rng.bool() { self.spec } else { changed };
                }
            };
            self.deploys.push(spec);
            start += up_to(rng, self.period * 3);
            let length = share(rng, self.period, &[0, 100, 300]);
            for slot in 0..self.skews.len() {
                let deploy = Mishap::Deploy { grace: up_to(rng, self.spec.ttl), version };
                self.mishaps.push((start + up_to(rng, length), slot, deploy));
            }
            start += length;
        }
    }

    fn random_order(&self, rng: &mut Rng) -> Mishap {
        let order = match rng.u8(..16) {
            0..3 => Order::Pause,
            3..6 => Order::Resume,
            6..8 => Order::Release,
            8 => Order::Forget,
            9..13 if self.spec.cron().is_some() => Order::TriggerTick(rng.u64(..4)),
            _ => Order::Trigger,
        };
        Mishap::Order { key: rng.usize(..self.keys), order }
    }

    /// Half of them come while a tick is being decided.
    fn add(&mut self, rng: &mut Rng, mishap: Mishap) {
        let at = if rng.bool() {
            self.tick(rng.u32(..TICKS)) + up_to(rng, self.latency() * 6)
        } else {
            self.tick(0) + up_to(rng, self.period * TICKS)
        };
        self.mishaps.push((at, rng.usize(..self.skews.len()), mishap));
    }
}
