//! What happens to a record, as plain functions that are handed the time and do no I/O.
//!
//! `next_run.rs` says why a job runs when it does, and `election.rs` takes a call through its steps.

mod admit;
pub(crate) mod advance;
mod change;
pub(crate) mod claim;
pub(crate) mod election;
pub(crate) mod holder;
pub(crate) mod jumps;
pub(crate) mod next_run;
pub(crate) mod orders;
pub(crate) mod pace;
pub(crate) mod recover;
pub(crate) mod tally;
pub(crate) mod timers;
pub(crate) mod ttl;
mod turn;
