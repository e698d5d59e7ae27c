//! The one loop that drives every store: load, decide, swap what changed, and on a conflict decide again.

mod gate;
pub(crate) mod request;
pub(crate) mod retry;
pub(crate) mod workload;

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::Instant;

use self::gate::{Gate, Speed};
use self::request::{Lane, Reading, Request};
use self::retry::within;
use self::workload::Workload;
use crate::error::{Cause, StoreError};
use crate::format::fields::Fields;
use crate::format::{self, Stored};
use crate::record::{Gap, Record, Writing};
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
    /// Set while a test forces an outage.
    pub is_cut_off: AtomicBool,
    pub workload: Arc<Workload>,
    /// One for each lane.
    gates: [Gate; 4],
}

impl Client {
    pub fn new(store: SharedStore, replica_acks: usize) -> Self {
        let slots = store.server().map_or(DEFAULT_IN_FLIGHT, |server| server.max_in_flight());
        // A call can wait its turn, but all renewals must fit in a third of `ttl`.
        let gates = [slots, slots, slots * 4, slots].map(Gate::new);
        Self {
            store,
            replica_acks,
            is_cut_off: AtomicBool::new(false),
            workload: Arc::default(),
            gates,
        }
    }

    /// Applies `rule` to the record atomically, and gives what it returned with the record as it now
    /// stands. The rule may be called several times.
    pub async fn update<T>(
        &self,
        request: &mut Request<'_>,
        mut rule: impl FnMut(&mut Record, &Reading) -> T,
    ) -> Result<(T, Reading), StoreError> {
        let mut is_first = true;
        loop {
            match self.update_once(request, &mut rule).await {
                Err(error) if is_first && is_worth_repeating(&error, request) => is_first = false,
                answer => return answer,
            }
        }
    }

    pub async fn read(&self, request: &mut Request<'_>) -> Result<Reading, StoreError> {
        Ok(self.update(request, |_, _| ()).await?.1)
    }

    /// A page of the records whose names start with `prefix`.
    pub async fn list(&self, prefix: &str, cursor: Option<&str>) -> Result<Page, StoreError> {
        let list = || async {
            let mut request = Request::new(prefix, Lane::Operator);
            self.connect(&mut request).await?;
            self.answer(request.patience, self.store.list(prefix, cursor)).await
        };
        match list().await {
            Err(error) if !error.cause.is_lasting() => list().await,
            page => page,
        }
    }

    pub async fn connect(&self, request: &mut Request<'_>) -> Result<(), StoreError> {
        if self.is_cut_off.load(Ordering::Relaxed) {
            return Err(StoreError::forced_outage());
        }
        request.is_connecting = true;
        let mut patience = request.patience;
        if request.lane == Lane::Operator {
            patience = patience.max(self.store.connect_timeout());
        }
        let Some(connected) = within(patience, self.store.connect(request.name)).await else {
            let reason = format!("{}: timed out connecting; {SLOW_LINK}", self.store.label());
            return Err(StoreError::new(Cause::Unreachable, reason));
        };
        request.is_connecting = false;
        connected
    }

    async fn update_once<T>(
        &self,
        request: &mut Request<'_>,
        rule: impl FnMut(&mut Record, &Reading) -> T,
    ) -> Result<(T, Reading), StoreError> {
        self.connect(request).await?;
        let turn = self.gates[request.lane as usize].enter(request.patience).await?;
        let is_behind =
            || self.gates[Lane::Background as usize].is_behind() || self.workload.is_full();
        if request.lane == Lane::Call && is_behind() {
            return Err(StoreError::new(Cause::Unreachable, BEHIND));
        }
        let entered = Instant::now();
        let (settled, busy) = self.workload.time(pin!(self.settle(request, rule))).await;
        // A win is a load and a swap, as a renewal is. So wins show the cost before any renewal is due.
        if let Some(busy) = busy.filter(|_| request.may_have_written == Some(Writing::Lease)) {
            self.workload.note_cost(busy);
        }
        match (&settled, request.lane) {
            (Err(error), _) if error.cause != Cause::Record => turn.failed(error),
            (_, Lane::Call) => turn.answered(Speed::of(entered.elapsed(), request.patience)),
            // Holding these back would only cost leases.
            _ => turn.answered(Speed::Quick),
        }
        settled
    }

    async fn settle<T>(
        &self,
        request: &mut Request<'_>,
        mut rule: impl FnMut(&mut Record, &Reading) -> T,
    ) -> Result<(T, Reading), StoreError> {
        let mut reading = match request.in_hand.take() {
            Some(reading) => *reading,
            None => self.load(request).await?,
        };
        let (began, mut conflicts, mut lates) = (Instant::now(), 0, 0);
        loop {
            let mut record = reading.record.clone();
            let value = rule(&mut record, &reading);
            let writing = std::mem::take(&mut record.writing);
            if (writing == Writing::IfChanged && record == reading.record)
                || would_cut_off_old_run(&reading, &record)
            {
                return Ok((value, reading));
            }

            record.written = record.written.max(reading.record.written + 1).max(reading.now);
            if reading.stored == Stored::Nothing {
                record.gap.get_or_insert(Gap { from: 0, until: reading.now });
            }
            let (changes, stored) = format::changes(&reading.stored, &reading.record, &record);
            let (expiry, asked) = (request.lifetime.expiry(&record, reading.now), Instant::now());
            let found = match self.swap(request, &reading, &changes, expiry, writing).await? {
                Swapped::Written { now, version } => {
                    let (version, expiry, arrived) = (Some(version), Some(expiry), Instant::now());
                    let written = Reading {
                        record,
                        stored,
                        version,
                        now,
                        asked,
                        arrived,
                        expiry,
                        decided: reading.asked,
                        ..reading
                    };
                    return Ok((value, written));
                }
                Swapped::Conflict(found) => {
                    conflicts += 1;
                    found
                }
                Swapped::Late(found) => {
                    // An answer that took longer was held up by this process.
                    lates += u32::from(asked.elapsed() < request.patience);
                    found
                }
            };
            if lates > FREE_REFUSALS {
                return Err(self.refusal("its clock is ahead of every deadline"));
            }
            if conflicts > FREE_REFUSALS && began.elapsed() > request.patience {
                return Err(self.refusal("other nodes keep changing the record"));
            }
            reading = if request.history || format::is_format_1(&found.fields) {
                self.load(request).await?
            } else {
                Reading {
                    server: reading.server,
                    ..Reading::new(request.name, found, false, asked)?
                }
            };
        }
    }

    async fn load(&self, request: &mut Request<'_>) -> Result<Reading, StoreError> {
        loop {
            let (asked, load) = (Instant::now(), self.store.load(request.name, request.history));
            let found = self.answer(request.patience, load).await?;
            if request.history || !format::is_format_1(&found.fields) {
                return Reading::new(request.name, found, request.history, asked);
            }
            request.history = true;
        }
    }

    async fn swap(
        &self,
        request: &mut Request<'_>,
        reading: &Reading,
        changes: &Fields,
        expiry: Expiry,
        writing: Writing,
    ) -> Result<Swapped, StoreError> {
        let swap = Swap {
            name: request.name,
            version: reading.version.as_deref(),
            deadline: reading.latest(Instant::now() + request.patience),
            changes,
            // A quick run's release would set what its win has set, which costs the store time.
            expiry: if reading.expiry == Some(expiry) { Expiry::Unchanged } else { expiry },
            replicas: if writing == Writing::Lease { self.replica_acks } else { 0 },
        };
        request.may_have_written = Some(writing);
        let mut answer = self.answer(request.patience, self.store.swap(&swap)).await;
        if let Err(StoreError { cause: Cause::NoAnswer, reason }) = &mut answer
            && swap.replicas > 0
        {
            reason.push_str("; or a replica that `replica_acks` needs did not confirm the write");
        }
        request.may_have_written.take_if(|_| match &answer {
            Ok(swapped) => !matches!(swapped, Swapped::Written { .. }),
            Err(error) => !error.cause.leaves_doubt(),
        });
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

fn is_worth_repeating(error: &StoreError, request: &Request<'_>) -> bool {
    request.lane == Lane::Operator
        && !error.cause.is_lasting()
        && request.may_have_written.is_none()
}

/// Whether a node that writes format 1 is running the job. It could not release a converted record, so
/// its success would look like a crash.
fn would_cut_off_old_run(before: &Reading, after: &Record) -> bool {
    let run = |record: &Record| record.running(before.now).map(|run| run.fence);
    before.stored == Stored::Format1 && run(after).is_some() && run(after) == run(&before.record)
}
