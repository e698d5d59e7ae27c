//! Every example runs to its end, with no Redis and on a real one.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Instant;

use elect_harness::{Server, Signal, wait_until};

use crate::programs::{Output, Running, program, run};

/// Makes two tests that give the example to `$check`, and so to the store that they name.
macro_rules! on_both_stores {
    ($name:ident, $example:literal, $check:ident) => {
        mod $name {
            use super::*;

            #[test]
            fn in_memory() {
                let output = $check(&mut program(concat!("examples/", $example)));
                assert!(output.stdout.starts_with("Using MemoryStore"));
            }

            #[test]
            fn on_redis() {
                let server = Server::start();
                let mut example = program(concat!("examples/", $example));
                let output = $check(example.env("ELECT_REDIS_URL", server.url()));
                assert!(output.stdout.starts_with("Using the Redis"));
                assert_ne!(server.query::<u32>(&["DBSIZE"]), 0);
            }
        }
    };
}

on_both_stores!(the_fleet_outlives_its_winner, "fleet", fleet);
on_both_stores!(the_cron_scheduler_runs_the_job, "cron", cron);
on_both_stores!(an_interval_runs_once_per_period, "interval", interval);
on_both_stores!(each_tenant_is_synced_once, "tenants", tenants);
on_both_stores!(the_service_stops_on_sigterm, "service", service);
on_both_stores!(blocking_work_stops_when_cancelled, "blocking", blocking);
on_both_stores!(sqlite_refuses_the_stale_holder, "fence", fence);

fn fleet(example: &mut Command) -> Output {
    let output = run(example).succeeded();
    let ticks: Vec<_> = output.stdout.split("\ntick ").skip(1).collect();
    let count = |text| -> Vec<_> { ticks.iter().map(|it| it.matches(text).count()).collect() };
    assert_eq!(count(" ran the job"), [1; 6], "{}", output.stdout);
    assert_eq!(count(" skipped: "), [2, 2, 2, 1, 1, 1]);

    let (dead, _) = output.lines_with(" dies.")[0].split_once(' ').unwrap();
    assert!(ticks[2].contains(&format!("{dead} ran the job")));
    assert!(!ticks[3..].concat().contains(dead));
    output
}

fn cron(example: &mut Command) -> Output {
    let output = run(example).succeeded();
    assert_ne!(output.lines_with("sent the report").len(), 0);
    assert_eq!(output.stderr, "");
    output
}

fn interval(example: &mut Command) -> Output {
    let start = Instant::now();
    let output = run(example).succeeded();
    let periods_begun = start.elapsed().as_secs() / 2 + 1;
    let runs = output.lines_with("refreshed the cache").len();
    assert!((2..=periods_begun).contains(&(runs as u64)), "{output:?}");
    assert_eq!(output.lines_with("in this period").len(), 10 - runs);
    output
}

fn tenants(example: &mut Command) -> Output {
    let output = run(example).succeeded();
    let lines = output.lines_with(" synced ").into_iter();
    let mut synced: Vec<_> = lines.filter_map(|it| it.split(" synced ").nth(1)).collect();
    synced.sort_unstable();
    let tenants = ["Müller & Söhne", "acme", "globex", "initech", "umbrella"];
    assert_eq!(synced, tenants);
    output
}

fn service(example: &mut Command) -> Output {
    let mut service = Running::start(example.env("ELECT_NODE_NAME", "web-1"));
    wait_until("the job runs", || service.stdout().contains("batch 1\n"));
    let printed = service.stdout();
    let address = printed.lines().find_map(|line| line.split("http://").nth(1));
    let mut connection = TcpStream::connect(address.unwrap()).unwrap();
    connection.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    let mut response = String::new();
    connection.read_to_string(&mut response).unwrap();
    assert!(response.ends_with("web-1 holds the job\n"), "{response}");

    service.process.signal(Signal::TERM);
    let output = service.finish().succeeded();
    assert_eq!(output.lines_with("stopped after batch").len(), 1);
    assert!(output.stdout.ends_with("shut down\n"));
    assert_eq!(output.stderr, "");
    output
}

fn blocking(example: &mut Command) -> Output {
    let output = run(example).succeeded();
    assert_eq!(output.lines_with("timed out after 2s").len(), 1);
    let next = output.lines_with("importing file").len() + 1;
    let stop = format!("the thread stopped before file {next}");
    assert_eq!(output.lines_with("stopped"), [stop]);
    output
}

fn fence(example: &mut Command) -> Output {
    let output = run(example).succeeded();
    let writes = output.lines_with("SQLite");
    assert_eq!(writes.len(), 2, "{output:?}");
    assert!(writes[0].starts_with("SQLite accepted 200"), "{output:?}");
    assert!(writes[1].starts_with("SQLite refused 100"), "{output:?}");
    assert!(writes[1].ends_with("the price is 200"));
    output
}
