//! A record as a hash.
//!
//! Its version is a random field, as a counter would repeat after an expiry or a failover. Nodes that
//! write format 1 do not know that field, so the version of their records is the values of twelve others.

use redis::Value;

use super::errors::unexpected_reply;
use crate::error::StoreError;
use crate::format::fields::{FORMAT, Fields, HEAD_1};
use crate::store::contract::Snapshot;

pub(super) const VERSION: &str = "version";
pub(super) const VERSION_1: &[&str] = HEAD_1.split_at(12).0;

/// Reads what `HMGET` gave for `names`. `exists` says that the key is known to hold a hash.
pub(super) fn snapshot(
    now: u64,
    names: impl Iterator<Item = &'static str>,
    values: Value,
    exists: bool,
) -> Result<Snapshot, StoreError> {
    let Value::Array(values) = values else {
        return Err(unexpected_reply());
    };
    let (mut fields, mut version) = (Vec::with_capacity(values.len()), None);
    for (name, value) in names.zip(values) {
        let text = match value {
            Value::Nil => continue,
            Value::BulkString(bytes) => String::from_utf8(bytes),
            _ => return Err(unexpected_reply()),
        };
        let text = text.map_err(|_| StoreError::damaged_record("a field is not UTF-8"))?;
        if name == VERSION {
            version = Some(text);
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
