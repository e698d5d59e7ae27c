//! Test your own jobs with no server.
//!
//! [`isolate`] gives the calling test an elector of its own. It covers the test's whole tokio
//! runtime, so it works for spawned tasks, multi-thread tests and `start_paused`, and tests that run
//! in parallel do not meet.
//!
//! ```
//! use elect_runtime::testing::{self, Force};
//! use elect_runtime::{Error, single_node};
//!
//! #[single_node(key = "report")]
//! async fn report() -> Result<Option<u32>, Error> {
//!     Ok(Some(42))
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! let elect = testing::isolate();
//! assert_eq!(report().await.unwrap(), Some(42));
//!
//! elect.force(Force::Loss);
//! assert_eq!(report().await.unwrap(), None);
//!
//! elect.force(Force::Outage);
//! assert!(matches!(report().await, Err(Error::Store { .. })));
//! # }
//! ```

mod conformance;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use tokio::runtime::{self, Handle};

pub use self::conformance::{BrokenRule, conformance};
use crate::call::executor::Executor;
pub use crate::call::rig::{Force, ForcedRun};
use crate::call::rig::{Rig, outage};
use crate::elector::{Builder, Elector};
use crate::lock;
use crate::store::{MemoryStore, Page, Snapshot, Store, StoreError, Swap, Swapped};

/// The electors of the live guards, newest last.
static STAND_INS: Mutex<Vec<(runtime::Id, Elector)>> = Mutex::new(Vec::new());
/// Spares a program that is not a test the lock.
static EVER_ISOLATED: AtomicBool = AtomicBool::new(false);

/// While this lives, its elector stands in for the process-wide one on the runtime that made it.
/// See the [module](self) for an example.
#[derive(Debug)]
#[must_use = "the test is isolated only until the guard is dropped"]
pub struct Guard {
    elector: Elector,
    store: Rigged,
}

/// Gives the current tokio runtime a new process-wide elector, named `test`, on an empty store.
///
/// # Panics
///
/// Outside a tokio runtime.
pub fn isolate() -> Guard {
    isolate_at(SystemTime::now())
}

/// Like [`isolate`], with a store whose clock starts at `time` and then follows tokio's.
///
/// ```
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), elect_runtime::Error> {
/// use std::time::{Duration, SystemTime};
///
/// let new_year = SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_225_600);
/// let elect = elect_runtime::testing::isolate_at(new_year);
/// assert_eq!(elect.elector().status("report").await?.as_of(), new_year);
/// # Ok(()) }
/// ```
///
/// # Panics
///
/// Outside a tokio runtime.
pub fn isolate_at(time: SystemTime) -> Guard {
    let store = Rigged { inner: MemoryStore::starting_at(time), rig: Arc::default() };
    let mut builder = Elector::builder().store(store.clone());
    (builder.executor, builder.rig) = (Some(Executor::callers()), Some(store.rig.clone()));
    let elector = named(builder, "test");
    EVER_ISOLATED.store(true, Ordering::Release);
    lock(&STAND_INS).push((Handle::current().id(), elector.clone()));
    Guard { elector, store }
}

impl Guard {
    /// Rigs the elections of this guard's elector, until the next `force` or [`reset`](Self::reset).
    pub fn force(&self, force: Force) {
        self.store.rig.set(Some(force), ForcedRun::new());
    }

    /// Like [`Force::Win`], for a test of a body that reads its tick, attempt or checkpoint.
    ///
    /// ```
    /// use elect_runtime::testing::{self, ForcedRun};
    ///
    /// #[elect_runtime::single_node(key = "reindex", cron = "@daily", attempts = 3)]
    /// async fn reindex() -> Option<(u32, String)> {
    ///     let run = elect_runtime::current()?;
    ///     Some((run.attempt(), run.last_checkpoint()?.to_owned()))
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// let elect = testing::isolate();
    /// elect.force_run(ForcedRun::new().attempt(2).checkpoint("page 40"));
    /// assert_eq!(reindex().await, Some((2, "page 40".into())));
    /// # }
    /// ```
    pub fn force_run(&self, run: ForcedRun) {
        self.store.rig.set(Some(Force::Win), run);
    }

    /// Lets the rules decide again.
    pub fn reset(&self) {
        self.store.rig.set(None, ForcedRun::new());
    }

    /// The elector that stands in, for `status` or for code that takes one.
    #[must_use]
    pub fn elector(&self) -> Elector {
        self.elector.clone()
    }

    /// Another node on the same store. Nothing is forced on it.
    ///
    /// # Panics
    ///
    /// If `name` is not a valid [node name](crate::Builder::node_name).
    #[must_use]
    pub fn node(&self, name: &str) -> Elector {
        named(Elector::builder().store(self.store.inner.clone()), name)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        lock(&STAND_INS).retain(|(_, elector)| elector.node() != self.elector.node());
    }
}

fn named(builder: Builder, name: &str) -> Elector {
    builder.namespace("elect").node_name(name).build().unwrap_or_else(|error| panic!("{error}"))
}

pub(crate) fn stand_in() -> Option<Elector> {
    if !EVER_ISOLATED.load(Ordering::Acquire) {
        return None;
    }
    let runtime = Handle::try_current().ok()?.id();
    lock(&STAND_INS).iter().rfind(|(id, _)| *id == runtime).map(|(_, elector)| elector.clone())
}

/// A store in memory that a test can put out of reach.
#[derive(Debug, Clone)]
struct Rigged {
    inner: MemoryStore,
    rig: Arc<Rig>,
}

impl Rigged {
    fn reach(&self) -> Result<&MemoryStore, StoreError> {
        if self.rig.force() == Some(Force::Outage) { Err(outage()) } else { Ok(&self.inner) }
    }
}

impl Store for Rigged {
    async fn load(&self, name: &str, history: bool) -> Result<Snapshot, StoreError> {
        self.reach()?.load(name, history).await
    }

    async fn swap(&self, swap: &Swap<'_>) -> Result<Swapped, StoreError> {
        self.reach()?.swap(swap).await
    }

    async fn list(&self, prefix: &str, cursor: Option<&str>) -> Result<Page, StoreError> {
        self.reach()?.list(prefix, cursor).await
    }
}
