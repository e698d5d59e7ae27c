//! `Scheduler` on 3 and on 30 worker processes, with tenants that all share one tick.

mod trial;
pub mod worker;

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use elect_harness::{Postgres, Server};

use self::trial::{Program, Trial};
use crate::figure::Figure;
use crate::measure::{median, print_header, print_row, ratio_of_medians};
use crate::tenfold;

const TENANTS: u32 = 10_000;
const FLEETS: [usize; 2] = [3, 30];
const ROUNDS: usize = 3;

pub fn beside_bullmq() -> Vec<Figure> {
    let commands = |server: &Server| u32::try_from(server.commands_processed()).unwrap();
    compare(
        ("BullMQ", peer("bullmq.js"), Duration::from_secs(10)),
        (Server::start, Server::url),
        ("commands", commands),
        0.25,
    )
}

pub fn beside_pg_boss() -> Vec<Figure> {
    let settings = ["fsync = on", "shared_buffers = 128MB", "max_connections = 400"];
    let query = "SELECT sum(xact_commit + xact_rollback) FROM pg_stat_database";
    let transactions = |server: &Postgres| server.sql(query).parse().unwrap();
    let store = (|| Postgres::start_with(&settings), Postgres::url);
    // It looks for new schedules only every 30 s.
    compare(
        ("pg-boss", peer("pg-boss.js"), Duration::from_secs(30)),
        store,
        ("transactions", transactions),
        0.333,
    )
}

fn peer(script: &str) -> Program {
    let bench = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = bench.join("../../target/peers");
    assert!(Command::new(bench.join("peers/install")).arg(&folder).status().unwrap().success());
    Program::Peer { node: folder.join("node_modules/.bin/node"), script: folder.join(script) }
}

/// We and the peer take turns. Only the first round counts requests, as that takes long and varies little.
fn compare<S>(
    (peer, program, least_set_up): (&str, Program, Duration),
    (start_store, url): (impl Fn() -> S, impl Fn(&S) -> String),
    (requests, count): (&str, impl Fn(&S) -> u32),
    share: f64,
) -> Vec<Figure> {
    let trial = |program: &Program, workers: usize, is_counted: bool| {
        // The time in which the workers must learn of all tenants.
        let set_up = least_set_up.max(Duration::from_millis(750 * workers as u64));
        let store = start_store();
        let count: &dyn Fn() -> u32 = &|| count(&store);
        Trial::run(
            program,
            [workers, 0],
            &url(&store),
            TENANTS,
            set_up,
            is_counted.then_some(count),
        )
    };
    let rounds = std::env::var("ELECT_ROUNDS").map_or(ROUNDS, |rounds| rounds.parse().unwrap());
    let (programs, mut figures) = ([Program::Elect, program], Vec::new());
    let [few, many] = FLEETS.map(|workers| {
        let round =
            |round| <(_, _)>::from(programs.each_ref().map(|it| trial(it, workers, round == 0)));
        let trials = <[Vec<_>; 2]>::from((0..rounds).map(round).unzip());
        let [idle, tick] = [|it: &Trial| it.idle_rate, |it: &Trial| it.tick_requests]
            .map(|count| trials.each_ref().map(|rounds| count(&rounds[0])));
        let times: [Vec<_>; 2] =
            trials.each_ref().map(|rounds| rounds.iter().map(|it| it.until_all_ran).collect());
        print_header(&[&format!("elect on {workers}"), peer]);
        print_row(&format!("Idle {requests} a second"), idle.map(|rate| format!("{rate:.2}")));
        print_row(&format!("The tick's {requests}"), tick.map(|count| format!("{count:.0}")));
        print_row("From the tick until all ran", times.iter().map(|times| format!("{times:.2?}")));
        println!();
        figures.extend([
            Figure::new(format!("Idle load on {workers}, against {peer}"), idle[0] / idle[1])
                .at_most(1.0),
            Figure::new(
                format!("Time on {workers}, against {peer}"),
                ratio_of_medians(&times[0], &times[1]),
            )
            .at_most(share),
        ]);
        tick[0]
    });
    figures.push(
        Figure::new(format!("A tick's {requests} on 30, against 3"), many / few).at_most(1.5),
    );
    figures
}

/// 100,000 tenants against 10,000, on Redis.
pub fn more_tenants() -> Vec<Figure> {
    let trial = |count: u32| {
        let set_up = Duration::from_micros(200) * count + Duration::from_secs(2);
        Trial::run(&Program::Elect, [3, 0], &tenfold::server().url(), count, set_up, None)
    };
    let trials: Vec<_> = tenfold::ROUND.repeat(ROUNDS).into_iter().map(trial).collect();
    let times = |time: fn(&Trial) -> Duration| trials.iter().map(time).collect::<Vec<_>>();
    let mut figures = Vec::from(tenfold::figures("to start up", &times(|it| it.start_up)));
    figures.extend(tenfold::figures("to run a tick", &times(|it| it.until_all_ran)));
    let large = tenfold::ROUND.iter().cycle().zip(&trials).filter(|(count, _)| **count > TENANTS);
    let bytes = large.map(|(_, trial)| trial.bytes_for_a_tenant).fold(0.0, f64::max);
    figures.push(Figure::new("Bytes of a node's memory for an idle tenant", bytes).at_most(2048.0));
    figures
}

/// 2,000 jobs of 10 ms on three processes, five at a time, beside a queue's global concurrency.
pub fn under_a_limit() -> Vec<Figure> {
    let programs = [Program::Elect, peer("bullmq.js")];
    let trial = |program: &Program| {
        let server = Server::start();
        Trial::run(program, [3, 5], &server.url(), 2000, Duration::from_secs(5), None).until_all_ran
    };
    let (ours, theirs): (Vec<_>, Vec<_>) =
        (0..ROUNDS).map(|_| programs.each_ref().map(trial).into()).unzip();
    vec![
        Figure::new("Seconds until all ran", median(&ours).as_secs_f64()).at_most(5.0),
        Figure::new("Time, against BullMQ", ratio_of_medians(&ours, &theirs)).at_most(1.0),
    ]
}
