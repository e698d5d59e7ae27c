//! Lists records with `SCAN`, one primary after another. It never blocks a server for long.

use futures_util::future::join_all;

use super::load::{Depth, Load};
use super::router::Router;
use crate::error::{Cause, StoreError};
use crate::store::contract::Page;

const KEYS_SCANNED: usize = 500;

/// A cursor is the server's own cursor, a space, and its address.
pub(super) async fn page(
    router: &Router,
    prefix: &str,
    cursor: Option<&str>,
) -> Result<Page, StoreError> {
    let primaries = router.primaries(cursor.is_none()).await?;
    // If that server is a primary no more, the list starts again.
    let resumed =
        cursor.and_then(|cursor| cursor.split_once(' ')).and_then(|(position, address)| {
            Some((primaries.iter().position(|it| it.address.to_string() == address)?, position))
        });
    let (index, position) = resumed.unwrap_or((0, "0"));

    let mut scan = redis::cmd("SCAN");
    scan.arg(position).arg(("MATCH", pattern(prefix), "COUNT", KEYS_SCANNED, "TYPE", "hash"));
    let connection = primaries[index].connection().await?;
    let (position, names): (String, Vec<Vec<u8>>) = connection.query(scan).await?;
    let next = primaries.get(index + usize::from(position == "0"));
    let next = next.map(|primary| format!("{position} {}", primary.address));

    // A name that is not UTF-8 is no job's.
    let names = names.into_iter().filter_map(|name| String::from_utf8(name).ok());
    let loads = names.map(async |name| {
        let found = router.send(&Load { name: &name, depth: Depth::Summary }).await;
        (name, found)
    });
    let mut records = Vec::new();
    for (name, found) in join_all(loads).await {
        match found {
            Ok(expired) if expired.version.is_none() => {}
            Err(error) if !matches!(error.cause, Cause::Record | Cause::Permission) => {
                return Err(error);
            }
            found => records.push((name, found)),
        }
    }
    let is_denied = |error: &StoreError| error.cause == Cause::Permission;
    if records.iter().any(|(_, found)| found.as_ref().is_err_and(is_denied)) {
        // Fails the whole list if the user may read no key at all, and not just these records.
        router.send(&Load { name: prefix, depth: Depth::Summary }).await?;
    }
    Ok(Page { records, next })
}

fn pattern(prefix: &str) -> String {
    let escaped =
        prefix.chars().flat_map(|c| "\\*?[]".contains(c).then_some('\\').into_iter().chain([c]));
    escaped.chain(['*']).collect()
}
