//! An interval counts from the start of its process, so the nodes' calls are not aligned and each
//! could win in turn. `once_per` gives one run per period, whenever they call.
//!
//!     cargo run --example interval

mod setup;

use std::time::Duration;

use elect_runtime::{Error, Outcome, single_node};

#[single_node(key = "example:refresh", ttl = 2, once_per = "2s")]
async fn refresh_cache() -> Result<Outcome<()>, Error> {
    println!("refreshed the cache");
    Ok(Outcome::Ran(()))
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    elect_runtime::init(setup::node().build()?)?;

    let mut interval = tokio::time::interval(Duration::from_millis(500));
    for _ in 0..10 {
        interval.tick().await;
        if let Outcome::Skipped(skip) = refresh_cache().await? {
            println!("  skipped: {skip}");
        }
    }
    Ok(())
}
