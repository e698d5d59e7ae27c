//! Runs tasks as jobs, and tells the library how each run went.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use super::exit::Exit;
use super::orphans::Orphans;
use super::signals::Signals;
use super::supervised::Supervised;
use super::task::CommandJob;
use crate::{Elector, Error, Run, current};

/// A process has one. If its calls overlap, they need a runtime with threads, as a run that is cut
/// short blocks its thread until the command is dead.
#[derive(Clone)]
pub(super) struct Supervisor {
    pub signals: Signals,
    orphans: Orphans,
}

impl Supervisor {
    pub fn start() -> io::Result<Self> {
        Ok(Self { signals: Signals::listen()?, orphans: Orphans::adopt()? })
    }

    /// One call of the task's job. Gives `None` if the command was not this host's to run.
    /// The library has logged any error.
    pub async fn call(&self, elector: &Elector, task: &CommandJob) -> Result<Option<Exit>, Error> {
        let mut exit = None;
        let body = async {
            let run = current().expect("a body has a run");
            matches!(exit.insert(self.body(task, &run).await), Exit::Code(0))
        };
        let failure = |has_succeeded: &bool| (!has_succeeded).then(String::new);
        match elector.call(&task.job, Box::pin(body), failure).await {
            Err(Error::Shutdown { .. }) if exit.is_some() => Ok(exit),
            called => called.map(|_| exit),
        }
    }

    pub async fn shut_down_on_signal(&self, elector: &Elector) -> Infallible {
        self.signals.stopping().await;
        // Each command gets the signal too, and may take as long as it needs.
        elector.shutdown(Duration::MAX).await;
        std::future::pending().await
    }

    async fn body(&self, task: &CommandJob, run: &Run) -> Exit {
        let arrivals = self.signals.subscribe();
        if let Some(signal) = self.signals.stopped_by() {
            run.hand_over();
            return Exit::Signal(signal);
        }
        let supervise = async {
            if task.directory.as_ref().is_some_and(|it| !it.is_dir()) {
                return Ok((Exit::CannotRun("HOME is not a directory".into()), None));
            }
            Supervised::start(task, run, &self.orphans)?.wait(arrivals).await
        };
        let ended = supervise.await;
        let (exit, last_line) = ended.unwrap_or_else(|it| (Exit::NoWatchdog(it.to_string()), None));
        match exit {
            Exit::Code(0) => return exit,
            // A renewal may have come since, too late for the command.
            Exit::LeaseRanOut => run.lose_lease(),
            Exit::Stopped { .. } => run.cancel(),
            _ => {}
        }
        let how = task.secrets().mask(&exit.describe(task.program()));
        run.set_error(last_line.iter().fold(how, |how, line| format!("{how}: {line}")));
        exit
    }
}
