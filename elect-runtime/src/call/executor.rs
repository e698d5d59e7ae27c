//! Where work runs that must go on when its caller is blocked or gone.

use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::time::Instant;

use super::background::{Background, Postponed};
use crate::error::Error;
use crate::store::server::BoxFuture;

pub(crate) type Task = BoxFuture<'static, ()>;

#[derive(Clone)]
pub(crate) enum Executor {
    Thread(Background),
    /// For a store that follows its callers' clock, which a test may have paused.
    Callers(Arc<dyn Fn(Task) + Send + Sync>),
}

impl Executor {
    pub fn thread() -> Result<Self, Error> {
        Background::shared().map(Self::Thread).map_err(|error| {
            Error::config(format!("cannot start the thread that renews leases: {error}"))
        })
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
            Self::Thread(background) => background.spawn(task),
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
