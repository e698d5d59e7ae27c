#![deny(warnings)]

use std::collections::BTreeSet;
use std::error::Error;
use std::time::Duration;

use elect_runtime::{Scheduler, single_node};

#[derive(Clone)]
struct App {
    database: String,
}

#[single_node(key = "relay", always)]
async fn relay() {}

#[single_node(key = "vacuum", once_per = "1d")]
async fn vacuum(_database: &str) -> Result<(), Box<dyn Error + Send + Sync>> {
    Ok(())
}

#[single_node(key = "sync:{tenant}", once_per = "1h")]
async fn sync(_app: &App, tenant: &str) {}

// Neither a list's error nor a job's output has to be `Send`.
async fn tenants(_: App) -> Result<BTreeSet<String>, Box<dyn Error>> {
    Ok(BTreeSet::new())
}

fn can_be_spawned(_: impl Future + Send + 'static) {}

fn main() {
    let scheduler = Scheduler::new(App { database: String::new() })
        .job(|_| relay())
        .job(async |app| vacuum(&app.database).await)
        .job(|_| async { Some(std::rc::Rc::new(())) })
        .each(tenants, async |app, tenant| sync(&app, &tenant).await);
    can_be_spawned(scheduler.run_until_signal(Duration::ZERO));
}
