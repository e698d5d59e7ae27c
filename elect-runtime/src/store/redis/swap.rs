//! The conditional write, which is the only script.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use redis::{Cmd, Pipeline, Value};

use super::connection::{Connection, KeyRequest};
use super::errors::{self, Setback};
use super::record;
use crate::error::StoreError;
use crate::format::fields::{DECIDING, FORMAT, HEAD};
use crate::store::contract::{Expiry, Swap, Swapped};

static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let list = |names: &[&str]| format!("'{}'", names.join("', '"));
    include_str!("swap.lua")
        .replace("DECIDING_FIELDS", &list(DECIDING))
        .replace("HEAD_FIELDS", &list(&HEAD))
});
static HASH: LazyLock<String> = LazyLock::new(|| redis::Script::new(&SCRIPT).get_hash().into());

impl KeyRequest for Swap<'_> {
    type Answer = Swapped;
    const WRITES: bool = true;

    fn key(&self) -> &str {
        self.name
    }

    /// A new connection sends the script's text at once, to save a slow link a round trip.
    /// `SCRIPT LOAD` would need another ACL right.
    async fn send(&self, connection: &Connection, is_asking: bool) -> Result<Swapped, Setback> {
        let mut by_hash = connection.has_script.load(Relaxed);
        let (mut replies, confirmation) = loop {
            let commands = self.commands(by_hash, is_asking);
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
        let swapped = self.outcome(replies.pop().unwrap_or(Value::Nil))?;
        if let Swapped::Written { .. } = swapped {
            confirmation?;
        }
        Ok(swapped)
    }
}

impl Swap<'_> {
    fn commands(&self, by_hash: bool, is_asking: bool) -> Pipeline {
        let mut eval = Cmd::with_capacity(40, self.name.len() + 640);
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
        // The script makes a new record from the first field.
        let format = self.changes.get(FORMAT).map(|value| (FORMAT, value));
        let others = self.changes.iter().filter(|(name, _)| *name != FORMAT);
        for (name, value) in format.into_iter().chain(others) {
            eval.arg(name).arg(value);
        }

        let mut commands = Pipeline::with_capacity(1);
        if is_asking {
            commands.cmd("ASKING");
        }
        commands.add_command(eval);
        commands
    }

    fn outcome(&self, reply: Value) -> Result<Swapped, StoreError> {
        if let Value::Int(_) = reply {
            let version = record::version_after(self.version, self.changes);
            return Ok(Swapped::Written { now: errors::parse(reply)?, version });
        }
        let (now, exists, values) = errors::parse(reply)?;
        let found = record::snapshot(now, HEAD.into_iter(), values, exists)?;
        Ok(if found.version.as_deref() == self.version {
            Swapped::Late(found)
        } else {
            Swapped::Conflict(found)
        })
    }
}
