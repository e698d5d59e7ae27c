//! Where work runs that must go on when its caller is blocked or gone: on the library's one thread.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::{io, thread};

use tokio::runtime::{Builder, Handle};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::error::Error;
use crate::store::server::BoxFuture;
use crate::{lock, telemetry};

pub(crate) type Task = BoxFuture<'static, ()>;

#[derive(Clone)]
pub(crate) enum Executor {
    Thread(Background),
    /// For a store that follows its callers' clock, which a test may have paused.
    Callers(Arc<dyn Fn(Task) + Send + Sync>),
}

impl Executor {
    /// The process's thread, started on first use.
    pub fn thread() -> Result<Self, Error> {
        static SHARED: Mutex<Option<Background>> = Mutex::new(None);
        let mut shared = lock(&SHARED);
        let background = shared.take().map_or_else(Background::start, Ok).map_err(|error| {
            Error::config(format!("cannot start the thread that renews leases: {error}"))
        })?;
        Ok(Self::Thread(shared.insert(background).clone()))
    }

    pub fn callers() -> Self {
        Self::Callers(Arc::new(|task| {
            // A future dropped outside any runtime has nowhere to release from, and its lease runs out.
            if let Ok(runtime) = Handle::try_current() {
                runtime.spawn(task);
            }
        }))
    }

    pub fn spawn(&self, task: Task) {
        match self {
            Self::Thread(background) => _ = background.runtime.spawn(task),
            Self::Callers(spawn) => spawn(task),
        }
    }

    /// Spawns a task that runs users' code, which must not block the library's thread.
    pub fn spawn_beside_caller(&self, task: Task) {
        match self {
            Self::Thread(_) => _ = tokio::spawn(task),
            Self::Callers(spawn) => spawn(task),
        }
    }

    /// Spawns a task that has nothing to do before `idle_until`. Dropping the result discards the
    /// task if it has not started.
    pub(super) fn spawn_idle(&self, idle_until: Instant, task: Task) -> Option<Postponed> {
        match self {
            Self::Thread(background) => Some(background.spawn_at(idle_until, task)),
            Self::Callers(spawn) => {
                spawn(task);
                None
            }
        }
    }
}

#[derive(Clone)]
pub(crate) struct Background {
    runtime: Handle,
    agenda: Arc<Agenda>,
}

/// Tasks that wait for their start. Most runs end before their first renewal, and waking this
/// thread for each of them would cost more than a round trip to the store.
#[derive(Default)]
struct Agenda {
    entries: Mutex<Entries>,
    moved_up: Notify,
}

#[derive(Default)]
struct Entries {
    tasks: BTreeMap<(Instant, u64), Task>,
    added: u64,
    /// When the thread will next look, without being told to.
    alarm: Option<Instant>,
}

/// Dropping this discards its task, unless that has started.
pub(crate) struct Postponed {
    agenda: Arc<Agenda>,
    slot: (Instant, u64),
}

impl Background {
    fn start() -> io::Result<Self> {
        // The thread builds the runtime, because dropping one in async code panics, and a failed
        // spawn would do just that.
        let (agenda, (sender, receiver)) = (Arc::<Agenda>::default(), std::sync::mpsc::channel());
        let served = agenda.clone();
        thread::Builder::new().name("elect".into()).spawn(move || {
            telemetry::never_block_this_thread();
            match Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    _ = sender.send(Ok(runtime.handle().clone()));
                    runtime.block_on(served.serve());
                }
                Err(error) => _ = sender.send(Err(error)),
            }
        })?;
        Ok(Self { runtime: receiver.recv().map_err(io::Error::other)??, agenda })
    }

    fn spawn_at(&self, start: Instant, task: Task) -> Postponed {
        let mut entries = lock(&self.agenda.entries);
        entries.added += 1;
        let slot = (start, entries.added);
        entries.tasks.insert(slot, task);
        if entries.alarm.is_none_or(|alarm| start < alarm) {
            entries.alarm = Some(start);
            self.agenda.moved_up.notify_one();
        }
        Postponed { agenda: self.agenda.clone(), slot }
    }
}

impl Agenda {
    async fn serve(&self) {
        loop {
            match self.start_due_tasks(Instant::now()) {
                Some(alarm) => _ = timeout_at(alarm, self.moved_up.notified()).await,
                None => self.moved_up.notified().await,
            }
        }
    }

    fn start_due_tasks(&self, now: Instant) -> Option<Instant> {
        let mut entries = lock(&self.entries);
        while let Some(due) = entries.tasks.first_entry().filter(|first| first.key().0 <= now) {
            tokio::spawn(due.remove());
        }
        // An alarm stays set when its task is discarded, so that the next task need not wake us.
        let first = entries.tasks.first_key_value().map(|((start, _), _)| *start);
        entries.alarm = entries.alarm.filter(|alarm| *alarm > now).or(first);
        entries.alarm
    }
}

impl Drop for Postponed {
    fn drop(&mut self) {
        let task = lock(&self.agenda.entries).tasks.remove(&self.slot);
        // Outside the lock, as it may own the last handle to a store.
        drop(task);
    }
}
