//! Shows that elections can work, by making the requests that they make.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::handle::Elector;
use super::operate::{is_worth_repeating, request};
use crate::call::client::Client;
use crate::call::patience::within;
use crate::call::reading::Reading;
use crate::error::{Cause, Error, StoreError};
use crate::format::fields::FORMAT;
use crate::record::time::micros;
use crate::store::server::{Finding, Level};
use crate::store::{Expiry, Fields, Swap, Swapped};
use crate::telemetry;

/// No election waits longer for an answer, whatever its `ttl`.
pub(crate) const TOO_SLOW: Duration = Duration::from_secs(1);
const LATENCY_SAMPLES: usize = 3;

impl Elector {
    /// Shows that elections can work, so that a bad set-up fails at start and not at 02:00.
    /// It leaves nothing in the store, and logs a warning for each setting that can lose a win.
    ///
    /// # Errors
    ///
    /// [`Error::Store`] if the store is out of reach or too slow, refuses the login, a command, a write or the
    /// connection for renewals, or has fewer replicas than [`replica_acks`](crate::Builder::replica_acks).
    pub async fn check(&self) -> Result<(), Error> {
        self.try_requests().await?;
        let round_trip = self.round_trip().await?;
        if round_trip >= TOO_SLOW {
            let store = self.0.client.store.label();
            let reason = format!(
                "{store}: a round trip takes {round_trip:.1?}, and an election waits {TOO_SLOW:?} at most"
            );
            return Err(StoreError::new(Cause::NoAnswer, reason).into());
        }
        for finding in self.examine().await.iter().filter(|finding| finding.level == Level::Risk) {
            telemetry::warning(format_args!("{}", finding.message));
        }
        Ok(())
    }

    /// Reads from this runtime, and writes from the one that renews leases.
    pub(crate) async fn try_requests(&self) -> Result<(), StoreError> {
        let (client, prefix) = (self.0.client.clone(), self.unused_name());
        read(&client, &prefix).await?;
        let names = match client.store.server() {
            Some(server) => {
                client.answer(request("").patience, server.trial_names(&prefix)).await?
            }
            None => vec![prefix],
        };
        try_join_all(names.iter().map(|name| read(&client, name))).await?;

        let (sender, receiver) = oneshot::channel();
        // Every trial goes on to its end, where it removes its record, whatever becomes of the caller.
        self.0.executor.spawn(Box::pin(async move {
            let trials = join_all(names.iter().map(|name| trial(&client, name))).await;
            _ = sender.send(trials.into_iter().collect());
        }));
        let stopped = |_| Err(StoreError::new(Cause::Other, "the task for renewals has stopped"));
        receiver.await.unwrap_or_else(stopped)
    }

    /// The time of the quickest of a few reads, as this process may hold any of them up.
    pub(crate) async fn round_trip(&self) -> Result<Duration, StoreError> {
        let (name, mut quickest) = (self.unused_name(), Duration::MAX);
        for _ in 0..LATENCY_SAMPLES {
            let asked = Instant::now();
            read(&self.0.client, &name).await?;
            quickest = quickest.min(asked.elapsed());
        }
        Ok(quickest)
    }

    fn unused_name(&self) -> String {
        self.0.name(&format!("check:{}:", uuid::Uuid::new_v4()))
    }

    pub(crate) async fn examine(&self) -> Vec<Finding> {
        let Client { store, replica_acks, .. } = &*self.0.client;
        let Some(server) = store.server() else { return Vec::new() };
        within(request("").patience, server.examine(*replica_acks)).await.unwrap_or_default()
    }
}

/// Tries twice, as an idle connection may have gone stale.
async fn read(client: &Client, name: &str) -> Result<Reading, StoreError> {
    let mut request = request(name);
    let mut read = client.read(&mut request).await;
    if is_worth_repeating(&read, &request) {
        read = client.read(&mut request).await;
    }
    read
}

/// Makes a record, keeps it for ever, and lets it expire.
async fn trial(client: &Client, name: &str) -> Result<(), StoreError> {
    let patience = request(name).patience;
    let Reading { mut now, mut version, .. } = read(client, name).await.map_err(|error| {
        let reason = format!("cannot open the connection for renewals: {error}");
        StoreError::new(error.cause, reason)
    })?;
    let steps = [
        (Expiry::At(now + micros(patience) * 4), client.replica_acks),
        (Expiry::Never, 0),
        (Expiry::At(0), 0),
    ];
    for (step, (expiry, replicas)) in steps.into_iter().enumerate() {
        let changes =
            Fields::from_iter([(FORMAT, "1".to_owned()), ("stamp", (step + 1).to_string())]);
        let deadline = now + micros(patience);
        let swap = Swap {
            name,
            version: version.as_deref(),
            deadline,
            changes: &changes,
            expiry,
            replicas,
        };
        match client.answer(patience, client.store.swap(&swap)).await? {
            Swapped::Written { now: written, version: new } => {
                (now, version) = (written, Some(new));
            }
            _ => {
                return Err(StoreError::new(
                    Cause::Unsupported,
                    "the store refused a swap that it must take",
                ));
            }
        }
    }
    Ok(())
}
