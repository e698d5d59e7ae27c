//! `elect run`: a command as the body of a job.
//!
//! `elect` holds the lease, and starts a second process, the watchdog, which starts the command.
//! Either one kills the command's process group if the other dies, and the watchdog does so when
//! it hears of no renewal in time.

mod channel;
mod exit;
mod flags;
mod group;
mod signals;
mod supervised;
mod terminal;
mod watchdog;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use self::exit::{ELECTION_FAILED, Exit, TIMED_OUT};
pub(super) use self::flags::Flags;
use self::signals::Signals;
use self::supervised::Supervised;
pub(super) use self::watchdog::Watchdog;
use super::output::Failure;
use super::passwords::Misplaced;
use crate::call::run::current;
use crate::elector::Builder;
use crate::error::Error;
use crate::operator::words::escape;
use crate::outcome::Outcome;

/// Why a call did not end in a success or a skip.
enum Unsuccessful {
    /// The library has logged it.
    Election(Error),
    Command(Exit),
}

impl From<Error> for Unsuccessful {
    fn from(error: Error) -> Self {
        Self::Election(error)
    }
}

pub(super) async fn main(
    flags: Flags,
    builder: Builder,
    misplaced: Misplaced,
    json: bool,
) -> ExitCode {
    let code = elect(&flags, builder, misplaced, json).await.unwrap_or_else(|failure| {
        complain(&failure.to_string());
        ELECTION_FAILED
    });
    ExitCode::from(code)
}

async fn elect(
    flags: &Flags,
    builder: Builder,
    misplaced: Misplaced,
    json: bool,
) -> Result<u8, Failure> {
    let elector = flags.configure(builder).build();
    misplaced.refuse(elector.as_ref().ok()).await?;
    if json {
        return Err("`elect run` prints only what its command prints: remove `--json`".into());
    }
    let (job, ttl) = flags.job().map_err(Error::invalid_job)?;
    let (elector, signals) = (elector?, Signals::listen()?);

    let call = || elector.try_run(&job, body(flags, ttl, &signals));
    let calls = async {
        if flags.schedule {
            elector.schedule(call).await.map_or(ELECTION_FAILED, |()| 0)
        } else {
            exit_code(call().await, flags, &signals)
        }
    };
    let stop_on_signal = async {
        signals.stopping().await;
        // The command has had the signal too, and may take as long as it needs.
        elector.shutdown(Duration::MAX).await;
        std::future::pending().await
    };
    let code = tokio::select! {
        code = calls => code,
        never = stop_on_signal => never,
    };
    // Waits for a release that has not got through yet.
    elector.shutdown(Duration::ZERO).await;
    Ok(code)
}

async fn body(flags: &Flags, ttl: Duration, signals: &Signals) -> Result<(), Unsuccessful> {
    let run = current().expect("a body has a run");
    let arrivals = signals.subscribe();
    if let Some(signal) = signals.stopped_by() {
        run.hand_over();
        return Err(Unsuccessful::Command(Exit::Signal(signal)));
    }
    let supervise = async { Supervised::start(&flags.command, &run, ttl)?.wait(arrivals).await };
    let exit = supervise.await.unwrap_or_else(|error| Exit::NoWatchdog(error.to_string()));
    match exit {
        Exit::Code(0) => return Ok(()),
        // A renewal may have come since, too late for the command.
        Exit::LeaseRanOut => run.lose_lease(),
        _ => run.set_error(exit.describe(flags.program())),
    }
    Err(Unsuccessful::Command(exit))
}

fn exit_code(result: Result<Outcome<()>, Unsuccessful>, flags: &Flags, signals: &Signals) -> u8 {
    let interrupted = signals.stopped_by().map(|signal| Exit::Signal(signal).code());
    match result {
        Ok(Outcome::Ran(())) => 0,
        Ok(Outcome::Skipped(_)) => interrupted.unwrap_or(0),
        Err(Unsuccessful::Election(Error::TimedOut { .. })) => TIMED_OUT,
        Err(Unsuccessful::Election(Error::Shutdown { .. })) => {
            interrupted.unwrap_or(ELECTION_FAILED)
        }
        Err(Unsuccessful::Election(_)) => ELECTION_FAILED,
        Err(Unsuccessful::Command(exit)) => {
            // A command that ran has had its own say.
            if !matches!(exit, Exit::Code(_) | Exit::Signal(_)) {
                complain(&exit.describe(flags.program()));
            }
            exit.code()
        }
    }
}

fn complain(line: &str) {
    // `eprintln!` would panic on a closed pipe.
    _ = writeln!(io::stderr(), "elect: {}", escape(line));
}
