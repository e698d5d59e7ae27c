//! The types that every other layer uses, and how a record is stored.

pub(crate) mod bell;
pub(crate) mod caller;
pub(crate) mod codec;
pub(crate) mod ending;
pub(crate) mod kind;
pub(crate) mod missed;
pub(crate) mod node;
pub(crate) mod plan;
pub(crate) mod record;
pub(crate) mod skip;
pub(crate) mod time;
pub(crate) mod win;
