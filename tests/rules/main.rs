//! The options and the rules, through the public API, on a fake clock.

mod always;
mod attempts;
mod backfill;
mod changes;
mod cron;
mod days;
mod endings;
#[path = "../fixtures/mod.rs"]
mod fixtures;
mod format1;
#[path = "../attribute/log.rs"]
mod log;
mod once;
mod once_per;
mod orders;
mod pairs;
mod progress;
mod schedule;
mod set_up;
mod terms;
mod timers;

use std::time::Duration;

use elect_runtime::{Elector, Job, MemoryStore, Outcome};

const SECOND: Duration = Duration::from_secs(1);
const TTL: Duration = Duration::from_secs(10);

fn fleet<const NODES: usize>() -> [Elector; NODES] {
    let store = MemoryStore::new();
    std::array::from_fn(|index| {
        Elector::builder().store(store.clone()).node_name(format!("n{index}")).build().unwrap()
    })
}

async fn runs(node: &Elector, job: &Job) -> bool {
    node.run(job, async {}).await.unwrap() == Outcome::Ran(())
}
