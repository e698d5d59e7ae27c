//! Latency, throughput and round trips. Contenders take turns, so that noise hits them alike.

use std::time::{Duration, Instant};

use elect_harness::{Relay, Server};
use tokio::task::JoinSet;

use crate::contenders::Contender;

const CALLS: u64 = 30_000;
const TASKS: u64 = 256;
const BURSTS: u64 = 9;
const CALLS_PER_BURST: u64 = 100;

#[derive(Default)]
struct Samples {
    losing: Vec<Duration>,
    winning: Vec<Duration>,
    until_body: Vec<Duration>,
    losing_bursts: Vec<Duration>,
    winning_bursts: Vec<Duration>,
}

pub async fn compare(server: &Server) {
    for mut holder in Contender::all(&server.url()).await {
        for key in 0..TASKS {
            holder.hold(key).await;
        }
    }
    let mut contenders =
        Contender::all(&server.url()).await.map(|contender| (contender, Samples::default()));
    for round in 0..CALLS {
        for (contender, samples) in &mut contenders {
            let called = Instant::now();
            assert!(contender.call(0).await.is_none());
            samples.losing.push(called.elapsed());

            let called = Instant::now();
            let started = contender.call(contender.free_key(TASKS, round)).await.unwrap();
            samples.winning.push(called.elapsed());
            samples.until_body.push(started - called);
        }
    }
    for burst in 0..BURSTS {
        for (contender, samples) in &mut contenders {
            samples.losing_bursts.push(time_burst(contender, burst, false).await);
            samples.winning_bursts.push(time_burst(contender, burst, true).await);
        }
    }

    let version = server
        .info("server")
        .lines()
        .filter(|line| line.contains("_version:"))
        .take(1)
        .collect::<String>();
    let names = contenders.each_ref().map(|(contender, _)| contender.name());
    println!("{version}\n\n| | {} |\n|---|---|---|---|", names.join(" | "));
    let samples = contenders.map(|(_, samples)| samples);
    let latency = |label: &str, of: fn(&Samples) -> &Vec<Duration>| {
        for percent in [50, 99] {
            let micros = samples
                .each_ref()
                .map(|samples| percentile(of(samples), percent).as_secs_f64() * 1e6);
            print_row(&format!("{label}, p{percent}"), micros, " µs");
        }
    };
    latency("Losing call", |samples| &samples.losing);
    latency("Winning empty call", |samples| &samples.winning);
    latency("Until the body starts", |samples| &samples.until_body);
    let throughput = |label: &str, of: fn(&Samples) -> &Vec<Duration>| {
        let thousands = f64::from(u32::try_from(TASKS * CALLS_PER_BURST).unwrap()) / 1000.0;
        print_row(
            label,
            samples.each_ref().map(|samples| thousands / percentile(of(samples), 50).as_secs_f64()),
            "k/s",
        );
    };
    throughput("Losing calls, 256 tasks", |samples| &samples.losing_bursts);
    throughput("Winning calls, 256 tasks", |samples| &samples.winning_bursts);
    println!("| Round trips, losing / winning | {} |", round_trips(server).await.join(" | "));
    println!(
        "| Time inside Redis, losing / winning | {} µs |\n",
        server_time(server).await.join(" µs | ")
    );
}

async fn time_burst(contender: &Contender, burst: u64, wins: bool) -> Duration {
    let began = Instant::now();
    let tasks = (0..TASKS).map(|task| {
        let mut contender = contender.clone();
        async move {
            for round in burst * CALLS_PER_BURST..(burst + 1) * CALLS_PER_BURST {
                let key = if wins { contender.free_key(task, round) } else { task };
                assert_eq!(contender.call(key).await.is_some(), wins);
            }
        }
    });
    tasks.collect::<JoinSet<_>>().join_all().await;
    began.elapsed()
}

/// Counted by a relay, on a warm connection.
async fn round_trips(server: &Server) -> Vec<String> {
    let relay = Relay::to(server);
    let mut cells = Vec::new();
    for mut contender in Contender::all(&relay.url()).await {
        contender.call(0).await;
        let mut counts = Vec::new();
        for key in [0, contender.free_key(TASKS + 1, 0)] {
            let before = relay.requests().len();
            contender.call(key).await;
            counts.push((relay.requests().len() - before).to_string());
        }
        cells.push(counts.join(" / "));
    }
    cells
}

/// The mean, by Redis's own count. A script's time includes that of the commands that it calls.
async fn server_time(server: &Server) -> Vec<String> {
    let mut cells = Vec::new();
    for mut contender in Contender::all(&server.url()).await {
        let mut means = Vec::new();
        for wins in [false, true] {
            server.run(&["CONFIG", "RESETSTAT"]);
            for round in 0..CALLS {
                contender.call(if wins { contender.free_key(TASKS + 2, round) } else { 0 }).await;
            }
            let stats = server.info("commandstats");
            let sent = stats.lines().filter(|line| {
                line.starts_with("cmdstat_evalsha:") || line.starts_with("cmdstat_set:")
            });
            let micros = sent.filter_map(|line| {
                line.split(",usec=").nth(1)?.split(',').next()?.parse::<u64>().ok()
            });
            means.push((micros.sum::<u64>() / CALLS).to_string());
        }
        cells.push(means.join(" / "));
    }
    cells
}

fn percentile(samples: &[Duration], percent: usize) -> Duration {
    *samples.to_vec().select_nth_unstable(samples.len() * percent / 100).1
}

fn print_row(label: &str, [floor, rslock, elect]: [f64; 3], unit: &str) {
    let cell = |value: f64| format!("{value:.0}{unit} ({:.2}×)", value / floor);
    println!("| {label} | {floor:.0}{unit} | {} | {} |", cell(rslock), cell(elect));
}
