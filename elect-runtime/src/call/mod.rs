//! One call of a job. `campaign` asks the store until the call has won or lost, and `execution` runs a
//! winner's body and releases its lease.

mod after;
pub(crate) mod campaign;
mod cleanup;
mod course;
pub(crate) mod engine;
pub(crate) mod execution;
pub(crate) mod executor;
mod failover;
pub(crate) mod lease;
pub(crate) mod memory;
pub(crate) mod pass;
mod permits;
mod renewal;
pub(crate) mod rig;
pub(crate) mod run;
pub(crate) mod slots;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use elect_grammar::Options;
use tokio_util::task::task_tracker::TaskTrackerToken;

use self::slots::Slot;
use crate::client::request::{Lane, Lifetime, Request, Wake};
use crate::record::node::Node;
use crate::rules::claim::Caller;
use crate::rules::ttl;
use crate::telemetry::Subject;

pub(crate) struct Call {
    pub node: Node,
    pub number: u64,
    /// The record's name, which ends with the key.
    pub name: String,
    pub key_length: usize,
    /// `None` for a literal key.
    pub retention: Option<Duration>,
    pub options: Options,
    pub caller: Caller,
    pub label: &'static str,
    /// What the call leaves to others while it waits, if its caller bounds the calls at work.
    pub slot: Option<Arc<Slot>>,
    /// The function or program that makes the call, if that is known.
    pub runner: Option<Cow<'static, str>>,
    /// Shutdown waits for every call, and so for the background work that holds one.
    pub _awaited: TaskTrackerToken,
}

/// When a job should be called again. With neither time, only an order can make it due.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ComeBack {
    /// When a run may be due.
    pub due: Option<Wake>,
    /// When to look for what no time foretells, such as the end of another node's run.
    pub look: Option<Wake>,
}

impl Call {
    pub fn key(&self) -> &str {
        &self.name[self.name.len() - self.key_length..]
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject { key: self.key(), label: self.label, node: &self.node }
    }

    pub fn request(&self, lane: Lane) -> Request<'_> {
        // If the record of a `once` job expired, the job would run again.
        let retention = self.retention.filter(|_| !self.options.is_once());
        Request {
            lifetime: retention.map_or(Lifetime::Forever, Lifetime::Retention),
            patience: ttl::request_timeout(self.options.ttl),
            ..Request::new(&self.name, lane)
        }
    }
}
