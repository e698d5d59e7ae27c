//! What an operator can do about missed ticks, failures, and records that should go.

use std::time::SystemTime;

use super::handle::Elector;
use crate::call::request::Lifetime;
use crate::error::Error;
use crate::orders;
use crate::record::time::store_time;

impl Elector {
    /// Runs a past tick of a `cron` job, with the job's `attempts`. The schedule does not move.
    ///
    /// Up to 100 such ticks can wait. They run oldest first, behind any tick that is owed or waits for
    /// its next attempt, and not in a pause.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), elect_runtime::Error> {
    /// use std::time::{Duration, SystemTime};
    ///
    /// let day = Duration::from_secs(24 * 3600);
    /// let midnight = SystemTime::UNIX_EPOCH + day * 20_000;
    /// let elect = elect_runtime::testing::isolate_at(midnight);
    /// let (elector, job) = (elect.elector(), elect_runtime::Job::new("invoice").cron("@daily"));
    /// let tick = || async { elect_runtime::current().and_then(|run| run.tick()) };
    /// elector.run(&job, tick()).await?;
    ///
    /// elector.trigger_tick("invoice", midnight - day * 4).await?;
    /// assert_eq!(elector.run(&job, tick()).await?.ran(), Some(Some(midnight - day * 4)));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if the time is not one of the job's ticks, has not come, is still owed or is
    /// running, or if too many ticks wait. Otherwise those of [`pause`](Self::pause).
    pub async fn trigger_tick(&self, key: &str, tick: SystemTime) -> Result<(), Error> {
        let tick = store_time(tick);
        self.try_order(key, Lifetime::Unknown, |record, now, events| {
            orders::refresh(record, now, events);
            orders::trigger_tick(record, tick, now)
        })
        .await
    }

    /// Like [`trigger_tick`](Self::trigger_tick), for each tick that is [missed](crate::Status::missed).
    /// It leaves out those that were dismissed or [may have run](crate::MissReason::Unrecorded), and
    /// gives how many now wait.
    ///
    /// # Errors
    ///
    /// Those of `trigger_tick`.
    pub async fn trigger_missed(&self, key: &str) -> Result<usize, Error> {
        self.try_order(key, Lifetime::Unknown, |record, now, events| {
            orders::refresh(record, now, events);
            orders::trigger_missed(record, now)
        })
        .await
    }

    /// Accepts a job's failures and missed ticks so far. They stay on show, and are no longer faults.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), elect_runtime::Error> {
    /// # let elector = elect_runtime::testing::isolate().elector();
    /// use elect_runtime::{Health, Job};
    ///
    /// _ = elector.try_run(&Job::new("report"), async { std::fs::read("/no/such/file") }).await;
    /// elector.dismiss("report").await?;
    /// assert_eq!(elector.status("report").await?.health(Health::DEFAULT_GRACE), Health::Ok);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`pause`](Self::pause).
    pub async fn dismiss(&self, key: &str) -> Result<(), Error> {
        self.try_order(key, Lifetime::Unknown, |record, now, events| {
            orders::refresh(record, now, events);
            orders::dismiss(record);
            Ok(())
        })
        .await
    }

    /// Drops a job's schedule, history and orders, and takes it off the [`list`](Self::list). A marker
    /// stays for this elector's [`retention`](crate::Builder::retention), so that no node puts the job back.
    ///
    /// A job that is still called starts afresh, and owes no tick from before. So a `once` job **runs
    /// again**. This also repairs a record that is [ahead](crate::Health::Ahead).
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), elect_runtime::Error> {
    /// # let elector = elect_runtime::testing::isolate().elector();
    /// elector.run(&elect_runtime::Job::new("old-report"), async {}).await?;
    /// elector.forget("old-report").await?;
    /// assert!(elector.list().await?.is_empty());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] during a run. Otherwise those of [`pause`](Self::pause).
    pub async fn forget(&self, key: &str) -> Result<(), Error> {
        self.try_order(key, self.marker(), |record, now, _| orders::forget(record, false, now))
            .await
    }

    /// Like [`forget`](Self::forget), and also overrides a lease that lies further ahead than any node
    /// could have asked for, as after a jump of the store's clock. No run starts for `ttl`, in case that
    /// lease's node is alive.
    ///
    /// # Errors
    ///
    /// Those of `forget`.
    pub async fn force_forget(&self, key: &str) -> Result<(), Error> {
        self.try_order(key, self.marker(), |record, now, _| orders::forget(record, true, now)).await
    }

    fn marker(&self) -> Lifetime {
        Lifetime::Retention(self.0.settings.retention)
    }
}
