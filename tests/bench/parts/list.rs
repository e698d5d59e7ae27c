//! `elect list`, beside the bare commands that fetch the same records.

use std::env;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use elect_harness::Server;

use crate::contenders::{TTL, job};
use crate::figure::Figure;
use crate::measure::{elector, in_tasks, median, ratio_of_medians};

const JOBS: u32 = 100_000;
const ROUNDS: usize = 7;
const IS_COMMAND: &str = "ELECT_BENCH_COMMAND";

/// The `elect` command is one call of `cli::main`, so this program can be it.
pub fn act_as_command() -> Option<ExitCode> {
    env::var_os(IS_COMMAND).map(|_| elect_runtime::cli::main())
}

/// The `elect` command.
pub fn command() -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.env_clear().env(IS_COMMAND, "1");
    command
}

pub async fn compare() -> Vec<Figure> {
    let server = Server::start();
    let elector = elector(&server.url());
    let run_twice = move |id: u32| {
        let elector = elector.clone();
        async move {
            for _ in 0..2 {
                job(&elector, id.into(), TTL).await.unwrap().unwrap();
            }
        }
    };
    in_tasks(64, 0..JOBS, run_twice).await;

    let (list, bare): (Vec<_>, Vec<_>) =
        (0..ROUNDS).map(|_| (time_list(&server), time_bare_commands(&server))).unzip();
    vec![
        Figure::new("Seconds for `elect list`", median(&list).as_secs_f64()),
        Figure::new("Seconds for `SCAN` and `HGETALL`", median(&bare).as_secs_f64()),
        Figure::new("Ratio", ratio_of_medians(&list, &bare)).at_most(10.0),
    ]
}

fn time_list(server: &Server) -> Duration {
    let mut command = command();
    command.args(["list", "--url", &server.url()]);
    let began = Instant::now();
    let output = command.output().unwrap();
    let took = began.elapsed();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let table = String::from_utf8(output.stdout).unwrap();
    assert_eq!(table.lines().filter(|row| row.contains("finished")).count(), JOBS as usize);
    took
}

/// One pipeline of `HGETALL` for each page of `SCAN`.
fn time_bare_commands(server: &Server) -> Duration {
    let mut redis = redis::Client::open(server.url()).unwrap().get_connection().unwrap();
    let (began, mut cursor, mut fetched) = (Instant::now(), 0, 0);
    loop {
        let mut scan = redis::cmd("SCAN");
        scan.arg(cursor).arg("COUNT").arg(1000).arg("TYPE").arg("hash");
        let (next, names): (u64, Vec<String>) = scan.query(&mut redis).unwrap();
        if !names.is_empty() {
            let mut page = redis::pipe();
            for name in names {
                page.hgetall(name);
            }
            fetched += page.query::<Vec<redis::Value>>(&mut redis).unwrap().len();
        }
        cursor = next;
        if cursor == 0 {
            assert!(fetched >= JOBS as usize);
            return began.elapsed();
        }
    }
}
