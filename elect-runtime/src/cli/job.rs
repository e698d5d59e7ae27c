//! A job as the commands report it. These fields are the JSON output, which scripts rely on.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::rules::protocol::{Micros, State};
use crate::rules::record::Record;
use crate::{Ending, Error, RunRecord, Status};

#[derive(Default, Serialize)]
pub(super) struct Job {
    pub key: String,
    pub state: &'static str,
    pub holder: Option<Node>,
    pub due_ms: Option<u64>,
    pub last_success: Option<Run>,
    pub runs: Vec<Run>,
    pub error: Option<String>,
    /// The store's time, from which ages are counted.
    #[serde(skip)]
    pub now_ms: u64,
}

#[derive(Serialize)]
pub(super) struct Run {
    pub node: Node,
    pub fence: u64,
    pub started_ms: u64,
    pub duration_ms: u64,
    pub ending: Option<&'static str>,
}

#[derive(Serialize)]
pub(super) struct Node {
    pub name: String,
    pub id: String,
}

impl Job {
    pub fn new(key: &str, record: &Record, now: Micros) -> Self {
        let status = Status::new(record, now);
        Self {
            key: key.to_owned(),
            state: state(record, now),
            holder: status.holder().map(Node::from),
            due_ms: status.due().map(millis_since_epoch),
            last_success: status.last_success().map(Run::from),
            runs: status.runs().iter().map(Run::from).collect(),
            error: None,
            now_ms: now / 1000,
        }
    }

    pub fn unreadable(key: &str, error: &Error) -> Self {
        Self {
            key: key.to_owned(),
            state: "unreadable",
            error: Some(error.to_string()),
            ..Self::default()
        }
    }

    /// How long ago `run` started, in milliseconds.
    pub fn age(&self, run: &Run) -> u64 {
        self.now_ms.saturating_sub(run.started_ms)
    }
}

fn state(record: &Record, now: Micros) -> &'static str {
    match &record.win {
        Some(win) if win.lease > now && win.state == State::Running => "running",
        Some(win) if win.lease > now && win.state == State::Revoked => "releasing",
        _ if record.hold > now => "on_hold",
        Some(win) if win.term > now => "term_open",
        _ => "idle",
    }
}

impl From<&RunRecord> for Run {
    fn from(run: &RunRecord) -> Self {
        Self {
            node: run.node().into(),
            fence: run.fence(),
            started_ms: millis_since_epoch(run.started()),
            duration_ms: millis(run.duration()),
            ending: run.ending().map(Ending::label),
        }
    }
}

impl From<&crate::Node> for Node {
    fn from(node: &crate::Node) -> Self {
        Self { name: node.name().to_owned(), id: node.id().to_owned() }
    }
}

fn millis_since_epoch(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, millis)
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
