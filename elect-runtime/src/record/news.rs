//! The news: one record in each namespace with what `elect serve` has told, and has yet to tell. So
//! several servers send one message between them. `cli/serve/notify/rule.rs` keeps it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::time::{Micros, as_date, is_default};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct News {
    /// The jobs that have a fault, or have changed lately. The empty key stands for the whole store.
    pub jobs: BTreeMap<String, Followed>,
    /// The end of the last reading that showed a change.
    #[serde(with = "as_date")]
    pub read_until: Micros,
    /// The changes that no server is sending.
    pub unsent: Bulletin,
    /// When the first of those was seen.
    #[serde(with = "as_date")]
    pub unsent_since: Micros,
    /// The changes that a server is sending, or has failed to.
    pub sending: Bulletin,
    /// Until then no server starts to send.
    #[serde(with = "as_date")]
    pub busy_until: Micros,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Followed {
    /// Its health, or nothing if that is no fault.
    #[serde(skip_serializing_if = "is_default")]
    pub fault: String,
    /// When it last changed, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub changed: Vec<Micros>,
}

/// What one message tells.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Bulletin {
    /// The first few.
    pub changes: Vec<HealthChange>,
    pub count: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HealthChange {
    pub key: Option<String>,
    pub health: String,
    pub diagnosis: String,
}
