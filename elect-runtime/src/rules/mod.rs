//! What happens to a record, as plain functions that are handed the time and do no I/O.
//!
//! `next_run.rs` says why a job runs when it does, and `election.rs` takes a call through its steps.

mod admit;
pub(crate) mod advance;
pub(crate) mod after;
mod change;
pub(crate) mod claim;
pub(crate) mod election;
pub(crate) mod holder;
pub(crate) mod jumps;
pub(crate) mod limit;
pub(crate) mod new_server;
pub(crate) mod next_run;
mod obstacles;
pub(crate) mod orders;
pub(crate) mod pace;
pub(crate) mod recover;
pub(crate) mod tally;
pub(crate) mod timers;
pub(crate) mod ttl;
mod turn;
