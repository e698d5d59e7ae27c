//! The roster as people see it, and what it adds to a job's status.

use std::time::SystemTime;

use super::Status;
use crate::record::node::Node;
use crate::record::plan::Change;
use crate::record::roster::Member;
use crate::record::time::system_time;

/// How many nodes a diagnosis names.
const NAMED: usize = 3;

/// A [`Scheduler`](crate::Scheduler) that is alive, from [`Elector::nodes`](crate::Elector::nodes).
#[derive(Debug, Clone)]
pub struct NodeStatus(pub(crate) Member);

impl NodeStatus {
    /// The node that it runs on.
    pub fn node(&self) -> &Node {
        &self.0.node
    }

    /// Its version of this crate.
    pub fn release(&self) -> &str {
        &self.0.release
    }

    /// How many jobs and items it has.
    pub fn entries(&self) -> usize {
        self.0.lists.iter().fold(0, |sum, list| sum.saturating_add(list.entries))
    }

    /// How many of them it was working on.
    pub fn busy(&self) -> usize {
        self.0.lists.iter().fold(0, |sum, list| sum.saturating_add(list.busy))
    }

    /// Whether it has asked other nodes to take its work, as its slots are all taken or its calls fail.
    pub fn is_behind(&self) -> bool {
        self.0.lists.iter().any(|list| list.is_behind)
    }

    /// A short text that is equal on the nodes that have the same jobs.
    pub fn digest(&self) -> String {
        let digests = self.0.lists.iter().filter_map(|list| list.digests.first());
        format!("{:08x}", digests.fold(0_u64, |sum, digest| sum.wrapping_add(*digest)) >> 32)
    }

    /// When it counts as gone, unless it has renewed its place.
    pub fn alive_until(&self) -> SystemTime {
        system_time(self.0.until)
    }
}

impl Status {
    /// Whether the roster could change what is said of this job.
    pub(crate) fn depends_on_nodes(&self) -> bool {
        let record = self.record();
        let mut changes = record.change.iter().chain(&record.runner_change);
        let is_waiting = self.outlook.due.is_some_and(|due| due < self.outlook.now)
            && self.lease_left().is_none();
        record.has_scheduler
            && (is_waiting
                || changes.any(|it| it.conflict_since.is_some() && it.is_recent(self.outlook.now)))
    }

    pub(crate) fn take_account_of(&mut self, nodes: &[NodeStatus]) {
        let record = &mut self.outlook.record;
        let is_gone = |id: &String| nodes.iter().all(|it| it.node().id() != id);
        let is_over = |it: &&mut Box<Change>| it.nodes.iter().flatten().any(is_gone);
        for change in record.change.iter_mut().chain(&mut record.runner_change).filter(is_over) {
            change.conflict_since = None;
        }
        let lists =
            nodes.iter().flat_map(|it| it.0.lists.iter().map(move |list| (it.node(), list)));
        let lists = lists.filter(|(_, list)| list.name == record.runner);
        if lists.clone().all(|(_, list)| !list.in_the_way.is_empty()) {
            let named = lists
                .take(NAMED)
                .map(|(node, list)| format!("`{}` on {node}", list.in_the_way.join("`, `")));
            self.outlook.in_the_way = named.collect();
        }
    }
}
