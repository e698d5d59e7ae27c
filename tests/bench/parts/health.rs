//! `elect health` and the status page, beside `elect list`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use elect_harness::{Process, Relay, Server};
use elect_runtime::Job;

use crate::figure::Figure;
use crate::list::command;
use crate::measure::{elector, in_tasks, median, ratio_of_medians};

const JOBS: u32 = 100_000;
const ROUNDS: usize = 7;

pub async fn compare() -> Vec<Figure> {
    let server = Server::start();
    let node = elector(&server.url());
    // About half a day from now, so that no job becomes late meanwhile.
    let hour = (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 3600 + 12) % 24;
    let run = move |id: u32| {
        let node = node.clone();
        async move {
            // The trigger gives each a run.
            let job = Job::from_template("sync:{id}", &[&id])
                .cron(format!("0 {hour} * * *"))
                .tz("Europe/Berlin");
            node.run(&job, async {}).await.unwrap();
            node.trigger(job.key()).await.unwrap();
            node.run(&job, async {}).await.unwrap().ran().unwrap();
        }
    };
    in_tasks(64, 0..JOBS, run).await;

    let elect = |verb| {
        let mut command = command();
        command.args([verb, "--url", &server.url()]);
        command
    };
    let round =
        |_| (time(&mut elect("list"), "sync:99999"), time(&mut elect("health"), "100000 jobs"));
    let (list, health): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();

    let mut page =
        Process::spawn(elect("serve").arg("--listen=127.0.0.1:0").stdout(Stdio::piped()));
    let greeting = BufReader::new(page.take_stdout()).lines().next().unwrap().unwrap();
    let address = greeting.split('/').nth(2).unwrap();
    let first = time_page(address, "/", "1 to 50 of 100000");
    let views = |path, text| [(); ROUNDS].map(|()| time_page(address, path, text));
    let second = views("/?page=2", "51 to 100 of 100000");
    let filtered = views("/?filter=4242", "sync:94242");
    let scrapes = views("/metrics", "elect_fleet_jobs{health=\"ok\"} 100000");
    vec![
        Figure::new("Seconds for `elect list`", median(&list).as_secs_f64()),
        Figure::new("Seconds for `elect health`", median(&health).as_secs_f64()),
        Figure::new("Ratio", ratio_of_medians(&health, &list)).at_most(1.1),
        Figure::new("Seconds for the first page", first.as_secs_f64()),
        Figure::new(
            "A second page, in % of `elect health`",
            100.0 * ratio_of_medians(&second, &health),
        )
        .below(5.0),
        Figure::new(
            "A filter, in % of `elect health`",
            100.0 * ratio_of_medians(&filtered, &health),
        )
        .below(5.0),
        Figure::new("Seconds for a scrape", median(&scrapes).as_secs_f64()).below(1.0),
    ]
}

/// The command on a link with a round trip of 20 ms, to a Redis that is full of other keys.
pub async fn from_afar() -> Vec<Figure> {
    let server = Server::start();
    let (node, link) = (elector(&server.url()), Relay::to(&server));
    link.delay(Duration::from_millis(10));
    let run = move |id: u32| {
        let (node, job) = (node.clone(), Job::from_template("sync:{id}", &[&id]));
        async move { _ = node.run(&job, async {}).await.unwrap() }
    };
    let elect = |arguments: &[&str], expected| {
        time(command().args(arguments).args(["--url", &link.url()]), expected)
    };
    let health = || [(); ROUNDS].map(|()| elect(&["health"], "300 jobs"));

    in_tasks(8, 0..300, run.clone()).await;
    let alone = health();
    for part in 0..20 {
        let fill = format!("for i = 1, 100000 do redis.call('SET', 'cache:{part}:' .. i, '') end");
        server.run(&["EVAL", &fill, "0"]);
    }
    let crowded = health();
    in_tasks(8, 300..2000, run).await;
    let pause = elect(&["pause", "--prefix", "sync:"], "Paused `sync:1999`");
    vec![
        Figure::new("Seconds for `elect health` on 300 jobs", median(&alone).as_secs_f64()),
        Figure::new("With 2 million other keys, against that", ratio_of_medians(&crowded, &alone))
            .at_most(1.2),
        Figure::new("Seconds to pause 2,000 keys", pause.as_secs_f64()).at_most(5.0),
    ]
}

fn time(command: &mut Command, expected: &str) -> Duration {
    let began = Instant::now();
    let output = command.output().unwrap();
    let took = began.elapsed();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains(expected));
    took
}

fn time_page(address: &str, path: &str, expected: &str) -> Duration {
    let began = Instant::now();
    let mut connection = TcpStream::connect(address).unwrap();
    connection
        .write_all(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes())
        .unwrap();
    let mut page = String::new();
    connection.read_to_string(&mut page).unwrap();
    let took = began.elapsed();
    assert!(page.contains(expected), "{page}");
    took
}
