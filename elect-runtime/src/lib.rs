//! Run a scheduled job on one node of a fleet.

mod call;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod elector;
mod error;
mod global;
mod job;
mod key;
mod node;
mod outcome;
mod report;
mod rules;
mod run;
mod status;
mod store;
pub mod testing;
#[cfg(test)]
mod tests;

pub use elector::{Builder, Elector};
pub use error::Error;
pub use global::{init, shutdown};
pub use job::Job;
pub use node::Node;
pub use outcome::{Outcome, Skip, SkipReason, Term};
pub use rules::options::OnLeaseLost;
pub use run::{Run, current};
pub use status::{Ending, RunRecord, Status};
pub use store::{MemoryStore, RedisStore, Store};

/// Locks a mutex whose holders run no user code, so that a poisoned one is still consistent.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
