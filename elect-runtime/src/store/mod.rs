//! What a [`Store`] of your own is made of.

mod contract;
mod files;
pub(crate) mod login;
mod memory;
mod per_runtime;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
pub(crate) mod redis;
pub(crate) mod server;
pub(crate) mod shared;
#[cfg(feature = "tls")]
pub(crate) mod tls;

pub use self::contract::{Expiry, Page, Snapshot, Store, Swap, Swapped};
pub use self::login::Credentials;
pub use self::memory::MemoryStore;
pub use self::redis::RedisStore;
pub use self::server::Capabilities;
pub use crate::error::StoreError;
pub use crate::format::fields::Fields;
