#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

#[doc(hidden)]
mod attribute;
mod call;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod client;
mod elector;
mod error;
mod format;
mod global;
mod job;
#[cfg(feature = "web")]
mod operator;
mod outcome;
mod record;
mod rules;
mod scheduler;
mod secrets;
mod status;
pub mod store;
mod telemetry;
pub mod testing;
#[cfg(test)]
mod tests;
#[cfg(feature = "web")]
pub mod web;

pub use call::run::{Run, current};
#[doc = include_str!("attribute/single_node.md")]
pub use elect_macros::single_node;
pub use elector::{Builder, Elector};
pub use error::{Cause, Error};
pub use global::{elector, init, schedule, shutdown};
pub use job::{Job, OnLeaseLost};
pub use outcome::{Outcome, Output, Skip, SkipReason, Term};
pub use record::missed::MissReason;
pub use record::node::Node;
pub use record::win::Ending;
pub use scheduler::Scheduler;
pub use status::{Health, JobState, MissedTicks, NodeStatus, RunRecord, Status};
#[cfg(feature = "postgres")]
pub use store::postgres::PostgresStore;
pub use store::{Credentials, MemoryStore, RedisStore, Store};

#[doc(hidden)]
pub mod __private {
    pub use crate::attribute::*;
    pub use crate::{Job, OnLeaseLost};
}

/// Locks a mutex whose holders run no user code, so that a poisoned one is still consistent.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
