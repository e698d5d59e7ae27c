//! tokio-cron-scheduler calls the job on every node, and one node runs it.
//!
//!     cargo run --example cron --features cron

mod setup;

use std::time::Duration;

use elect_runtime::single_node;
use tokio_cron_scheduler::{Job, JobScheduler};

// This scheduler's calls are up to 0.5 s apart from node to node, so keep `ttl` at 1 s or more.
#[single_node(key = "example:report", ttl = 2)]
async fn send_report() {
    println!("sent the report");
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let elector = setup::node().build()?;
    elector.check().await?;
    elect_runtime::init(elector)?;

    let mut scheduler = JobScheduler::new().await?;
    let every_second = Job::new_async("* * * * * *", |_, _| Box::pin(send_report()))?;
    scheduler.add(every_second).await?;
    scheduler.start().await?;

    tokio::time::sleep(Duration::from_secs(5)).await;
    scheduler.shutdown().await?;
    elect_runtime::shutdown(Duration::from_secs(5)).await;
    Ok(())
}
