//! A process that runs a `Scheduler` over tenants until a signal, and prints what it does.
//!
//! Its arguments are the number of tenants, a file that runs wait for, and a cron expression. With no
//! expression, each tenant is due at once.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use elect_runtime::{Error, Scheduler, single_node};

struct App {
    tenants: usize,
    gate: PathBuf,
    cron: Option<String>,
    calls: AtomicUsize,
}

#[single_node(key = "once:{id}", once_per = "1h", ttl = 5, attempts = 2, backoff = "100ms")]
async fn hourly(app: &App, id: usize) {
    work(app, id).await;
}

#[single_node(key = "cron:{id}", cron = cron, ttl = 3)]
async fn on_ticks(app: &App, id: usize, cron: &str) {
    work(app, id).await;
}

async fn work(app: &App, id: usize) {
    let run = elect_runtime::current().expect("inside a job");
    say("started", id, run.attempt());
    let mut has_seen_shutdown = false;
    while !app.gate.exists() {
        tokio::time::sleep(Duration::from_millis(50)).await;
        if run.is_stopping() && !std::mem::replace(&mut has_seen_shutdown, true) {
            say("stopping", id, run.attempt());
        }
    }
    tokio::time::sleep(Duration::from_millis(20)).await;
    run.complete();
    say("finished", id, run.attempt());
}

fn say(word: &str, id: usize, attempt: u32) {
    println!("{word} {} {id} {attempt}", env::var("ELECT_NODE_NAME").expect("a name"));
}

async fn sync(app: Arc<App>, id: usize) {
    match &app.cron {
        Some(cron) => on_ticks(&app, id, cron).await,
        None => hourly(&app, id).await,
    }
    if app.calls.fetch_add(1, SeqCst) + 1 == app.tenants {
        say("ready", 0, 0);
    }
}

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<(), Error> {
    let mut arguments = env::args().skip(1);
    let app = App {
        tenants: arguments.next().and_then(|count| count.parse().ok()).expect("a count"),
        gate: arguments.next().expect("a path").into(),
        cron: arguments.next(),
        calls: AtomicUsize::new(0),
    };
    Scheduler::new(Arc::new(app))
        .each(async |app| Ok::<_, Error>(0..app.tenants), sync)
        .run_until_signal(Duration::from_secs(60))
        .await
}
