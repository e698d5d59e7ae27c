//! Which server has a key.

use std::ops::RangeInclusive;

use redis::Value;

use crate::error::StoreError;
use crate::store::redis::errors;
use crate::store::redis::settings::Address;

const SLOTS: u16 = 16_384;

/// Only the part in the first `{}` counts, if there is any.
pub(super) fn slot_of(key: &str) -> u16 {
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}')).map(|(tag, _)| tag);
    let hashed = tag.filter(|tag| !tag.is_empty()).unwrap_or(key);
    crc16::State::<crc16::XMODEM>::calculate(hashed.as_bytes()) % SLOTS
}

/// The primary of each range in a reply to `CLUSTER SLOTS`, in the order of the slots.
pub(super) fn read_ranges(
    reply: Value,
    from: &Address,
) -> Result<Vec<(RangeInclusive<u16>, Address)>, StoreError> {
    let mut ranges = Vec::new();
    // A range is its first slot, its last slot, its primary, and then its replicas.
    for range in errors::parse::<Vec<Vec<Value>>>(reply)? {
        let [first, last, Value::Array(primary), ..] = range.as_slice() else {
            return Err(errors::unexpected_reply());
        };
        let [host, port, ..] = primary.as_slice() else {
            return Err(errors::unexpected_reply());
        };
        let host: Option<String> = errors::parse(host.clone())?;
        let primary = announced(&host.unwrap_or_default(), errors::parse(port.clone())?, from);
        ranges.push((errors::parse(first.clone())?..=errors::parse(last.clone())?, primary));
    }
    ranges.sort_by_key(|(slots, _)| *slots.start());
    Ok(ranges)
}

/// Reads what follows `MOVED` or `ASK`, such as `3999 10.0.0.7:6379`.
pub(super) fn read_target(target: &str, from: &Address) -> Option<Address> {
    let (host, port) = target.split_once(' ')?.1.rsplit_once(':')?;
    Some(announced(host.trim_matches(['[', ']']), port.parse().ok()?, from))
}

/// A server that names no host means the one that it was reached on.
fn announced(host: &str, port: u16, from: &Address) -> Address {
    let host = match (host, from) {
        ("" | "?", Address::Tcp { host, .. }) => host,
        _ => host,
    };
    Address::Tcp { host: host.to_owned(), port }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_agree_with_a_real_server() {
        let setup = elect_harness::Setup::new().config("cluster-enabled yes");
        let server = elect_harness::Server::start_with(setup);
        for key in ["elect:job", "elect:é", "a{b}c", "a{}{b}", "a{{b}}", "a{b", "}a{b}{c}"] {
            assert_eq!(slot_of(key), server.query::<u16>(&["CLUSTER", "KEYSLOT", key]), "{key}");
        }
    }

    #[test]
    fn a_redirect_names_any_kind_of_host_or_none() {
        let from = Address::Tcp { host: "seed".into(), port: 1 };
        for (target, address) in [
            ("7 db:2", "db:2"),
            ("7 :2", "seed:2"),
            ("7 ::1:2", "[::1]:2"),
            ("7 [::1]:2", "[::1]:2"),
        ] {
            assert_eq!(read_target(target, &from).unwrap().to_string(), address);
        }
        assert_eq!(read_target("7", &from), None);
    }
}
