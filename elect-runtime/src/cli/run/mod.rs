//! `elect run`: a command as the body of a job.
//!
//! `elect` holds the lease, and starts a second process, the watchdog, which starts the command.
//! If either process dies, the other kills the command's process group. The watchdog also kills
//! the group if `elect` reports no renewal before the lease runs out.

mod channel;
mod exit;
mod flags;
mod signals;
mod supervised;
mod terminal;
pub(super) mod watchdog;

use std::time::Duration;

pub(super) use self::exit::ELECTION_FAILED;
use self::exit::{Exit, TIMED_OUT};
pub(super) use self::flags::RunFlags;
use self::signals::Signals;
use self::supervised::Supervised;
use super::output::{CliResult, complain};
use super::passwords::Misplaced;
use crate::secrets::Secrets;
use crate::{Builder, Error, Outcome, current};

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
    flags: &RunFlags,
    builder: Builder,
    misplaced: &Misplaced,
    json: bool,
) -> CliResult {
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
    Ok(code.into())
}

async fn body(flags: &RunFlags, ttl: Duration, signals: &Signals) -> Result<(), Unsuccessful> {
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

fn exit_code(result: Result<Outcome<()>, Unsuccessful>, flags: &RunFlags, signals: &Signals) -> u8 {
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
            // A command that ran has printed its own errors.
            if !matches!(exit, Exit::Code(_) | Exit::Signal(_)) {
                complain(Secrets::of_this_process().mask(&exit.describe(flags.program())));
            }
            exit.code()
        }
    }
}
