//! The promise, shown by real processes on real servers.

#![cfg(unix)]

mod cancellation;
#[cfg(feature = "cluster")]
mod cluster;
mod deployments;
mod lost_replies;
mod mismatches;
mod network;
mod once_per;
mod outages;
mod refusals;
mod replicas;
mod runs;
mod runtimes;
mod sentinel;
mod shutdown;
mod state_loss;
mod sticky;
mod support;
mod takeover;
mod ticks;
#[cfg(feature = "tls")]
mod tls;
mod vote;
