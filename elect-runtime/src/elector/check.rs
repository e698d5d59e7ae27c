//! Shows that elections can work, by making the requests that they make.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::Elector;
use crate::client::Client;
use crate::client::request::{Lane, PATIENCE, Reading, Request};
use crate::client::retry::within;
use crate::error::{Cause, Error, StoreError};
use crate::format::{self, Stored};
use crate::record::Record;
use crate::record::time::micros;
use crate::store::server::{Finding, Level};
use crate::store::{Expiry, Swap, Swapped};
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
            Some(server) => client.answer(PATIENCE, server.trial_names(&prefix)).await?,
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
        let mut findings =
            within(PATIENCE, server.examine(*replica_acks)).await.unwrap_or_default();
        findings.extend(within(PATIENCE, server.missing_rights(self.namespace())).await.flatten());
        findings
    }
}

async fn read(client: &Client, name: &str) -> Result<Reading, StoreError> {
    client.read(&mut Request::new(name, Lane::Operator)).await
}

/// Makes a record, keeps it for ever, and lets it expire.
async fn trial(client: &Client, name: &str) -> Result<(), StoreError> {
    let Reading { mut now, mut version, .. } = read(client, name).await.map_err(|error| {
        let reason = format!("cannot open the connection for renewals: {error}");
        StoreError::new(error.cause, reason)
    })?;
    let changes = &format::changes(&Stored::Nothing, &Record::default(), &Record::default()).0;
    let soon = Expiry::At(now + micros(PATIENCE) * 4);
    for (expiry, replicas) in [(soon, client.replica_acks), (Expiry::Never, 0), (Expiry::At(0), 0)]
    {
        let deadline = now + micros(PATIENCE);
        let swap = Swap { name, version: version.as_deref(), deadline, changes, expiry, replicas };
        let Swapped::Written { now: written, version: new } =
            client.answer(PATIENCE, client.store.swap(&swap)).await?
        else {
            return Err(StoreError::new(
                Cause::Unsupported,
                "the store refused a swap that it must take",
            ));
        };
        (now, version) = (written, Some(new));
    }
    Ok(())
}
