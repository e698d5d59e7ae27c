//! The conditional write.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use redis::{Cmd, Pipeline, Value};

use super::connection::{Connection, KeyRequest};
use super::errors::{self, Setback};
use super::load::{self, Depth};
use super::names;
use crate::error::StoreError;
use crate::format::fields::{FORMAT, Fields};
use crate::store::contract::{Expiry, Swap, Swapped};

static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let list = |names: &[&str]| format!("'{}'", names.join("', '"));
    include_str!("swap.lua")
        .replace("VERSION_1_FIELDS", &list(load::VERSION_1))
        .replace("HEAD_FIELDS", &list(&Depth::Head.names().collect::<Vec<_>>()))
});
static HASH: LazyLock<String> = LazyLock::new(|| redis::Script::new(&SCRIPT).get_hash().into());

/// Deletes the record if it has expired, and otherwise changes nothing.
pub(super) fn sweep(name: &str) -> Swap<'_> {
    static NONE: LazyLock<Fields> = LazyLock::new(Fields::default);
    let expiry = Expiry::At(0);
    Swap { name, version: None, deadline: u64::MAX, changes: &NONE, expiry, replicas: 0 }
}

impl KeyRequest for Swap<'_> {
    type Answer = Swapped;
    const WRITES: bool = true;

    fn key(&self) -> &str {
        self.name
    }

    /// A new connection sends the script's text at once, to save a slow link a round trip.
    /// `SCRIPT LOAD` would need another ACL right.
    async fn send(&self, connection: &Connection, is_asking: bool) -> Result<Swapped, Setback> {
        let version = format!("{:016x}", fastrand::u64(..));
        let mut by_hash = connection.has_script.load(Relaxed);
        let set = names::root(self.name).filter(|_| connection.is_standalone).map(names::key);
        let (mut replies, confirmation) = loop {
            let commands = self.commands(&version, set.as_deref(), by_hash, is_asking);
            let answer = match self.replicas {
                0 => connection.send(&commands).await.map(|replies| (replies, Ok(()))),
                replicas => Box::pin(connection.send_replicated(commands, replicas)).await,
            };
            match answer {
                Err(Setback::NoScript) if by_hash => by_hash = false,
                answer => break answer?,
            }
        };
        connection.has_script.store(true, Relaxed);
        let swapped = outcome(version, replies.pop().unwrap_or(Value::Nil))?;
        if let Swapped::Written { .. } = swapped {
            confirmation?;
        }
        Ok(swapped)
    }
}

impl Swap<'_> {
    fn commands(
        &self,
        version: &str,
        set: Option<&str>,
        by_hash: bool,
        is_asking: bool,
    ) -> Pipeline {
        let texts: usize = self.changes.iter().map(|(name, value)| name.len() + value.len()).sum();
        let mut eval = Cmd::with_capacity(20, self.name.len() + texts + 200);
        if by_hash {
            eval.arg("EVALSHA").arg(HASH.as_str());
        } else {
            eval.arg("EVAL").arg(SCRIPT.as_str());
        }
        eval.arg(1).arg(self.name).arg(self.version.unwrap_or_default()).arg(self.deadline);
        match self.expiry {
            Expiry::Never => eval.arg("never"),
            Expiry::Unchanged => eval.arg("unchanged"),
            Expiry::At(time) => eval.arg(time),
        };
        eval.arg(set.unwrap_or_default());
        // The script makes a new record from the first field.
        let format = self.changes.get(FORMAT).map(|value| (FORMAT, value));
        let others = self.changes.iter().filter(|(name, _)| *name != FORMAT);
        let version = self.changes.iter().next().map(|_| (load::VERSION, version));
        for (name, value) in format.into_iter().chain(others).chain(version) {
            eval.arg(name).arg(value);
        }

        let mut commands = Pipeline::with_capacity(1);
        if is_asking {
            commands.cmd("ASKING");
        }
        commands.add_command(eval);
        commands
    }
}

fn outcome(version: String, reply: Value) -> Result<Swapped, StoreError> {
    if let Value::Int(_) = reply {
        return Ok(Swapped::Written { now: errors::parse(reply)?, version });
    }
    let (now, exists, values, has_version) = errors::parse(reply)?;
    let found = load::snapshot(now, Depth::Head.names(), values, exists)?;
    Ok(if has_version { Swapped::Late(found) } else { Swapped::Conflict(found) })
}
