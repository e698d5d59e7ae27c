//! The `elect` command. It is in the library to reach private items, and is no part of the API.

mod arguments;
mod check;
mod fleet;
mod job;
mod list;
mod output;
mod release;
mod show;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use self::arguments::{Arguments, Command};
use self::fleet::Fleet;

type Failure = Box<dyn Error>;

/// Runs the command that the process's arguments name.
#[must_use]
pub fn main() -> ExitCode {
    let arguments = Arguments::parse_or_exit();
    let outcome = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Failure::from)
        .and_then(|runtime| runtime.block_on(run(arguments)));
    outcome.unwrap_or_else(|failure| {
        // `eprintln!` would panic on a closed pipe.
        let line = output::escape(&failure.to_string());
        _ = writeln!(io::stderr(), "elect: {line}");
        ExitCode::FAILURE
    })
}

async fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let fleet = Fleet::new(arguments.url.as_deref(), arguments.namespace)?;
    let json = arguments.json;
    match arguments.command {
        Command::List => output::print(&list::run(&fleet).await?, json),
        Command::Show { key } => output::print(&show::run(&fleet, &key).await?, json),
        Command::Release { key } => output::print(&release::run(&fleet, &key).await?, json),
        Command::Check => output::print(&check::run(&fleet).await, json),
    }
}
