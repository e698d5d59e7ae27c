//! The one loop that drives every store: load, decide, swap what changed, and on a conflict decide again.

use std::time::Duration;

use tokio::time::Instant;

use super::gate::{Gate, Speed};
use super::patience::within;
use super::reading::Reading;
use super::request::{Decided, Lane, Request, Settled};
use crate::error::{Cause, StoreError};
use crate::record::codec;
use crate::record::record::Record;
use crate::store::shared::SharedStore;
use crate::store::{Expiry, Page, Swap, Swapped};

/// For a store of the user's own, of which nothing is known.
const DEFAULT_IN_FLIGHT: usize = 16;
/// How many times a swap may be refused for no fault of the caller's before time starts to count.
const FREE_REFUSALS: u32 = 8;
const SLOW_LINK: &str = "it is down, or a round trip is above the limit of a fifth of `ttl` or 1 s";
/// Runs in progress come first, as each new one would need renewals too.
const BEHIND: &str = "this node is behind with renewing its leases, so it starts no new run: have \
    fewer runs at once, or a longer `ttl`";

pub(crate) struct Client {
    pub store: SharedStore,
    pub replica_acks: usize,
    /// One for each lane.
    gates: [Gate; 3],
}

impl Client {
    pub fn new(store: SharedStore, replica_acks: usize) -> Self {
        let slots = store.server().map_or(DEFAULT_IN_FLIGHT, |server| server.max_in_flight());
        // A call can wait its turn, but all renewals must fit in a third of `ttl`.
        Self { store, replica_acks, gates: [slots, slots, slots * 4].map(Gate::new) }
    }

    /// Applies `decide` to the record atomically. It may be called several times.
    pub async fn update<T>(
        &self,
        request: &mut Request<'_>,
        decide: impl FnMut(&mut Record, &Reading) -> Decided<T>,
    ) -> Result<Settled<T>, StoreError> {
        self.connect(request).await?;
        let slot = self.gates[request.lane as usize].enter(request.patience).await?;
        if matches!(request.lane, Lane::Call) && self.gates[Lane::Background as usize].is_behind() {
            return Err(StoreError::new(Cause::Unreachable, BEHIND));
        }
        let entered = Instant::now();
        let settled = self.settle(request, decide).await;
        match (&settled, request.lane) {
            (Err(error), _) if error.cause != Cause::Record => slot.failed(error),
            (_, Lane::Call) => slot.answered(Speed::of(entered.elapsed(), request.patience)),
            // Holding these back would only cost leases.
            _ => slot.answered(Speed::Quick),
        }
        settled
    }

    pub async fn read(&self, request: &mut Request<'_>) -> Result<Reading, StoreError> {
        Ok(self.update(request, |_, _| ().into()).await?.reading)
    }

    /// A page of the records whose names start with the request's.
    pub async fn list(
        &self,
        request: &mut Request<'_>,
        cursor: Option<&str>,
    ) -> Result<Page, StoreError> {
        self.connect(request).await?;
        self.answer(request.patience, self.store.list(request.name, cursor)).await
    }

    pub async fn connect(&self, request: &mut Request<'_>) -> Result<(), StoreError> {
        request.trace.is_connecting = true;
        let mut patience = request.patience;
        if request.waits_to_connect {
            patience = patience.max(self.store.connect_timeout());
        }
        let Some(connected) = within(patience, self.store.connect(request.name)).await else {
            let reason = format!("{}: timed out connecting; {SLOW_LINK}", self.store.label());
            return Err(StoreError::new(Cause::Unreachable, reason));
        };
        request.trace.is_connecting = false;
        connected
    }

    async fn settle<T>(
        &self,
        request: &mut Request<'_>,
        mut decide: impl FnMut(&mut Record, &Reading) -> Decided<T>,
    ) -> Result<Settled<T>, StoreError> {
        let mut reading = match request.in_hand.take() {
            Some(reading) => *reading,
            None => self.load(request).await?,
        };
        let (began, mut conflicts, mut lates) = (Instant::now(), 0, 0);
        loop {
            let mut record = reading.record.clone();
            let Decided { value, grants_lease } = decide(&mut record, &reading);
            let asked = reading.asked;
            if record == reading.record {
                return Ok(Settled { value, reading, asked });
            }

            let replicas = if grants_lease { self.replica_acks } else { 0 };
            let (expiry, sent) = (request.lifetime.expiry(&record, reading.now), Instant::now());
            let snapshot = match self.swap(request, &reading, &mut record, expiry, replicas).await?
            {
                Swapped::Written { now, version } => {
                    let (version, expiry, arrived) = (Some(version), Some(expiry), Instant::now());
                    let reading = Reading { record, version, now, asked: sent, arrived, expiry };
                    return Ok(Settled { value, reading, asked });
                }
                Swapped::Conflict(snapshot) => {
                    conflicts += 1;
                    snapshot
                }
                Swapped::Late(snapshot) => {
                    // An answer that took longer was held up by this process.
                    lates += u32::from(sent.elapsed() < request.patience);
                    snapshot
                }
            };
            if lates > FREE_REFUSALS {
                return Err(self.refusal("its clock is ahead of every deadline"));
            }
            if conflicts > FREE_REFUSALS && began.elapsed() > request.patience {
                return Err(self.refusal("other nodes keep changing the record"));
            }
            reading = if request.history {
                self.load(request).await?
            } else {
                Reading::new(request.name, snapshot, false, sent)?
            };
        }
    }

    async fn load(&self, request: &Request<'_>) -> Result<Reading, StoreError> {
        let (asked, load) = (Instant::now(), self.store.load(request.name, request.history));
        let snapshot = self.answer(request.patience, load).await?;
        Reading::new(request.name, snapshot, request.history, asked)
    }

    async fn swap(
        &self,
        request: &mut Request<'_>,
        reading: &Reading,
        record: &mut Record,
        expiry: Expiry,
        replicas: usize,
    ) -> Result<Swapped, StoreError> {
        let version = reading.version.as_deref();
        let swap = Swap {
            name: request.name,
            version,
            deadline: reading.latest(Instant::now() + request.patience),
            changes: &codec::changes(&reading.record, record, version.is_none()),
            // A quick run's release would set what its win has set, which costs the store time.
            expiry: if reading.expiry == Some(expiry) { Expiry::Unchanged } else { expiry },
            replicas,
        };
        request.trace.may_have_written = true;
        let mut answer = self.answer(request.patience, self.store.swap(&swap)).await;
        if let Err(StoreError { cause: Cause::NoAnswer, reason }) = &mut answer
            && replicas > 0
        {
            reason.push_str("; or a replica that `replica_acks` needs did not confirm the write");
        }
        request.trace.may_have_written = match &answer {
            Ok(swapped) => matches!(swapped, Swapped::Written { .. }),
            Err(error) => error.cause.leaves_doubt(),
        };
        answer
    }

    pub async fn answer<T>(
        &self,
        patience: Duration,
        answer: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        within(patience, answer).await.unwrap_or_else(|| {
            let store = self.store.label();
            let reason =
                format!("{store}: timed out waiting {patience:?} for an answer; {SLOW_LINK}");
            Err(StoreError::new(Cause::NoAnswer, reason))
        })
    }

    fn refusal(&self, why: &str) -> StoreError {
        StoreError::new(
            Cause::Unreachable,
            format_args!("{} takes no write: {why}", self.store.label()),
        )
    }
}
