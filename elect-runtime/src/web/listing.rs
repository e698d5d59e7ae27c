//! Every job of the namespace, sorted once so that any page, filter or scrape is quick.

use std::ops::Range;
use std::time::Duration;

use tokio::time::Instant;

use super::metrics;
use crate::{Health, NodeStatus, Status};

const MOST_URGENT_FIRST: [Health; 11] = [
    Health::Failing,
    Health::Late,
    Health::Missed,
    Health::Conflicting,
    Health::Ahead,
    Health::Invalid,
    Health::Unreadable,
    Health::Paused,
    Health::Waiting,
    Health::Ok,
    Health::Retired,
];

pub(crate) struct Listing {
    /// The most urgent first.
    pub jobs: Vec<Status>,
    /// For each job, its health and the text that a filter looks in.
    index: Vec<(Health, String)>,
    /// How many jobs have each health, in the order of `jobs`.
    pub counts: [(Health, usize); MOST_URGENT_FIRST.len()],
    pub metrics: String,
    pub nodes: Vec<NodeStatus>,
    /// When the store was read.
    pub read: Range<Instant>,
}

impl Listing {
    pub fn new(jobs: Vec<Status>, grace: Duration, read: Range<Instant>) -> Self {
        let mut judged: Vec<_> = jobs.into_iter().map(|job| (job.health(grace), job)).collect();
        judged.sort_by_cached_key(|(it, _)| MOST_URGENT_FIRST.iter().position(|other| it == other));
        let index: Vec<_> = judged.iter().map(|(health, job)| (*health, searchable(job))).collect();
        let counts = MOST_URGENT_FIRST
            .map(|health| (health, index.iter().filter(|it| it.0 == health).count()));
        let metrics = metrics::of(judged.iter().map(|(it, job)| (job, *it)), &counts, grace);
        let jobs = judged.into_iter().map(|(_, job)| job).collect();
        Self { jobs, index, counts, metrics, nodes: Vec::new(), read }
    }

    pub fn judged(&self) -> impl Iterator<Item = (&Status, Health)> {
        self.jobs.iter().zip(self.index.iter().map(|(health, _)| *health))
    }

    pub fn count(&self, counts: impl Fn(Health) -> bool) -> usize {
        self.counts.iter().filter(|(health, _)| counts(*health)).map(|(_, jobs)| jobs).sum()
    }

    /// The jobs that have this text in their key or their name.
    pub fn matching(&self, filter: &str) -> Vec<(&Status, Health)> {
        let filter = filter.to_lowercase();
        let found = self.judged().zip(&self.index).filter(|(_, (_, text))| text.contains(&filter));
        found.map(|(job, _)| job).collect()
    }
}

/// So that `a b` finds the key `sync:a%20b`.
fn searchable(job: &Status) -> String {
    let key = job.key();
    job.name().map_or_else(|| key.to_lowercase(), |name| format!("{key}\n{name}").to_lowercase())
}
