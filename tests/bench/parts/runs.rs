//! Many long runs at once, each of which must keep its lease.

use std::thread;
use std::time::Duration;

use elect_harness::{Postgres, Relay, Server};
use elect_runtime::{Elector, Error, init, single_node};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use crate::figure::Figure;
use crate::measure::{elector, field, resident_bytes, threads};

const SECONDS: u64 = 30;

#[single_node(key = "hold:{id}", ttl = 3)]
async fn hold_for(id: u32, length: Duration) -> Result<Option<()>, Error> {
    sleep(length).await;
    Ok(Some(()))
}

pub async fn over_a_second(count: u32) -> Vec<Figure> {
    let server = Server::start();
    let load = hold(elector(&server.url()), count, count / 1000, || clients(&server)).await;
    vec![load.lost, load.new_threads, load.connections.exactly(2), load.bytes.below(5120.0)]
}

pub async fn at_once(count: u32) -> Vec<Figure> {
    let server = Server::start();
    let load = hold(elector(&server.url()), count, count, || clients(&server)).await;
    vec![load.lost, load.new_threads, load.connections.exactly(2), load.bytes]
}

/// More than one node can renew. Those that it refuses never start, and the rest must keep their leases
/// when a busy thread for each core takes half of the CPU.
pub async fn too_many(count: u32) -> Vec<Figure> {
    let server = Server::start();
    init(elector(&server.url())).unwrap();
    // With no logger, each refusal would go to standard error.
    log::set_logger(&Discard).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    // They end with the part's process.
    for _ in 0..thread::available_parallelism().unwrap().get() {
        thread::spawn(|| {
            thread::sleep(Duration::from_secs(7));
            loop {
                std::hint::black_box(());
            }
        });
    }
    let calls = (0..count).map(|id| hold_for(id, Duration::from_secs(SECONDS / 2)));
    let calls = calls.collect::<JoinSet<_>>().join_all().await;
    let finished = calls.iter().flatten().flatten().count();
    let errors = calls.iter().filter_map(|call| call.as_ref().err());
    let (refused, failed): (Vec<_>, Vec<_>) =
        errors.partition(|error| error.to_string().contains("is behind with"));
    if let Some(first) = failed.first() {
        println!("The first that failed gave {first:?}\n");
    }
    let refused = refused.len();
    vec![
        Figure::count("Runs that finished", finished),
        Figure::count("Calls refused, as the node was behind", refused),
        Figure::count("Runs that failed or lost their lease", calls.len() - finished - refused)
            .exactly(0),
    ]
}

struct Discard;

impl log::Log for Discard {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, _: &log::Record<'_>) {}

    fn flush(&self) {}
}

pub async fn with_a_replica(count: u32) -> Vec<Figure> {
    let server = Server::start();
    let link = Relay::to(&server);
    link.delay(Duration::from_millis(2));
    let _replica = server.start_replica_through(&link);
    let elector = Elector::builder().url(server.url()).replica_acks(1).build().unwrap();
    let load = hold(elector, count, count / 1000, || clients(&server)).await;
    vec![load.lost, load.new_threads, load.connections]
}

pub async fn on_postgres(count: u32) -> Vec<Figure> {
    let server = Postgres::start_with(&["fsync = on"]);
    let sessions = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'jobs'";
    let connections = || server.sql(sessions).parse().unwrap();
    let load = hold(elector(&server.url()), count, count / 1000, connections).await;
    vec![load.lost, load.new_threads, load.connections]
}

/// Not counting the one that asks.
fn clients(server: &Server) -> u32 {
    field(&server.info("clients"), "connected_clients:") - 1
}

struct Load {
    lost: Figure,
    new_threads: Figure,
    connections: Figure,
    bytes: Figure,
}

async fn hold(
    elector: Elector,
    count: u32,
    per_millisecond: u32,
    connections: impl Fn() -> u32,
) -> Load {
    init(elector).unwrap();
    // Long enough to renew, so that all that a single run needs is in place.
    hold_for(count, Duration::from_secs(2)).await.unwrap();
    let (memory_before, threads_before) = (resident_bytes(), threads());

    let (mut runs, began) = (JoinSet::new(), Instant::now());
    for id in 0..count {
        if id % per_millisecond == 0 {
            sleep_until(began + Duration::from_millis((id / per_millisecond).into())).await;
        }
        runs.spawn(hold_for(id, Duration::from_secs(SECONDS)));
    }
    let (mut memory, mut most_threads, mut most_connections) = (memory_before, threads_before, 0);
    for _ in 1..SECONDS {
        sleep(Duration::from_secs(1)).await;
        memory = memory.max(resident_bytes());
        most_threads = most_threads.max(threads());
        most_connections = most_connections.max(connections());
    }
    let mut lost = runs.join_all().await;
    lost.retain(|run| *run != Ok(Some(())));
    if let Some(first) = lost.first() {
        println!("The first that failed gave {first:?}\n");
    }
    let bytes = ((memory - memory_before) / f64::from(count)).round();
    Load {
        lost: Figure::count("Runs that failed or lost their lease", lost.len()).exactly(0),
        new_threads: Figure::count("More threads than for one run", most_threads - threads_before)
            .exactly(0),
        connections: Figure::count("Connections", most_connections),
        bytes: Figure::new("Bytes of memory for a run, with its task", bytes),
    }
}
