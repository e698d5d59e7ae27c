use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::course::{Course, error_line};
use crate::error::Error;
use crate::lock;
use crate::record::Record;
use crate::record::time::{Micros, system_time};
use crate::record::win::Ending;
use crate::rules::recover::Held;

const MAX_CHECKPOINT_BYTES: usize = 4096;

tokio::task_local! {
    static CURRENT: Run;
}

/// The run whose body is calling, or `None` outside a body.
///
/// Spawned tasks and threads are outside it, so give them the [`Run`].
pub fn current() -> Option<Run> {
    CURRENT.try_with(Run::clone).ok()
}

/// One run of a job, from [`current`]: its tick and fence, and word that it should stop.
///
/// Cancelling drops the body at an `await`, which stops neither spawned nor blocking work.
/// Such work should watch a clone of this.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), elect_runtime::Error> {
/// # let elector = elect_runtime::testing::isolate().elector();
/// let body = async {
///     let run = elect_runtime::current().expect("inside a job");
///     tokio::task::spawn_blocking(move || {
///         for batch in (0..3).take_while(|_| !run.is_cancelled()) {
///             println!("{}: batch {batch} under fence {}", run.key(), run.fence());
///         }
///     })
///     .await
/// };
/// elector.run(&elect_runtime::Job::new("import"), body).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Run(Arc<Inner>);

struct Inner {
    key: String,
    held: Arc<Held>,
    last_success: Option<Micros>,
    last_checkpoint: Option<Box<str>>,
    checkpoint: Mutex<Option<Arc<str>>>,
    /// The run whose body called this job.
    outer: Option<Run>,
    course: Mutex<Course>,
    error: Mutex<String>,
    output: Mutex<String>,
    /// Fires when the run has an ending, or when shutdown's grace is over.
    over: CancellationToken,
    stopping: CancellationToken,
}

/// The two moments of an elector's shutdown.
#[derive(Debug, Default)]
pub(crate) struct Shutdown {
    pub begun: CancellationToken,
    pub grace_over: CancellationToken,
}

impl Run {
    /// `record` is as the win left it.
    pub(super) fn new(
        key: &str,
        held: Arc<Held>,
        record: &Record,
        course: Course,
        shutdown: &Shutdown,
    ) -> Self {
        let checkpoint =
            record.checkpoint.as_ref().filter(|checkpoint| checkpoint.tick == held.win.tick);
        Self(Arc::new(Inner {
            key: key.to_owned(),
            held,
            last_success: record.tally.last_success,
            last_checkpoint: checkpoint.map(|checkpoint| checkpoint.text.as_str().into()),
            checkpoint: Mutex::default(),
            outer: current(),
            course: Mutex::new(course),
            error: Mutex::default(),
            output: Mutex::default(),
            over: shutdown.grace_over.child_token(),
            stopping: shutdown.begun.clone(),
        }))
    }

    /// A number above that of every earlier run of this key. A database that keeps the highest one
    /// it has seen can refuse a run that was paused and replaced. It fits in an `i64`.
    pub fn fence(&self) -> u64 {
        self.0.held.win.fence
    }

    /// The job's key, with its placeholders filled.
    pub fn key(&self) -> &str {
        &self.0.key
    }

    /// The tick that this run is for, however late it started. It is `Some` exactly under `cron`.
    pub fn tick(&self) -> Option<SystemTime> {
        self.0.held.win.tick.map(system_time)
    }

    /// Which try this is at its tick or period, or at a `once` job. It counts from 1.
    pub fn attempt(&self) -> u32 {
        self.0.held.win.attempt()
    }

    /// Says that the body is stopping early, so that its work is owed again at once, to any node and
    /// at no cost in `attempts`. Call it, and then return. The run is recorded as
    /// [`Cancelled`](Ending::Cancelled). This node leaves the work to others for a fifth of `ttl`. It
    /// has no effect if the run then panics, times out or loses its lease.
    ///
    /// ```
    /// #[elect_runtime::single_node(key = "reindex", once_per = "1d")]
    /// async fn reindex() {
    ///     let run = elect_runtime::current().expect("inside a job");
    ///     for batch in 1..=10 {
    ///         if run.is_stopping() {
    ///             return run.hand_over();
    ///         }
    ///         println!("batch {batch}");
    ///     }
    /// }
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// # let _elect = elect_runtime::testing::isolate();
    /// # reindex().await
    /// # }
    /// ```
    pub fn hand_over(&self) {
        self.retry_after(Duration::ZERO);
    }

    /// Like [`hand_over`](Self::hand_over), but the work is owed after `wait`, or 366 days at most. It
    /// costs no attempt, whatever the body returns. As with any attempt, the next tick or period ends
    /// the wait, unless the job has `backfill`.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// #[elect_runtime::single_node(key = "export", once_per = "1d", attempts = 3)]
    /// async fn export(status: u16) -> anyhow::Result<()> {
    ///     let run = elect_runtime::current().expect("inside a job");
    ///     match status {
    ///         200 => return Ok(()),
    ///         429 => run.retry_after(Duration::from_secs(2 * 3600)),
    ///         401 => run.give_up(),
    ///         _ => {}
    ///     }
    ///     anyhow::bail!("the server answered {status}")
    /// }
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// # let _elect = elect_runtime::testing::isolate();
    /// # export(429).await.unwrap_err();
    /// # }
    /// ```
    pub fn retry_after(&self, wait: Duration) {
        self.course().hand_over(wait);
    }

    /// If this run fails, its tick or period gets no more of its `attempts`. The store hears of that
    /// as the run ends. See [`retry_after`](Self::retry_after) for an example.
    pub fn give_up(&self) {
        self.course().gave_up = true;
    }

    /// Notes how far the body has come, for a later run of the same work. It goes with the next
    /// renewal and with the release, so it costs no request. A crash can lose the notes of the last
    /// `ttl / 3`, so the work since then must be safe to repeat.
    ///
    /// ```
    /// #[elect_runtime::single_node(key = "reindex", once_per = "1d", attempts = 3)]
    /// async fn reindex() -> anyhow::Result<()> {
    ///     let run = elect_runtime::current().expect("inside a job");
    ///     let done: u32 = run.last_checkpoint().map_or(Ok(0), str::parse)?;
    ///     for batch in done + 1..=10 {
    ///         println!("batch {batch}");
    ///         run.checkpoint(&batch.to_string())?;
    ///     }
    ///     Ok(())
    /// }
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> anyhow::Result<()> {
    /// # let _elect = elect_runtime::testing::isolate();
    /// # reindex().await
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if the text is over 4 KiB. The earlier note stays.
    pub fn checkpoint(&self, text: &str) -> Result<(), Error> {
        if text.len() > MAX_CHECKPOINT_BYTES {
            let reason = format!(
                "a checkpoint of {} bytes is over the limit of {MAX_CHECKPOINT_BYTES}: note a position, and not the data",
                text.len()
            );
            return Err(Error::refused(self.key(), reason));
        }
        *lock(&self.0.checkpoint) = Some(text.into());
        Ok(())
    }

    /// The last [checkpoint](Self::checkpoint) of an earlier run of the same tick or period, unless that
    /// has since succeeded. A record has one checkpoint, so a tick that runs between a rerun's attempts
    /// replaces it if it notes its own. For `always` and `once`, that of any earlier run.
    pub fn last_checkpoint(&self) -> Option<&str> {
        self.0.last_checkpoint.as_deref()
    }

    /// The latest tick that had succeeded when this run began, or for a job without ticks, when its last
    /// success began. An incremental job can go on from there.
    ///
    /// ```
    /// #[elect_runtime::single_node(key = "sync", once_per = "1h")]
    /// async fn sync() {
    ///     match elect_runtime::current().and_then(|run| run.last_success()) {
    ///         Some(since) => println!("copy what has changed since {since:?}"),
    ///         None => println!("copy everything"),
    ///     }
    /// }
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// # let _elect = elect_runtime::testing::isolate();
    /// # sync().await
    /// # }
    /// ```
    pub fn last_success(&self) -> Option<SystemTime> {
        self.0.last_success.map(system_time)
    }

    /// Gives the text that history and logs show if the run does not finish. The attribute takes it
    /// from the body's `Err`; [`try_run`](crate::Elector::try_run) cannot, so its body may call this.
    ///
    /// Secrets in it become `***`: a URL's login and query, an `Authorization` value, a password among
    /// the process's arguments, and the values of variables with names like `*PASS*`, `*TOKEN*`,
    /// `*SECRET*` and `*KEY*`.
    pub fn set_error(&self, error: impl fmt::Display) {
        let line = error_line(&error.to_string());
        *lock(&self.0.error) = line;
    }

    /// Whether the run was cut short: by a lost lease, its `timeout`, shutdown, a dropped future or
    /// a panic. A run that returns first is never cancelled, and with
    /// [`OnLeaseLost::Finish`](crate::OnLeaseLost::Finish) a lost lease does not count.
    #[must_use]
    pub fn is_cancelled(&self) -> bool {
        !matches!(self.ending(), None | Some(Ending::Finished | Ending::Failed))
    }

    /// Waits until [`is_cancelled`](Self::is_cancelled), which may be never.
    pub async fn cancelled(&self) {
        self.0.over.cancelled().await;
        if !self.is_cancelled() {
            std::future::pending::<()>().await;
        }
    }

    /// Whether shutdown has begun. The run still has the grace period in which to return.
    ///
    /// A body that has been told so may have left work undone. So if it then returns `Ok`, the run is
    /// [cancelled](Ending::Cancelled), unless it calls [`complete`](Self::complete) or
    /// [`hand_over`](Self::hand_over), or the job has `always`.
    #[must_use]
    pub fn is_stopping(&self) -> bool {
        let is_stopping = self.0.stopping.is_cancelled();
        self.course().was_told_to_stop |= is_stopping;
        is_stopping
    }

    /// Waits until [`is_stopping`](Self::is_stopping).
    pub async fn stopping(&self) {
        self.0.stopping.cancelled().await;
        self.course().was_told_to_stop = true;
    }

    /// Says that the work is all done, though the body has been told to [stop](Self::is_stopping).
    ///
    /// ```
    /// #[elect_runtime::single_node(key = "sweep", once_per = "1h")]
    /// async fn sweep() {
    ///     let run = elect_runtime::current().expect("inside a job");
    ///     println!("the work that must be done");
    ///     if !run.is_stopping() {
    ///         println!("tidying up, if there is time");
    ///     }
    ///     run.complete();
    /// }
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() {
    /// # let _elect = elect_runtime::testing::isolate();
    /// # sweep().await
    /// # }
    /// ```
    pub fn complete(&self) {
        self.course().is_complete = true;
    }

    /// How the run ends, once that is settled. Those who wait for that are woken.
    pub(crate) fn ending(&self) -> Option<Ending> {
        let ending = self.course().ending(Instant::now(), self.0.over.is_cancelled());
        ending.inspect(|_| self.0.over.cancel())
    }

    pub(super) fn end(&self, body: Ending) -> Ending {
        let ending = self.course().end(body, Instant::now(), self.0.over.is_cancelled());
        self.0.over.cancel();
        ending
    }

    /// `None` once the lease is lost.
    #[cfg(all(feature = "cli", unix))]
    pub(crate) fn lease_left(&self, now: Instant) -> Option<std::time::Duration> {
        self.course().lease.time_left(now)
    }

    /// Ends the run as cancelled, whatever its body then returns.
    #[cfg(all(feature = "cli", unix))]
    pub(crate) fn cancel(&self) {
        self.end(Ending::Cancelled);
    }

    /// Gives the end of a command's standard error, already masked, to store if the run does not finish.
    #[cfg(all(feature = "cli", unix))]
    pub(crate) fn set_output(&self, text: &str) {
        text.clone_into(&mut lock(&self.0.output));
    }

    pub(super) fn take_output(&self) -> String {
        std::mem::take(&mut lock(&self.0.output))
    }

    pub(crate) fn lose_lease(&self) {
        self.course().lease.lost = true;
        self.ending();
    }

    pub(super) fn held(&self) -> &Arc<Held> {
        &self.0.held
    }

    pub(super) fn course(&self) -> MutexGuard<'_, Course> {
        lock(&self.0.course)
    }

    pub(super) fn latest_checkpoint(&self) -> Option<Arc<str>> {
        lock(&self.0.checkpoint).clone()
    }

    pub(super) fn take_error(&self) -> String {
        std::mem::take(&mut lock(&self.0.error))
    }

    /// Calls `step` as part of this run's body.
    pub(super) fn enter<T>(&self, step: impl FnOnce() -> T) -> T {
        CURRENT.sync_scope(self.clone(), step)
    }

    /// Whether this is that run, or was called from its body.
    pub(super) fn is_within(&self, key: &str, fence: u64) -> bool {
        let mut runs = std::iter::successors(Some(self), |run| run.0.outer.as_ref());
        runs.any(|run| run.fence() == fence && run.key() == key)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("key", &self.key())
            .field("fence", &self.fence())
            .finish_non_exhaustive()
    }
}
