//! `elect check`: tries what an election does, then reads how the servers are set up.

use std::time::Duration;

use serde_json::json;

use super::output::{CliResult, Printout, fails_if};
use crate::elector::check::TOO_SLOW;
use crate::store::server::{Finding, Level};
use crate::{Cause, Elector};

const SLOW: Duration = Duration::from_millis(100);

pub(super) async fn run(elector: &Elector, json: bool) -> CliResult {
    let mut findings = trial(elector).await;
    let is_connected = findings.first().is_some_and(|first| first.level == Level::Ok);
    if is_connected {
        findings.extend(elector.examine().await);
    }
    let has_failed = findings.iter().any(|finding| finding.level == Level::Failed);
    let (mut out, mut data) = (Printout::default(), Vec::new());
    for Finding { check, level, message } in findings {
        out.row([word(level), check, &message]);
        data.push(json!({ "check": check, "level": word(level), "message": message }));
    }
    out.row([""]);
    out.row([if has_failed { "Elections cannot work." } else { "Elections can work." }]);
    out.print(json, &data).map(|()| fails_if(has_failed))
}

/// The first finding is the connection's.
async fn trial(elector: &Elector) -> Vec<Finding> {
    let store = &elector.0.client.store;
    let connected = Finding::new("connection", Level::Ok, format!("reached {}", store.label()));
    let Err(error) = elector.try_requests().await else {
        return vec![
            connected,
            Finding::new("acl", Level::Ok, "the user has every right that elections need"),
            Finding::new("writes", Level::Ok, "the store takes writes"),
            match elector.round_trip().await {
                Ok(round_trip) => latency(round_trip),
                Err(error) => Finding::new("latency", Level::Unknown, error.to_string()),
            },
        ];
    };
    let remedy =
        store.server().and_then(|server| server.remedy(error.cause, &elector.0.settings.namespace));
    let message = remedy.map_or_else(|| error.to_string(), |remedy| format!("{error}: {remedy}"));
    let failed = |check| Finding::new(check, Level::Failed, message);
    match error.cause {
        Cause::Permission => vec![connected, failed("acl")],
        Cause::ReadOnly | Cause::Full | Cause::Replicas => vec![connected, failed("writes")],
        _ => vec![failed("connection")],
    }
}

fn latency(round_trip: Duration) -> Finding {
    let (level, remedy) = if round_trip >= TOO_SLOW {
        (Level::Failed, ", and an election waits 1s at most: use a nearer or less busy store")
    } else if round_trip >= SLOW {
        (
            Level::Advice,
            ", and an election waits a fifth of `ttl`: keep `ttl` above ten round trips",
        )
    } else {
        (Level::Ok, "")
    };
    Finding::new("latency", level, format!("a round trip takes {round_trip:.1?}{remedy}"))
}

fn word(level: Level) -> &'static str {
    match level {
        Level::Ok => "ok",
        Level::Advice | Level::Risk => "warning",
        Level::Failed => "failed",
        Level::Unknown => "unknown",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latency_fails_only_when_no_ttl_could_help() {
        let levels = [99, 100, 999, 1000].map(|ms| latency(Duration::from_millis(ms)).level);
        assert_eq!(levels, [Level::Ok, Level::Advice, Level::Advice, Level::Failed]);
    }
}
