//! A running command, as `elect` sees it: through its watchdog.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;
use std::{io, thread};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::sync::broadcast::Receiver;
use tokio::time::{Instant, MissedTickBehavior, interval};

use super::channel::{Channel, Deadline, FromWatchdog, Moment, ToWatchdog, now};
use super::exit::Exit;
use super::watchdog::{self, DYING, LOOK_EVERY, MOST_GRACE};
use crate::Run;
use crate::record::time::timestamp;

/// With a `ttl` of 30 s, the watchdog hears of a renewal within 1 s.
const REPORTS_PER_TTL: u32 = 30;
/// The last tenth of `ttl` before a lease is lost is for the command to stop by itself.
const GRACES_PER_TTL: u32 = 10;

/// Dropping this stops the command, and blocks until its group is dead. A run's body is dropped
/// before its lease is released, so the next host cannot start sooner.
pub(super) struct Supervised<'a> {
    run: &'a Run,
    ttl: Duration,
    watchdog: Child,
    channel: Channel,
    deadline: Deadline,
    /// Known from the command's start until its end.
    group: Option<Pid>,
}

impl<'a> Supervised<'a> {
    pub fn start(command: &[OsString], run: &'a Run, ttl: Duration) -> io::Result<Self> {
        let (channel, other_end) = Channel::open()?;
        let mut watchdog = Command::new(own_program()?);
        // A group of its own keeps the watchdog running when Ctrl-Z or a kill hits `elect`'s group.
        watchdog.arg0("elect").process_group(0).stdin(other_end);
        watchdog.args([watchdog::NAME, "--"]).args(command);
        watchdog
            .env("ELECT_KEY", run.key())
            .env("ELECT_FENCE", run.fence().to_string())
            .env("ELECT_ATTEMPT", run.attempt().to_string())
            .env_remove("ELECT_TICK")
            .envs(run.tick().map(|tick| ("ELECT_TICK", timestamp(tick))));
        let watchdog = watchdog.spawn()?;
        Ok(Self { run, ttl, watchdog, channel, deadline: Deadline::default(), group: None })
    }

    pub async fn wait(mut self, mut signals: Receiver<i32>) -> io::Result<Exit> {
        self.report_deadline().await;
        let mut reports = interval(self.ttl / REPORTS_PER_TTL);
        reports.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                event = self.channel.receive() => match event {
                    Some(FromWatchdog::Started(group)) => self.group = Pid::from_raw(group),
                    Some(FromWatchdog::Ended(exit)) => {
                        self.group = None;
                        return Ok(exit);
                    }
                    None => return Err(io::Error::other("that process has ended")),
                },
                Ok(signal) = signals.recv() => self.channel.send(&ToWatchdog::Signal(signal)).await,
                _ = reports.tick() => self.report_deadline().await,
            }
        }
    }

    async fn report_deadline(&mut self) {
        // The shared clock is read first, so that a pause here can only make the deadline earlier.
        let before = now();
        let kill = before + self.run.lease_left(Instant::now()).unwrap_or_default();
        let grace = (self.ttl / GRACES_PER_TTL).min(MOST_GRACE);
        self.deadline = Deadline { terminate: kill.saturating_sub(grace), kill };
        self.channel.send(&ToWatchdog::RunUntil(self.deadline)).await;
    }

    fn wait_for_watchdog(&mut self, until: Moment) -> Option<ExitStatus> {
        loop {
            let status = self.watchdog.try_wait().ok()?;
            if status.is_some() || now() >= until {
                return status;
            }
            thread::sleep(LOOK_EVERY);
        }
    }
}

impl Drop for Supervised<'_> {
    fn drop(&mut self) {
        self.channel.close();
        let status = self.wait_for_watchdog(self.deadline.kill.min(now() + MOST_GRACE));
        if status.is_some_and(|status| status.success()) {
            return;
        }
        // The watchdog may be dead or frozen itself.
        if let Some(group) = self.group {
            _ = kill_process_group(group, Signal::KILL);
        }
        if self.wait_for_watchdog(now() + 2 * DYING).is_none() {
            _ = self.watchdog.kill();
            _ = self.watchdog.wait();
        }
    }
}

/// On Linux this path still works after an upgrade has replaced the program's file.
fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}
