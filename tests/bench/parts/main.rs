//! The benchmark. Each part starts its own servers, and prints its figures beside their targets.

mod backlog;
mod calls;
mod command;
mod contenders;
mod figure;
mod fleet;
mod health;
mod list;
mod measure;
mod postgres;
mod runs;
mod scale;
mod schedule;
mod tenfold;

use std::env;
use std::process::{Command, ExitCode};

use futures_util::future::BoxFuture;

use crate::figure::Figure;

type Part = fn() -> BoxFuture<'static, Vec<Figure>>;

/// Those that a noisy machine upsets most come first, so that a run can be given up early.
const PARTS: [(&str, Part); 24] = [
    ("calls", || Box::pin(calls::compare())),
    ("postgres-calls", || Box::pin(postgres::compare())),
    ("too-many-runs", || Box::pin(runs::too_many(60_000))),
    ("10000-at-once", || Box::pin(runs::at_once(10_000))),
    ("burst", || Box::pin(scale::burst())),
    ("sweep", || Box::pin(schedule::sweep())),
    ("postgres-runs", || Box::pin(runs::on_postgres(1000))),
    ("pg-boss", || Box::pin(async { fleet::beside_pg_boss() })),
    ("bullmq", || Box::pin(async { fleet::beside_bullmq() })),
    ("keys", || Box::pin(scale::distinct_keys())),
    ("electors", || Box::pin(scale::contending_electors())),
    ("1000-runs", || Box::pin(runs::over_a_second(1000))),
    ("10000-runs", || Box::pin(runs::over_a_second(10_000))),
    ("replica", || Box::pin(runs::with_a_replica(10_000))),
    ("ticks", || Box::pin(schedule::lateness())),
    ("idle", || Box::pin(schedule::idle_job())),
    ("backlog", || Box::pin(backlog::compare())),
    ("postgres-table", || Box::pin(postgres::table_size())),
    ("run", || Box::pin(async { command::losing_run() })),
    ("list", || Box::pin(list::compare())),
    ("health", || Box::pin(health::compare())),
    ("afar", || Box::pin(health::from_afar())),
    ("limit", || Box::pin(async { fleet::under_a_limit() })),
    ("tenants", || Box::pin(async { fleet::more_tenants() })),
];

fn main() -> ExitCode {
    if let Some(code) = list::act_as_command() {
        return code;
    }
    if env::var_os(fleet::worker::IS_WORKER).is_some() {
        fleet::worker::main();
        return ExitCode::SUCCESS;
    }
    let all = PARTS.map(|(name, _)| name);
    let names: Vec<_> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    if let Some(unknown) = names.iter().find(|name| !all.contains(name)) {
        eprintln!("`{unknown}` is not a part; they are {}", all.join(", "));
        return ExitCode::FAILURE;
    }
    let is_met = match names[..] {
        [] => run_apart(&all),
        [name] => run(name),
        _ => run_apart(&names),
    };
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// A process each, so that no part's memory is counted in another's.
fn run_apart(names: &[&str]) -> bool {
    let status = |name: &str| Command::new(env::current_exe().unwrap()).arg(name).status().unwrap();
    let missed: Vec<_> = names.iter().filter(|name| !status(name).success()).collect();
    if !missed.is_empty() {
        println!("\nThese parts missed a target: {missed:?}");
    }
    missed.is_empty()
}

/// Says whether the part met its targets.
// One worker, as the server needs a core too.
#[tokio::main(worker_threads = 1)]
async fn run(name: &str) -> bool {
    let (_, part) = PARTS.iter().find(|(known, _)| *known == name).unwrap();
    println!("\n## {name}\n");
    // In a task, as a scheduler would call it.
    let figures = tokio::spawn(part()).await.unwrap();
    for figure in &figures {
        println!("- {figure}");
    }
    figures.iter().all(Figure::is_met)
}
