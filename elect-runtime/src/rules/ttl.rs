//! Every share of `ttl` that the rules use, with its reason.

use std::time::Duration;

use elect_grammar::{Due, Options};

const SECOND: Duration = Duration::from_secs(1);

/// The holder gives its lease up early, which leaves time for clock drift and for dropping the body.
pub(crate) fn trusted_lease(ttl: Duration) -> Duration {
    ttl * 9 / 10
}

/// After one renewal has failed, there is time for another.
pub(crate) fn between_renewals(ttl: Duration) -> Duration {
    ttl / 3
}

/// A body starts only on a lease with time left for the two requests of a renewal.
pub(crate) fn lease_to_start_on(ttl: Duration) -> Duration {
    ttl * 4 / 10
}

/// A lease must outlast four requests: a load and a swap to win it, and the same to renew it.
pub(crate) fn request_timeout(ttl: Duration) -> Duration {
    (ttl / 5).min(SECOND)
}

/// By default a call gives up on the store well before another node's term could close.
pub(crate) fn retry_for(ttl: Duration) -> Duration {
    (ttl / 2).min(SECOND * 3)
}

/// Retries and polls are at most this far apart, so that a wait adds little to a failover.
pub(crate) fn longest_pause(ttl: Duration) -> Duration {
    (ttl / 10).min(SECOND)
}

/// How often a scheduler looks at another node's run. A handover then takes under a tenth of `ttl`.
pub(crate) fn between_looks(ttl: Duration) -> Duration {
    ttl / 12
}

/// A node that has had its try waits for over two of the other nodes' looks.
pub(crate) fn head_start(ttl: Duration) -> Duration {
    ttl / 5
}

/// How long an entry's second node leaves a run to its first. With `sticky` or `vote` the record decides
/// among all nodes, so none waits.
pub(crate) fn leeway(options: &Options) -> Option<Duration> {
    let limit = if let Due::Cron { catch_up, backfill, .. } = options.due {
        catch_up.or(backfill)
    } else {
        None
    };
    let leeway = (options.ttl / 10).min(limit.map_or(Duration::MAX, |limit| limit / 4));
    Some(leeway.min(Duration::from_secs(2))).filter(|_| !options.sticky && options.vote.is_none())
}

/// How long a node that has `waited` for a permit leaves before it asks again. A store cannot tell it
/// when one is free, so this is how long a permit may lie unused.
pub(crate) fn between_asks(ttl: Duration, waited: Duration) -> Duration {
    (waited / 64).clamp(Duration::from_millis(5), ttl / 16)
}
