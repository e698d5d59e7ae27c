use std::sync::{Arc, OnceLock};
use std::time::Duration;

use elect_grammar::Options;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::request::{Lane, Lifetime, Request};
use super::slots::Slot;
use crate::record::caller::Caller;
use crate::record::kind;
use crate::record::node::Node;
use crate::telemetry::Subject;
use crate::timing::pace::Wake;
use crate::timing::retry;

/// One call of a job, from its election to its release.
#[derive(Clone)]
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
    /// `Some` if a `Scheduler` makes the call.
    pub slot: Option<Arc<Slot>>,
    /// When the job is next due, if a `Scheduler` has run it and released it as a success.
    pub due_after_success: OnceLock<Wake>,
    /// Shutdown waits for every call, and so for the background work that holds one.
    pub _awaited: TaskTrackerToken,
}

impl Call {
    pub fn key(&self) -> &str {
        &self.name[self.name.len() - self.key_length..]
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject { key: self.key(), label: self.label, node: &self.node }
    }

    pub fn request(&self, lane: Lane) -> Request<'_> {
        let retention = self.retention.filter(|_| !kind::waits_for_success(&self.options));
        let lifetime = retention.map_or(Lifetime::Forever, Lifetime::Retention);
        Request::new(&self.name, lifetime, lane, retry::patience(&self.options))
    }
}
