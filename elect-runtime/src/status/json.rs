//! The JSON of the `elect` command. Scripts rely on it, so it only ever gains fields.

use std::time::{Duration, SystemTime};

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Health, MissedTicks, RunRecord, Status};
use crate::record::node::Node;

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut job = serializer.serialize_struct("Status", 20)?;
        job.serialize_field("key", self.key())?;
        job.serialize_field("state", &self.state().to_string())?;
        job.serialize_field("holder", &self.holder())?;
        job.serialize_field("due_ms", &self.due().map(millis_since_epoch))?;
        job.serialize_field("last_success", &self.last_success())?;
        job.serialize_field("runs", self.runs())?;
        job.serialize_field("error", &self.error().map(ToString::to_string))?;
        job.serialize_field("schedule", &self.schedule())?;
        job.serialize_field("lease_left_ms", &self.lease_left().map(millis))?;
        job.serialize_field("overdue", &self.is_overdue())?;
        job.serialize_field("paused", &self.is_paused())?;
        job.serialize_field("paused_since_ms", &self.paused_since().map(millis_since_epoch))?;
        job.serialize_field("triggered", &self.is_triggered())?;
        job.serialize_field("health", &self.health(Health::DEFAULT_GRACE).to_string())?;
        job.serialize_field("diagnosis", &self.diagnosis(Health::DEFAULT_GRACE))?;
        job.serialize_field("retired", &self.is_retired())?;
        job.serialize_field("missed", self.missed())?;
        let waiting: Vec<_> =
            self.waiting_ticks().iter().copied().map(millis_since_epoch).collect();
        job.serialize_field("waiting_ticks_ms", &waiting)?;
        job.serialize_field("checkpoint", &self.checkpoint())?;
        job.serialize_field("conflicting_schedule", &self.conflicting_schedule())?;
        job.end()
    }
}

impl Serialize for MissedTicks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut ticks = serializer.serialize_struct("MissedTicks", 5)?;
        ticks.serialize_field("first_ms", &millis_since_epoch(self.first()))?;
        ticks.serialize_field("last_ms", &millis_since_epoch(self.last()))?;
        ticks.serialize_field("count", &self.count())?;
        ticks.serialize_field("reason", &self.reason())?;
        ticks.serialize_field("dismissed", &self.is_dismissed())?;
        ticks.end()
    }
}

impl Serialize for RunRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut run = serializer.serialize_struct("RunRecord", 8)?;
        run.serialize_field("node", self.node())?;
        run.serialize_field("fence", &self.fence())?;
        run.serialize_field("started_ms", &millis_since_epoch(self.started()))?;
        run.serialize_field("duration_ms", &millis(self.duration()))?;
        run.serialize_field("ending", &self.ending())?;
        run.serialize_field("tick_ms", &self.tick().map(millis_since_epoch))?;
        run.serialize_field("attempt", &self.attempt())?;
        run.serialize_field("error", &self.error())?;
        run.end()
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut node = serializer.serialize_struct("Node", 2)?;
        node.serialize_field("name", self.name())?;
        node.serialize_field("id", self.id())?;
        node.end()
    }
}

fn millis_since_epoch(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, millis)
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
