//! The `elect` command: its subcommands, and where each one goes. It is no part of the API.

mod check;
mod jobs;
mod nodes;
mod output;
mod passwords;
#[cfg(unix)]
mod run;
mod serve;
mod verbs;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::output::{CliResult, complain};
use self::passwords::Misplaced;
use self::verbs::OrderFlags;
use crate::operator::order::Order;
use crate::{Builder, Elector};

const FORCE_FORGET: &str =
    "Also a `once` job, which will then run again, and a job whose lease is from the future";

/// See and manage the jobs of a fleet.
// Not clap but the library reads the variables, so the help cannot show a password from ELECT_URL.
#[derive(Parser)]
#[command(name = "elect", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[arg(long, global = true)]
    #[arg(help = "The fleet's store [default: $ELECT_URL, or $ELECT_REDIS_URL]")]
    url: Option<String>,
    #[arg(long, global = true)]
    #[arg(help = "The fleet's namespace [default: $ELECT_NAMESPACE, or elect]")]
    namespace: Option<String>,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Say whether all is well: print the faults, and exit with 1 if there are any
    Health(jobs::HealthFlags),
    /// Serve the status page, /health and /metrics, and send a message when health changes
    Serve(serve::ServeFlags),
    /// List every job with its state, last run and next run
    List {
        /// Only the keys that start with this
        #[arg(long)]
        prefix: Option<String>,
        /// Only the jobs that have been due for over their ttl; exit with 1 if there are any
        #[arg(long)]
        overdue: bool,
    },
    /// Show a job's record and its last 20 runs
    Show {
        /// The job's key, as `list` prints it
        key: String,
    },
    /// List the schedulers that are alive. Those with one digest have the same jobs
    Nodes,
    /// Stop a job on every node, until it is resumed
    Pause(OrderFlags),
    /// Let a paused job run again
    Resume(OrderFlags),
    /// Have the next call run a job, even if it is paused or not due
    Trigger {
        #[command(flatten)]
        flags: OrderFlags,
        /// Run this past tick of a cron job instead, such as 2026-03-04T01:30:00Z or "2026-03-04 02:30".
        /// With no offset it is in the job's zone
        #[arg(long, value_name = "TIME")]
        tick: Option<String>,
        /// Run every missed tick of a cron job instead, oldest first
        #[arg(long, conflicts_with = "tick")]
        missed: bool,
        /// With --tick, also each later tick up to this time, both included
        #[arg(long, value_name = "TIME", requires = "tick")]
        until: Option<String>,
        /// End with the run, and exit with 1 if it did not succeed
        #[arg(long, conflicts_with_all = ["tick", "missed", "prefix"])]
        wait: bool,
    },
    /// Cancel a stuck run, so that the job can run again
    Release(OrderFlags),
    /// Accept a job's failures and missed ticks so far, so that they are no longer faults
    Dismiss(OrderFlags),
    /// Drop a job's schedule, history and orders, and take it off the list
    #[command(mut_arg("force", |flag| flag.help(format!("{}. {FORCE_FORGET}", verbs::FORCE))))]
    Forget(OrderFlags),
    /// Check that the store is fit for elections
    Check,
    /// Run a command on only one of the hosts that call this
    #[cfg(unix)]
    Run(Box<run::RunFlags>),
    /// Stay up, and run each line of a crontab on only one of the hosts that do this
    #[cfg(unix)]
    Crontab(run::crontab::CrontabFlags),
    #[cfg(unix)]
    #[command(name = run::watchdog::NAME, hide = true)]
    Watchdog(run::watchdog::WatchdogFlags),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let (arguments, misplaced) = match parse().map_err(passwords::hide_in) {
        Ok(parsed) => parsed,
        // A script would take clap's 2 for the command's own code.
        #[cfg(unix)]
        Err(error) if error.use_stderr() && subcommand().is_some_and(|name| name == "run") => {
            _ = error.print();
            return run::ELECTION_FAILED.into();
        }
        Err(error) => error.exit(),
    };
    let mut runtime = match arguments.command {
        #[cfg(unix)]
        Command::Crontab(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = runtime.enable_all().build();
    let outcome = runtime.map_err(Into::into).and_then(|it| it.block_on(run(arguments, misplaced)));
    outcome.inspect_err(|error| complain(error)).unwrap_or(ExitCode::FAILURE)
}

/// The first argument that names a subcommand, even if the others cannot be parsed.
#[cfg(unix)]
fn subcommand() -> Option<std::ffi::OsString> {
    let definition = Arguments::command();
    std::env::args_os().skip(1).find(|word| definition.find_subcommand(word).is_some())
}

fn parse() -> Result<(Arguments, Misplaced), clap::Error> {
    let mut definition = Arguments::command();
    let matches = definition.try_get_matches_from_mut(std::env::args_os())?;
    Ok((Arguments::from_arg_matches(&matches)?, Misplaced::find(&definition, &matches)))
}

async fn run(arguments: Arguments, misplaced: Misplaced) -> CliResult {
    let Arguments { command, url, namespace, json } = arguments;
    let builder = url.into_iter().fold(Elector::builder(), Builder::url);
    let builder = namespace.into_iter().fold(builder, Builder::namespace);
    // `elect run` builds its own elector, which is named after the host.
    let elector = async |builder: Builder| {
        let elector = builder.node_name("elect").build();
        misplaced.refuse(elector.as_ref().ok()).await?;
        CliResult::Ok(elector?)
    };
    let (order, flags) = match command {
        Command::Health(flags) => return jobs::health(&elector(builder).await?, flags, json).await,
        Command::Serve(flags) => return serve::run(elector(builder).await?, flags).await,
        Command::List { prefix, overdue } => {
            let prefix = prefix.unwrap_or_default();
            return jobs::list(&elector(builder).await?, &prefix, overdue, json).await;
        }
        Command::Show { key } => return jobs::show(&elector(builder).await?, &key, json).await,
        Command::Nodes => return nodes::list(&elector(builder).await?, json).await,
        Command::Check => return check::run(&elector(builder).await?, json).await,
        #[cfg(unix)]
        Command::Run(flags) => {
            // An error does not exit with 1 here, as that could be the command's own code.
            let ended = run::main(&flags, builder, &misplaced, json).await;
            return Ok(ended
                .inspect_err(|error| complain(error))
                .unwrap_or(run::ELECTION_FAILED.into()));
        }
        #[cfg(unix)]
        Command::Crontab(flags) => {
            return run::crontab::main(flags, builder, &misplaced, json).await;
        }
        #[cfg(unix)]
        Command::Watchdog(flags) => return run::watchdog::main(flags).await,
        Command::Pause(flags) => (Order::Pause, flags),
        Command::Resume(flags) => (Order::Resume, flags),
        Command::Trigger { flags, tick: Some(first), until: Some(last), .. } => {
            (Order::TriggerTicks([first, last]), flags)
        }
        Command::Trigger { flags, wait: true, .. } => (Order::TriggerAndWait, flags),
        Command::Trigger { flags, tick: Some(tick), .. } => (Order::TriggerTick(tick), flags),
        Command::Trigger { flags, missed: true, .. } => (Order::TriggerMissed, flags),
        Command::Trigger { flags, .. } => (Order::Trigger, flags),
        Command::Dismiss(flags) => (Order::Dismiss, flags),
        Command::Forget(flags) => (Order::Forget, flags),
        Command::Release(flags) => (Order::Release, flags),
    };
    verbs::give(&elector(builder).await?, order, flags, json).await
}
