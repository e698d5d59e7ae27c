//! What `schedule` costs, and how punctual it is.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use elect_harness::{Relay, Server};
use elect_runtime::{init, schedule, single_node};
use tokio::time::{Instant, sleep};
use tokio_cron_scheduler::{Job, JobScheduler};

use crate::figure::Figure;
use crate::measure::{elector, median, percentile, ratio_of_medians};
use crate::tenfold;

#[single_node(key = "scheduled:{id}", cron = "* * * * * *")]
async fn scheduled(id: u32, starts: Sender<Duration>) {
    _ = starts.send(since_the_tick());
}

#[single_node(key = "called:{id}")]
async fn called(id: u32, starts: Sender<Duration>) {
    _ = starts.send(since_the_tick());
}

/// The store is on this machine, so its clock is ours.
fn since_the_tick() -> Duration {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    Duration::from_nanos(now.subsec_nanos().into())
}

pub async fn lateness() -> Vec<Figure> {
    const JOBS: u32 = 10;
    const TICKS: u32 = 20;
    let server = Server::start();
    init(elector(&server.url())).unwrap();
    let [(ours, our_starts), (theirs, their_starts)] = [channel(), channel()];
    let mut schedulers = Vec::new();
    // tokio-cron-scheduler looks every 500 ms from its start, so the starts cover that span evenly.
    for id in 0..JOBS {
        let (ours, theirs) = (ours.clone(), theirs.clone());
        tokio::spawn(schedule(move || scheduled(id, ours.clone())));
        let job = Job::new_async("* * * * * *", move |_, _| Box::pin(called(id, theirs.clone())));
        let scheduler = JobScheduler::new().await.unwrap();
        scheduler.add(job.unwrap()).await.unwrap();
        scheduler.start().await.unwrap();
        schedulers.push(scheduler);
        sleep(Duration::from_millis(500) / JOBS).await;
    }
    // The first run under `schedule` is for the tick before its start. Nobody starts at .75 s.
    sleep(Duration::from_millis(2750).saturating_sub(since_the_tick())).await;
    our_starts.try_iter().chain(their_starts.try_iter()).for_each(drop);
    sleep(Duration::from_secs(TICKS.into())).await;

    let [ours, theirs] = [our_starts, their_starts].map(|it| it.try_iter().collect::<Vec<_>>());
    let millis = |label, time: Duration| Figure::new(label, time.as_secs_f64() * 1000.0);
    vec![
        millis("Milliseconds late under `schedule`, p50", median(&ours)),
        millis("The same, p99", percentile(&ours, 99)),
        millis("Milliseconds late under tokio-cron-scheduler, p50", median(&theirs)),
        millis("The same, p99", percentile(&theirs, 99)),
        Figure::new("Times closer, p50", ratio_of_medians(&theirs, &ours)).at_least(20.0),
        Figure::count("Runs under `schedule`", ours.len()).exactly(JOBS * TICKS),
    ]
}

#[single_node(key = "leap-day", cron = "0 0 29 2 *", ttl = 1)]
async fn leap_day() {}

pub async fn idle_job() -> Vec<Figure> {
    const TTLS: u32 = 10;
    let server = Server::start();
    let relay = Relay::to(&server);
    init(elector(&relay.url())).unwrap();
    tokio::spawn(schedule(leap_day));
    // Past the first call, which records the next tick, and halfway between two others.
    sleep(Duration::from_millis(1500)).await;
    let (trips, requests) = (relay.round_trips(), relay.requests().len());
    sleep(Duration::from_secs(TTLS.into())).await;
    let mut writes = relay.requests().split_off(requests);
    writes.retain(|request| !["TIME", "HMGET", "INFO"].iter().any(|read| request.is(read)));
    vec![
        Figure::count("Round trips in 10 × `ttl`", relay.round_trips() - trips).exactly(TTLS),
        Figure::count("Commands that are not reads", writes.len()).exactly(0),
    ]
}

// A new tenant owes a tick that is less than `ttl` old, so the first pass runs them all.
#[single_node(key = "tenant:{id}", cron = "0 * * * *", tz = "Europe/Berlin", ttl = "1h")]
async fn sync_tenant(id: u32, synced: &AtomicUsize) {
    synced.fetch_add(1, Relaxed);
}

/// One pass of `schedule`, which calls one tenant after another.
pub async fn sweep() -> Vec<Figure> {
    tenfold::compare(3, async |count| {
        let server = tenfold::server();
        let (elector, synced) = (elector(&server.url()), AtomicUsize::new(0));
        let began = Instant::now();
        let pass = || async {
            for id in 0..count {
                sync_tenant(id, &synced).await;
            }
            elector.shutdown(Duration::ZERO).await;
        };
        elector.schedule(pass).await.unwrap();
        (began.elapsed(), synced.into_inner())
    })
    .await
}
