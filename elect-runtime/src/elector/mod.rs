//! A node, as its user sees it.

mod awaited;
mod builder;
pub(crate) mod check;
mod inspect;
mod operate;

use std::borrow::Cow;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select_all;
use tokio::time::{Instant, timeout, timeout_at};

pub use self::builder::Builder;
use crate::call::campaign::{Election, campaign};
use crate::call::engine::Engine;
use crate::call::execution::{ErrorText, execute};
use crate::call::pass::{Fate, Pass, Reporter, Returned};
use crate::error::Error;
use crate::job::Job;
use crate::outcome::{Outcome, Output, Term};
use crate::record::node::Node;
use crate::rules::claim::Caller;
use crate::telemetry;

/// How long shutdown waits, after the grace period, for cancelled runs to release.
pub(crate) const RELEASE_ALLOWANCE: Duration = Duration::from_secs(2);

/// One node of the fleet. Clones are the same node, and a process normally has one.
///
/// The attribute uses the process-wide elector (see [`init`](crate::init)). Use this directly for
/// closures, and for options that are only known at run time.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), elect_runtime::Error> {
/// use elect_runtime::{Elector, Job, MemoryStore, Outcome};
///
/// let elector = Elector::builder().store(MemoryStore::new()).build()?;
/// elector.check().await?;
/// let outcome = elector.run(&Job::new("report"), async { 42 }).await?;
/// assert_eq!(outcome, Outcome::Ran(42));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Elector(pub(crate) Arc<Engine>);

impl Elector {
    /// This node's identity and name.
    pub fn node(&self) -> &Node {
        &self.0.settings.node
    }

    /// Runs `body` if this node wins the election for `job`, and otherwise drops it unpolled.
    ///
    /// An `Err` from the body is recorded as a failure, with its text, and is given as the run's value.
    ///
    /// # Errors
    ///
    /// The job is not valid, the store is out of reach, or the run was cancelled. Each is also logged.
    pub fn run<F: Future<Output: Output>>(
        &self,
        job: &Job,
        body: F,
    ) -> impl Future<Output = Result<Outcome<F::Output>, Error>> {
        self.call(job, Box::pin(body), Output::error_text)
    }

    /// Like [`run`](Self::run), but an `Err` from the body is the call's. Its type needs no `Display`,
    /// so its text is kept only if the body calls [`Run::set_error`](crate::Run::set_error).
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> std::io::Result<()> {
    /// # let elector = elect_runtime::testing::isolate().elector();
    /// let job = elect_runtime::Job::new("report");
    /// elector.try_run(&job, async { std::env::current_dir() }).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The body's, or those of `run`.
    pub fn try_run<F, T, E>(
        &self,
        job: &Job,
        body: F,
    ) -> impl Future<Output = Result<Outcome<T>, E>>
    where
        F: Future<Output = Result<T, E>>,
        E: From<Error>,
    {
        let body = Box::pin(body);
        async move {
            match self.call(job, body, |result| result.is_err().then(String::new)).await? {
                Outcome::Ran(result) => result.map(Outcome::Ran),
                Outcome::Skipped(skip) => Ok(Outcome::Skipped(skip)),
            }
        }
    }

    /// One call of a job: its election, its run if it wins, and its report.
    ///
    /// The body is boxed so that the call's future does not hold it twice, and owned so that it can
    /// be dropped before the lease is released.
    pub(crate) async fn call<F: Future>(
        &self,
        job: &Job,
        body: Pin<Box<F>>,
        error_text: ErrorText<F::Output>,
    ) -> Result<Outcome<F::Output>, Error> {
        let (engine, reporter) = (&self.0, Reporter::open(job, Some(&self.0)));
        // Boxed, so that a long run does not keep the room that its election needed.
        let election = Box::pin(async { campaign(engine, reporter.begin(engine)?).await });
        let run = match election.await.inspect_err(|error| reporter.failed(error))? {
            Election::Won(won) => execute(engine, won, body, error_text),
            Election::Lost { skip, come_back, has_waited } => {
                reporter.close(Fate::Skipped { has_waited }, come_back);
                return Ok(Outcome::Skipped(skip));
            }
        };
        let (output, come_back) = run.await;
        let fate = if come_back.is_some() { Fate::Succeeded } else { Fate::Ran };
        reporter.close(fate, come_back.unwrap_or_default());
        output.map(Outcome::Ran).inspect_err(|error| telemetry::failure(job.key(), error))
    }

    /// Like the function [`schedule`](crate::schedule), until this node shuts down. Annotated
    /// functions that `jobs` calls use this node, unless they name an `elector`.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() -> Result<(), elect_runtime::Error> {
    /// # let elector = elect_runtime::testing::isolate().elector();
    /// use std::time::Duration;
    ///
    /// let job = elect_runtime::Job::new("digest").once_per(Duration::from_secs(3600));
    /// let stop = async {
    ///     tokio::time::sleep(Duration::from_secs(9000)).await;
    ///     elector.shutdown(Duration::ZERO).await;
    /// };
    /// let (stopped, ()) = tokio::join!(elector.schedule(|| elector.run(&job, async {})), stop);
    /// stopped?;
    /// assert_eq!(elector.status("digest").await?.runs().len(), 3);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidJob`] for a job that is not valid, or has none of `cron`, `once_per` and `always`.
    pub async fn schedule<F: Future>(&self, jobs: impl FnMut() -> F) -> Result<(), Error> {
        repeat(Some(self.0.clone()), || Ok(self.clone()), jobs).await
    }

    /// Stands for a term of `ttl`, with no run and no lease. The node in office wins again, so
    /// several jobs that ask for one key stay on one node. Work that outlasts `ttl` can overlap.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), elect_runtime::Error> {
    /// # let fleet = elect_runtime::testing::isolate();
    /// # let (a, b) = (fleet.node("a"), fleet.node("b"));
    /// let ttl = std::time::Duration::from_secs(60);
    /// assert!(a.elect("leader", ttl).await?.won());
    ///
    /// let term = b.elect("leader", ttl).await?;
    /// assert!(!term.won());
    /// assert_eq!(term.holder(), Some(a.node()));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The key or `ttl` is not valid, or the store is out of reach. Each is also logged.
    pub async fn elect(
        &self,
        key: impl Into<Cow<'static, str>>,
        ttl: Duration,
    ) -> Result<Term, Error> {
        let job = Job::new(key).ttl(ttl);
        let stand = async {
            campaign(&self.0, self.0.begin(&job, job.check()?, Caller::Term, None, None)?).await
        };
        Ok(match stand.await.inspect_err(|error| telemetry::failure(job.key(), error))? {
            Election::Won(_) => Term { won: true, holder: Some(self.node().clone()) },
            Election::Lost { skip, .. } => Term { won: false, holder: skip.holder().cloned() },
        })
    }

    /// Takes this node out of the fleet for good. New calls lose, and runs have `grace` in which to
    /// end before they are cancelled. It returns once every lease is released, or 2 s after `grace`.
    pub async fn shutdown(&self, grace: Duration) {
        let Engine { shutdown, calls, .. } = &*self.0;
        shutdown.begun.cancel();
        calls.close();
        _ = timeout(grace, calls.wait()).await;
        shutdown.grace_over.cancel();
        if timeout(RELEASE_ALLOWANCE, calls.wait()).await.is_err() {
            telemetry::warning(format_args!(
                "shutdown leaves {} call(s) whose body is blocked or whose store is out of reach",
                calls.len()
            ));
        }
    }
}

/// Makes the passes of one function in the caller's own task, as a `Scheduler` does in many.
/// `default` gives the node whose shutdown ends the loop when a pass calls no job.
pub(crate) async fn repeat<F: Future>(
    engine: Option<Arc<Engine>>,
    default: impl Fn() -> Result<Elector, Error>,
    mut jobs: impl FnMut() -> F,
) -> Result<(), Error> {
    loop {
        let passed = Pass::make(engine.clone(), None, || jobs().map(|_| Returned::Nothing)).await;
        passed.invalid().map_or(Ok(()), |(_, error)| Err(error.clone()))?;
        let called = passed.reports.into_iter().filter_map(|report| report.engine);
        let mut engines: Vec<_> = called.chain(engine.clone()).collect();
        engines.dedup_by(|a, b| Arc::ptr_eq(a, b));
        if engines.is_empty() {
            engines.push(default()?.0);
        }
        let shutdowns = engines.iter().map(|engine| Box::pin(engine.shutdown.begun.cancelled()));
        let wake = passed.wake.map_or_else(Instant::now, |wake| wake.at);
        if timeout_at(wake, select_all(shutdowns)).await.is_ok() {
            return Ok(());
        }
    }
}

impl fmt::Debug for Elector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Elector")
            .field("store", &self.0.client.store)
            .field("namespace", &self.0.settings.namespace)
            .field("node", self.node())
            .finish_non_exhaustive()
    }
}
