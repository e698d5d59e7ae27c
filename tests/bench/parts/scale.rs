//! Many calls, many keys and many nodes.

use std::sync::Arc;
use std::time::Duration;

use elect_harness::Server;
use elect_runtime::{Elector, Error, Job, single_node};
use tokio::sync::Barrier;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::figure::Figure;
use crate::measure::{elector, field, in_tasks, resident_bytes};
use crate::tenfold;

#[single_node(key = "tenant:{id}", elector = &elector)]
async fn sync_tenant(elector: Elector, id: u32) -> Result<Option<()>, Error> {
    Ok(Some(()))
}

/// A task for each key, all spawned before any runs.
pub async fn burst() -> Vec<Figure> {
    tenfold::compare(5, async |count| {
        let server = tenfold::server();
        let elector = elector(&server.url());
        sync_tenant(elector.clone(), count).await.unwrap();
        let began = Instant::now();
        let calls: JoinSet<_> = (0..count).map(|id| sync_tenant(elector.clone(), id)).collect();
        let ran = calls.join_all().await.into_iter().filter(|call| *call == Ok(Some(()))).count();
        (began.elapsed(), ran)
    })
    .await
}

pub async fn distinct_keys() -> Vec<Figure> {
    const KEYS: u32 = 1_000_000;
    const FIFTH: u32 = KEYS / 5;
    let server = Server::start();
    let elector = elector(&server.url());
    let run = move |id| {
        let call = sync_tenant(elector.clone(), id);
        async { call.await.unwrap().unwrap() }
    };
    let used = || field(&server.info("memory"), "used_memory:");
    let used_before = used();
    let mut mebibytes = Vec::new();
    for fifth in 0..5 {
        in_tasks(32, fifth * FIFTH..(fifth + 1) * FIFTH, run.clone()).await;
        mebibytes.push(resident_bytes() / f64::from(1 << 20));
    }
    let (keyspace, per_record) = (server.info("keyspace"), (used() - used_before) / KEYS);
    for _ in 0..25 {
        run(1).await;
    }
    let full: u32 = server.query(&["MEMORY", "USAGE", "elect:tenant:1", "SAMPLES", "0"]);
    vec![
        Figure::new("MiB in the process after a million keys", mebibytes[4]),
        Figure::new("Against that after 200,000", mebibytes[4] / mebibytes[0]).at_most(1.05),
        Figure::count("Records, and the set of their names", field(&keyspace, "keys="))
            .exactly(KEYS + 1),
        Figure::count("Records with an expiry", field(&keyspace, "expires=")).exactly(0_u32),
        Figure::count("Bytes in Redis for a record, after one run", per_record),
        Figure::count("The same with a full history", full),
    ]
}

pub async fn contending_electors() -> Vec<Figure> {
    const ELECTORS: usize = 500;
    const TICKS: u32 = 10;
    let server = Server::start();
    let job = Job::new("contended").ttl(Duration::from_secs(2));
    let electors: Vec<_> = (0..ELECTORS).map(|_| elector(&server.url())).collect();
    for elector in &electors {
        elector.check().await.unwrap();
    }
    let mut with_one_winner = 0;
    for _ in 0..TICKS {
        let together = Arc::new(Barrier::new(ELECTORS));
        let calls = electors.iter().cloned().map(|elector| {
            let (job, together) = (job.clone(), together.clone());
            async move {
                together.wait().await;
                elector.run(&job, async {}).await.unwrap().ran()
            }
        });
        let winners = calls.collect::<JoinSet<_>>().join_all().await.into_iter().flatten().count();
        with_one_winner += u32::from(winners == 1);
        // Past the term, so that every tick is open to all.
        sleep(Duration::from_millis(2200)).await;
    }
    vec![Figure::count("Ticks with one winner among 500", with_one_winner).exactly(TICKS)]
}
