//! The connections of one runtime.
//!
//! Requests that are made at one moment, or wait for a connection together, share a transaction,
//! and so a round trip and a flush of the log. That is how a few connections serve thousands of jobs.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::oneshot::{self, Sender};
use tokio::time::{Instant, sleep, sleep_until};

use super::dial::dial;
use super::exchange::{Reply, Sightings, exchange};
use super::link::SqlLink;
use super::request::SqlRequest;
use super::settings::{CONNECT_TIMEOUT, PostgresSettings};
use crate::error::{Cause, StoreError};
use crate::lock;

pub(super) const CONNECTIONS: usize = 4;
pub(super) const BATCH: usize = 32;

/// The least time between two dials, unless there is no connection and no dial at all.
const DIAL_GAP: Duration = Duration::from_millis(250);
const SPARE_DIAL_LIMIT: Duration = Duration::from_secs(1);
/// A connection whose callers all left is given up if it has been silent for this long.
const SILENCE: Duration = Duration::from_millis(200);
/// All connections but one are closed when no two have been needed at once for this long. Or 30 nodes
/// would keep all of a server's 100 after one tick.
const CALM: Duration = Duration::from_secs(15);

struct Queued {
    request: SqlRequest,
    /// Whether it has failed beside others, and now gets a transaction to itself.
    goes_alone: bool,
    reply: Sender<Result<Arc<Reply>, StoreError>>,
}

#[derive(Clone)]
pub(super) struct Pool {
    settings: Arc<PostgresSettings>,
    sightings: Arc<Sightings>,
    /// The runtime that drives the connections, whichever one a request comes from.
    runtime: Handle,
    state: Arc<Mutex<PoolState>>,
}

#[derive(Clone, Copy, PartialEq)]
enum DialKind {
    Main,
    /// A brief dial beside a slow one, in case the network has healed since.
    Spare,
}

#[derive(Default)]
struct PoolState {
    idle: Vec<SqlLink>,
    busy: usize,
    dials: Vec<DialKind>,
    last_dial: Option<Instant>,
    /// When two connections were last at work together.
    last_rush: Option<Instant>,
    queue: VecDeque<Queued>,
    awaiting_dial: Vec<Sender<Result<(), StoreError>>>,
}

impl Pool {
    /// A pool for the current runtime.
    pub fn new(settings: Arc<PostgresSettings>, sightings: Arc<Sightings>) -> Self {
        Self { settings, sightings, runtime: Handle::current(), state: Arc::default() }
    }

    /// Waits until there is a connection.
    pub async fn connect(&self) -> Result<(), StoreError> {
        // Not `update`, which would send off the requests that are being gathered.
        if lock(&self.state).has_link() {
            return Ok(());
        }
        let dialed = self.update(|state| {
            (state.open() == 0).then(|| {
                let (reply, dialed) = oneshot::channel();
                state.awaiting_dial.retain(|reply| !reply.is_closed());
                state.awaiting_dial.push(reply);
                dialed
            })
        });
        match dialed {
            Some(dialed) => dialed.await.unwrap_or_else(|_| Err(self.abandoned())),
            None => Ok(()),
        }
    }

    pub async fn send(&self, request: SqlRequest) -> Result<Arc<Reply>, StoreError> {
        let (reply, answer) = oneshot::channel();
        lock(&self.state).queue.push_back(Queued { request, goes_alone: false, reply });
        // The other tasks that are ready add their requests first.
        tokio::task::yield_now().await;
        if !lock(&self.state).queue.is_empty() {
            self.update(|_| ());
        }
        answer.await.unwrap_or_else(|_| Err(self.abandoned()))
    }

    pub fn close_idle(&self) {
        lock(&self.state).idle.clear();
    }

    fn abandoned(&self) -> StoreError {
        StoreError::new(Cause::NoAnswer, format!("{}: no answer", self.settings.label()))
    }

    /// Changes the state, and then starts whatever can start.
    fn update<T>(&self, change: impl FnOnce(&mut PoolState) -> T) -> T {
        let mut state = lock(&self.state);
        state.idle.retain_mut(SqlLink::is_open);
        let result = change(&mut state);
        state.queue.retain(|waiting| !waiting.reply.is_closed());
        let work: Vec<_> = std::iter::from_fn(|| state.next_work()).collect();
        let dial = state.next_dial(Instant::now());
        drop(state);

        for (link, batch) in work {
            self.runtime.spawn(self.clone().serve(link, batch));
        }
        if let Some(dial) = dial {
            self.runtime.spawn(self.clone().add_link(dial));
        }
        result
    }

    async fn add_link(self, kind: DialKind) {
        let limit = match kind {
            DialKind::Main => self.settings.connect_timeout.unwrap_or(CONNECT_TIMEOUT),
            DialKind::Spare => SPARE_DIAL_LIMIT,
        };
        let dialed = dial(&self.settings, limit).await;
        self.update(|state| {
            state.dials.retain(|dial| *dial != kind);
            let outcome = dialed.map(|link| state.idle.push(link));
            if let Err(error) = &outcome {
                // A spare's error tells callers nothing: it may have given up on a slow host, and
                // then been refused by the next host.
                if state.open() > 0 || kind == DialKind::Spare {
                    return;
                }
                for waiting in state.queue.drain(..) {
                    _ = waiting.reply.send(Err(error.clone()));
                }
            }
            state.awaiting_dial.drain(..).for_each(|reply| _ = reply.send(outcome.clone()));
        });
        self.close_spares().await;
    }

    async fn close_spares(self) {
        // A pool that is dropped meanwhile must close its connections at once.
        let state = Arc::downgrade(&self.state);
        drop(self);
        while state.upgrade().is_some_and(|state| lock(&state).has_spares(Instant::now())) {
            sleep(CALM).await;
        }
    }

    async fn serve(self, mut link: SqlLink, mut batch: Vec<Queued>) {
        let (requests, mut replies): (Vec<_>, Vec<_>) =
            batch.iter_mut().map(|waiting| (&waiting.request, &mut waiting.reply)).unzip();
        let sent = Instant::now();
        let deserted = async {
            for reply in &mut replies {
                reply.closed().await;
            }
            sleep_until(sent + SILENCE).await;
        };
        let outcome = tokio::select! {
            biased;
            outcome = exchange(&mut link, &self.settings.table, &self.sightings, &requests) => outcome,
            // Never a cancel request, which would make a commit that awaits a standby report success.
            () = deserted => return self.update(|state| state.take_back(None)),
        };
        let (link, reply) = match outcome {
            Ok(reply) => (Some(link), Ok(Arc::new(reply))),
            // One row that is locked or refused must not cost the other jobs their leases.
            Err(failure) if failure.may_come_from_one_row() && batch.len() > 1 => {
                return self.update(|state| {
                    for waiting in batch {
                        state.queue.push_front(Queued { goes_alone: true, ..waiting });
                    }
                    state.take_back(Some(link));
                });
            }
            Err(failure) => {
                let (is_fit, error) = (!failure.ends_link, failure.at(&link.address));
                (is_fit.then_some(link), Err(error))
            }
        };
        self.update(|state| state.take_back(link));
        for waiting in batch {
            _ = waiting.reply.send(reply.clone());
        }
    }
}

impl PoolState {
    fn open(&self) -> usize {
        self.idle.len() + self.busy
    }

    /// Closes the connections that are not needed, and gives whether more than one is left.
    fn has_spares(&mut self, now: Instant) -> bool {
        if self.last_rush.max(self.last_dial).is_none_or(|last| now >= last + CALM) {
            self.idle.truncate(usize::from(self.busy == 0));
        }
        self.open() > 1
    }

    fn has_link(&mut self) -> bool {
        self.busy > 0 || self.idle.iter_mut().any(SqlLink::is_open)
    }

    /// An idle connection, with the oldest request and those that can go with it.
    fn next_work(&mut self) -> Option<(SqlLink, Vec<Queued>)> {
        self.queue.front()?;
        let link = self.idle.pop()?;
        self.busy += 1;
        self.last_rush = self.last_rush.max((self.busy > 1).then(Instant::now));
        let mut batch = Vec::from_iter(self.queue.pop_front());
        for waiting in std::mem::take(&mut self.queue) {
            let may_share = !batch[0].goes_alone && !waiting.goes_alone && batch.len() < BATCH;
            if may_share && waiting.request.goes_with(&batch[0].request) {
                batch.push(waiting);
            } else {
                self.queue.push_back(waiting);
            }
        }
        Some((link, batch))
    }

    fn next_dial(&mut self, now: Instant) -> Option<DialKind> {
        let is_wanted =
            !self.queue.is_empty() || self.awaiting_dial.iter().any(|it| !it.is_closed());
        let connections = self.open() + self.dials.len();
        let is_due = connections == 0 || self.last_dial.is_none_or(|last| now >= last + DIAL_GAP);
        if !(is_wanted && is_due && connections < CONNECTIONS) {
            return None;
        }
        let dial = [DialKind::Main, DialKind::Spare]
            .into_iter()
            .find(|dial| !self.dials.contains(dial))?;
        self.dials.push(dial);
        self.last_dial = Some(now);
        Some(dial)
    }

    /// `None` is a connection that failed. The idle ones lead to the same server, so they go too.
    fn take_back(&mut self, link: Option<SqlLink>) {
        self.busy -= 1;
        match link {
            Some(link) => self.idle.push(link),
            None => self.idle.clear(),
        }
    }
}
