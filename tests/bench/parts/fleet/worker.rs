//! One of elect's worker processes. Its arguments are the store's URL, the number of tenants, their
//! schedule, and a limit or 0. It prints `ready BYTES` when it has called each tenant once, and then
//! `ran COUNT SUM_OF_IDS LAST_MICROS` whenever that has changed.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, UNIX_EPOCH};
use std::{env, thread};

use elect_runtime::{Scheduler, single_node};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::measure::{elector, resident_bytes};

pub const IS_WORKER: &str = "ELECT_BENCH_WORKER";

#[derive(Default)]
struct App {
    cron: String,
    limit: u32,
    calls: AtomicU64,
    /// The number of runs, the sum of their tenants' ids, and the time of the last.
    runs: std::sync::Mutex<(u64, u64, u128)>,
}

#[single_node(key = "sync:{id}", cron = app.cron, attempts = 3)]
async fn sync(app: &App, id: u64) {
    note(app, id);
}

#[single_node(key = "fetch:{id}", cron = app.cron, limit = app.limit)]
async fn fetch(app: &App, id: u64) {
    // Tokio's own timer rounds up twice, and would make each job take over 11 ms.
    spawn_blocking(|| thread::sleep(Duration::from_millis(10))).await.unwrap();
    note(app, id);
}

fn note(app: &App, id: u64) {
    let mut runs = app.runs.lock().unwrap();
    *runs = (runs.0 + 1, runs.1 + id, UNIX_EPOCH.elapsed().unwrap().as_micros());
}

// One thread, as each of the peers' workers has.
#[tokio::main(flavor = "current_thread")]
pub async fn main() {
    let [url, tenants, cron, limit] = [1, 2, 3, 4].map(|place| env::args().nth(place).unwrap());
    let (tenants, app) = (
        tenants.parse().unwrap(),
        Arc::new(App { cron, limit: limit.parse().unwrap(), ..App::default() }),
    );
    let (node, bytes_before) = (elector(&url), resident_bytes());
    let scheduler = Scheduler::new(app.clone()).elector(node).each(
        move |_| async move { Ok::<_, Infallible>(0..tenants) },
        async |app, id| {
            if app.limit == 0 {
                sync(&app, id).await;
            } else {
                fetch(&app, id).await;
            }
            app.calls.fetch_add(1, SeqCst);
        },
    );
    let report = async {
        while app.calls.load(SeqCst) < tenants {
            sleep(Duration::from_millis(5)).await;
        }
        println!("ready {:.0}", resident_bytes() - bytes_before);
        let mut reported = 0;
        loop {
            sleep(Duration::from_millis(100)).await;
            let (runs, sum, last) = *app.runs.lock().unwrap();
            if runs > std::mem::replace(&mut reported, runs) {
                println!("ran {runs} {sum} {last}");
            }
        }
    };
    tokio::select! {
        stopped = scheduler.run() => stopped.unwrap(),
        () = report => {}
    }
}
