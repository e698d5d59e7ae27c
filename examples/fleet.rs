//! Three nodes call one job on every tick, and one of them runs it. Then that node dies.
//!
//!     cargo run --example fleet

mod setup;

use std::time::Duration;

use elect_runtime::{Elector, Error, Outcome, single_node};
use tokio::task::JoinSet;
use tokio::time::sleep;

// A node is normally a process, and needs no `elector`. Here one process plays three.
#[single_node(key = "example:invoices", ttl = 1, elector = node)]
async fn send_invoices(node: &Elector) -> Result<Outcome<u32>, Error> {
    sleep(Duration::from_millis(100)).await;
    Ok(Outcome::Ran(42))
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let mut fleet = Vec::new();
    for name in ["lima", "oslo", "pune"] {
        fleet.push(setup::node().node_name(name).build()?);
    }

    for number in 1..=6 {
        sleep(Duration::from_millis(1200)).await;
        println!("tick {number}");
        let winner = tick(&fleet).await?;
        if let (3, Some(winner)) = (number, winner) {
            println!("\n{} dies. Nobody is told.\n", winner.node());
            fleet.retain(|node| node.node() != winner.node());
        }
    }
    Ok(())
}

/// Every node calls the job at once, as its scheduler would. Returns the node that ran it.
async fn tick(fleet: &[Elector]) -> Result<Option<Elector>, Error> {
    let mut calls = JoinSet::new();
    for node in fleet {
        let node = node.clone();
        calls.spawn(async move { (send_invoices(&node).await, node) });
    }
    let mut outcomes = calls.join_all().await;
    outcomes.sort_by_key(|(_, node)| node.node().to_string());

    let mut winner = None;
    for (outcome, node) in outcomes {
        match outcome? {
            Outcome::Skipped(skip) => println!("    {} skipped: {skip}", node.node()),
            Outcome::Ran(invoices) => {
                println!("  * {} ran the job, and sent {invoices} invoices", node.node());
                winner = Some(node);
            }
        }
    }
    Ok(winner)
}
