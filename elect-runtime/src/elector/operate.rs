//! What an operator can do.

use std::ops::RangeInclusive;
use std::time::SystemTime;

use elect_grammar::DEFAULT_TTL;
use tokio::time::Instant;

use super::Elector;
use crate::client::request::{Lifetime, Reading};
use crate::error::Error;
use crate::format::Stored;
use crate::record::time::{Micros, store_time};
use crate::record::{Record, Writing};
use crate::rules::claim::Event;
use crate::rules::{orders, ttl};
use crate::status::{RunRecord, Status};
use crate::telemetry::Subject;

const OLD_RUN: &str = "a node of an older release is running it, and could not end that run in a \
    converted record: wait, or give the order with that release's command";
const OLD_FORMAT: &str = "its record is in format 1, and an order would convert it, so that nodes of older \
    releases could not run the job: wait until an upgraded node has called it, or add --force";

impl Elector {
    /// Stops a job on every node until [`resume`](Self::resume). Calls skip with
    /// [`SkipReason::Paused`](crate::SkipReason::Paused), and callers of a `once` job wait. A run in
    /// progress goes on.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), elect_runtime::Error> {
    /// # let elector = elect_runtime::testing::isolate().elector();
    /// let job = elect_runtime::Job::new("report");
    /// let runs = async || Ok::<_, elect_runtime::Error>(elector.run(&job, async {}).await?.ran().is_some());
    /// assert!(runs().await?);
    ///
    /// elector.pause("report").await?;
    /// assert!(!runs().await?);
    /// elector.trigger("report").await?;
    /// assert!(runs().await? && !runs().await?);
    /// elector.resume("report").await?;
    /// assert!(runs().await?);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::UnknownJob`] if the key has no record, [`Error::Refused`] if no node of this release has
    /// yet converted it from format 1, or those of [`status`](Self::status).
    pub async fn pause(&self, key: &str) -> Result<(), Error> {
        self.order(key, orders::pause).await
    }

    /// Ends a [pause](Self::pause). Ticks that fell in it are not made up, unless the job has `backfill`.
    ///
    /// # Errors
    ///
    /// Those of `pause`, and [`Error::Config`] for a `cron` job if that feature is off.
    pub async fn resume(&self, key: &str) -> Result<(), Error> {
        match self.try_order(key, Lifetime::Unknown, orders::resume).await {
            Err(Error::Refused { reason, .. }) if reason == orders::NO_CALENDAR => {
                Err(Error::config(reason))
            }
            resumed => resumed,
        }
    }

    /// Has the next call run the job, with its attempts, even if it is paused or not due. A scheduler on
    /// this node makes that call at once. The schedule does not move. See [`pause`](Self::pause) for an example.
    ///
    /// # Errors
    ///
    /// Those of `pause`.
    pub async fn trigger(&self, key: &str) -> Result<(), Error> {
        self.order(key, orders::trigger).await
    }

    /// Cancels the run in progress at its next renewal, and gives that run if there was one. No rival
    /// starts before its node has let go or its lease has run out.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() -> Result<(), elect_runtime::Error> {
    /// # let elector = elect_runtime::testing::isolate().elector();
    /// use elect_runtime::{Error, Job};
    ///
    /// let job = Job::new("import");
    /// let stuck = elector.run(&job, std::future::pending::<()>());
    /// let (run, released) = tokio::join!(biased; stuck, elector.release("import"));
    /// assert!(released?.is_some());
    /// assert!(matches!(run, Err(Error::LeaseLost { .. })));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`pause`](Self::pause).
    pub async fn release(&self, key: &str) -> Result<Option<RunRecord>, Error> {
        // The run that was seen first, so that one which starts meanwhile is spared.
        let mut seen = None;
        let revoke = |record: &mut Record, now| {
            let fence = *seen.get_or_insert(record.win.as_ref()?.fence);
            let is_revoked = orders::revoke(record, fence, now);
            Status::new(key, record.clone(), now).runs().first().filter(|_| is_revoked).cloned()
        };
        self.order(key, revoke).await
    }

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
        self.repair(key, |record, now| orders::trigger_tick(record, store_time(tick), now)).await
    }

    /// Like [`trigger_tick`](Self::trigger_tick), for each tick of a stretch. It gives how many they are,
    /// and orders all of them or none.
    ///
    /// # Errors
    ///
    /// Those of `trigger_tick`.
    pub async fn trigger_ticks(
        &self,
        key: &str,
        ticks: RangeInclusive<SystemTime>,
    ) -> Result<usize, Error> {
        let ends = [*ticks.start(), *ticks.end()].map(store_time);
        self.repair(key, |record, now| orders::trigger_ticks(record, ends, now)).await
    }

    /// [Triggers](Self::trigger) the job, and gives the last run of that work once it is over, whether or
    /// not it succeeded. It waits for as long as no node calls the job, so put a timeout around it.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() -> Result<(), elect_runtime::Error> {
    /// # let guard = elect_runtime::testing::isolate();
    /// # let elector = guard.elector();
    /// #[elect_runtime::single_node(key = "sync", cron = "@daily")]
    /// async fn sync() {}
    /// tokio::spawn(elect_runtime::Scheduler::new(()).job(|()| sync()).run());
    /// # tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    ///
    /// let run = elector.trigger_and_wait("sync").await?;
    /// assert_eq!(run.ending(), Some(elect_runtime::Ending::Finished));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of `trigger`, and [`Error::Refused`] if the trigger is gone with no run, as after `forget`.
    pub async fn trigger_and_wait(&self, key: &str) -> Result<RunRecord, Error> {
        let trigger = |record: &mut Record, now| {
            orders::trigger(record, now);
            record.fence
        };
        let (before, began) = (self.order(key, trigger).await?, Instant::now());
        loop {
            tokio::time::sleep(ttl::between_asks(DEFAULT_TTL, began.elapsed())).await;
            let (record, now) = match self.operate(key, Lifetime::Unknown, |_, _| ()).await {
                Ok(((), reading)) => (*reading.record, reading.now),
                Err(Error::Store { cause, .. }) if !cause.is_lasting() => continue,
                Err(error) => return Err(error),
            };
            if let Some(fence) = orders::end_of_trigger(&record, before, now)
                .map_err(|why| Error::refused(key, why))?
                && let Some(run) =
                    Status::new(key, record, now).runs().iter().find(|run| run.fence() == fence)
            {
                return Ok(run.clone());
            }
        }
    }

    /// Like [`trigger_tick`](Self::trigger_tick), for each tick that is [missed](crate::Status::missed).
    /// It leaves out those that were dismissed or [may have run](crate::MissReason::Unrecorded), and
    /// gives how many now wait.
    ///
    /// # Errors
    ///
    /// Those of `trigger_tick`.
    pub async fn trigger_missed(&self, key: &str) -> Result<usize, Error> {
        self.repair(key, orders::trigger_missed).await
    }

    /// Accepts a job's failures and missed ticks so far. They stay on show, and are no longer faults.
    /// It also accepts an [invalid](crate::Health::Invalid) job, and that a late job with only `key` is called no more.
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
        self.repair(key, |record, now| {
            orders::dismiss(record, now);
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
        self.leave_marker(key, false).await
    }

    /// Like [`forget`](Self::forget), and also overrides a lease that lies further ahead than any node
    /// could have asked for, as after a jump of the store's clock. No run starts for `ttl`, in case that
    /// lease's node is alive.
    ///
    /// # Errors
    ///
    /// Those of `forget`.
    pub async fn force_forget(&self, key: &str) -> Result<(), Error> {
        self.convert(key).await?;
        self.leave_marker(key, true).await
    }

    /// Converts a record of format 1, so that it takes orders.
    pub(crate) async fn convert(&self, key: &str) -> Result<(), Error> {
        let convert = |record: &mut Record, at: &Reading| {
            if at.stored == Stored::Format1 && record.is_a_job() {
                record.writing = Writing::Always;
            }
        };
        self.operate(key, Lifetime::Unknown, convert).await.map(drop)
    }

    async fn order<T>(
        &self,
        key: &str,
        mut rule: impl FnMut(&mut Record, Micros) -> T,
    ) -> Result<T, Error> {
        self.try_order(key, Lifetime::Unknown, |record, now, _| Ok(rule(record, now))).await
    }

    /// For a rule that needs the record as the next call will find it.
    async fn repair<T>(
        &self,
        key: &str,
        rule: impl Fn(&mut Record, Micros) -> Result<T, String>,
    ) -> Result<T, Error> {
        let refreshed = |record: &mut Record, now, events: &mut _| {
            orders::refresh(record, now, events);
            rule(record, now)
        };
        self.try_order(key, Lifetime::Unknown, refreshed).await
    }

    async fn leave_marker(&self, key: &str, force: bool) -> Result<(), Error> {
        let lifetime = Lifetime::Retention(self.0.settings.retention);
        self.try_order(key, lifetime, |record, now, _| orders::forget(record, force, now)).await
    }

    /// If `rule` gives a reason to refuse, nothing is written.
    async fn try_order<T>(
        &self,
        key: &str,
        lifetime: Lifetime,
        mut rule: impl FnMut(&mut Record, Micros, &mut Vec<Event>) -> Result<T, String>,
    ) -> Result<T, Error> {
        let apply = |record: &mut Record, at: &Reading| {
            if !record.is_a_job() {
                return Err(Error::unknown_job(key, self.namespace()));
            }
            if at.stored == Stored::Format1 {
                return Err(Error::refused(
                    key,
                    record.running(at.now).map_or(OLD_FORMAT, |_| OLD_RUN),
                ));
            }
            let (mut changed, mut events) = (record.clone(), Vec::new());
            let value =
                rule(&mut changed, at.now, &mut events).map_err(|why| Error::refused(key, why))?;
            *record = changed;
            Ok((value, events))
        };
        let (value, events) = self.operate(key, lifetime, apply).await?.0?;
        for event in events {
            if let Event::Dropped(ticks) = event {
                // An operator does not know the key's template.
                Subject { key, label: "{key}", node: self.node() }.dropped(&ticks);
            }
        }
        // Schedulers sleep until a job is due, and must hear that its record has changed.
        self.0.ring([key.to_owned()]).await;
        Ok(value)
    }
}
