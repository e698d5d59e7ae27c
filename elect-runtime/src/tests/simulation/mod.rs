//! Random fleets of real electors on a fake clock, with a bad network between them and the store.
//!
//! A seed gives a `plan`, which `fleet` plays. What bodies, callers and operators saw goes into a
//! `journal`, and `promise` judges that without any of the library's own rules.

mod body;
mod chance;
mod cron;
mod fleet;
mod format1;
#[cfg(feature = "cron")]
mod found;
mod journal;
mod mishaps;
mod network;
mod node;
mod plan;
mod promise;
mod spec;
mod stored;
mod time;
pub(super) mod warnings;
mod world;

use std::sync::{Arc, Mutex};
use std::thread;

use self::journal::Journal;
use self::plan::{KEYS, Plan};
use self::promise::Tally;
use self::world::World;
use super::seeds;
use crate::lock;

const QUICK: u64 = 120;

/// Gives each key's journal, and how the fleet's processes fared.
fn simulate(plan: &Plan) -> (Vec<Journal>, Result<(), &'static str>) {
    // Ballots come from the thread's generator.
    fastrand::seed(plan.seed);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    let world = Arc::new(Mutex::new(runtime.block_on(async { World::new(plan) })));
    let listener = world.clone();
    let _listening = warnings::on_dropped(move |key, first, count| {
        let key = KEYS.iter().position(|known| *known == key).unwrap();
        lock(&listener).journals[key].dropped.push((first, count));
    });
    runtime.block_on(fleet::live_through(plan, &world));
    // Before the runtime goes, as dropping the dead nodes' tasks makes them write in the journals.
    let outcome = match &*lock(&world) {
        World { journals, panicked: true, .. } => (journals.clone(), Err("a task panicked")),
        World { journals, schedules_running: 1.., .. } => {
            (journals.clone(), Err("`schedule` outlived shutdown"))
        }
        World { journals, .. } => (journals.clone(), Ok(())),
    };
    drop(runtime);
    outcome
}

/// The error has the breach, and the story that led to it.
fn try_seed(seed: u64, tally: &Tally) -> Result<(), (String, String)> {
    let plan = Plan::random(seed);
    let (journals, processes) = simulate(&plan);
    journals.iter().enumerate().try_for_each(|(key, journal)| {
        let checked = processes
            .map_err(str::to_owned)
            .and_then(|()| promise::check(&plan, key, journal, tally))
            .and_then(|()| promise::waiting::check(&plan, key, &journals, tally));
        checked.map_err(|breach| {
            (format!("`{}`: {breach}", KEYS[key]), format!("{plan:?}\n{journal}"))
        })
    })
}

#[test]
fn every_seed_keeps_the_promise() {
    let (untried, tally, breaches) = (Mutex::new(seeds(QUICK)), Tally::new(), Mutex::new(vec![]));
    let next_seed = || lock(&untried).next();
    let work = || {
        while let Some(seed) = next_seed() {
            if let Err((breach, story)) = try_seed(seed, &tally) {
                let mut breaches = lock(&breaches);
                if breaches.is_empty() {
                    println!("{story}");
                }
                breaches.push(format!("ELECT_SEEDS={seed}: {breach}"));
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });

    println!("{tally}");
    let breaches = lock(&breaches);
    assert!(breaches.is_empty(), "replay with\n{}", breaches.join("\n"));
    let is_batch = seeds(QUICK).count() as u64 >= QUICK && cfg!(feature = "cron");
    assert!(!is_batch || tally.has_seen_everything(), "the faults reach too little");
}

#[test]
fn a_seed_replays() {
    for plan in (0..8).map(Plan::random) {
        let story = || simulate(&plan).0.iter().map(Journal::to_string).collect::<String>();
        assert_eq!(story(), story(), "seed {}", plan.seed);
    }
}
