//! What the client is asked to do, and what comes of it.

use std::time::Duration;

use tokio::time::Instant;

use super::reading::Reading;
use crate::record::record::Record;
use crate::record::time::Micros;
use crate::rules::retention;
use crate::store::Expiry;

/// Each has its own queue, so that a burst of calls delays neither a release nor a renewal.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Lane {
    Call,
    /// Releases, and wins that are asked for again. Operators use it too.
    Holder,
    Background,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Lifetime {
    Forever,
    /// This long after the record's last deadline.
    Retention(Duration),
    /// An operator does not know the job's retention.
    Unknown,
}

impl Lifetime {
    pub fn expiry(self, record: &Record, now: Micros) -> Expiry {
        match self {
            _ if !retention::may_expire(record) => Expiry::Never,
            // A late undo must not make a marker last.
            Self::Forever if record.orders.is_forgotten => Expiry::Unchanged,
            Self::Forever => Expiry::Never,
            Self::Retention(span) => Expiry::At(retention::expiry(record, span, now)),
            Self::Unknown => Expiry::Unchanged,
        }
    }
}

/// One try at reading a record, and perhaps changing it.
#[derive(Debug)]
pub(crate) struct Request<'a> {
    pub name: &'a str,
    pub lifetime: Lifetime,
    pub lane: Lane,
    pub patience: Duration,
    /// Whether it waits out the store's `connect_timeout`. A call does that by trying again.
    pub waits_to_connect: bool,
    pub history: bool,
    /// Spares the first load.
    pub in_hand: Option<Box<Reading>>,
    pub trace: Trace,
}

/// How far a request got. It stays true if the request's future is dropped.
#[derive(Debug, Default)]
pub(crate) struct Trace {
    pub is_connecting: bool,
    /// Whether a swap has been written or may yet be.
    pub may_have_written: bool,
}

/// What a rule made of a record.
pub(crate) struct Decided<T> {
    pub value: T,
    /// Whether the write must wait for `replica_acks`.
    pub grants_lease: bool,
}

/// A decision that the store has accepted.
pub(crate) struct Settled<T> {
    pub value: T,
    /// The record as it now stands.
    pub reading: Reading,
    /// When the record that was decided on was asked for. A lease counts from here.
    pub asked: Instant,
}

impl<'a> Request<'a> {
    pub fn new(name: &'a str, lifetime: Lifetime, lane: Lane, patience: Duration) -> Self {
        Self {
            name,
            lifetime,
            lane,
            patience,
            waits_to_connect: false,
            history: false,
            in_hand: None,
            trace: Trace::default(),
        }
    }
}

impl<T> From<T> for Decided<T> {
    fn from(value: T) -> Self {
        Self { value, grants_lease: false }
    }
}
