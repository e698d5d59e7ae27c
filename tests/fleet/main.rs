//! The promise, shown by real processes on real servers.

#![cfg(unix)]

#[cfg(feature = "cluster")]
mod cluster;
mod connections;
mod deployments;
mod every_second;
mod eviction;
mod logins;
mod lost_replies;
mod mismatches;
mod other_servers;
mod outages;
#[cfg(feature = "postgres")]
mod postgres;
mod refusals;
mod replicas;
mod schedule;
mod scheduler;
mod sentinel;
mod sentinel_failovers;
mod slow_links;
mod state_loss;
mod support;
mod tally;
#[cfg(feature = "tls")]
mod tls;
mod wrappers;

#[path = "."]
mod on_redis {
    use elect_harness::Server;

    #[path = "every_store.rs"]
    mod every_store;
}

#[cfg(feature = "postgres")]
#[path = "."]
#[expect(clippy::duplicate_mod)]
mod on_postgres {
    use elect_harness::Postgres as Server;

    #[path = "every_store.rs"]
    mod every_store;
}
