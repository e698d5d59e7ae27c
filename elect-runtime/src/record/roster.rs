//! The schedulers that are alive. The roster says who asks first, and never who runs.

use serde::{Deserialize, Serialize};

use super::node::{self, Node};
use super::time::{Micros, as_date};

/// One scheduler, as of its latest renewal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Member {
    #[serde(with = "node::as_text")]
    pub node: Node,
    /// Random, as one node may have several schedulers.
    pub seat: u32,
    pub release: String,
    /// With no renewal by then, the scheduler counts as gone.
    #[serde(with = "as_date")]
    pub until: Micros,
    /// The bell's count at that renewal.
    pub heard: u64,
    pub lists: Vec<Share>,
}

/// A scheduler's part in one list. Its `job`s count as a list too.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Share {
    /// The function that is called for the items.
    pub name: String,
    /// Nodes with one digest have the same jobs. For a while after a change, the last list's follows.
    pub digests: Vec<u64>,
    pub entries: usize,
    pub busy: usize,
    /// Whether other nodes should take the work that this one would be asked to do.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_behind: bool,
    /// If every slot is taken, the keys of the oldest runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub in_the_way: Vec<String>,
}
