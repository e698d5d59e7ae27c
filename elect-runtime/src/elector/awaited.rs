//! Adds to each waiting job's status what it waits for.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};

use super::Elector;
use crate::client::request::{Lane, Reading, Request};
use crate::record::waiting::{Obstacle, key_of_limit};
use crate::status::waiting::Awaited;
use crate::status::{Outlook, Status};

/// A longer chain of jobs that wait is judged by this much of it.
const LONGEST_CHAIN: usize = 10;
const IN_FLIGHT: usize = 32;

impl Elector {
    /// A record that cannot be read is left out, and the wait for it turns late.
    pub(super) async fn look_up_awaited(&self, jobs: &mut [Status]) {
        let mut wanted: BTreeSet<_> = jobs.iter().filter_map(|it| obstacle(&it.outlook)).collect();
        let listed = jobs.iter().filter(|job| job.error().is_none()).filter_map(|job| {
            let obstacle = wanted.take(&Obstacle::Job(job.key().to_owned()))?;
            Some((obstacle, Awaited::Job(job.outlook.clone().into())))
        });
        let mut known: BTreeMap<_, _> = listed.collect();
        for _ in 0..LONGEST_CHAIN {
            let reads = stream::iter(std::mem::take(&mut wanted)).map(|it| self.read_awaited(it));
            let read: Vec<_> = reads.buffer_unordered(IN_FLIGHT).collect().await;
            for (found, awaited) in read.into_iter().flatten() {
                if let Awaited::Job(other) = &awaited {
                    wanted.extend(obstacle(other));
                }
                known.insert(found, awaited);
            }
            wanted.retain(|it| !known.contains_key(it));
        }
        for job in jobs {
            job.outlook.awaited = follow(&job.outlook, &known, &[job.key()]);
        }
    }

    async fn read_awaited(&self, obstacle: Obstacle) -> Option<(Obstacle, Awaited)> {
        let name = match &obstacle {
            Obstacle::Job(key) => self.0.name(key),
            Obstacle::Permit(limit) => self.0.name(&key_of_limit(limit)),
        };
        let Reading { mut record, now, .. } =
            self.0.client.read(&mut Request::new(&name, Lane::Operator)).await.ok()?;
        let awaited = match &obstacle {
            Obstacle::Job(key) => Awaited::Job(Status::new(key, *record, now).outlook.into()),
            Obstacle::Permit(_) => {
                record.stakes.retain(|it| it.permits > 0 && it.until > now);
                Awaited::Limit { holders: record.stakes, permit_passed: record.permit_passed }
            }
        };
        Some((obstacle, awaited))
    }
}

fn obstacle(job: &Outlook) -> Option<Obstacle> {
    Some(job.waiting()?.obstacle.clone())
}

/// What a job waits for, and what that waits for in turn. `path` has the keys from the first job to this one.
fn follow(job: &Outlook, known: &BTreeMap<Obstacle, Awaited>, path: &[&str]) -> Awaited {
    let found = job.waiting().and_then(|it| known.get_key_value(&it.obstacle));
    match found.filter(|_| path.len() <= LONGEST_CHAIN) {
        None => Awaited::NotLookedUp,
        Some((Obstacle::Job(key), _)) if path.contains(&&**key) => Awaited::Circle(key.clone()),
        Some((Obstacle::Job(key), Awaited::Job(other))) => {
            match follow(other, known, &[path, &[key]].concat()) {
                Awaited::Circle(first) if path.contains(&&*first) => Awaited::Circle(first),
                // A job that only waits for a circle has no fault of its own.
                awaited => Awaited::Job(Outlook { awaited, ..*other.clone() }.into()),
            }
        }
        Some((_, limit)) => limit.clone(),
    }
}
