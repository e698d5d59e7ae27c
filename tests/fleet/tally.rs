//! Electors in the test's own process, for tests with more calls than a journal can follow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use elect_runtime::{Elector, Job};

pub fn elector(url: &str) -> Elector {
    Elector::builder().url(url).build().unwrap()
}

/// What the calls of a test did.
#[derive(Default)]
pub struct Tally(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    called: BTreeSet<String>,
    running: BTreeSet<String>,
    /// For each key, and under `cron` for each of its ticks.
    runs: BTreeMap<String, usize>,
    faults: Vec<String>,
}

impl Tally {
    /// Calls `job` after `delay`, with a body that lasts `work`.
    pub async fn call(&self, node: &Elector, job: Job, delay: Duration, work: Duration) {
        tokio::time::sleep(delay).await;
        let (key, counts) = (job.key(), || self.0.lock().unwrap());
        counts().called.insert(key.to_owned());
        let body = async {
            let tick = elect_runtime::current().and_then(|run| run.tick());
            *counts().runs.entry(format!("{key} {tick:?}")).or_default() += 1;
            if !counts().running.insert(key.to_owned()) {
                counts().faults.push(format!("{key} overlapped"));
            }
            tokio::time::sleep(work).await;
            counts().running.remove(key);
        };
        if let Err(error) = node.run(&job, body).await {
            counts().faults.push(format!("{key}: {error}"));
        }
    }

    /// How many keys and ticks have run so far.
    pub fn runs(&self) -> usize {
        self.0.lock().unwrap().runs.len()
    }

    /// Checks that no call failed, and that each key or tick ran once. Returns the number of runs.
    #[track_caller]
    pub fn assert_each_ran_once(&self) -> usize {
        let Counts { called, runs, faults, .. } = &*self.0.lock().unwrap();
        assert!(faults.is_empty(), "{} faults, such as {}", faults.len(), faults[0]);
        let repeats: Vec<_> = runs.iter().filter(|(_, count)| **count > 1).collect();
        assert!(repeats.is_empty(), "ran more than once: {repeats:?}");
        let ran: BTreeSet<_> = runs.keys().filter_map(|run| run.split(' ').next()).collect();
        let missed: Vec<_> = called.iter().filter(|key| !ran.contains(key.as_str())).collect();
        assert!(missed.is_empty(), "ran nowhere: {missed:?}");
        runs.len()
    }
}
