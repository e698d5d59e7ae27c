//! Each tenant has its own key, so two nodes that walk one list share the work.
//!
//!     cargo run --example tenants

mod setup;

use std::time::Duration;

use elect_runtime::{Elector, Error, single_node};

const TENANTS: [&str; 5] = ["acme", "globex", "initech", "Müller & Söhne", "umbrella"];

// Nodes may reach a tenant more than `ttl` apart, and `once_per` still gives it one run.
// Any name is safe in a key. `elector` is here only because one process plays both nodes.
#[single_node(key = "example:sync:{tenant}", once_per = "10s", elector = node)]
async fn sync(node: &Elector, tenant: &str) -> Result<Option<()>, Error> {
    tokio::time::sleep(Duration::from_millis(200)).await;
    println!("{} synced {tenant}", node.node());
    Ok(Some(()))
}

async fn sync_all(name: &str) -> Result<usize, Error> {
    let node = setup::node().node_name(name).build()?;
    let mut synced = 0;
    for tenant in TENANTS {
        synced += usize::from(sync(&node, tenant).await?.is_some());
    }
    Ok(synced)
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let (lima, oslo) = tokio::try_join!(sync_all("lima"), sync_all("oslo"))?;
    println!("\n{} of {} tenants were due", lima + oslo, TENANTS.len());
    Ok(())
}
