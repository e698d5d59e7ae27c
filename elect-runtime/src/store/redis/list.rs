//! Lists records, from the set of names or else with `SCAN`, one primary after another. It never blocks
//! a server for long. A scan repairs the set, and either way deletes the expired records that it meets.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::load::{Depth, Load};
use super::names::{Coverage, NameSet};
use super::router::Router;
use super::swap;
use crate::error::{Cause, StoreError};
use crate::store::contract::Page;

const KEYS_SCANNED: usize = 500;
/// About how often a node that stays up scans in the background.
pub(super) const BETWEEN_SCANS: Duration = Duration::from_secs(3600);
/// If no node has scanned for this long, a list does.
pub(super) const SET_IS_TRUSTED: Duration = Duration::from_secs(24 * 3600);
const PAGE_LIMIT: Duration = Duration::from_secs(10);

// Where a list gets its names.
const SET: &str = "set";
const SCAN: &str = "scan";
const REPAIR: &str = "repair";

/// A cursor is the source of the names, the server's own cursor and its address, with spaces between.
pub(super) async fn page(
    router: &Router,
    prefix: &str,
    cursor: Option<&str>,
    trust: Duration,
) -> Result<Page, StoreError> {
    let primaries = router.primaries(cursor.is_none()).await?;
    // If that server is a primary no more, the list starts again.
    let resumed = cursor.and_then(|cursor| {
        let (source, rest) = cursor.split_once(' ')?;
        let (position, address) = rest.split_once(' ')?;
        Some((primaries.iter().position(|it| it.address.to_string() == address)?, position, source))
    });
    let (index, position, _) = resumed.unwrap_or((0, "0", SCAN));
    let connection = primaries[index].connection().await?;
    let set = NameSet::of(prefix, &connection);
    let mut source = match (resumed, &set) {
        (Some((.., source)), _) => source,
        (None, None) => SCAN,
        (None, Some(set)) => match set.coverage(trust).await? {
            Coverage::Complete => SET,
            Coverage::Partial if set.begin_repair().await => REPAIR,
            _ => SCAN,
        },
    };

    let (position, names): (String, Vec<Vec<u8>>) = match &set {
        Some(set) if source == SET => set.page(position, &pattern(prefix), KEYS_SCANNED).await?,
        _ => {
            let start = set.as_ref().filter(|_| source == REPAIR).map_or(prefix, |set| set.root);
            let mut scan = redis::cmd("SCAN");
            scan.arg(position).arg(("MATCH", pattern(start), "COUNT", KEYS_SCANNED));
            scan.arg(("TYPE", "hash"));
            connection.query(scan).await?
        }
    };
    // A name that is not UTF-8 is no job's.
    let mut names: Vec<_> = names.into_iter().flat_map(String::from_utf8).collect();
    if let Some(set) = set.filter(|_| source == REPAIR) {
        if !set.add_missing(&names).await {
            source = SCAN;
        } else if position == "0" {
            set.end_repair().await;
        }
    }
    names.retain(|name| name.starts_with(prefix));
    let next = primaries.get(index + usize::from(position == "0"));
    let next = next.map(|primary| format!("{source} {position} {}", primary.address));
    Ok(Page { next, ..load_all(router, prefix, names).await? })
}

/// Sweeps and repairs, unless another node has just done so. The next scan makes up for one that fails.
pub(super) async fn scan_in_background(router: &Router, root: &str) -> Option<()> {
    let trust = BETWEEN_SCANS / 2;
    let mut cursor = None;
    loop {
        let page = timeout(PAGE_LIMIT, page(router, root, cursor.as_deref(), trust)).await;
        cursor = Some(page.ok()?.ok()?.next.filter(|next| !next.starts_with(SET))?);
    }
}

async fn load_all(router: &Router, prefix: &str, names: Vec<String>) -> Result<Page, StoreError> {
    let loads = names.into_iter().map(async |name| {
        let found = router.send(&Load { name: &name, depth: Depth::Summary }).await;
        if found.as_ref().is_ok_and(|found| found.version.is_none()) {
            // A login that may only read leaves this to the nodes.
            _ = router.send(&swap::sweep(&name)).await;
        }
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
    Ok(Page { records, next: None })
}

fn pattern(prefix: &str) -> String {
    let escaped =
        prefix.chars().flat_map(|c| "\\*?[]".contains(c).then_some('\\').into_iter().chain([c]));
    escaped.chain(['*']).collect()
}
