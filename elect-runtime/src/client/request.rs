//! What the client is asked to do, and the record that it gives back.

use std::time::Duration;

use tokio::time::Instant;

use crate::error::StoreError;
use crate::format::{self, Stored};
use crate::record::time::{Micros, YEAR, micros};
use crate::record::{Record, Writing};
use crate::rules::recover;
use crate::store::server::ServerState;
use crate::store::{Expiry, Snapshot};

/// How long a request waits for its answer, if no job's `ttl` says.
pub(crate) const PATIENCE: Duration = Duration::from_secs(3);

/// Each has its own queue, so that a burst of calls delays neither a release nor a renewal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    Call,
    /// Releases, and wins that are asked for again.
    Holder,
    Background,
    /// These requests have no retries of their own. So the client waits out the store's
    /// `connect_timeout` for them, and tries twice, as an idle connection may have gone stale.
    Operator,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Lifetime {
    Forever,
    /// This long after the record's last deadline.
    Retention(Duration),
    /// An operator does not know the job's retention.
    Unknown,
    /// The same, but a record that no call of its own job has touched lasts this long.
    UnknownUnlessBlank(Duration),
}

/// One try at reading a record, and perhaps changing it.
#[derive(Debug)]
pub(crate) struct Request<'a> {
    pub name: &'a str,
    pub lifetime: Lifetime,
    pub lane: Lane,
    pub patience: Duration,
    pub history: bool,
    /// Spares the first load.
    pub in_hand: Option<Box<Reading>>,
    // These two say how far the request got, even if its future is dropped.
    pub is_connecting: bool,
    /// The swap that has been written, or may yet be.
    pub may_have_written: Option<Writing>,
}

/// A record as the store has it. The store's clock read `now` at some moment between `asked` and
/// `arrived`, which is all that ties it to this node's.
#[derive(Debug)]
pub(crate) struct Reading {
    /// Boxed, as a reading is passed through many futures.
    pub record: Box<Record>,
    pub stored: Stored,
    pub version: Option<String>,
    pub now: Micros,
    pub asked: Instant,
    pub arrived: Instant,
    /// When the record that the last rule saw was asked for. A lease counts from here.
    pub decided: Instant,
    /// Known only if this node's own swap gave the reading.
    pub expiry: Option<Expiry>,
    /// As of the last load. Boxed, as the record is.
    pub server: Box<ServerState>,
}

/// When to call again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Wake {
    pub at: Instant,
    /// The same moment on the store's clock, if it came from there.
    pub store_time: Option<Micros>,
}

impl Lifetime {
    pub fn expiry(self, record: &Record, now: Micros) -> Expiry {
        match self {
            // If a paused record expired, the job would start again by itself.
            _ if record.orders.paused.is_some() => Expiry::Never,
            // If a tenant's record expired while its fleet was down, no job would be late.
            _ if record.has_scheduler && record.orders.retired.is_none() => Expiry::Never,
            Self::Retention(span) => Expiry::At(recover::expiry(record, micros(span), now)),
            Self::UnknownUnlessBlank(span) if record.is_blank() => Expiry::At(now + micros(span)),
            // A late undo must not make the marker of a forgotten job last.
            Self::Forever if !record.orders.is_forgotten => Expiry::Never,
            _ => Expiry::Unchanged,
        }
    }
}

impl<'a> Request<'a> {
    pub fn new(name: &'a str, lane: Lane) -> Self {
        Self {
            name,
            lifetime: Lifetime::Unknown,
            lane,
            patience: PATIENCE,
            history: false,
            in_hand: None,
            is_connecting: false,
            may_have_written: None,
        }
    }
}

impl Reading {
    pub fn new(
        name: &str,
        found: Snapshot,
        history: bool,
        asked: Instant,
    ) -> Result<Self, StoreError> {
        let Snapshot { now, version, fields, server } = found;
        let (record, stored) = match version {
            None => (Record::default(), Stored::Nothing),
            Some(_) => format::read(&fields, history).map_err(|error| {
                StoreError::new(
                    error.cause,
                    format_args!("{error} (key `{}`)", name.escape_debug()),
                )
            })?,
        };
        let (mut record, arrived) = (Box::new(record), Instant::now());
        // Format 1 does not say when it was written, and must not look like a record that was rolled back.
        record.written = if stored == Stored::Format1 { now } else { record.written };
        Ok(Self {
            record,
            stored,
            version,
            now,
            asked,
            arrived,
            decided: asked,
            expiry: None,
            server: Box::new(server),
        })
    }

    /// The earliest that the store's clock can read at `moment`.
    pub fn earliest(&self, moment: Instant) -> Micros {
        shifted(self.now, self.arrived, moment)
    }

    /// The latest that the store's clock can read at `moment`.
    pub fn latest(&self, moment: Instant) -> Micros {
        shifted(self.now, self.asked, moment)
    }

    /// A moment by which the store's clock has reached `time`.
    pub fn wake(&self, time: Micros) -> Wake {
        let wait = Duration::from_micros(time.saturating_sub(self.now).min(YEAR));
        Wake { at: self.arrived + wait, store_time: Some(time) }
    }
}

/// What a clock that reads `time` at `from` reads at `to`.
pub(crate) fn shifted(time: Micros, from: Instant, to: Instant) -> Micros {
    // One of the two differences is zero.
    (time + micros(to - from)).saturating_sub(micros(from - to))
}

impl From<Instant> for Wake {
    fn from(at: Instant) -> Self {
        Self { at, store_time: None }
    }
}
