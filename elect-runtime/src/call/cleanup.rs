//! What a call still owes the store when it is gone: a release, or the undoing of a win that it never
//! heard of. One task works through them, and tries only one at a time while the store is down.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use elect_grammar::Due;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use super::Call;
use super::executor::Executor;
use crate::client::Client;
use crate::client::request::{Lane, Reading, Request};
use crate::client::retry::Backoff;
use crate::error::{Cause, StoreError};
use crate::record::time::YEAR;
use crate::rules::holder::{self, Conclusion};
use crate::rules::recover::Held;
use crate::{lock, telemetry};

const MOST_WAITING: usize = 100_000;
const AT_ONCE: usize = 64;

pub(super) struct Release {
    pub held: Arc<Held>,
    pub conclusion: Conclusion,
    pub ended: Instant,
}

pub(super) enum Duty {
    Release(Release),
    Undo,
}

struct Chore {
    call: Arc<Call>,
    duty: Duty,
    give_up: Instant,
}

pub(super) struct Cleanups {
    client: Arc<Client>,
    executor: Executor,
    queue: Mutex<Chores>,
}

#[derive(Default)]
struct Chores {
    chores: VecDeque<Chore>,
    has_worker: bool,
}

/// Lets another worker start if this one's runtime drops it.
struct Worker(Option<Arc<Cleanups>>);

impl Release {
    /// Gives the record as the release left it.
    pub async fn send(
        &self,
        client: &Client,
        mut request: Request<'_>,
    ) -> Result<Reading, StoreError> {
        let Self { held, conclusion, ended } = self;
        let release = |record: &mut _, at: &Reading| {
            holder::release(record, held, conclusion, at.earliest(*ended), at.now);
        };
        let ((), written) = client.update(&mut request, release).await?;
        if written.record.win.as_ref().is_none_or(|last| last.until <= written.now) {
            return Ok(written);
        }
        request.in_hand = Some(Box::new(written));
        let correct = |record: &mut _, at: &Reading| holder::correct_ending(record, held, at.now);
        Ok(Box::pin(client.update(&mut request, correct)).await?.1)
    }
}

impl Cleanups {
    pub fn new(client: Arc<Client>, executor: Executor) -> Arc<Self> {
        Arc::new(Self { client, executor, queue: Mutex::default() })
    }

    pub fn add(self: &Arc<Self>, call: Arc<Call>, duty: Duty) {
        // For how long a win that was not released or undone can cost or repeat a run.
        let give_up = Instant::now()
            + match call.options.due {
                Due::EveryCall | Due::Always => call.options.ttl,
                Due::OncePer(period) => call.options.ttl.max(period),
                Due::Cron { .. } | Due::Once => Duration::from_micros(YEAR),
            };
        let (overflow, had_worker) = {
            let mut queue = lock(&self.queue);
            // In front, so that it does not wait behind those that have failed already.
            queue.chores.push_front(Chore { call, duty, give_up });
            let overflow = queue.chores.len() > MOST_WAITING;
            let overflow = overflow.then(|| queue.chores.pop_back()).flatten();
            (overflow, std::mem::replace(&mut queue.has_worker, true))
        };
        if let Some(chore) = overflow {
            chore.abandon("too many others are waiting for the store");
        }
        if !had_worker {
            self.executor.spawn(Box::pin(Worker(Some(self.clone())).work()));
        }
    }

    /// Takes up to `most` chores. With none left, the worker's job is over.
    fn take(&self, most: usize) -> Vec<Chore> {
        let mut queue = lock(&self.queue);
        let count = most.min(queue.chores.len());
        queue.has_worker = count > 0;
        queue.chores.drain(..count).collect()
    }

    /// Puts chores back, and gives up those that can no longer matter.
    fn put_back(&self, failed: Vec<Chore>, error: &StoreError) {
        let (now, mut queue) = (Instant::now(), lock(&self.queue));
        queue.chores.extend(failed);
        let expired: VecDeque<_>;
        (queue.chores, expired) = queue.chores.drain(..).partition(|chore| now < chore.give_up);
        drop(queue);
        for chore in expired {
            chore.abandon(&error.reason);
        }
    }
}

impl Worker {
    async fn work(mut self) {
        let Some(cleanups) = self.0.clone() else { return };
        let mut outage: Option<Backoff> = None;
        loop {
            let batch = cleanups.take(if outage.is_some() { 1 } else { AT_ONCE });
            let Some(ttl) = batch.iter().map(|chore| chore.call.options.ttl).min() else {
                self.0 = None;
                return;
            };
            let answers =
                join_all(batch.iter().map(|chore| chore.try_once(&cleanups.client))).await;
            let (mut failed, mut last_error, tried) = (Vec::new(), None, batch.len());
            for (chore, answer) in batch.into_iter().zip(answers) {
                match answer {
                    Ok(()) => {}
                    Err(error) if error.cause == Cause::Record => chore.abandon(&error.reason),
                    Err(error) => {
                        failed.push(chore);
                        last_error = Some(error);
                    }
                }
            }
            let store_is_down = failed.len() == tried;
            if let Some(error) = last_error {
                cleanups.put_back(failed, &error);
            }
            if store_is_down {
                sleep(outage.get_or_insert_with(|| Backoff::new(ttl)).pause()).await;
            } else {
                outage = None;
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(cleanups) = &self.0 {
            lock(&cleanups.queue).has_worker = false;
        }
    }
}

impl Chore {
    async fn try_once(&self, client: &Client) -> Result<(), StoreError> {
        let call = &self.call;
        let request = call.request(Lane::Background);
        match &self.duty {
            Duty::Release(release) => release.send(client, request).await.map(drop),
            Duty::Undo => {
                let undo =
                    |record: &mut _, _: &Reading| holder::undo(record, &call.node, call.number);
                client.update(&mut Request { history: true, ..request }, undo).await.map(drop)
            }
        }
    }

    fn abandon(self, reason: &str) {
        let task = match self.duty {
            Duty::Release(_) => "release its lease",
            Duty::Undo => "take back a request that may have won",
        };
        let (call, reason) = (self.call, reason.to_owned());
        telemetry::emit(move || call.subject().warn(format_args!("could not {task}: {reason}")));
    }
}
