//! The answer to "is all well?", for some jobs or for all.

use std::collections::BTreeSet;
use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;

use super::words::{count, no_jobs};
use crate::{Error, JobState, Status};

/// Which jobs to judge, and how.
pub(crate) struct HealthQuery {
    pub keys: BTreeSet<String>,
    pub prefix: Option<String>,
    pub grace: Duration,
}

/// The JSON of `elect health`. Scripts rely on it, so it only ever gains fields.
#[derive(Serialize)]
pub(crate) struct HealthReport {
    pub healthy: bool,
    pub summary: String,
    jobs: usize,
    pub faults: Vec<Fault>,
}

#[derive(Serialize)]
pub(crate) struct Fault {
    key: Option<String>,
    /// A job's health, or else `unknown`, `no_jobs` or `unreachable`.
    health: String,
    diagnosis: String,
    since_ms: Option<u128>,
}

impl HealthQuery {
    /// The jobs under this prefix are judged as well as `keys`. With no keys, the default is all.
    pub fn prefix(&self) -> Option<&str> {
        self.prefix.as_deref().or(self.keys.is_empty().then_some(""))
    }

    /// Picks its jobs from `jobs`, and spells out the first `most` faults.
    pub fn answer(&self, jobs: &[Status], namespace: &str, most: usize) -> HealthReport {
        let mut missing: BTreeSet<_> = self.keys.iter().map(String::as_str).collect();
        let mut unmatched_prefix = self.prefix();
        let (mut judged, mut unwell) = (0, Vec::new());
        for job in jobs.iter().filter(|job| job.state() != JobState::Unknown) {
            let is_named = missing.remove(job.key());
            if self.prefix().is_some_and(|prefix| job.key().starts_with(prefix)) {
                unmatched_prefix = None;
            } else if !is_named {
                continue;
            }
            judged += 1;
            unwell.extend(job.health(self.grace).is_fault().then_some(job));
        }

        let found = unwell.len() + missing.len() + usize::from(unmatched_prefix.is_some());
        let (jobs, place) = (count(judged, "job"), format!("in the namespace `{namespace}`"));
        let summary = match found {
            0 => format!("All is well with {jobs} {place}."),
            _ => format!("{}, with {jobs} checked {place}.", count(found, "fault")),
        };
        let empty = unmatched_prefix.map(|it| Fault::new(None, "no_jobs", no_jobs(namespace, it)));
        let unknown =
            format!("It has no record {place}: no node has called it, or the key is mistyped.");
        let faults = (empty.into_iter())
            .chain(missing.into_iter().map(|key| Fault::new(Some(key), "unknown", unknown.clone())))
            .chain(unwell.into_iter().map(|job| Fault::of(job, self.grace)));
        HealthReport {
            healthy: found == 0,
            summary,
            jobs: judged,
            faults: faults.take(most).collect(),
        }
    }
}

impl HealthReport {
    pub fn unreachable(error: &Error) -> Self {
        Self {
            healthy: false,
            summary: "The store cannot be read, so no job was checked.".into(),
            jobs: 0,
            faults: vec![Fault::new(None, "unreachable", error.to_string())],
        }
    }
}

impl Fault {
    fn new(key: Option<&str>, health: &str, diagnosis: String) -> Self {
        Self { key: key.map(str::to_owned), health: health.into(), diagnosis, since_ms: None }
    }

    fn of(job: &Status, grace: Duration) -> Self {
        let since = job.unwell_since(grace).and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self {
            since_ms: since.map(|since| since.as_millis()),
            ..Self::new(Some(job.key()), &job.health(grace).to_string(), job.diagnosis(grace))
        }
    }

    /// The health, the key and the diagnosis, for a line of text.
    pub fn cells(&self) -> [&str; 3] {
        [&self.health, self.key.as_deref().unwrap_or("-"), &self.diagnosis]
    }
}
