//! How a record is stored.

pub(crate) mod fields;
