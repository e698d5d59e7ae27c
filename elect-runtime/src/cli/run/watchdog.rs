//! The process that starts the command, and stops it in time whatever becomes of `elect`.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::time::Duration;

use clap::Args;
use nix::sys::signal::{SIGCHLD, SigSet};
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitOptions, kill_process_group, test_kill_process_group, wait,
};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use super::channel::{Channel, Deadline, FromWatchdog, Moment, ToWatchdog, now};
use super::exit::Exit;
use super::terminal::Terminal;
use crate::cli::output::CliResult;

/// The hidden subcommand.
pub(in crate::cli) const NAME: &str = "__watchdog";
/// The longest time from SIGTERM to SIGKILL.
pub(super) const MOST_GRACE: Duration = Duration::from_secs(10);
/// How long to wait after SIGKILL. What is left then is stuck in the kernel, or not ours to kill.
pub(super) const DYING: Duration = Duration::from_secs(1);
/// How long the rest of the group may outlive the command, so that a `tee` can write its last lines.
const LINGERING: Duration = Duration::from_secs(1);
/// For what no signal announces, such as the end of another process's child.
pub(super) const LOOK_EVERY: Duration = Duration::from_millis(5);

#[derive(Args)]
pub(in crate::cli) struct WatchdogFlags {
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub(in crate::cli) async fn main(flags: WatchdogFlags) -> CliResult {
    let (mut channel, stdin) =
        Channel::accept().map_err(|_| "only `elect run` can start a watchdog")?;
    let exit = watch(&flags.command, &mut channel, stdin).await?;
    channel.send(&FromWatchdog::Ended(exit)).await;
    Ok(ExitCode::SUCCESS)
}

async fn watch(command: &[OsString], channel: &mut Channel, stdin: OwnedFd) -> io::Result<Exit> {
    let deadline = match channel.receive().await {
        Some(ToWatchdog::RunUntil(deadline)) if now() < deadline.terminate => deadline,
        _ => return Ok(Exit::LeaseRanOut),
    };
    let mut children = signal(SignalKind::child())?;
    let mut group = match ProcessGroup::start(command, stdin, deadline) {
        Ok(group) => group,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Exit::NotFound),
        Err(error) => return Ok(Exit::CannotRun(error.to_string())),
    };
    // Only now, as the command would inherit the mask.
    block_signals();
    channel.send(&FromWatchdog::Started(group.leader.as_raw_nonzero().get())).await;

    let mut is_open = true;
    loop {
        tokio::select! {
            biased;
            order = channel.receive(), if is_open => match order {
                Some(ToWatchdog::RunUntil(deadline)) => group.deadline = deadline,
                Some(ToWatchdog::Signal(number)) => {
                    Signal::from_named_raw(number).inspect(|signal| group.signal(*signal));
                }
                None => {
                    is_open = false;
                    group.terminate();
                }
            },
            _ = children.recv() => {}
            () = sleep(group.next_look().saturating_sub(now())) => {}
        }
        if let Some(exit) = group.look() {
            return Ok(exit);
        }
    }
}

/// systemd signals every process of a service, and the watchdog must outlast the command. With
/// SIGTTOU blocked, the watchdog can also lend the terminal from the background.
fn block_signals() {
    let mut blocked = SigSet::all();
    blocked.remove(SIGCHLD);
    // It fails only for a mask that is not valid.
    _ = blocked.thread_block();
}

/// The command's process group, from its start until none of it is left.
struct ProcessGroup {
    leader: Pid,
    deadline: Deadline,
    stage: Stage,
    /// The first reason counts, so a command that exits with 0 when it is stopped has not succeeded.
    exit: Option<Exit>,
    terminal: Terminal,
}

/// Each `Moment` is when the stage ends at the latest.
#[derive(Clone, Copy)]
enum Stage {
    Running,
    /// The command has ended, and the rest of its group has not.
    Lingering(Moment),
    Terminated(Moment),
    Killed(Moment),
}

impl ProcessGroup {
    fn start(command: &[OsString], stdin: OwnedFd, deadline: Deadline) -> io::Result<Self> {
        // An orphan counts as part of the group until it is reaped, which a container's first
        // process may never do.
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let child =
            Command::new(&command[0]).args(&command[1..]).stdin(stdin).process_group(0).spawn()?;
        let leader = Pid::from_child(&child);
        let terminal = Terminal::for_group(leader);
        Ok(Self { leader, deadline, stage: Stage::Running, exit: None, terminal })
    }

    fn terminate(&mut self) {
        if let Stage::Running | Stage::Lingering(_) = self.stage {
            self.exit.get_or_insert(Exit::LeaseRanOut);
            self.signal(Signal::TERM);
            self.stage = Stage::Terminated(now() + MOST_GRACE);
        }
    }

    /// Does what is due. Gives the command's end once the whole group is gone.
    fn look(&mut self) -> Option<Exit> {
        self.reap();
        self.terminal.lend_if_wanted();
        if self.exit.is_some() && test_kill_process_group(self.leader) == Err(Errno::SRCH) {
            return self.exit.take();
        }
        if now() >= self.end_of_stage() {
            match self.stage {
                Stage::Running | Stage::Lingering(_) => self.terminate(),
                Stage::Terminated(_) => {
                    self.signal(Signal::KILL);
                    self.stage = Stage::Killed(now() + DYING);
                }
                Stage::Killed(_) => return self.exit.take(),
            }
        }
        None
    }

    fn next_look(&self) -> Moment {
        let is_quiet = matches!(self.stage, Stage::Running) && !self.terminal.is_wanted;
        self.end_of_stage().min(if is_quiet { Moment::MAX } else { now() + LOOK_EVERY })
    }

    fn end_of_stage(&self) -> Moment {
        match self.stage {
            Stage::Running => self.deadline.terminate,
            Stage::Lingering(until) => until.min(self.deadline.terminate),
            Stage::Terminated(until) => until.min(self.deadline.kill),
            Stage::Killed(until) => until,
        }
    }

    fn reap(&mut self) {
        while let Ok(Some((child, status))) = wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            if child != self.leader {
                continue;
            }
            self.terminal.notice(status);
            let signalled = status.terminating_signal().map(Exit::Signal);
            let exit = status.exit_status().map(Exit::Code).or(signalled);
            if exit.is_some() && matches!(self.stage, Stage::Running) {
                (self.exit, self.stage) = (exit, Stage::Lingering(now() + LINGERING));
            }
        }
    }

    fn signal(&self, signal: Signal) {
        // A stopped process acts on a signal only when it goes on. Both fail if nobody is left.
        _ = kill_process_group(self.leader, signal);
        _ = kill_process_group(self.leader, Signal::CONT);
    }
}
