//! Adds to each waiting job's status what it waits for.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};

use super::Elector;
use crate::client::request::{Lane, Request};
use crate::record::waiting::{Obstacle, key_of_limit};
use crate::status::Status;
use crate::status::waiting::Awaited;

/// A longer chain of jobs that wait is judged by this much of it.
const LONGEST_CHAIN: usize = 10;
const IN_FLIGHT: usize = 32;

/// The key of the record that tells of what the job waits for.
fn awaited_key(job: &Status) -> Option<String> {
    Some(match &job.outlook.waiting()?.obstacle {
        Obstacle::Job(key) => key.clone(),
        Obstacle::Permit(name) => key_of_limit(name),
    })
}

impl Elector {
    /// A record that cannot be read is left out, and the wait for it turns late.
    pub(super) async fn look_up_awaited(&self, jobs: &mut [Status]) {
        let (mut known, mut wanted) =
            (BTreeMap::new(), jobs.iter().filter_map(awaited_key).collect::<BTreeSet<_>>());
        known.extend(
            jobs.iter()
                .filter(|job| wanted.contains(job.key()))
                .map(|job| (job.key().to_owned(), job.clone())),
        );
        for _ in 0..LONGEST_CHAIN {
            let unknown: Vec<_> =
                wanted.into_iter().filter(|key| !known.contains_key(key)).collect();
            let read: Vec<_> = stream::iter(unknown)
                .map(|key| self.read_awaited(key))
                .buffer_unordered(IN_FLIGHT)
                .collect()
                .await;
            wanted = read.iter().flatten().filter_map(awaited_key).collect();
            known.extend(read.into_iter().flatten().map(|job| (job.key().to_owned(), job)));
        }
        for job in jobs.iter_mut().filter(|job| job.outlook.waiting().is_some()) {
            job.outlook.awaited = awaited(job, &known, &[job.key()]);
        }
    }

    async fn read_awaited(&self, key: String) -> Option<Status> {
        let name = self.0.name(&key);
        let reading = self.0.client.read(&mut Request::new(&name, Lane::Operator)).await.ok()?;
        let (stakes, mut job) =
            (reading.record.stakes.clone(), Status::new(&key, *reading.record, reading.now));
        job.outlook.record.stakes = stakes;
        Some(job)
    }
}

/// `path` has the keys of the jobs that wait, from the first to this one.
fn awaited(job: &Status, known: &BTreeMap<String, Status>, path: &[&str]) -> Awaited {
    let other = awaited_key(job).and_then(|key| known.get(&key)).filter(|it| it.error().is_none());
    let Some(other) = other.filter(|_| path.len() <= LONGEST_CHAIN) else {
        return Awaited::NotLookedUp;
    };
    if other.key().contains(' ') {
        let stakes = other
            .outlook
            .record
            .stakes
            .iter()
            .filter(|it| it.permits > 0 && it.until > other.outlook.now);
        return Awaited::Stakes(stakes.cloned().collect());
    }
    if path.contains(&other.key()) {
        return Awaited::Circle;
    }
    let mut outlook = Box::new(other.outlook.clone());
    outlook.awaited = awaited(other, known, &[path, &[other.key()]].concat());
    // A job that only waits for a circle has no fault of its own.
    let is_in_circle = |first: &str| {
        std::iter::successors(Some(other), |it| known.get(&awaited_key(it)?))
            .take(LONGEST_CHAIN)
            .any(|it| it.key() == first)
    };
    if is_in_circle(job.key()) { Awaited::Circle } else { Awaited::Job(outlook) }
}
