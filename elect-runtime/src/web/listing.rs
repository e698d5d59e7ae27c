//! Every job of the namespace, sorted once so that any page or filter is quick.

use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::address::Selection;
use crate::{Health, Status};

pub(super) struct Listing {
    /// The most urgent first.
    pub jobs: Vec<Status>,
    /// For each job, its health and the text that a filter looks in.
    index: Vec<(Health, String)>,
    /// How many jobs have each health that any has, in the order of `jobs`.
    pub counts: Vec<(Health, usize)>,
}

impl Listing {
    pub fn new(jobs: Vec<Status>, grace: Duration) -> Self {
        let mut judged: Vec<_> = jobs.into_iter().map(|job| (job.health(grace), job)).collect();
        judged.sort_by_cached_key(|(health, _)| place(*health));
        let groups = judged.chunk_by(|a, b| a.0 == b.0);
        let counts = groups.map(|group| (group[0].0, group.len())).collect();
        let index = judged.iter().map(|(health, job)| (*health, searchable(job.key()))).collect();
        Self { jobs: judged.into_iter().map(|(_, job)| job).collect(), index, counts }
    }

    pub fn faults(&self) -> usize {
        self.counts.iter().filter(|(health, _)| health.is_fault()).map(|(_, jobs)| jobs).sum()
    }

    /// The jobs on all pages of the selection.
    pub fn select(&self, selection: Selection<'_>) -> Vec<&Status> {
        let filter = selection.filter.to_lowercase();
        let mut chosen: Vec<_> = self.counts.iter().map(|(health, _)| *health).collect();
        chosen
            .retain(|health| selection.health.is_empty() || selection.health == health.to_string());
        (self.jobs.iter().zip(&self.index))
            .filter(|(_, (health, key))| chosen.contains(health) && key.contains(&filter))
            .map(|(job, _)| job)
            .collect()
    }
}

/// The key in lower case, and also decoded, so that `a b` finds the key `sync:a%20b`.
fn searchable(key: &str) -> String {
    let decoded = percent_decode_str(key).decode_utf8_lossy();
    if decoded == key { key.to_lowercase() } else { format!("{key}\n{decoded}").to_lowercase() }
}

fn place(health: Health) -> u8 {
    match health {
        Health::Failing => 0,
        Health::Late => 1,
        Health::Missed => 2,
        Health::Conflicting => 3,
        Health::Ahead => 4,
        Health::Invalid => 5,
        Health::Unreadable => 6,
        Health::Paused => 7,
        Health::Waiting => 8,
        Health::Ok => 9,
        Health::Retired => 10,
    }
}
