//! The children of `elect`: its watchdogs, and what it inherits when a watchdog or a daemon's parent ends.

use std::collections::HashSet;
use std::io;
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use rustix::process::{Pid, WaitOptions, getpid, wait};
use tokio::signal::unix::{SignalKind, signal};

use super::family::{self, Relative};
use crate::lock;

#[derive(Clone)]
pub(super) struct Orphans {
    /// Those that have not been reaped, so that their ids are still theirs.
    watchdogs: Arc<Mutex<HashSet<Pid>>>,
    /// Not ours to kill, such as the helper in `helper & exec elect run …`. Found at the first run.
    strangers: Arc<OnceLock<Vec<Pid>>>,
}

impl Orphans {
    /// From now on every child is reaped here, as the first process of a container must do.
    pub fn adopt() -> io::Result<Self> {
        family::adopt_orphans()?;
        let orphans = Self { watchdogs: Arc::default(), strangers: Arc::default() };
        let (mut endings, watchdogs) = (signal(SignalKind::child())?, orphans.watchdogs.clone());
        tokio::spawn(async move {
            while endings.recv().await.is_some() {
                let mut watchdogs = lock(&watchdogs);
                while let Ok(Some((child, _))) = wait(WaitOptions::NOHANG) {
                    watchdogs.remove(&child);
                }
            }
        });
        Ok(orphans)
    }

    pub fn spawn(&self, watchdog: &mut Command) -> io::Result<Pid> {
        // Locked first, as `spawn` must itself reap a child that fails to start.
        let mut watchdogs = lock(&self.watchdogs);
        let present = || family::descendants(getpid(), |_| true).iter().map(|it| it.id).collect();
        self.strangers.get_or_init(present);
        let id = Pid::from_child(&watchdog.spawn()?);
        watchdogs.insert(id);
        Ok(id)
    }

    pub fn is_alive(&self, watchdog: Pid) -> bool {
        lock(&self.watchdogs).contains(&watchdog)
    }

    /// The processes of the runs whose watchdog was killed.
    pub fn of_dead_watchdogs(&self) -> Vec<Relative> {
        let watchdogs = lock(&self.watchdogs);
        let is_stranger = |id| self.strangers.get().is_some_and(|ids| ids.contains(&id));
        family::descendants(getpid(), |id| !watchdogs.contains(&id) && !is_stranger(id))
    }
}
