//! Keeps an edited command from running beside its old self, while a new file reaches the hosts one by one.
//!
//! The edit gives the line a new key. So a key that comes as another goes is held back, until no live
//! node has the jobs that this node had before.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::sleep;

use crate::cli::output::complain;
use crate::operator::words::count;
use crate::{Elector, NodeStatus, lock};

#[derive(Default)]
pub(super) struct Rollout {
    keys: Mutex<HashSet<String>>,
    /// For each key that is held back, the roster's digest of the file before it.
    held: Mutex<HashMap<String, String>>,
}

impl Rollout {
    /// The scheduler must still have the file's previous version.
    pub async fn begin(&self, elector: &Elector, keys: HashSet<String>) {
        let before = std::mem::replace(&mut *lock(&self.keys), keys.clone());
        lock(&self.held).retain(|key, _| keys.contains(key));
        if before.is_subset(&keys) || keys.is_subset(&before) {
            return;
        }
        let nodes = loop {
            match elector.nodes().await {
                Ok(nodes) => break nodes,
                // The scheduler reports the outage, and can run neither version meanwhile.
                Err(_) => sleep(Duration::from_secs(1)).await,
            }
        };
        let own = nodes.iter().find(|it| is_own(elector, it)).map(NodeStatus::digest);
        let Some(digest) = own.filter(|digest| has_peer_with(digest, elector, &nodes)) else {
            return;
        };
        let new = keys.difference(&before);
        let lines = count(new.clone().count(), "new line");
        complain(format_args!("{lines} will start when no other host has the previous file"));
        lock(&self.held).extend(new.map(|key| (key.clone(), digest.clone())));
    }

    pub async fn holds_back(&self, elector: &Elector, key: &str) -> bool {
        let Some(digest) = lock(&self.held).get(key).cloned() else { return false };
        let is_over = elector.nodes().await.is_ok_and(|it| !has_peer_with(&digest, elector, &it));
        if is_over {
            lock(&self.held).remove(key);
        }
        !is_over
    }
}

fn is_own(elector: &Elector, node: &NodeStatus) -> bool {
    *node.node() == elector.0.settings.node
}

fn has_peer_with(digest: &str, elector: &Elector, nodes: &[NodeStatus]) -> bool {
    nodes.iter().any(|it| !is_own(elector, it) && it.digest() == digest)
}
