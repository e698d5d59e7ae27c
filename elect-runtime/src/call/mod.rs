//! The async code that applies the rules to a store: a call from its claim to its release.

mod background;
pub(crate) mod bell;
mod bid;
pub(crate) mod call;
pub(crate) mod campaign;
mod cleanup;
pub(crate) mod client;
pub(crate) mod execution;
pub(crate) mod executor;
mod gate;
mod memory;
pub(crate) mod patience;
pub(crate) mod reading;
pub(crate) mod recent;
mod renewal;
pub(crate) mod request;
pub(crate) mod run;
pub(crate) mod shared;
pub(crate) mod slots;
mod warn;
