//! The process-wide elector.

use std::sync::OnceLock;
use std::time::Duration;

use crate::elector::{Elector, repeat};
use crate::error::Error;
use crate::testing;

static PROCESS_WIDE: OnceLock<Elector> = OnceLock::new();

/// Makes `elector` the one that the attribute uses. Without this, the first call sets one up as
/// [`Elector::from_env`] does.
///
/// ```
/// use elect_runtime::Elector;
///
/// let elector = Elector::builder().url("redis://localhost:6379").build()?;
/// elect_runtime::init(elector)?;
/// # Ok::<(), elect_runtime::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Config`] if there already is one, from an earlier `init` or an earlier call.
pub fn init(elector: Elector) -> Result<(), Error> {
    PROCESS_WIDE.set(elector).map_err(|_| {
        Error::config("the process-wide elector is already set up: call `init` once, before any job is called")
    })
}

/// [Shuts down](Elector::shutdown) the process-wide elector.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// # let _elect = elect_runtime::testing::isolate();
/// elect_runtime::shutdown(std::time::Duration::from_secs(20)).await;
/// # }
/// ```
pub async fn shutdown(grace: Duration) {
    // Set up if need be, so that later calls lose. If it cannot be, they fail anyway.
    if let Ok(elector) = elector() {
        elector.shutdown(grace).await;
    }
}

/// Calls `jobs` for as long as this node is up, whenever a job that it calls is due. Run it on every
/// node. No other scheduler is needed.
///
/// `jobs` may call one job or many, and each needs `cron`, `once_per` or `always`. It is called at
/// once, then when the first of them is due, and at least every `ttl`. Calls of it never overlap, so
/// give jobs that must not wait for each other a `schedule` each. The loop outlives a job's `Err` or
/// panic and any outage, which are all logged. It returns `Ok` at [`shutdown`].
///
/// Prefer a [`Scheduler`](crate::Scheduler), which does not poll, unless `jobs` borrows or is not `Send`.
///
/// - While another node runs a job, `jobs` is called 12 times in each `ttl`. After ten calls or more
///   and no run, the loop rests nine times as long as they took, or until a job is due.
/// - An `always` run would keep the other jobs from being called, so such a pair logs a warning.
/// - A body's panic reaches `jobs` as [`Error::Panicked`], so that it cancels no other run.
/// - Calls in a body or in a spawned task do not steer the loop. With no others, it turns every 10 s.
///
/// ```
/// use std::time::Duration;
///
/// #[elect_runtime::single_node(key = "digest", once_per = "1h")]
/// async fn send_digest() {}
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), elect_runtime::Error> {
/// # let _elect = elect_runtime::testing::isolate();
/// # let sigterm = tokio::time::sleep(Duration::from_secs(9000));
/// tokio::spawn(async {
///     sigterm.await;
///     elect_runtime::shutdown(Duration::from_secs(20)).await;
/// });
/// elect_runtime::schedule(send_digest).await
/// # }
/// ```
///
/// # Errors
///
/// [`Error::Config`] for a bad URL, and [`Error::InvalidJob`] for a job that is not valid or that has
/// none of those options.
pub async fn schedule<F: Future>(jobs: impl FnMut() -> F) -> Result<(), Error> {
    repeat(None, elector, jobs).await
}

/// The process-wide elector, which is set up from the environment if [`init`] was not called. In a
/// test, it is that of the test's [guard](testing::isolate).
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), elect_runtime::Error> {
/// # let _elect = elect_runtime::testing::isolate();
/// for job in elect_runtime::elector()?.list().await? {
///     println!("{} is {}", job.key(), job.state());
/// }
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// Those of [`Elector::from_env`].
pub fn elector() -> Result<Elector, Error> {
    if let Some(elector) = testing::stand_in().or_else(|| PROCESS_WIDE.get().cloned()) {
        return Ok(elector);
    }
    let elector = Elector::from_env()?;
    Ok(PROCESS_WIDE.get_or_init(|| elector).clone())
}
