//! Format version 1: a record as fields of text. Released nodes read it, so no spelling may change.
//!
//! The format is older than the model, and keeps some facts in odd places. Only this module knows.

mod extras;
mod names;
mod read;
mod tally;
mod words;
mod write;

pub(crate) use self::read::read;
pub(crate) use self::write::changes;
