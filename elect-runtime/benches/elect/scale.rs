//! Many runs, many keys and many nodes. Memory and threads are read from Linux's `/proc`.

use std::sync::Arc;
use std::time::Duration;

use elect_harness::Server;
use elect_runtime::{Elector, Error, Job, init, single_node};
use tokio::sync::Barrier;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

fn field(text: &str, name: &str) -> u64 {
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(name))
        .unwrap_or_else(|| panic!("no {name}"));
    value.trim().split([' ', ',']).next().unwrap().parse().unwrap()
}

fn own(name: &str) -> u64 {
    field(&std::fs::read_to_string("/proc/self/status").unwrap(), name)
}

#[single_node(key = "hold:{id}", ttl = 3)]
async fn hold_for(id: u64, length: Duration) -> Result<Option<()>, Error> {
    sleep(length).await;
    Ok(Some(()))
}

pub async fn concurrent_runs(server: &Server, count: u64, per_millisecond: u64) {
    init(Elector::builder().url(server.url()).build().unwrap()).unwrap();
    // Long enough to renew, so that both connections are open.
    hold_for(count, Duration::from_secs(2)).await.unwrap();
    let connections = || field(&server.info("clients"), "connected_clients:") - 1;
    let (memory_before, threads_before, connections_before) =
        (own("VmRSS:"), own("Threads:"), connections());

    let (mut runs, began) = (JoinSet::new(), Instant::now());
    for id in 0..count {
        if id % per_millisecond == 0 {
            sleep_until(began + Duration::from_millis(id / per_millisecond)).await;
        }
        runs.spawn(hold_for(id, Duration::from_secs(30)));
    }
    let (mut memory, mut threads, mut most_connections) = (0, 0, 0);
    for _ in 0..29 {
        sleep(Duration::from_secs(1)).await;
        memory = memory.max(own("VmRSS:"));
        threads = threads.max(own("Threads:"));
        most_connections = most_connections.max(connections());
    }
    let failed = runs.join_all().await.iter().filter(|run| !matches!(run, Ok(Some(())))).count();
    println!(
        "- {count} concurrent runs, {per_millisecond} started per ms: {failed} failed or lost their lease; threads {threads_before} to {threads}; \
         connections {connections_before} to {most_connections}; {} bytes of memory per run, with its task",
        (memory - memory_before) * 1024 / count
    );
}

pub async fn distinct_keys(server: &Server) {
    const KEYS: u64 = 1_000_000;
    init(Elector::builder().url(server.url()).build().unwrap()).unwrap();
    let used = || field(&server.info("memory"), "used_memory:");
    let used_before = used();
    let mut memory = Vec::new();
    for id in 1..=KEYS {
        sync_tenant(id).await.unwrap().unwrap();
        if id % (KEYS / 5) == 0 {
            memory.push(format!("{}", own("VmRSS:") / 1024));
        }
    }
    let (keyspace, per_record) =
        (server.info("keyspace").replace(',', "\n"), (used() - used_before) / KEYS);
    for _ in 0..25 {
        sync_tenant(1).await.unwrap().unwrap();
    }
    println!(
        "- {KEYS} keys: the process has {} MiB after each fifth; {} records, {} with an expiry; \
         {per_record} bytes per record after one run, and {} with a full history",
        memory.join(", "),
        field(&keyspace, "db0:keys="),
        field(&keyspace, "expires="),
        server.query::<u64>(&["MEMORY", "USAGE", "elect:tenant:1", "SAMPLES", "0"]),
    );
}

#[single_node(key = "tenant:{id}")]
async fn sync_tenant(id: u64) -> Result<Option<()>, Error> {
    Ok(Some(()))
}

pub async fn contending_electors(server: &Server) {
    const ELECTORS: usize = 500;
    const TICKS: usize = 10;
    let job = Job::new("contended").ttl(Duration::from_secs(2));
    let electors = (0..ELECTORS)
        .map(|_| Elector::builder().url(server.url()).build().unwrap())
        .collect::<Vec<_>>();
    for elector in &electors {
        elector.check().await.unwrap();
    }
    let mut winners = Vec::new();
    for _ in 0..TICKS {
        let together = Arc::new(Barrier::new(ELECTORS));
        let calls = electors.iter().cloned().map(|elector| {
            let (job, together) = (job.clone(), together.clone());
            async move {
                together.wait().await;
                elector.run(&job, async {}).await.unwrap().ran()
            }
        });
        winners.push(calls.collect::<JoinSet<_>>().join_all().await.into_iter().flatten().count());
        // Past the term, so that every tick is open to all.
        sleep(Duration::from_millis(2200)).await;
    }
    println!("- {ELECTORS} electors, a connection each: winners per tick {winners:?}");
}
