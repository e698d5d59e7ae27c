//! Reads the time and a record in one round trip, with no script.

use redis::{Cmd, Pipeline, Value};

use super::connection::{Connection, KeyRequest};
use super::errors::{self, Setback};
use super::record;
use crate::format::fields::{HEAD, HEAD_1, NOTES_1, RING, SUCCESS, SUCCESS_NOTE_1};
use crate::store::contract::Snapshot;

pub(super) struct Load<'a> {
    pub name: &'a str,
    pub depth: Depth,
}

/// How much of the record to read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    Head,
    Summary,
    History,
}

impl Depth {
    /// A record in format 1 shows only its `v` at the first depth, and is then loaded with its history.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let format_1 = HEAD_1.into_iter().filter(|name| !HEAD.contains(name));
        let summary = (self != Self::Head).then(|| format_1.chain([SUCCESS, SUCCESS_NOTE_1]));
        let rings = (self == Self::History).then(|| RING.iter().chain(&*NOTES_1));
        let rings = rings.into_iter().flatten().map(String::as_str);
        HEAD.into_iter().chain([record::VERSION]).chain(summary.into_iter().flatten()).chain(rings)
    }
}

impl KeyRequest for Load<'_> {
    type Answer = Snapshot;
    const WRITES: bool = false;

    fn key(&self) -> &str {
        self.name
    }

    async fn send(&self, connection: &Connection, is_asking: bool) -> Result<Snapshot, Setback> {
        let replies = connection.send(&self.commands(is_asking)).await?;
        let mut replies = replies.into_iter().filter(|reply| *reply != Value::Okay);
        let mut next = || replies.next().unwrap_or(Value::Nil);
        let (seconds, micros): (u64, u64) = errors::parse(next())?;
        let now = seconds.saturating_mul(1_000_000).saturating_add(micros);
        let (values, exists) = if self.depth == Depth::Head {
            (next(), false)
        } else {
            let (before, values, after) = (next(), next(), next());
            (values, before == Value::Int(1) && after == Value::Int(1))
        };
        Ok(record::snapshot(now, self.depth.names(), values, exists)?)
    }
}

impl Load<'_> {
    fn commands(&self, is_asking: bool) -> Pipeline {
        let mut read = Cmd::with_capacity(2 + HEAD.len(), self.name.len() + 128);
        read.arg("HMGET").arg(self.name);
        for name in self.depth.names() {
            read.arg(name);
        }
        let mut commands = Pipeline::with_capacity(2);
        commands.cmd("TIME");
        let mut add = |command| {
            if is_asking {
                commands.cmd("ASKING");
            }
            commands.add_command(command);
        };
        if self.depth == Depth::Head {
            // Another program's hash looks like no record, until the swap that would replace it.
            add(read);
        } else {
            // On both sides, so that a record that comes or goes meanwhile is not taken for one.
            let exists = redis::cmd("EXISTS").arg(self.name).clone();
            [exists.clone(), read, exists].into_iter().for_each(add);
        }
        commands
    }
}
