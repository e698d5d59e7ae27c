//! Every example runs to its end, with no Redis and on a real one.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use elect_harness::{Postgres, Server, Signal, wait_until};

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
                let output = $check(example.env("ELECT_URL", server.url()));
                assert!(output.stdout.starts_with("Using the store"));
                assert_ne!(server.query::<u32>(&["DBSIZE"]), 0);
            }
        }
    };
}

on_both_stores!(the_fleet_outlives_its_winner, "fleet", fleet);
on_both_stores!(a_failed_night_is_invoiced_at_the_second_attempt, "invoices", invoices);
on_both_stores!(each_tenant_is_synced_once_for_a_tick, "tenants", tenants);
on_both_stores!(each_report_follows_its_export, "pipeline", pipeline);
on_both_stores!(the_relay_moves_to_the_other_node, "relay", relay);
on_both_stores!(no_node_serves_before_the_migration, "migration", migration);
on_both_stores!(tokio_cron_scheduler_runs_the_job, "with_tokio_cron", another_scheduler);
on_both_stores!(apalis_runs_the_job, "with_apalis", another_scheduler);
on_both_stores!(the_service_takes_orders_and_hands_over_on_sigterm, "service", service);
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

fn invoices(example: &mut Command) -> Output {
    let output = run(example).succeeded();
    let sent = output.lines_with("sent the invoices");
    assert_eq!(sent.len(), 2, "{output:?}");
    for line in sent {
        let (night, _) = line.split_once(',').unwrap();
        let attempts = [
            format!("{night}, attempt 1: the mail server is busy"),
            format!("{night}, attempt 2: sent the invoices"),
        ];
        assert_eq!(output.lines_with(night), attempts);
    }
    output
}

fn tenants(example: &mut Command) -> Output {
    let output = run(example).succeeded();
    let mut ticks: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (_, synced) in output.stdout.lines().filter_map(|line| line.split_once(" synced ")) {
        let (tenant, tick) = synced.split_once(" for ").unwrap();
        ticks.entry(tick).or_default().push(tenant);
    }
    for tenants in ticks.values_mut() {
        tenants.sort_unstable();
    }
    // The start and the shutdown may each cut a tick short.
    let all = ["Müller & Söhne", "acme", "globex", "initech", "umbrella"];
    assert!(ticks.values().any(|tenants| *tenants == all), "{output:?}");
    assert!(ticks.values().all(|tenants| tenants.is_sorted_by(|a, b| a < b)), "{output:?}");
    assert!(ticks.values().any(|tenants| *tenants == ["umbrella"]), "{output:?}");
    assert_eq!(output.stderr.matches("Mars/Olympus").count(), 2, "once on each node: {output:?}");
    output
}

fn pipeline(example: &mut Command) -> Output {
    each_night_is_reported_after_its_export(run(example).succeeded())
}

#[test]
fn the_pipeline_outlives_an_outage_of_its_store() {
    let mut server = Postgres::start();
    let example = Running::start(program("examples/pipeline").env("ELECT_URL", server.url()));
    wait_until("an export has ended", || example.stdout().contains("exported"));
    server.stop();
    std::thread::sleep(Duration::from_secs(4));
    server.restart();
    each_night_is_reported_after_its_export(example.finish().succeeded());
}

fn each_night_is_reported_after_its_export(output: Output) -> Output {
    let lines: Vec<_> = output.stdout.lines().collect();
    let mut last_nights = BTreeMap::new();
    for (place, line) in lines.iter().enumerate() {
        let Some(work) = line.strip_prefix("reported ") else { continue };
        assert!(lines[..place].contains(&&*format!("exported {work}")), "{output:?}");
        let (tenant, night) = work.split_once(" for ").unwrap();
        let night: u64 = night.parse().unwrap();
        // A report whose ending the store never heard of is made again.
        let follows = |last| [last, last + 3].contains(&night);
        assert!(last_nights.insert(tenant, night).is_none_or(follows), "{output:?}");
    }
    assert!(last_nights.len() == 4 && output.lines_with("reported").len() >= 16, "{output:?}");
    output
}

fn relay(example: &mut Command) -> Output {
    let output = run(example).succeeded();
    let relayed = output.lines_with(" relayed ");
    let nodes = if relayed[0].starts_with("lima") { ["lima", "oslo"] } else { ["oslo", "lima"] };
    let expected =
        (0..6).map(|index| format!("{} relayed message {}", nodes[index / 3], index + 1));
    assert_eq!(relayed, expected.collect::<Vec<_>>());
    output
}

fn migration(example: &mut Command) -> Output {
    let output = run(example).succeeded();
    let (before, after) = output.stdout.split_once(" has migrated\n").unwrap();
    let count = |text| [before, after].map(|part| part.matches(text).count());
    assert_eq!(count(" migrates to "), [2, 0], "{output:?}");
    assert_eq!(count(" serves"), [0, 3], "{output:?}");
    assert_eq!(output.lines_with("does not start: a table is locked").len(), 1);
    output
}

fn another_scheduler(example: &mut Command) -> Output {
    let output = run(example).succeeded();
    assert_ne!(output.lines_with("sent the ").len(), 0);
    // A busy machine can miss a tick that lasts 2 s.
    assert!(output.stderr.lines().all(|line| line.contains(" dropped ")), "{output:?}");
    output
}

fn service(example: &mut Command) -> Output {
    example.env("ELECT_NODE_NAME", "web-1");
    let mut run_until_sigterm = |visit: fn(&str)| {
        let mut service = Running::start(example);
        wait_until("the job runs", || service.stdout().contains("reindexing batch"));
        visit(service.stdout().lines().find_map(|line| line.split("http://").nth(1)).unwrap());
        service.process.signal(Signal::TERM);
        let output = service.finish().succeeded();
        assert_eq!(output.lines_with("handing over before batch").len(), 1);
        assert!(output.stdout.ends_with("shut down\n"));
        assert_eq!(output.stderr, "");
        output
    };
    let first = run_until_sigterm(|_| {});
    // On a server the job has had its run for this hour, so only the handover can start it again.
    let second = run_until_sigterm(use_the_admin_page);
    let handed_over = first.lines_with("handing over")[0].rsplit(' ').next().unwrap();
    let resumed = if first.stdout.contains("MemoryStore") { "1" } else { handed_over };
    assert_eq!(second.lines_with("reindexing")[0], format!("reindexing batch {resumed}"));
    second
}

fn use_the_admin_page(address: &str) {
    let request = |line: &str| {
        let mut connection = TcpStream::connect(address).unwrap();
        write!(connection, "{line} HTTP/1.0\r\n\r\n").unwrap();
        let mut response = String::new();
        connection.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().to_owned(), body.to_owned())
    };
    let status = || request("GET /jobs/example:reindex").1.parse::<serde_json::Value>().unwrap();
    assert_eq!(status()["holder"]["name"], "web-1");
    for (order, field, value) in
        [("pause", "paused", true), ("resume", "paused", false), ("trigger", "triggered", true)]
    {
        assert_eq!(request(&format!("POST /jobs/example:reindex/{order}")).0, "204");
        assert_eq!(status()[field], value);
    }
    for line in ["GET /jobs/typo", "POST /jobs/typo/pause", "POST /jobs/example:reindex/typo"] {
        assert_eq!(request(line).0, "404", "{line}");
    }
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
