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
use crate::call::rig::Rig;
pub use crate::call::rig::{Force, ForcedRun};
use crate::elector::{Builder, Elector};
use crate::lock;
use crate::store::MemoryStore;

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
    store: MemoryStore,
    rig: Arc<Rig>,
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
    let (store, rig) = (MemoryStore::starting_at(time), Arc::<Rig>::default());
    let mut builder = Elector::builder().store(store.clone());
    builder.rig = Some(rig.clone());
    let elector = named(builder, "test");
    EVER_ISOLATED.store(true, Ordering::Release);
    lock(&STAND_INS).push((Handle::current().id(), elector.clone()));
    Guard { elector, store, rig }
}

impl Guard {
    /// Rigs the elections of this guard's elector, until the next `force` or [`reset`](Self::reset).
    pub fn force(&self, force: Force) {
        self.set(Some(force), ForcedRun::new());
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
        self.set(Some(Force::Win), run);
    }

    /// Lets the rules decide again.
    pub fn reset(&self) {
        self.set(None, ForcedRun::new());
    }

    /// The elector that stands in, for `status` or for code that takes one.
    pub fn elector(&self) -> Elector {
        self.elector.clone()
    }

    /// Another node on the same store. Nothing is forced on it.
    ///
    /// # Panics
    ///
    /// If `name` is not a valid [node name](crate::Builder::node_name).
    pub fn node(&self, name: &str) -> Elector {
        named(Elector::builder().store(self.store.clone()), name)
    }

    fn set(&self, force: Option<Force>, run: ForcedRun) {
        self.rig.set(force, run);
        self.elector.0.client.is_cut_off.store(force == Some(Force::Outage), Ordering::Relaxed);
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
    EVER_ISOLATED.load(Ordering::Acquire).then_some(())?;
    let runtime = Handle::try_current().ok()?.id();
    lock(&STAND_INS).iter().rfind(|(id, _)| *id == runtime).map(|(_, elector)| elector.clone())
}
