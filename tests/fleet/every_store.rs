//! The tests that hold on any store. `main.rs` includes them once for each.
//!
//! They take `start` and `Server` from here, and use only what each kind of server has: `url`,
//! `record`, `stop`, `restart`, `restart_on`, `freeze`, `thaw` and a `Relay`.

mod always;
mod attempts;
mod cancellation;
mod cron;
mod every_tick;
mod network;
mod once;
mod once_per;
mod retry_for;
mod runs;
mod runtimes;
mod shutdown;
mod sticky;
mod takeover;
mod ticks;
mod vote;

use elect_harness::fleet::Fleet;

use super::Server;
use crate::support::fleet_at;

fn start() -> (Server, Fleet) {
    let server = Server::start();
    let fleet = fleet_at(server.url());
    (server, fleet)
}
