use std::io::PipeWriter;
use std::process::{ChildStdin, ExitStatus};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use super::journal::{Facts, Journal};
use super::wire::{self, Answer, Order, Report};
use super::{Call, Fleet, Job, Work};
use crate::{Process, Signal, wait_for};

/// One process of a fleet.
pub struct Node {
    name: char,
    process: Mutex<Process>,
    orders: Option<ChildStdin>,
    reports: Arc<PipeWriter>,
    pub(super) journal: Arc<Journal>,
}

impl Node {
    pub(super) fn attach(name: char, mut process: Process, fleet: &Fleet) -> Self {
        let node = Self {
            name,
            orders: Some(process.take_stdin()),
            process: Mutex::new(process),
            reports: Arc::clone(&fleet.reports),
            journal: Arc::clone(&fleet.journal),
        };
        node.wall_clock_at_start();
        node
    }

    /// The node's name, as answers and runs give it.
    pub fn name(&self) -> char {
        self.name
    }

    /// What the node's own clock read as it became ready.
    pub fn wall_clock_at_start(&self) -> SystemTime {
        let read = |facts: &Facts| facts.wall_clocks.get(&self.name).copied();
        self.journal.wait_for("the node is ready", read)
    }

    /// Starts a call, and does not wait for it.
    pub fn begin(&self, job: Job) -> Call<'_> {
        let id = self.journal.lock().add_call(self.name);
        self.send(&Order::Call(id, job));
        Call::new(self, id)
    }

    /// Makes a call, and waits for its answer.
    #[track_caller]
    pub fn call(&self, job: Job) -> Answer {
        self.begin(job).answer()
    }

    /// Makes a call that must win, and keeps its body running until [`Call::finish`].
    #[track_caller]
    pub fn hold(&self, job: Job) -> Call<'_> {
        let call = self.begin(job.doing(Work::UntilTold));
        call.started();
        call
    }

    /// Calls until no run is in the way, and returns the answer to that call.
    #[track_caller]
    pub fn call_once_free(&self, job: Job) -> Answer {
        wait_for("no run is in progress", || {
            Some(self.call(job)).filter(|answer| !matches!(answer, Answer::Running(_)))
        })
    }

    /// Calls until a call does not lose, and returns the answer to that call.
    #[track_caller]
    pub fn call_while_losing(&self, job: Job) -> Answer {
        wait_for("a call does not lose", || {
            Some(self.call(job)).filter(|answer| answer.lost_to().is_none())
        })
    }

    /// Pauses the process with `SIGSTOP`.
    pub fn freeze(&self) {
        self.process().freeze();
    }

    /// Resumes it.
    pub fn thaw(&self) {
        self.process().thaw();
    }

    /// `kill -9`, and waits until the process is gone.
    pub fn kill(&self) {
        self.process().kill();
        wire::send(&*self.reports, &Report::Died(self.name));
        self.journal.wait_for("the death is on record", |facts| {
            facts.dead.contains(&self.name).then_some(())
        });
    }

    /// Sends `SIGTERM`, on which the node calls `shutdown` and then exits.
    pub fn terminate(&self) {
        self.process().signal(Signal::TERM);
    }

    /// Waits until the process has ended by itself.
    #[track_caller]
    pub fn exit_status(&self) -> ExitStatus {
        wait_for("the node exits", || self.process().exit_status())
    }

    pub(super) fn send(&self, order: &Order) {
        wire::send(self.orders.as_ref().expect("open until dropped"), order);
    }

    fn process(&self) -> MutexGuard<'_, Process> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Node {
    /// A node exits when its orders end. That lets `faketime` remove its shared memory.
    fn drop(&mut self) {
        self.orders = None;
        if !std::thread::panicking() {
            self.exit_status();
        }
    }
}
