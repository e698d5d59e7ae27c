//! Latency, throughput and round trips on Redis. Contenders take turns, so that noise hits them alike.

use std::time::{Duration, Instant};

use elect_harness::{Relay, Server};
use tokio::task::JoinSet;

use crate::contenders::Contender;
use crate::figure::Figure;
use crate::measure::{field, median, print_header, print_latencies, print_row, ratio_of_medians};

const CALLS: u32 = 30_000;
const TASKS: u32 = 256;
const BURSTS: u32 = 9;
const CALLS_PER_BURST: u32 = 100;

/// Places in [`Contender::all`].
const FLOOR: usize = 0;
const RSLOCK: usize = 1;
const ELECT: usize = 2;

/// Times for each contender.
type Samples = [Vec<Duration>; 3];

pub async fn compare() -> Vec<Figure> {
    let server = Server::start();
    for mut holder in Contender::all(&server.url()).await {
        for key in 0..TASKS {
            holder.hold(key.into()).await;
        }
    }
    let mut contenders = Contender::all(&server.url()).await;
    let [mut losing, mut winning, mut until_body] = <[Samples; 3]>::default();
    for round in 0..CALLS {
        for index in turns(round) {
            let contender = &mut contenders[index];
            let called = Instant::now();
            assert!(contender.call(0).await.is_none());
            losing[index].push(called.elapsed());

            let called = Instant::now();
            let started = contender.call(contender.free_key(TASKS, round)).await.unwrap();
            winning[index].push(called.elapsed());
            until_body[index].push(started - called);
        }
    }
    print_header(&contenders.each_ref().map(Contender::name));
    print_latencies("Losing call", &losing);
    print_latencies("Winning empty call", &winning);
    print_latencies("Until the body starts", &until_body);
    let losing_bursts = print_throughput("Losing calls, 256 tasks", &contenders, false).await;
    print_throughput("Winning calls, 256 tasks", &contenders, true).await;
    let traffic = traffic(&server).await;
    let cells = traffic.iter().map(|[lost, won]| format!("{} / {}", lost.trips, won.trips));
    print_row("Round trips, losing / winning", cells);
    println!();

    let [lost, won] = &traffic[ELECT];
    let ratio =
        |samples: &Samples, other: usize| ratio_of_medians(&samples[ELECT], &samples[other]);
    vec![
        Figure::count("Round trips of a losing call", lost.trips).exactly(1),
        Figure::count("Writes of a losing call", lost.writes).exactly(0),
        Figure::count("Round trips of a winning call", won.trips).exactly(3),
        // These allow a tenth more than a call took in format 1, where system calls are quick.
        Figure::new("Losing call, against `SET NX PX`", ratio(&losing, FLOOR)).at_most(1.9),
        Figure::new("Losing call, against rslock", ratio(&losing, RSLOCK)).at_most(1.0),
        Figure::new("Winning call, against `SET NX PX`", ratio(&winning, FLOOR)).at_most(6.1),
        Figure::new("Winning call, against rslock", ratio(&winning, RSLOCK)).at_most(2.7),
        Figure::new("Losing calls a second, against rslock", 1.0 / ratio(&losing_bursts, RSLOCK)),
    ]
}

/// The two locks take turns to go first, as whoever comes before affects the caches.
fn turns(round: u32) -> [usize; 3] {
    if round.is_multiple_of(2) { [FLOOR, RSLOCK, ELECT] } else { [FLOOR, ELECT, RSLOCK] }
}

async fn print_throughput(label: &str, contenders: &[Contender; 3], wins: bool) -> Samples {
    let mut times = Samples::default();
    for burst in 0..BURSTS {
        for index in turns(burst) {
            times[index].push(time_burst(&contenders[index], burst, wins).await);
        }
    }
    let thousands = f64::from(TASKS * CALLS_PER_BURST) / 1000.0;
    let cells =
        times.each_ref().map(|times| format!("{:.0}k/s", thousands / median(times).as_secs_f64()));
    print_row(label, cells);
    times
}

async fn time_burst(contender: &Contender, burst: u32, wins: bool) -> Duration {
    let began = Instant::now();
    let tasks = (0..TASKS).map(|task| {
        let mut contender = contender.clone();
        async move {
            for round in burst * CALLS_PER_BURST..(burst + 1) * CALLS_PER_BURST {
                let key = if wins { contender.free_key(task, round) } else { task.into() };
                assert_eq!(contender.call(key).await.is_some(), wins);
            }
        }
    });
    tasks.collect::<JoinSet<_>>().join_all().await;
    began.elapsed()
}

/// What one call costs on a warm connection. A relay counts the round trips, and Redis the writes.
struct Traffic {
    trips: usize,
    writes: u32,
}

/// For each contender, a losing call and a winning one.
async fn traffic(server: &Server) -> Vec<[Traffic; 2]> {
    let relay = Relay::to(server);
    let writes = || field(&server.info("persistence"), "rdb_changes_since_last_save:");
    let count = async |contender: &mut Contender, key| {
        let before = (relay.round_trips(), writes());
        contender.call(key).await;
        Traffic { trips: relay.round_trips() - before.0, writes: writes() - before.1 }
    };
    let mut counts = Vec::new();
    for mut contender in Contender::all(&relay.url()).await {
        let [first, second] = [0, 1].map(|round| contender.free_key(TASKS + 1, round));
        contender.call(first).await;
        // The connection for renewals is opened in the background, and must not be counted.
        tokio::time::sleep(Duration::from_millis(200)).await;
        counts.push([count(&mut contender, 0).await, count(&mut contender, second).await]);
    }
    counts
}
