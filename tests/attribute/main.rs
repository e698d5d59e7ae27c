//! `#[single_node]` at run time, on a store in memory and a fake clock.

pub mod jobs;

mod agreement;
mod futures;
mod keys;
mod log;
mod options;
mod returns;
mod shapes;
mod shared_key;
mod unconfigured;
