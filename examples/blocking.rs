//! Cancelling a run drops its future, which does not stop a thread. So blocking work asks between
//! steps whether the run is still on. Here a timeout cancels it; a lost lease or shutdown would too.
//!
//!     cargo run --example blocking

mod setup;

use std::thread;
use std::time::Duration;

use elect_runtime::{Outcome, Run, single_node};

#[single_node(key = "example:import", ttl = 2, timeout = 2)]
async fn import() -> anyhow::Result<Outcome<()>> {
    let run = elect_runtime::current().expect("inside a job");
    tokio::task::spawn_blocking(move || import_files(&run)).await?;
    Ok(Outcome::Ran(()))
}

fn import_files(run: &Run) {
    for file in 1..=1000 {
        if run.is_cancelled() {
            return println!("the thread stopped before file {file}");
        }
        println!("importing file {file}");
        thread::sleep(Duration::from_millis(450));
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    elect_runtime::init(setup::node().build()?)?;

    match import().await {
        Ok(Outcome::Ran(())) => println!("imported every file"),
        Ok(Outcome::Skipped(skip)) => println!("skipped: {skip}"),
        Err(error) => println!("the call returned: {error}"),
    }
    Ok(())
}
