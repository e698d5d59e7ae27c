//! What a call does so that a restart or a failover of Redis cannot overlap two runs.

use std::time::Duration;

use super::Call;
use super::engine::Engine;
use super::memory::Warning;
use crate::client::request::Reading;
use crate::client::retry::within;
use crate::record::time::{Micros, micros};
use crate::rules::{new_server, ttl};

/// A wait for replicas is logged once it has lasted this long.
const SLOW: Duration = Duration::from_secs(2);

/// When the server last may have lost a lease. A given `replica_acks` takes charge of failovers.
pub(super) fn server_since(engine: &Engine, reading: &Reading) -> Option<Micros> {
    let promoted = reading.server.promoted.filter(|_| engine.settings.replica_acks.is_none());
    reading.server.started.max(promoted)
}

pub(super) fn explain_hold(engine: &Engine, call: &Call, reading: &Reading) {
    let (since, now) = (server_since(engine, reading), reading.now);
    if let Some(until) = new_server::held_until(since, micros(call.options.ttl), now)
        && engine.memory().may_warn(call.label, Warning::NewServer)
    {
        let event = if since == reading.server.started {
            "has just started with no append-only file"
        } else {
            "has taken over from another primary"
        };
        call.subject().warn(format_args!(
            "is held for {:.1?}, as {} {event}, and may have forgotten a run in progress",
            Duration::from_micros(until - now),
            engine.client.store.label()
        ));
    }
}

/// A win on its way to the replicas that are online.
#[derive(Default)]
pub(super) struct Replication {
    fence: u64,
    /// When the win was first seen in the store.
    written: Micros,
    /// A place in the primary's stream that lies after the win.
    target: Option<u64>,
    is_confirmed: bool,
}

impl Replication {
    /// Whether the win in `reading` may start. If not, the call asks again, which renews the win.
    pub async fn is_done(&mut self, engine: &Engine, call: &Call, reading: &Reading) -> bool {
        let awaited = reading.server.replicas.filter(|_| engine.settings.replica_acks.is_none());
        let Some(replicas) = awaited else { return true };
        if self.fence != reading.record.fence {
            *self = Self { fence: reading.record.fence, written: reading.now, ..Self::default() };
        }
        // A replica that always lags by seconds never has the latest renewal, but does reach the win.
        if replicas.as_of > self.written {
            let target = self.target.map_or(replicas.written, |it| it.min(replicas.written));
            self.is_confirmed |= replicas.confirmed >= *self.target.insert(target);
        }
        if !self.is_confirmed
            && let (Some(server), Some(version)) = (engine.client.store.server(), &reading.version)
        {
            let confirm = server.confirm(&call.name, version, replicas.online);
            let patience = ttl::request_timeout(call.options.ttl);
            self.is_confirmed = Box::pin(within(patience, confirm)).await == Some(true);
        }
        let is_slow = !self.is_confirmed && reading.now > self.written + micros(SLOW);
        if is_slow && engine.memory().may_warn(call.label, Warning::Replicas) {
            call.subject().warn(format_args!(
                "has won, and waits until the replicas of {} have the win or are dropped",
                engine.client.store.label()
            ));
        }
        self.is_confirmed
    }
}
