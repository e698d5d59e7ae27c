//! What keeps a run that is due from starting: another job, or a limit.

use serde::{Deserialize, Serialize};

use super::node::{self, Node};
use super::time::{Micros, as_date, is_default};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Waiting {
    #[serde(with = "as_date")]
    pub since: Micros,
    #[serde(default, with = "as_date", skip_serializing_if = "is_default")]
    pub tick: Option<Micros>,
    #[serde(rename = "for")]
    pub obstacle: Obstacle,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Obstacle {
    /// The key of a job in `after`.
    Job(String),
    /// The name of a limit.
    Permit(String),
}

/// One node's part in a limit, whose record is no job's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stake {
    #[serde(with = "node::as_text")]
    pub node: Node,
    /// Random, as a node has a stake for each `ttl` and number that its jobs give the limit.
    pub seat: u64,
    pub permits: u32,
    /// Since when it has wanted more, and got none.
    #[serde(default, with = "as_date", skip_serializing_if = "is_default")]
    pub wants_since: Option<Micros>,
    #[serde(with = "as_date")]
    pub until: Micros,
}

/// The key of a limit's record. It has a space, which no job's key can have.
pub(crate) fn key_of_limit(name: &str) -> String {
    format!("limit {name}")
}
