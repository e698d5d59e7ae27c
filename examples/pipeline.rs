//! Each tenant's report follows its export, and a vendor allows two exports at once in the whole fleet.
//!
//!     cargo run --example pipeline

mod setup;

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Context;
use elect_runtime::{Error, Scheduler, single_node};
use tokio::time::sleep;

static REPORTS: AtomicU32 = AtomicU32::new(0);

fn say(what: &str, tenant: u32) -> anyhow::Result<()> {
    let tick = elect_runtime::current().and_then(|run| run.tick()).context("no tick")?;
    println!("{what} {tenant} for {}", tick.duration_since(UNIX_EPOCH)?.as_secs());
    Ok(())
}

// A night lasts three seconds here.
#[single_node(
    key = "example:export:{tenant}",
    cron = "*/3 * * * * *",
    backfill = "1m",
    attempts = 3,
    limit = 2,
    ttl = 2
)]
async fn export((): (), tenant: u32) -> anyhow::Result<()> {
    sleep(Duration::from_millis(200)).await;
    say("exported", tenant)
}

#[single_node(
    key = "example:report:{tenant}",
    cron = "*/3 * * * * *",
    backfill = "1m",
    attempts = 3,
    after = "example:export:{tenant}",
    ttl = 2
)]
async fn report((): (), tenant: u32) -> anyhow::Result<()> {
    REPORTS.fetch_add(1, Relaxed);
    say("reported", tenant)
}

async fn until_reports(count: u32) {
    while REPORTS.load(Relaxed) < count {
        sleep(Duration::from_millis(50)).await;
    }
}

/// One process plays all nodes here, each for some of the reports. A real one needs no `elector`, and
/// ends with `.run_until_signal(grace)`.
async fn serve(name: &str, reports: Range<u32>) -> Result<(), Error> {
    until_reports(reports.start).await;
    let (node, tenants) =
        (setup::node().node_name(name).build()?, async |()| Ok::<_, Error>(1..=4));
    let scheduler =
        Scheduler::new(()).each(tenants, export).each(tenants, report).elector(node.clone());
    let stop = async {
        until_reports(reports.end).await;
        node.shutdown(Duration::from_secs(5)).await;
    };
    tokio::join!(scheduler.run(), stop).0
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    // In a rolling deploy, quito takes the place of lima.
    tokio::try_join!(serve("lima", 0..2), serve("oslo", 0..6), serve("quito", 1..6))?;
    println!("the fleet is down for a night");
    sleep(Duration::from_secs(3)).await;
    tokio::try_join!(serve("riga", 0..16), serve("sofia", 0..16))?;
    Ok(())
}
