//! Random fleets of real electors on a fake clock, with a bad network between them and the store.

mod fleet;
mod network;
mod plan;
mod promise;

use self::fleet::Journal;
use self::plan::Plan;
use super::seeds;
use crate::rules::protocol::Kind;

fn simulate(seed: u64) -> (Plan, Journal) {
    // Ballots come from the thread's generator.
    fastrand::seed(seed);
    let plan = Plan::random(seed);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    // With a subscriber, the failures that are meant to happen stay off stderr.
    let quiet = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::WARN)
        .with_writer(std::io::sink)
        .finish();
    let _quiet = tracing::subscriber::set_default(quiet);
    let journal = runtime.block_on(fleet::live_through(&plan));
    drop(runtime);
    (plan, journal)
}

#[test]
fn every_seed_keeps_the_promise() {
    let (mut runs, mut heirs, mut errors) = (0, 0, 0);
    for seed in seeds(500) {
        let (plan, journal) = simulate(seed);
        if let Err(breach) = promise::check(&plan, &journal) {
            panic!("{plan:#?}\n{journal}\n{breach}\nreplay with ELECT_SEEDS={seed}");
        }
        runs += journal.runs.len();
        heirs += journal.wins.iter().filter(|win| win.kind == Kind::Heir).count();
        errors += journal.calls.iter().filter(|call| matches!(call.told, Some(Err(_)))).count();
    }
    println!("{runs} runs, {heirs} takeovers and {errors} failed calls");
    assert!(seeds(500).count() < 500 || (heirs > 0 && errors > 0), "the faults reach too little");
}

#[test]
fn a_seed_replays() {
    for seed in 0..30 {
        assert_eq!(simulate(seed).1.to_string(), simulate(seed).1.to_string(), "seed {seed}");
    }
}
