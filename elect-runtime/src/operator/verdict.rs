//! The answer to "is all well?", for some jobs or for all.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::words::count;
use crate::elector::Elector;
use crate::error::{Cause, Error};
use crate::status::{JobState, Status};

/// Which jobs to judge, and how.
pub(crate) struct Question {
    pub keys: BTreeSet<String>,
    pub prefix: Option<String>,
    pub grace: Duration,
}

/// The JSON of `elect health`. Scripts rely on it, so it only ever gains fields.
#[derive(Serialize)]
pub(crate) struct Verdict {
    pub healthy: bool,
    pub summary: String,
    jobs: usize,
    pub faults: Vec<Fault>,
}

#[derive(Serialize)]
pub(crate) struct Fault {
    pub key: Option<String>,
    /// A job's health, or else `unknown`, `no_jobs` or `unreachable`.
    pub health: String,
    pub diagnosis: String,
    since_ms: Option<u128>,
}

impl Question {
    /// What the keys of the jobs that are not named must start with. With no key, that is every job.
    pub fn prefix(&self) -> Option<&str> {
        self.prefix.as_deref().or(self.keys.is_empty().then_some(""))
    }

    /// Picks its jobs from `jobs`, and spells out the first `most` faults.
    pub fn answer(&self, jobs: &[Status], namespace: &str, most: usize) -> Verdict {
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
        let faults = (unmatched_prefix.into_iter().map(|prefix| Fault::no_jobs(prefix, namespace)))
            .chain(missing.into_iter().map(|key| Fault::unknown(key, namespace)))
            .chain(unwell.into_iter().map(|job| Fault::of(job, self.grace)));
        Verdict { healthy: found == 0, summary, jobs: judged, faults: faults.take(most).collect() }
    }
}

impl Verdict {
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
        let since = job.unwell_since(grace);
        let since = since.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        Self {
            since_ms: since.map(|since| since.as_millis()),
            ..Self::new(Some(job.key()), &job.health(grace).to_string(), job.diagnosis(grace))
        }
    }

    fn unknown(key: &str, namespace: &str) -> Self {
        let diagnosis = format!(
            "It has no record in the namespace `{namespace}`: no node has called it, or the key is mistyped."
        );
        Self::new(Some(key), "unknown", diagnosis)
    }

    fn no_jobs(prefix: &str, namespace: &str) -> Self {
        let under = if prefix.is_empty() { String::new() } else { format!(" under `{prefix}`") };
        Self::new(None, "no_jobs", format!("The namespace `{namespace}` has no jobs{under}."))
    }
}

/// Reads one job, and gives a damaged record as a list would: as a status, and not as an error.
pub(crate) async fn look_up(elector: &Elector, key: &str) -> Result<Status, Error> {
    match elector.status(key).await {
        Err(error @ Error::Store { cause: Cause::Record, .. }) => {
            Ok(Status::unreadable(key, error))
        }
        other => other,
    }
}
