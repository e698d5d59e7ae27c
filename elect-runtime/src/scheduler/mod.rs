//! [`Scheduler`]. `timetable`, `entry` and `queue` say when each entry is called, and `seat` and `cohort`
//! on which node. They do no I/O, and are handed the time. `driver` runs them on tokio.

mod clock;
mod cohort;
mod driver;
mod entry;
mod faults;
mod group;
mod list;
mod marks;
mod queue;
mod seat;
pub(crate) mod signal;
#[cfg(test)]
mod tests;
mod timetable;
mod watch;

use std::any::type_name;
use std::fmt::{self, Display};
use std::hash::Hash;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use self::driver::Driver;
use self::list::{EntryFunction, List};
use crate::elector::Elector;
use crate::error::Error;
use crate::outcome::Output;
use crate::{global, lock};

/// Calls jobs when they are due: a dozen of them, or one for each of 100,000 tenants. Run it on every
/// node.
///
/// ```
/// use elect_runtime::{Scheduler, single_node};
/// use std::time::Duration;
///
/// #[derive(Clone)]
/// struct App;
///
/// #[derive(Clone, PartialEq, Eq, Hash)]
/// struct Tenant { id: u32, period: Duration }
///
/// #[single_node(key = "digest", once_per = "1h")]
/// async fn send_digest(app: App) -> anyhow::Result<()> { Ok(()) }
///
/// #[single_node(key = "sync:{tenant.id}", once_per = tenant.period)]
/// async fn sync(app: App, tenant: Tenant) -> anyhow::Result<()> { Ok(()) }
///
/// async fn tenants(app: App) -> anyhow::Result<Vec<Tenant>> {
///     Ok(vec![Tenant { id: 7, period: Duration::from_secs(600) }])
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), elect_runtime::Error> {
/// # let elect = elect_runtime::testing::isolate();
/// # tokio::spawn(async {
/// #     tokio::time::sleep(Duration::from_secs(900)).await;
/// #     elect_runtime::shutdown(Duration::ZERO).await;
/// # });
/// Scheduler::new(App)
///     .job(send_digest)
///     .each(tenants, sync)
///     .run_until_signal(Duration::from_secs(20))
///     .await?;
/// # assert_eq!(elect.elector().status("sync:7").await?.runs().len(), 2);
/// # Ok(()) }
/// ```
///
/// Each job and each item is an *entry*. It is called once at the start, and from then on when its job
/// is due, which needs `cron`, `once_per` or `always`. Each call is a task of its own, and one entry's
/// calls never overlap. An `Err` or a panic is logged, and the scheduler outlives it, as it does any
/// outage. A function that fails before it reaches its job is called again within `ttl`.
///
/// In each `ttl`, the shortest that it has met, a node renews its place on a [roster](Elector::nodes) and
/// hears of orders. So a [trigger](Elector::trigger) is obeyed within about `ttl`. That is two requests,
/// however many entries there are. Every sixth time it also reads one entry, to find an order of which
/// the word was lost.
///
/// Of the nodes that have the same jobs, one calls an entry when it is due. A second checks a tenth of
/// `ttl` later, and looks at a run in progress 12 times in each `ttl`. The others call only if those two
/// are gone or behind, or the job has `sticky` or `vote`. So 100 nodes cost the store what three do.
///
/// A function that calls no job, or one that names another `elector`, is called at least every `ttl`.
/// One that has never called a job is [invalid](crate::Health::Invalid).
#[must_use = "a scheduler does nothing until `run` is awaited"]
pub struct Scheduler<S> {
    state: S,
    jobs: Vec<(&'static str, EntryFunction)>,
    lists: Vec<List>,
    concurrency: usize,
    refresh: Duration,
    changed: Arc<Notify>,
    elector: Option<Elector>,
}

impl<S: Clone + Send + Sync + 'static> Scheduler<S> {
    /// A scheduler with no jobs. Each call gets a clone of `state`, which may be `()`.
    pub fn new(state: S) -> Self {
        let (concurrency, refresh) = (10, Duration::from_secs(60));
        Self {
            state,
            jobs: Vec::new(),
            lists: Vec::new(),
            concurrency,
            refresh,
            changed: Arc::default(),
            elector: None,
        }
    }

    /// Adds a job: an annotated function that takes the state, or a closure such as `|_| relay()`.
    /// It starts when it is due, however busy the items of [`each`](Self::each) are.
    pub fn job<F, Fut>(mut self, job: F) -> Self
    where
        F: Fn(S) -> Fut + Send + 'static,
        Fut: Future<Output: Output> + Send + 'static,
    {
        let job = self.with_state(job);
        self.jobs.push((type_name::<F>(), list::function(job)));
        self
    }

    /// Adds a job for each item of a list, which is read again at each [`refresh`](Self::refresh).
    ///
    /// - A new item is called at once, and so is one that has changed. Equal items count as one.
    /// - A key that no item calls any more finishes its run, and is marked as retired, so that it does
    ///   not look late. Any later call clears the mark. After an hour away, the ticks that fell meanwhile
    ///   are not owed. A key that goes while no node is up is not marked.
    /// - An item that is not a valid job, or has another's key, is [invalid](crate::Health::Invalid).
    ///   The others go on.
    /// - A list that has become empty is invalid too, and retires no key until that is dismissed.
    /// - If `list` fails, panics or gives no answer in the time of a `refresh`, that is logged once and
    ///   the last good list stays. Each such timeout doubles the next, up to 10 minutes. Until it has
    ///   worked once, `list` is tried every second. If it keeps failing, it is invalid.
    pub fn each<L, ListFut, Items, E, F, Fut, T>(mut self, list: L, job: F) -> Self
    where
        L: Fn(S) -> ListFut + Send + 'static,
        ListFut: Future<Output = Result<Items, E>> + Send + 'static,
        Items: IntoIterator<Item = T>,
        E: Display,
        T: Clone + Eq + Hash + Send + Sync + 'static,
        F: Fn(S, T) -> Fut + Send + Sync + 'static,
        Fut: Future<Output: Output> + Send + 'static,
    {
        let (list, shared) = (self.with_state(list), Arc::new((self.state.clone(), job)));
        let read = move || {
            let listed = list();
            async {
                listed.await.map(FromIterator::from_iter).map_err(|error| format!("{error:#}"))
            }
        };
        let function = move |item: Arc<T>| {
            let shared = shared.clone();
            list::function(move || (shared.1)(shared.0.clone(), T::clone(&item)))
        };
        let changed = self.changed.clone();
        self.lists.push(List {
            name: type_name::<F>(),
            reader: type_name::<L>(),
            follow: Box::new(|to| {
                Box::pin(list::follow(type_name::<L>(), read, function, changed, to))
            }),
        });
        self
    }

    /// How many items of each list this node works on at once. The default is 10.
    ///
    /// A node claims an item only when it has a free slot, so idle nodes take the work. The item that
    /// has waited longest goes first. An `always` run holds no slot, and nor does a call that waits for
    /// other nodes.
    pub fn concurrency(mut self, slots: usize) -> Self {
        self.concurrency = slots;
        self
    }

    /// How often the lists are read. The default is 60 s.
    pub fn refresh(mut self, period: Duration) -> Self {
        self.refresh = period;
        self
    }

    /// Notifying this has a list read before its next `refresh`. It is for a scheduler with one list.
    #[cfg(all(unix, feature = "cli"))]
    pub(crate) fn list_changed(&self) -> Arc<Notify> {
        self.changed.clone()
    }

    /// The node that the jobs run on, in place of the [process-wide one](crate::elector).
    pub fn elector(mut self, elector: Elector) -> Self {
        self.elector = Some(elector);
        self
    }

    /// Runs until the node [shuts down](Elector::shutdown) and its runs have ended. Dropping the future
    /// cancels them.
    ///
    /// # Errors
    ///
    /// [`Error::Config`] for a bad URL or setting. [`Error::InvalidJob`] for a [`job`](Self::job) that is
    /// not valid, has none of `cron`, `once_per` and `always`, or has another's key.
    pub async fn run(self) -> Result<(), Error> {
        let Elector(engine) = self.node()?;
        if self.concurrency == 0 {
            return Err(Error::config(
                "`concurrency` is 0, so no item would run: give it 1 or more",
            ));
        }
        if self.refresh < Duration::from_millis(1) {
            return Err(Error::config("`refresh` must be 1 ms or more"));
        }
        Driver::new(engine, self.jobs, self.lists, self.concurrency, self.refresh).run().await
    }

    /// Like [`run`](Self::run), and also shuts the node down on SIGTERM or Ctrl-C. Then nothing new is
    /// claimed, and runs have `grace` in which to end. From its start, those signals no longer end the
    /// process by themselves.
    ///
    /// # Errors
    ///
    /// Those of `run`, and [`Error::Config`] if the process cannot listen for signals.
    ///
    /// # Panics
    ///
    /// On a runtime that was built without I/O.
    pub async fn run_until_signal(self, grace: Duration) -> Result<(), Error> {
        let node = self.node()?;
        let signal = signal::stop_signal()
            .map_err(|error| Error::config(format!("cannot listen for signals: {error}")))?;
        let mut running = pin!(self.elector(node.clone()).run());
        tokio::select! {
            biased;
            () = signal => tokio::join!(biased; node.shutdown(grace), running).1,
            stopped = &mut running => stopped,
        }
    }

    /// The function is only called by one task at a time. Asking it to be `Sync` would bury the error for
    /// `job(send_digest(app))` under one for each part of that future.
    fn with_state<F: Fn(S) -> R, R>(&self, function: F) -> impl Fn() -> R + use<S, F, R> {
        let (state, function) = (self.state.clone(), Mutex::new(function));
        move || lock(&function)(state.clone())
    }

    fn node(&self) -> Result<Elector, Error> {
        self.elector.clone().map_or_else(global::elector, Ok)
    }
}

impl<S> fmt::Debug for Scheduler<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler")
            .field("jobs", &self.jobs.len())
            .field("lists", &self.lists.len())
            .field("concurrency", &self.concurrency)
            .field("refresh", &self.refresh)
            .finish_non_exhaustive()
    }
}
