//! The JSON of the `elect` command. Scripts rely on it, so it only ever gains fields.

use std::time::{Duration, SystemTime};

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Health, MissedTicks, NodeStatus, RunRecord, Status};
use crate::record::node::Node;

macro_rules! objects {
    ($($it:ident: $type:ty { $($name:ident: $value:expr,)+ })+) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let ($it, length) = (self, [$(stringify!($name)),+].len());
                let mut object = serializer.serialize_struct(stringify!($type), length)?;
                $(object.serialize_field(stringify!($name), &$value)?;)+
                object.end()
            }
        }
    )+};
}

objects! {
    job: Status {
        key: job.key(),
        state: job.state(),
        holder: job.holder(),
        due_ms: job.due().map(since_epoch),
        last_success: job.last_success(),
        runs: job.runs(),
        error: job.error().map(ToString::to_string),
        schedule: job.schedule(),
        lease_left_ms: job.lease_left().map(millis),
        overdue: job.is_overdue(),
        paused: job.is_paused(),
        paused_since_ms: job.paused_since().map(since_epoch),
        triggered: job.is_triggered(),
        health: job.health(Health::DEFAULT_GRACE),
        diagnosis: job.diagnosis(Health::DEFAULT_GRACE),
        retired: job.is_retired(),
        missed: job.missed(),
        waiting_ticks_ms: job.waiting_ticks().iter().copied().map(since_epoch).collect::<Vec<_>>(),
        checkpoint: job.checkpoint(),
        conflicting_schedule: job.conflicting_schedule(),
    }
    it: NodeStatus {
        node: it.node(),
        release: it.release(),
        entries: it.entries(),
        busy: it.busy(),
        behind: it.is_behind(),
        digest: it.digest(),
        alive_until_ms: since_epoch(it.alive_until()),
    }
    ticks: MissedTicks {
        first_ms: since_epoch(ticks.first()),
        last_ms: since_epoch(ticks.last()),
        count: ticks.count(),
        reason: ticks.reason(),
        dismissed: ticks.is_dismissed(),
    }
    run: RunRecord {
        node: run.node(),
        fence: run.fence(),
        started_ms: since_epoch(run.started()),
        duration_ms: millis(run.duration()),
        ending: run.ending(),
        tick_ms: run.tick().map(since_epoch),
        attempt: run.attempt(),
        error: run.error(),
        output: run.output(),
    }
    node: Node { name: node.name(), id: node.id(), }
}

fn since_epoch(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, millis)
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
