//! What each Sentinel says of the primary, and what to make of it all.

use std::collections::HashMap;

use redis::{Pipeline, Value};

use crate::error::{Cause, StoreError};
use crate::store::redis::errors;
use crate::store::redis::url::Endpoint;

#[derive(Debug)]
pub(super) struct Opinion {
    primary: Endpoint,
    /// Rises with each failover.
    epoch: u64,
    /// This Sentinel leads a failover, and does not name the new primary yet.
    pub is_failing_over: bool,
    /// This Sentinel itself sees that its primary is down or a replica.
    is_doubtful: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Consensus {
    /// Usually one address. If there are more, the Sentinels are evenly split.
    Primary(Vec<Endpoint>),
    /// The old primary still takes writes, and may lose them.
    FailingOver,
}

impl Opinion {
    /// The address comes last, so that it is never older than the epoch.
    pub fn question(service: &str) -> Pipeline {
        let mut question = redis::pipe();
        question.cmd("SENTINEL").arg("MASTER").arg(service);
        question.cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(service);
        question
    }

    pub fn read(replies: Vec<Value>) -> Result<Self, StoreError> {
        let [details, address] = replies.try_into().map_err(|_| errors::unexpected_reply())?;
        let Some((host, port)) = errors::parse(address)? else {
            return Err(StoreError::new(Cause::Unsupported, "it knows no such service"));
        };
        // A user may have the right to ask only for the address.
        let details: HashMap<String, String> = errors::parse(details).unwrap_or_default();
        let detail = |name| details.get(name).map_or("", String::as_str);
        let has_flag = |flag| detail("flags").split(',').any(|set| set == flag);
        // In these last steps the address and epoch are the new primary's, and the flags the old one's.
        let has_promoted = matches!(detail("failover-state"), "reconf_slaves" | "update_config");
        Ok(Self {
            primary: Endpoint::Tcp { host, port },
            epoch: detail("config-epoch").parse().unwrap_or(0),
            is_failing_over: !has_promoted && has_flag("failover_in_progress"),
            is_doubtful: !has_promoted
                && (has_flag("s_down") || detail("role-reported") == "slave"),
        })
    }
}

/// Believes the highest epoch, and within it the most Sentinels. `asked` counts the silent ones too.
pub(super) fn verdict(reports: &[Opinion], asked: usize) -> Option<Consensus> {
    let votes = |primary: &Endpoint| reports.iter().filter(|it| it.primary == *primary).count();
    // Rebuilt Sentinels count from zero again, so one that was left over can have the highest epoch.
    let is_left_over = |report: &Opinion| {
        let is_majority = |other: &Opinion| votes(&other.primary) * 2 > asked;
        report.is_doubtful
            && reports.iter().any(|it| it.primary != report.primary && is_majority(it))
    };
    let rank = |report: &Opinion| (!is_left_over(report), report.epoch, votes(&report.primary));
    let best = reports.iter().map(rank).max()?;
    let believed = || reports.iter().filter(|report| rank(report) == best);
    if believed().any(|report| report.is_failing_over) {
        return Some(Consensus::FailingOver);
    }
    let mut primaries: Vec<_> = believed().map(|report| report.primary.clone()).collect();
    primaries.sort();
    primaries.dedup();
    Some(Consensus::Primary(primaries))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(port: u16) -> Endpoint {
        Endpoint::Tcp { host: "host".into(), port }
    }

    fn names(port: u16, epoch: u64) -> Opinion {
        Opinion { primary: at(port), epoch, is_failing_over: false, is_doubtful: false }
    }

    #[track_caller]
    fn assert_primary(reports: &[Opinion], ports: &[u16]) {
        let primaries = ports.iter().copied().map(at).collect();
        assert_eq!(verdict(reports, 3), Some(Consensus::Primary(primaries)));
    }

    #[test]
    fn the_highest_epoch_is_believed_and_then_the_most_sentinels() {
        assert_primary(&[names(1, 0), names(1, 0), names(2, 1)], &[2]);
        assert_primary(&[names(1, 0), names(2, 0), names(2, 0)], &[2]);
        assert_primary(&[names(2, 0), names(1, 0)], &[1, 2]);
        assert_eq!(verdict(&[], 3), None);
    }

    #[test]
    fn a_failover_counts_until_a_higher_epoch_is_named() {
        let leader = || Opinion { is_failing_over: true, ..names(1, 0) };
        assert_eq!(verdict(&[names(1, 0), leader(), names(1, 0)], 3), Some(Consensus::FailingOver));
        assert_primary(&[leader(), names(2, 1)], &[2]);
        assert_primary(&[leader(), names(2, 0), names(2, 0)], &[2]);
    }

    #[test]
    fn only_a_majority_overrules_a_higher_epoch_whose_primary_is_down() {
        let down = || Opinion { is_doubtful: true, ..names(2, 5) };
        assert_primary(&[down(), names(1, 0), names(1, 0)], &[1]);
        assert_primary(&[down(), names(1, 0)], &[2]);
        assert_primary(&[down(), down(), names(1, 0)], &[2]);
    }
}
