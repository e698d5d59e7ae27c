//! The process that starts the command, and stops it in time whatever becomes of `elect`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use clap::Args;
use nix::sys::signal::{SIGCHLD, SigSet};
use rustix::process::{Pid, WaitOptions, wait};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::sleep;

use super::brood::Brood;
use super::channel::{Channel, FromWatchdog, Streams, ToWatchdog, now};
use super::exit::Exit;
use super::family;
use super::relay::Relay;
use super::terminal::{self, Terminal};
use crate::cli::output::CliResult;

/// The hidden subcommand.
pub(in crate::cli) const NAME: &str = "__watchdog";
/// How long a run that is being stopped waits for a slow reader of its output.
const LAST_FLUSH: Duration = Duration::from_millis(200);

#[derive(Args)]
pub(in crate::cli) struct WatchdogFlags {
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// On Linux this path still works after an upgrade has replaced the program's file.
pub(super) fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

pub(in crate::cli) async fn main(flags: WatchdogFlags) -> CliResult {
    const NOT_BY_HAND: &str = "only `elect run` can start a watchdog";
    let (mut channel, stdin) = Channel::accept().map_err(|_| NOT_BY_HAND)?;
    let Some(ToWatchdog::Prepare { streams, leftovers }) = channel.receive().await else {
        // The run was cut short before it began, as by a very short `--timeout`.
        return Ok(ExitCode::SUCCESS);
    };
    family::adopt_orphans()?;
    let (mut children, mut relays) = (signal(SignalKind::child())?, Vec::new());
    let exit = match channel.receive().await {
        Some(ToWatchdog::RunUntil(deadline)) if now() < deadline.terminate => {
            match start(&flags.command, stdin, &streams, &mut relays) {
                Ok((leader, group, terminal)) => {
                    // Only now, as the command would inherit the mask.
                    block_signals();
                    channel.send(&FromWatchdog::Started(group.as_raw_pid())).await;
                    let brood = Brood::new(leader, group, terminal, deadline, leftovers);
                    watch(brood, &mut channel, &mut children).await
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => Exit::NotFound,
                Err(error) => Exit::CannotRun(error.to_string()),
            }
        }
        _ => Exit::LeaseRanOut,
    };

    flush(&mut relays, &mut channel).await;
    let output = relays.first().filter(|_| streams.keeps_errors).map(Relay::tail);
    // Whoever reads the output of `elect` must not wait for this process, if a daemon makes it stay.
    rustix::stdio::dup2_stdout(File::create("/dev/null")?)?;
    channel.send(&FromWatchdog::Ended { exit, output: output.unwrap_or_default() }).await;

    // A daemon that has kept one of the pipes would die of SIGPIPE with nobody at the other end.
    for relay in &mut relays {
        while tokio::select! { () = relay.closed() => false, _ = children.recv() => true } {
            while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Gives the command's id, its process group and its terminal. The first relay is of standard error.
fn start(
    words: &[OsString],
    stdin: OwnedFd,
    streams: &Streams,
    relays: &mut Vec<Relay>,
) -> io::Result<(Pid, Pid, Terminal)> {
    let (mut command, prefix) = (Command::new(&words[0]), &streams.prefix);
    if prefix.is_some() || (streams.keeps_errors && !io::stderr().is_terminal()) {
        let (relay, pipe) = Relay::to(io::stderr(), prefix.clone())?;
        relays.push(relay);
        command.stderr(pipe);
    }
    if prefix.is_some() {
        let (relay, pipe) = Relay::to(io::stdout(), prefix.clone())?;
        relays.push(relay);
        command.stdout(pipe);
    }

    let (mut terminal, mut group) = (Terminal::open(), None);
    if streams.is_interactive && terminal.is_free() && terminal::is_alone(&stdin) {
        // The group must have the terminal before the command starts. So it is founded by a process
        // that ends at once, and lasts because that process is not reaped yet.
        let mut founder = Command::new(own_program()?);
        founder.arg("--version").stdout(Stdio::null()).process_group(0);
        terminal.lend(*group.insert(Pid::from_child(&founder.spawn()?)));
    }
    command.args(&words[1..]).stdin(stdin).process_group(Pid::as_raw(group));
    let leader = Pid::from_child(&command.spawn()?);
    Ok((leader, group.unwrap_or(leader), terminal))
}

async fn watch(mut brood: Brood, channel: &mut Channel, children: &mut Signal) -> Exit {
    let mut is_open = true;
    loop {
        tokio::select! {
            biased;
            order = channel.receive(), if is_open => match order {
                Some(ToWatchdog::RunUntil(deadline)) => brood.deadline = deadline,
                Some(ToWatchdog::Signal(number)) => brood.pass_on(number),
                Some(ToWatchdog::Prepare { .. }) | None => {
                    is_open = false;
                    brood.terminate();
                }
            },
            _ = children.recv() => {}
            () = sleep(brood.next_look().saturating_sub(now())) => {}
        }
        if let Some(exit) = brood.look() {
            return exit;
        }
        if let Some(process) = brood.take_straggler() {
            channel.send(&FromWatchdog::WaitingFor(process)).await;
        }
    }
}

/// Waits until the output has been passed on, unless `elect` wants the run to stop.
async fn flush(relays: &mut [Relay], channel: &mut Channel) {
    let flushed = async {
        for relay in relays {
            relay.flush().await;
        }
    };
    let stopped = async {
        while let Some(ToWatchdog::RunUntil(_)) = channel.receive().await {}
        sleep(LAST_FLUSH).await;
    };
    tokio::select! { () = flushed => {}, () = stopped => {} }
}

/// systemd signals every process of a service, and the watchdog must outlast the command.
fn block_signals() {
    let mut blocked = SigSet::all();
    blocked.remove(SIGCHLD);
    // It fails only for a mask that is not valid.
    _ = blocked.thread_block();
}
