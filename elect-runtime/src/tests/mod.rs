//! Tests that need the crate's insides. Those that use it as a user does are in the workspace's `tests/`.

mod elections;
mod engine;
mod flawed_stores;
mod format;
mod next_run;
mod rules;
mod simulation;
mod stores;
mod url;

use std::ops::Range;

/// `ELECT_SEEDS=17` replays one seed, and `ELECT_SEEDS=0..100000` tries a range.
fn seeds(quick: u64) -> Range<u64> {
    let Ok(text) = std::env::var("ELECT_SEEDS") else {
        return 0..quick;
    };
    let number = |text: &str| {
        text.parse::<u64>().expect("ELECT_SEEDS is a number, or two with `..` between")
    };
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

fn pick<T: Clone>(rng: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

thread_local! {
    /// For how long a test says that its machine has been suspended.
    pub static SLEPT: std::cell::Cell<Option<std::time::Duration>> = const { std::cell::Cell::new(None) };
}
