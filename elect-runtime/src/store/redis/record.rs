//! A record as a hash. Its version is the values of the deciding fields, one on each line, because
//! nodes of the first release keep no counter.

use redis::Value;

use super::errors::unexpected_reply;
use crate::error::StoreError;
use crate::format::fields::{DECIDING, FORMAT, Fields};
use crate::store::contract::Snapshot;

const USUAL_VERSION_LENGTH: usize = 160;

/// Reads what `HMGET` gave for `names`, which start with the deciding fields. `exists` says that
/// the key is known to hold a hash.
pub(super) fn snapshot(
    now: u64,
    names: impl Iterator<Item = &'static str>,
    values: Value,
    exists: bool,
) -> Result<Snapshot, StoreError> {
    let Value::Array(values) = values else {
        return Err(unexpected_reply());
    };
    let mut fields = Vec::with_capacity(values.len());
    let mut version = String::with_capacity(USUAL_VERSION_LENGTH);
    for (index, (name, value)) in names.zip(values).enumerate() {
        let is_deciding = index < DECIDING.len();
        if is_deciding && index > 0 {
            version.push('\n');
        }
        let text = match value {
            Value::Nil => continue,
            Value::BulkString(bytes) => String::from_utf8(bytes),
            _ => return Err(unexpected_reply()),
        };
        let text = text.map_err(|_| StoreError::damaged_record())?;
        if is_deciding {
            version.push_str(&text);
        }
        fields.push((name, text));
    }
    match fields.first() {
        Some((FORMAT, _)) => Ok(Snapshot::new(now, version, Fields::from_iter(fields))),
        None if !exists => Ok(Snapshot::missing(now)),
        _ => Err(StoreError::foreign_record()),
    }
}

pub(super) fn version_after(version: Option<&str>, changes: &Fields) -> String {
    let mut before = version.unwrap_or_default().split('\n');
    let mut after = String::with_capacity(USUAL_VERSION_LENGTH);
    for name in DECIDING {
        let old = before.next().unwrap_or_default();
        after.push_str(changes.get(name).unwrap_or(old));
        after.push('\n');
    }
    after.pop();
    after
}
