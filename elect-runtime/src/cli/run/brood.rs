//! A command and all that it has started, from its start until none of that is left.

use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group, test_kill_process_group,
    wait,
};

use super::channel::{Deadline, Leftovers, SharedInstant, now};
use super::exit::Exit;
use super::family::{self, Relative};
use super::terminal::Terminal;

/// The longest time from SIGTERM to SIGKILL.
pub(super) const MOST_GRACE: Duration = Duration::from_secs(10);
/// How long to wait after SIGKILL. What is left then is stuck in the kernel, or not ours to kill.
pub(super) const DYING: Duration = Duration::from_secs(1);
/// For what no signal announces, such as a process that leaves the session.
pub(super) const LOOK_EVERY: Duration = Duration::from_millis(10);
/// Timers stand still while the machine is suspended, so none is set for longer than this.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);
/// How long the rest may outlive any command, so that a `tee` can write its last lines.
const LINGERING: Duration = Duration::from_secs(1);

pub(super) struct Brood {
    leader: Pid,
    group: Pid,
    /// An empty group's id may be given to another.
    group_is_gone: bool,
    terminal: Terminal,
    pub deadline: Deadline,
    leftovers: Leftovers,
    stage: Stage,
    /// The first reason counts, so a command that exits with 0 when it is stopped has not succeeded.
    exit: Option<Exit>,
    /// The first signal to stop that was passed on.
    stopped_by: Option<i32>,
    straggler: Option<String>,
}

/// Each `Moment` is when the stage ends at the latest.
#[derive(Clone, Copy)]
enum Stage {
    Running,
    /// The command has ended, and what it started has not.
    Lingering(SharedInstant),
    /// The command has succeeded, so the rest may go on until the next run is due.
    Waiting(SharedInstant),
    Terminated(SharedInstant),
    Killed(SharedInstant),
}

impl Brood {
    pub fn new(
        leader: Pid,
        group: Pid,
        terminal: Terminal,
        deadline: Deadline,
        leftovers: Leftovers,
    ) -> Self {
        let (stage, group_is_gone) = (Stage::Running, false);
        let (exit, stopped_by, straggler) = (None, None, None);
        Self {
            leader,
            group,
            group_is_gone,
            terminal,
            deadline,
            leftovers,
            stage,
            exit,
            stopped_by,
            straggler,
        }
    }

    /// Hands on a signal that `elect` got.
    pub fn pass_on(&mut self, number: i32) {
        self.reap();
        match Signal::from_named_raw(number) {
            Some(signal @ (Signal::USR1 | Signal::USR2)) => self.signal_group(signal),
            Some(signal) if !self.is_gone() => {
                self.stopped_by.get_or_insert(number);
                self.signal(signal);
                if matches!(self.exit, Some(Exit::Code(0))) {
                    self.command_ended(Exit::Code(0));
                }
            }
            _ => {}
        }
    }

    pub fn terminate(&mut self) {
        // Work that is cut off is not done, even if the command itself has succeeded.
        self.exit.take_if(|exit| matches!(exit, Exit::Code(0)));
        if let Stage::Running | Stage::Lingering(_) | Stage::Waiting(_) = self.stage {
            self.send_sigterm();
        }
        self.exit.get_or_insert(Exit::LeaseRanOut);
    }

    /// Does what is due. Gives the command's end once all of its processes are gone.
    pub fn look(&mut self) -> Option<Exit> {
        self.reap();
        self.terminal.lend_if_wanted(self.group);
        if self.exit.is_some() && self.is_gone() {
            return self.exit.take();
        }
        let (is_over, has_succeeded) =
            (now() >= self.end_of_stage(), matches!(self.exit, Some(Exit::Code(0))));
        match self.stage {
            Stage::Killed(_) if is_over => return self.exit.take(),
            // Again, as a process may have forked between the search and the kill.
            Stage::Killed(_) => self.signal(Signal::KILL),
            _ if !is_over => {}
            Stage::Terminated(_) => {
                self.signal(Signal::KILL);
                self.stage = Stage::Killed(now() + DYING);
            }
            _ if now() >= self.deadline.terminate || !has_succeeded => self.terminate(),
            _ => self.deal_with_leftovers(),
        }
        None
    }

    fn deal_with_leftovers(&mut self) {
        match self.leftovers {
            Leftovers::Stop => self.send_sigterm(),
            Leftovers::Wait(Some(next_run)) if next_run <= now() => {
                self.exit = Some(Exit::LeftRunning(name_one()));
                self.send_sigterm();
            }
            Leftovers::Wait(next_run) => {
                self.straggler = Some(name_one());
                self.stage = Stage::Waiting(next_run.unwrap_or(SharedInstant::MAX));
            }
        }
    }

    fn send_sigterm(&mut self) {
        self.signal(Signal::TERM);
        self.stage = Stage::Terminated(now() + MOST_GRACE);
    }

    /// The process that the run has begun to wait for. It is given once.
    pub fn take_straggler(&mut self) -> Option<String> {
        self.straggler.take()
    }

    pub fn next_look(&self) -> SharedInstant {
        let is_quiet = matches!(self.stage, Stage::Running | Stage::Waiting(_));
        let pause = if is_quiet && !self.terminal.is_wanted { LONGEST_SLEEP } else { LOOK_EVERY };
        self.end_of_stage().min(now() + pause)
    }

    fn end_of_stage(&self) -> SharedInstant {
        match self.stage {
            Stage::Running => self.deadline.terminate,
            Stage::Lingering(until) | Stage::Waiting(until) => until.min(self.deadline.terminate),
            Stage::Terminated(until) => until.min(self.deadline.kill),
            Stage::Killed(until) => until,
        }
    }

    fn reap(&mut self) {
        while let Ok(Some((child, status))) = wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            if child != self.leader {
                continue;
            }
            if self.terminal.notice(status) {
                self.stopped_by.get_or_insert(Signal::INT.as_raw());
            }
            let signalled = status.terminating_signal().map(Exit::Signal);
            let exit = status.exit_status().map(Exit::Code).or(signalled);
            if let (Some(exit), Stage::Running) = (exit, self.stage) {
                self.command_ended(exit);
            }
        }
        self.group_is_gone |= test_kill_process_group(self.group) == Err(Errno::SRCH);
    }

    fn command_ended(&mut self, exit: Exit) {
        let stopped = self.stopped_by.map(|signal| Exit::Stopped { signal, code: exit.code() });
        (self.exit, self.stage) = (stopped.or(Some(exit)), Stage::Lingering(now() + LINGERING));
    }

    fn is_gone(&self) -> bool {
        // One search can miss a process whose parent ends while the list of processes is read.
        self.group_is_gone && (0..2).all(|_| members().is_empty())
    }

    fn signal(&self, signal: Signal) {
        let outsiders = members().into_iter().filter(|it| it.group != Some(self.group));
        for Relative { id, .. } in outsiders {
            _ = kill_process(id, signal).and_then(|()| kill_process(id, Signal::CONT));
        }
        self.signal_group(signal);
    }

    fn signal_group(&self, signal: Signal) {
        // A stopped process acts on a signal only when it goes on.
        if !self.group_is_gone && kill_process_group(self.group, signal).is_ok() {
            _ = kill_process_group(self.group, Signal::CONT);
        }
    }
}

fn members() -> Vec<Relative> {
    family::descendants(getpid(), |_| true)
}

/// Such as `` `rsync` (process 412) ``.
fn name_one() -> String {
    let name = |it: &Relative| format!("`{}` (process {})", it.name, it.id.as_raw_pid());
    members().first().map_or_else(|| "a process".to_owned(), name)
}
