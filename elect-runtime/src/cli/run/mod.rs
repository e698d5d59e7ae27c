//! `elect run`: a command as the body of a job.
//!
//! `elect` holds the lease, and for each run starts a second process, the watchdog, which starts the
//! command. If either process dies, the other kills all that the command has started. The watchdog also
//! does so if `elect` reports no renewal before the lease runs out.
//!
//! A [`Task`] says what to run, and one [`Supervisor`] runs any number of tasks at once.

mod brood;
mod channel;
pub(super) mod crontab;
mod exit;
mod family;
mod flags;
mod orphans;
mod relay;
mod signals;
mod supervised;
mod supervisor;
mod task;
mod terminal;
pub(super) mod watchdog;
mod zone;

use std::time::{Duration, Instant, SystemTime};

use rustix::process::{Signal, getpid};

pub(super) use self::exit::ELECTION_FAILED;
use self::exit::{Exit, TIMED_OUT};
pub(super) use self::flags::RunFlags;
use self::supervisor::Supervisor;
use self::task::CommandJob;
use super::output::{CliResult, complain};
use super::passwords::Misplaced;
use crate::{Builder, Elector, Error, Status};

const INTERRUPT: i32 = Signal::INT.as_raw();

pub(super) async fn main(
    flags: &RunFlags,
    builder: Builder,
    misplaced: &Misplaced,
    json: bool,
) -> CliResult {
    let elector = flags.store.configure(builder).build();
    misplaced.refuse(elector.as_ref().ok()).await?;
    if json {
        return Err("`elect run` prints only what its command prints: remove `--json`".into());
    }
    let (task, elector, supervisor) = (flags.task()?, elector?, Supervisor::start()?);

    let calls = async {
        if flags.tz.is_none() {
            zone::refuse_unless_utc_is_meant(&elector, &task, flags.schedule).await?;
        }
        CliResult::Ok(if flags.schedule {
            let stopped = elector.schedule(|| supervisor.call(&elector, &task)).await;
            stopped.map_or(ELECTION_FAILED, |()| 0)
        } else {
            do_what_is_owed(&supervisor, &elector, &task, flags.skip_exit_code.unwrap_or(0)).await
        })
    };
    let code = tokio::select! {
        code = calls => code?,
        never = supervisor.shut_down_on_signal(&elector) => match never {},
    };
    // Waits for a release that has not got through yet.
    elector.shutdown(Duration::ZERO).await;

    // bash ends a script on Ctrl-C only if the child died of that signal, which process 1 cannot do.
    if supervisor.signals.was_interrupted() && !getpid().is_init() {
        signal_hook::low_level::emulate_default_handler(INTERRUPT)?;
    }
    Ok(code.into())
}

/// Calls the job until no tick from before this call is owed. Gives the exit code of the first failure.
async fn do_what_is_owed(
    supervisor: &Supervisor,
    elector: &Elector,
    task: &CommandJob,
    skipped: u8,
) -> u8 {
    let (began, mut code) = (Instant::now(), None);
    loop {
        let call = supervisor.call(elector, task).await;
        let interrupted = supervisor.signals.stopped_by().map(|signal| Exit::Signal(signal).code());
        let first_failure = code.filter(|code| *code != 0);
        code = first_failure.or(Some(match call {
            Ok(None) => return first_failure.or(interrupted).or(code).unwrap_or(skipped),
            Ok(Some(exit)) => {
                // A command that ran has printed its own errors.
                if !matches!(exit, Exit::Code(_) | Exit::Signal(_) | Exit::Stopped { .. }) {
                    complain(task.secrets().mask(&exit.describe(task.program())));
                }
                exit.code()
            }
            Err(Error::TimedOut { .. }) => TIMED_OUT,
            Err(Error::Shutdown { .. }) => return interrupted.unwrap_or(ELECTION_FAILED),
            Err(_) => return first_failure.unwrap_or(ELECTION_FAILED),
        }));
        let is_more_owed = async {
            let status = elector.status(task.job.key()).await;
            status.inspect_err(|error| complain(format_args!("more ticks may be owed: {error}")))
        };
        if interrupted.is_some()
            || task.options.calendar().is_none()
            || !is_more_owed.await.is_ok_and(|job| owes_a_tick(&job, job.as_of() - began.elapsed()))
        {
            return code.unwrap_or(skipped);
        }
    }
}

/// Later ticks are left to later calls, or a command that outlasts its period would never let this one end.
fn owes_a_tick(job: &Status, from_before: SystemTime) -> bool {
    // A call waits for a new tick's place in a `spread`, but not for a retry's backoff.
    let is_new = job.next_tick() > job.runs().first().and_then(crate::RunRecord::tick);
    let has_come = job.due().is_some_and(|due| due <= job.as_of());
    job.next_tick().is_some_and(|tick| tick <= from_before) && (has_come || is_new)
}
