//! A running command, as `elect` sees it: through its watchdog.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::SystemTime;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::broadcast::Receiver;
use tokio::task::block_in_place;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use super::brood::{DYING, LOOK_EVERY, MOST_GRACE};
use super::channel::{Channel, Deadline, FromWatchdog, SharedInstant, ToWatchdog, now};
use super::exit::Exit;
use super::family;
use super::orphans::Orphans;
use super::task::CommandJob;
use super::watchdog;
use crate::Run;
use crate::cli::output::complain;
use crate::record::time::timestamp;

/// With a `ttl` of 30 s, the watchdog hears of a renewal within 1 s.
const REPORTS_PER_TTL: u32 = 30;
/// The last tenth of `ttl` before a lease is lost is for the command to stop by itself.
const GRACES_PER_TTL: u32 = 10;
const KEPT_BYTES: usize = 4096;

/// Dropping this stops the command, and blocks until all of its processes are dead. A run's body is
/// dropped before its lease is released, so the next host cannot start sooner.
pub(super) struct Supervised<'a> {
    task: &'a CommandJob,
    run: &'a Run,
    orphans: &'a Orphans,
    watchdog: Pid,
    channel: Channel,
    deadline: Deadline,
    /// The command's process group, once it has started.
    group: Option<Pid>,
    has_ended: bool,
}

impl<'a> Supervised<'a> {
    pub fn start(task: &'a CommandJob, run: &'a Run, orphans: &'a Orphans) -> io::Result<Self> {
        let (channel, other_end) = Channel::open(&input(task)?)?;
        let mut watchdog = Command::new(watchdog::own_program()?);
        // A group of its own keeps the watchdog running when Ctrl-Z or a kill hits `elect`'s group.
        watchdog.arg0("elect").process_group(0).stdin(other_end);
        watchdog.args([watchdog::NAME, "--"]).args(&task.command);
        task.directory.iter().fold(&mut watchdog, Command::current_dir::<&PathBuf>);
        if let Some(variables) = &task.variables {
            watchdog.env_clear().envs(variables.clone());
        }
        watchdog
            .env("ELECT_KEY", run.key())
            .env("ELECT_FENCE", run.fence().to_string())
            .env("ELECT_ATTEMPT", run.attempt().to_string())
            .env_remove("ELECT_TICK")
            .envs(run.tick().map(|tick| ("ELECT_TICK", timestamp(tick))));
        let (watchdog, deadline) = (orphans.spawn(&mut watchdog)?, Deadline::default());
        let (group, has_ended) = (None, false);
        Ok(Self { task, run, orphans, watchdog, channel, deadline, group, has_ended })
    }

    /// Gives the command's end, and the last line of its standard error.
    pub async fn wait(mut self, mut signals: Receiver<i32>) -> io::Result<(Exit, Option<String>)> {
        let task = self.task;
        let leftovers = task.leftovers(self.run.tick(), now(), SystemTime::now());
        self.channel.send(&ToWatchdog::Prepare { streams: task.streams.clone(), leftovers }).await;
        self.report_deadline().await;
        let mut reports = interval(task.options.ttl / REPORTS_PER_TTL);
        reports.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut grace_ends = None;
        loop {
            tokio::select! {
                event = self.channel.receive() => {
                    let event = event.ok_or_else(|| io::Error::other("that process has ended"))?;
                    if let Some(end) = self.take_in(event) {
                        return Ok(end);
                    }
                }
                Ok(signal) = signals.recv() => if signal == Signal::TERM.as_raw() {
                    grace_ends.get_or_insert(Instant::now() + task.grace);
                } else {
                    self.channel.send(&ToWatchdog::Signal(signal)).await;
                },
                () = sleep_until(grace_ends.unwrap_or_else(Instant::now)), if grace_ends.is_some() => {
                    grace_ends = None;
                    self.channel.send(&ToWatchdog::Signal(Signal::TERM.as_raw())).await;
                }
                _ = reports.tick() => self.report_deadline().await,
            }
        }
    }

    fn take_in(&mut self, event: FromWatchdog) -> Option<(Exit, Option<String>)> {
        match event {
            FromWatchdog::Started(group) => self.group = Pid::from_raw(group),
            FromWatchdog::WaitingFor(process) => complain(format_args!(
                "`{}` waits for {process}, which its command left running",
                self.run.key()
            )),
            FromWatchdog::Ended { exit, output } => {
                self.has_ended = true;
                // Masked first, as the cut could leave half of a secret.
                let output = self.task.secrets().mask(&output);
                let cut = output.len().saturating_sub(KEPT_BYTES);
                let kept = (cut..).find_map(|start| output.get(start..)).unwrap_or_default();
                self.run.set_output(kept);
                let mut lines = kept.rsplit(['\n', '\r']).map(str::trim);
                return Some((exit, lines.find(|line| !line.is_empty()).map(str::to_owned)));
            }
        }
        None
    }

    async fn report_deadline(&mut self) {
        // The shared clock is read first, so that a pause here can only make the deadline earlier.
        let before = now();
        let kill = before + self.run.lease_left(Instant::now()).unwrap_or_default();
        let grace = (self.task.options.ttl / GRACES_PER_TTL).min(MOST_GRACE);
        self.deadline = Deadline { terminate: kill.saturating_sub(grace), kill };
        self.channel.send(&ToWatchdog::RunUntil(self.deadline)).await;
    }

    fn stop(&mut self) {
        self.channel.close();
        self.listen_until(self.deadline.kill.min(now() + MOST_GRACE));
        // The watchdog may be dead or frozen itself.
        let given_up = now() + 2 * DYING;
        while !self.has_ended && self.kill_all() && now() < given_up {
            thread::sleep(LOOK_EVERY);
        }
        self.listen_until(given_up);
        if !self.has_ended && self.orphans.is_alive(self.watchdog) {
            _ = kill_process(self.watchdog, Signal::KILL);
        }
    }

    fn listen_until(&mut self, limit: SharedInstant) {
        while !self.has_ended
            && let Some(event) = self.channel.receive_blocking(limit)
        {
            self.take_in(event);
        }
    }

    /// Whether any process was left to kill.
    fn kill_all(&mut self) -> bool {
        if let Some(group) = self.group.take() {
            _ = kill_process_group(group, Signal::KILL);
        }
        let mut left = self.orphans.of_dead_watchdogs();
        if self.orphans.is_alive(self.watchdog) {
            left.extend(family::descendants(self.watchdog, |_| true));
        }
        for process in &left {
            _ = kill_process(process.id, Signal::KILL);
        }
        !left.is_empty()
    }
}

impl Drop for Supervised<'_> {
    fn drop(&mut self) {
        match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
            _ if self.has_ended => {}
            // Other commands must go on hearing of their renewals meanwhile.
            Ok(RuntimeFlavor::MultiThread) => block_in_place(|| self.stop()),
            _ => self.stop(),
        }
    }
}

fn input(task: &CommandJob) -> io::Result<OwnedFd> {
    let Some(text) = task.input.clone() else { return io::stdin().as_fd().try_clone_to_owned() };
    let (reader, mut writer) = io::pipe()?;
    // The write fails if the command ends without reading all of it.
    thread::spawn(move || writer.write_all(&text));
    Ok(reader.into())
}
