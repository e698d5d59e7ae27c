//! Real servers, relays and processes for the tests.
//!
//! Everything listens on loopback and ends with its value, or with the test process. The server
//! program is `$ELECT_TEST_SERVER`, or else `redis-server` or `valkey-server` on `PATH`.
//!
//! ```
//! let server = elect_harness::Server::start();
//! assert_eq!(server.query::<String>(&["PING"]), "PONG");
//! ```

// The examples depend on this crate through their package, and must build on any system.
#![cfg(unix)]
// A panic is how any function here fails the test that called it.
#![allow(clippy::missing_panics_doc, clippy::must_use_candidate)]

mod certificates;
mod clock;
mod cluster;
mod delay_line;
pub mod fleet;
mod lua_server;
mod port;
mod postgres;
mod process;
mod relay;
mod request;
mod sentinels;
mod server;
mod setup;
mod wait;

pub use certificates::Certificates;
pub use clock::Clock;
pub use cluster::Cluster;
pub use lua_server::LuaServer;
pub use port::Port;
pub use postgres::{PgBouncer, Postgres, Session};
pub use process::{Process, Signal};
pub use relay::{Relay, Upstream};
pub use request::Request;
pub use sentinels::Sentinels;
pub use server::Server;
pub use setup::{Setup, documented_rights};
pub use wait::{PATIENCE, wait_for, wait_until};
