#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

#[doc(hidden)]
mod attribute;
mod call;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod elector;
mod error;
mod forced;
mod format;
mod global;
mod job;
#[cfg(feature = "web")]
mod operator;
mod orders;
mod outcome;
mod record;
mod rules;
mod schedule;
mod scheduler;
mod status;
pub mod store;
mod telemetry;
pub mod testing;
#[cfg(test)]
mod tests;
mod timing;
#[cfg(feature = "web")]
pub mod web;

pub use call::run::{Run, current};
#[doc = include_str!("attribute/single_node.md")]
pub use elect_macros::single_node;
pub use elector::{Builder, Elector};
pub use error::Cause;
pub use error::Error;
pub use global::{elector, init, schedule, shutdown};
pub use job::{Job, OnLeaseLost};
pub use outcome::{Outcome, Term};
pub use record::ending::Ending;
pub use record::missed::{MissReason, MissedTicks};
pub use record::node::Node;
pub use record::skip::{Skip, SkipReason};
pub use scheduler::Scheduler;
pub use status::{Health, JobState, RunRecord, Status};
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
