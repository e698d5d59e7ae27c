//! The sorted set of a namespace's names, which spares a list the scan of a whole database.
//!
//! A name's score is no later than its record's end. `swap.lua` adds names, and sweeps by those scores. A
//! Cluster has no such set, as the set would be in another slot than the records.

use std::time::Duration;

use redis::Cmd;

use super::connection::Connection;
use super::errors;
use crate::error::StoreError;

/// A member that is no name. Its score is minus the time in seconds at which a scan last completed the
/// set, which keeps it out of the sweep.
const SCANNED: &str = "scanned";

/// The start of `name` up to its first colon. A store is not told the namespace, so the namespaces
/// `shop:eu` and `shop:us` share the set of `shop:`.
pub(super) fn root(name: &str) -> Option<&str> {
    name.find(':').map(|colon| &name[..=colon])
}

/// The set's key. No job's key has a space.
pub(super) fn key(root: &str) -> String {
    format!("{root}all names")
}

pub(super) struct NameSet<'a> {
    pub root: &'a str,
    connection: &'a Connection,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Coverage {
    /// There is no set, or the login may not read it.
    Absent,
    /// It may lack records that an older release has written, or that were copied in.
    Partial,
    Complete,
}

impl<'a> NameSet<'a> {
    /// The set that `name` belongs in, if this server keeps one.
    pub fn of(name: &'a str, connection: &'a Connection) -> Option<Self> {
        Some(Self { root: root(name).filter(|_| connection.is_standalone)?, connection })
    }

    /// The set counts as complete for `trust` after a scan.
    pub async fn coverage(&self, trust: Duration) -> Result<Coverage, StoreError> {
        let mut question = redis::pipe();
        question.cmd("TIME").add_command(self.command("EXISTS"));
        question.add_command(self.command("ZSCORE")).arg(SCANNED);
        let replies = redis::Value::Array(self.connection.exchange(&question).await?);
        Ok(match errors::parse::<((f64, u64), bool, Option<f64>)>(replies) {
            Ok(((now, _), _, Some(score))) if (now + score).abs() < trust.as_secs_f64() => {
                Coverage::Complete
            }
            Ok((_, true, _)) => Coverage::Partial,
            _ => Coverage::Absent,
        })
    }

    /// The next position, which is `0` after the last, and some names that match `pattern`.
    pub async fn page(
        &self,
        position: &str,
        pattern: &str,
        count: usize,
    ) -> Result<(String, Vec<Vec<u8>>), StoreError> {
        let mut scan = self.command("ZSCAN");
        scan.arg(position).arg(("MATCH", pattern, "COUNT", count));
        let (position, scored): (_, Vec<Vec<u8>>) = self.connection.query(scan).await?;
        Ok((position, scored.into_iter().step_by(2).collect()))
    }

    /// These three give whether the server took the write, as a login that lists may only read.
    pub async fn begin_repair(&self) -> bool {
        self.add(("NX", -1, SCANNED)).await
    }

    /// With a score of 0, the sweep looks each record up and gives it its true score.
    pub async fn add_missing(&self, names: &[String]) -> bool {
        let scored: Vec<_> = names.iter().map(|name| (0, name)).collect();
        scored.is_empty() || self.add(("NX", scored)).await
    }

    /// Does nothing if the set has been deleted since the repair began.
    pub async fn end_repair(&self) -> bool {
        let time = self.connection.query::<(i64, u64)>(redis::cmd("TIME")).await;
        let Ok((now, _)) = time else { return false };
        self.add(("XX", -now, SCANNED)).await
    }

    async fn add(&self, arguments: impl redis::ToRedisArgs) -> bool {
        let mut add = redis::pipe();
        add.add_command(self.command("ZADD")).arg(arguments);
        matches!(self.connection.exchange(&add).await.as_deref(), Ok([redis::Value::Int(_)]))
    }

    fn command(&self, name: &str) -> Cmd {
        let mut command = redis::cmd(name);
        command.arg(key(self.root));
        command
    }
}
