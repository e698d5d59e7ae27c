//! Reads the time and a record in one round trip, with no script.

use redis::{Cmd, Pipeline, Value};

use super::connection::{Connection, KeyRequest};
use super::errors::{self, Setback};
use crate::error::StoreError;
use crate::format::fields::{
    FORMAT, Fields, HEAD, HEAD_1, NOTES_1, OUTPUT, RING, SUCCESS, SUCCESS_NOTE_1,
};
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
        let rings = rings.chain((self == Self::History).then_some(OUTPUT));
        HEAD.into_iter()
            .chain([VERSION, KEPT_UNTIL])
            .chain(summary.into_iter().flatten())
            .chain(rings)
    }
}

impl KeyRequest for Load<'_> {
    type Answer = Snapshot;
    const WRITES: bool = false;

    fn key(&self) -> &str {
        self.name
    }

    async fn send(&self, connection: &Connection, is_asking: bool) -> Result<Snapshot, Setback> {
        // A list has no use for the server's state.
        let sections = if self.depth == Depth::Summary { &[] } else { connection.vitals.wanted() };
        let mut replies = connection.exchange(&self.commands(sections, is_asking)).await?;
        let info: Vec<_> = replies.drain(..sections.len().min(replies.len())).collect();
        let replies = connection.without_errors(replies)?;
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
        let server = connection.vitals.update(info, now);
        Ok(Snapshot { server, ..snapshot(now, self.depth.names(), values, exists)? })
    }
}

impl Load<'_> {
    fn commands(&self, sections: &[&str], is_asking: bool) -> Pipeline {
        let mut read = Cmd::with_capacity(2 + HEAD.len(), self.name.len() + 128);
        read.arg("HMGET").arg(self.name);
        for name in self.depth.names() {
            read.arg(name);
        }
        let mut commands = Pipeline::with_capacity(2);
        for section in sections {
            commands.cmd("INFO").arg(section);
        }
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

/// A random field, as a counter would repeat after an expiry or a failover.
pub(super) const VERSION: &str = "version";
/// When the record counts as missing. A Redis expiry would let `volatile-*` evict it.
const KEPT_UNTIL: &str = "kept_until";
/// Nodes that write format 1 do not know that field, so their version is the values of these.
pub(super) const VERSION_1: &[&str] = HEAD_1.split_at(12).0;

/// Reads what `HMGET` gave for `names`. `exists` says that the key is known to hold a hash.
pub(super) fn snapshot(
    now: u64,
    names: impl Iterator<Item = &'static str>,
    values: Value,
    exists: bool,
) -> Result<Snapshot, StoreError> {
    let Value::Array(values) = values else {
        return Err(errors::unexpected_reply());
    };
    let (mut fields, mut version) = (Vec::with_capacity(values.len()), None);
    for (name, value) in names.zip(values) {
        let text = match value {
            Value::Nil => continue,
            Value::BulkString(bytes) => String::from_utf8(bytes),
            _ => return Err(errors::unexpected_reply()),
        };
        let text = text.map_err(|_| StoreError::damaged_record("a field is not UTF-8"))?;
        if name == VERSION {
            version = Some(text);
        } else if name == KEPT_UNTIL {
            if version.is_some() && text.parse().is_ok_and(|end: u64| end <= now) {
                return Ok(Snapshot::missing(now));
            }
        } else {
            fields.push((name, text));
        }
    }
    let (is_empty, fields) = (fields.is_empty(), Fields::from_iter(fields));
    if fields.get(FORMAT).is_none() {
        let is_missing = is_empty && !exists;
        return is_missing.then(|| Snapshot::missing(now)).ok_or_else(StoreError::foreign_record);
    }
    let version = version.unwrap_or_else(|| {
        let values = VERSION_1.iter().map(|name| fields.get(name).unwrap_or_default());
        values.collect::<Vec<_>>().join("\n")
    });
    Ok(Snapshot::new(now, version, fields))
}
