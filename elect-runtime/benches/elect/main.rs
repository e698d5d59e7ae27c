//! `cargo bench -p elect-runtime [-- PART]` starts a Redis and prints Markdown tables.

mod contenders;
mod scale;
mod speed;

use std::env;
use std::process::Command;

use elect_harness::Server;

const PARTS: [&str; 6] = ["speed", "1000-runs", "10000-runs", "10000-at-once", "keys", "electors"];

// One worker, as Redis needs a core too.
#[tokio::main(worker_threads = 1)]
async fn main() {
    let Some(part) = env::args().skip(1).find(|argument| !argument.starts_with('-')) else {
        // A process each, so that no part's memory is counted in another's.
        for part in PARTS {
            let status = Command::new(env::current_exe().unwrap()).arg(part).status().unwrap();
            assert!(status.success(), "{part} failed");
        }
        return;
    };
    let server = Server::start();
    // In a task, as a scheduler would call it.
    let measured = tokio::spawn(async move {
        match part.as_str() {
            "speed" => speed::compare(&server).await,
            "1000-runs" => scale::concurrent_runs(&server, 1000, 1).await,
            "10000-runs" => scale::concurrent_runs(&server, 10_000, 10).await,
            "10000-at-once" => scale::concurrent_runs(&server, 10_000, 10_000).await,
            "keys" => scale::distinct_keys(&server).await,
            "electors" => scale::contending_electors(&server).await,
            _ => panic!("the parts are {PARTS:?}"),
        }
    });
    measured.await.unwrap();
}
