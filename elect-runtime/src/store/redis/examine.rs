//! The checks of `INFO` and of further rights. Elections work without those, so no finding here is a failure.

use std::sync::Arc;

use futures_util::future::try_join_all;
use redis::InfoDict;

use super::link::Link;
use super::names;
use super::router::Router;
use super::vitals::NotePromotion;
use crate::error::{Cause, StoreError};
use crate::store::server::{Finding, Level};

const OLDEST_VERSION: [u32; 2] = [6, 2];

/// These report a `redis_version` too, which says little about what they can do.
const OTHER_SERVERS: [(&str, &str); 4] = [
    ("valkey_version", "Valkey"),
    ("kvrocks_version", "Kvrocks"),
    ("dragonfly_version", "Dragonfly"),
    ("garnet_version", "Garnet"),
];

const NO_SET: &str =
    "records have a Redis expiry, so `volatile-*` can evict them, and lists scan the database";
const OLD_REMAINS: &str = "converted records may keep empty fields or a Redis expiry";
const NO_HOLD: &str = "a restart or a failover can overlap two runs";

/// Each further right: a use of it that changes nothing, with `KEY` for an unused key, and the cost of
/// going without.
const FURTHER_RIGHTS: [(&str, &str); 10] = [
    ("info server", NO_HOLD),
    ("wait 0 1", "each win takes a second or two if there is a replica"),
    ("scan 0 COUNT 1", "jobs cannot be listed, and on a Cluster records have a Redis expiry"),
    ("zadd KEY XX 0 none", NO_SET),
    ("zrem KEY none", NO_SET),
    ("zscore KEY none", NO_SET),
    ("zscan KEY 0 COUNT 1", NO_SET),
    ("zrangebyscore KEY 0 0 LIMIT 0 1", NO_SET),
    ("hdel KEY none", OLD_REMAINS),
    ("pttl KEY", OLD_REMAINS),
];

fn right(command: &str) -> String {
    format!("+{}", command.split(' ').next().unwrap_or_default())
}

pub(super) fn further_rights() -> String {
    FURTHER_RIGHTS.map(|(command, _)| right(command)).join(" ")
}

pub(super) async fn missing_rights(router: &Router, namespace: &str) -> Option<Finding> {
    let prefix = format!("{namespace}:");
    let root = names::root(&prefix)?;
    let (own_key, mut trials) = (format!("{prefix}no such key"), redis::pipe());
    for (command, _) in FURTHER_RIGHTS {
        let words = command.split(' ').map(|word| if word == "KEY" { &own_key } else { word });
        trials.add_command(redis::Cmd::new()).arg(words.collect::<Vec<_>>());
    }
    trials.cmd("EXISTS").arg(names::key(root)).cmd("EXISTS").arg(NotePromotion::key_for(root));
    let replies = router.primaries(false).await.ok()?.first()?.ask(&trials).await.ok()?;

    let rights = FURTHER_RIGHTS.map(|(command, cost)| (right(command), cost));
    // In a pattern `?` stands for the space, which an ACL rule cannot hold.
    let keys = [NO_SET, NO_HOLD].map(|cost| (format!("~{root}all?*"), cost));
    let is_denied = |reply| {
        super::errors::parse::<redis::Value>(reply).is_err_and(|it| it.cause == Cause::Permission)
    };
    let tried = rights.into_iter().chain(keys).zip(replies);
    let (mut missing, mut costs): (Vec<_>, Vec<_>) =
        tried.filter_map(|(right, reply)| is_denied(reply).then_some(right)).unzip();
    missing.dedup();
    costs.sort_unstable();
    costs.dedup();
    let message = format!("grant {}. Until then, {}", missing.join(" "), costs.join("; "));
    (!missing.is_empty()).then(|| Finding::new("rights", Level::Risk, message))
}

/// What a primary says of itself.
struct Primary {
    address: String,
    info: InfoDict,
}

/// A level and a message, or `None` if the server leaves a field out, as hosted ones may.
type Judgement = Option<(Level, String)>;
type Examine = fn(&Primary) -> Judgement;

const CHECKS: [(&str, Examine); 4] = [
    ("version", version),
    ("eviction", eviction),
    ("persistence", persistence),
    ("replication", replication),
];

pub(super) async fn findings(router: Result<Arc<Router>, StoreError>) -> Vec<Finding> {
    let primaries = async { try_join_all(router?.primaries(false).await?.iter().map(read)).await };
    let primaries = match primaries.await {
        Ok(primaries) => primaries,
        Err(error) => {
            let is_denial = error.cause == Cause::Permission;
            let why = if is_denial { "grant +info to have this checked" } else { &error.reason };
            return CHECKS.map(|(check, _)| Finding::new(check, Level::Unknown, why)).into();
        }
    };
    let mut findings = Vec::new();
    for (check, examine) in CHECKS {
        for primary in &primaries {
            let (level, message) = examine(primary)
                .unwrap_or_else(|| (Level::Unknown, format!("{} does not say", primary.address)));
            findings.push(Finding::new(check, level, message));
        }
    }
    findings
}

async fn read(link: &Arc<Link>) -> Result<Primary, StoreError> {
    let reply = link.ask(redis::pipe().cmd("INFO")).await?.pop();
    let info = super::errors::parse(reply.unwrap_or(redis::Value::Nil))?;
    Ok(Primary { address: link.address.to_string(), info })
}

fn version(Primary { address, info }: &Primary) -> Judgement {
    for (field, server) in OTHER_SERVERS {
        if let Some(version) = info.get::<String>(field) {
            return Some((Level::Ok, format!("{address} runs {server} {version}")));
        }
    }
    let version: String = info.get("redis_version")?;
    let runs = format!("{address} runs Redis {version}");
    let numbers = version.split('.').map_while(|part| part.parse().ok());
    Some(if OLDEST_VERSION.into_iter().gt(numbers) {
        (Level::Advice, format!("{runs}, and the oldest that is tested is 6.2"))
    } else {
        (Level::Ok, runs)
    })
}

fn eviction(Primary { address, info }: &Primary) -> Judgement {
    let policy: String = info.get("maxmemory_policy")?;
    let has_policy = format!("the maxmemory-policy of {address} is {policy}");
    let limit = info.get::<u64>("maxmemory").filter(|limit| *limit > 0);
    Some(if policy.starts_with("allkeys") {
        let risk = "which can evict a live lease: use noeviction or a volatile-* policy";
        (Level::Risk, format!("{has_policy}, {risk}"))
    } else if limit.is_some() && info.get("used_memory") > limit {
        let risk = "may refuse a new job's record: free memory, or raise maxmemory";
        (Level::Advice, format!("{address} is full, and {risk}"))
    } else {
        (Level::Ok, has_policy)
    })
}

fn persistence(Primary { address, info }: &Primary) -> Judgement {
    Some(if info.get("aof_enabled")? {
        (Level::Ok, format!("{address} keeps an append-only file"))
    } else {
        let risk = "which can repeat a tick if the nodes restart too: set appendonly yes";
        (Level::Advice, format!("{address} forgets recent runs when it restarts, {risk}"))
    })
}

fn replication(Primary { address, info }: &Primary) -> Judgement {
    if info.get::<String>("role")? != "master" {
        let message = format!("{address} is a replica: point the URL at its primary");
        return Some((Level::Advice, message));
    }
    let replicas: u32 = info.get("connected_slaves")?;
    Some(if replicas == 0 {
        let risk = "so its jobs do not run while it is down: add one";
        (Level::Advice, format!("{address} has no replica, {risk}"))
    } else {
        (Level::Ok, format!("{address} has {replicas} replica(s)"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn level_of_version(info: &str) -> Option<Level> {
        let primary = Primary { address: "redis:6379".into(), info: InfoDict::new(info) };
        version(&primary).map(|(level, _)| level)
    }

    #[test]
    fn versions_are_compared_as_numbers() {
        assert_eq!(level_of_version("redis_version:6.0.20"), Some(Level::Advice));
        assert_eq!(level_of_version("redis_version:6.2.0"), Some(Level::Ok));
        assert_eq!(level_of_version("redis_version:10.0.1"), Some(Level::Ok));
        assert_eq!(level_of_version("role:master"), None);
    }

    #[test]
    fn another_server_is_not_judged_by_the_redis_version_that_it_claims() {
        let info = "redis_version:4.0.0\nkvrocks_version:2.14.0";
        assert_eq!(level_of_version(info), Some(Level::Ok));
    }
}
