//! The background task that keeps a run's lease and watches its `timeout`.

use std::sync::{Arc, Mutex};

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};

use super::Call;
use super::engine::Engine;
use super::executor::Postponed;
use super::lease;
use super::run::Run;
use crate::client::Client;
use crate::client::request::{Lane, Reading};
use crate::error::StoreError;
use crate::rules::holder::{self, Renewal};
use crate::{lock, telemetry};

/// A silent store fails a request before the lease ends. With no failure, the time went elsewhere.
const TOO_LATE: &str = "it was not renewed in time: this process was paused, its machine slept, or it has more runs than \
    it can renew, or the store is slow";

/// A record in hand spares the release a load, but takes a third of a run's memory. So only this many
/// runs at once keep one.
const MOST_IN_HAND: usize = 128;

/// Dropping this stops the task.
pub(super) struct Renewer {
    task: Arc<Keeper>,
    _postponed: Option<Postponed>,
}

struct Keeper {
    client: Arc<Client>,
    call: Arc<Call>,
    run: Run,
    /// The record as the win left it, until the first renewal outdates that.
    in_hand: Mutex<Option<Box<Reading>>>,
    stop: Notify,
}

impl Renewer {
    pub fn start(engine: &Engine, call: &Arc<Call>, run: &Run, reading: Box<Reading>) -> Self {
        let first_renewal = run.course().lease.next_step();
        let idle_until = first_renewal.min(run.course().times_out.unwrap_or(first_renewal));
        let task = Arc::new(Keeper {
            client: engine.client.clone(),
            call: call.clone(),
            run: run.clone(),
            in_hand: Mutex::new(
                Some(reading).filter(|_| engine.client.workload.runs() < MOST_IN_HAND),
            ),
            stop: Notify::new(),
        });
        let postponed = engine.executor.spawn_idle(idle_until, Box::pin(task.clone().tend()));
        Self { task, _postponed: postponed }
    }

    pub fn take_reading(&self) -> Option<Box<Reading>> {
        lock(&self.task.in_hand).take()
    }
}

impl Drop for Renewer {
    fn drop(&mut self) {
        self.task.stop.notify_one();
    }
}

impl Keeper {
    async fn tend(self: Arc<Self>) {
        // A timed-out body may be blocking its thread, so it keeps its lease until it is dropped.
        let both = async { tokio::join!(self.keep_lease(), self.enforce_timeout()) };
        tokio::select! {
            biased;
            () = self.stop.notified() => {}
            _ = both => {}
        }
    }

    async fn keep_lease(&self) {
        let (run, fence) = (&self.run, self.run.fence());
        let mut last_error = None;
        let reason = loop {
            let next_step = run.course().lease.next_step();
            sleep_until(next_step).await;
            let Some(time_left) = run.course().lease.time_left(Instant::now()) else {
                break last_error.unwrap_or_else(|| TOO_LATE.to_owned());
            };
            let slept = lease::slept();
            // Boxed, so that a run takes no room for its requests while it waits.
            match Box::pin(timeout(time_left, self.renew())).await {
                Ok(Ok((Renewal::Granted, asked))) => {
                    run.course().lease.renewed(asked, slept, Instant::now());
                    last_error = None;
                }
                Ok(Ok((Renewal::Revoked, _))) => {
                    run.course().revoke();
                    break "an operator released it".to_owned();
                }
                // Its own release may have come first.
                Ok(Ok((Renewal::Replaced, _))) if run.course().body_has_stopped => return,
                Ok(Ok((Renewal::Replaced, _))) => {
                    break "a later run has taken its place".to_owned();
                }
                Ok(Err(StoreError { reason, .. })) => {
                    run.course().lease.renewal_failed(Instant::now());
                    last_error = Some(reason.clone());
                    let call = self.call.clone();
                    telemetry::emit(move || call.subject().renewal_failed(fence, &reason));
                }
                Err(_lease_ran_out) => {}
            }
        };
        run.lose_lease();
        let call = self.call.clone();
        telemetry::emit(move || call.subject().lease_lost(fence, &reason));
    }

    async fn renew(&self) -> Result<(Renewal, Instant), StoreError> {
        *lock(&self.in_hand) = None;
        let renew = |record: &mut _, at: &Reading| {
            holder::renew(record, self.run.held(), self.run.latest_checkpoint().as_deref(), at.now)
        };
        let (renewal, reading) =
            self.client.update(&mut self.call.request(Lane::Background), renew).await?;
        Ok((renewal, reading.decided))
    }

    async fn enforce_timeout(&self) {
        let times_out = self.run.course().times_out;
        if let Some(limit) = times_out {
            sleep_until(limit).await;
            self.run.ending();
        }
    }
}
