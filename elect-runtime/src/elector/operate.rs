//! What an operator can see and do.

use std::collections::BTreeMap;
use std::time::Duration;

use elect_grammar::key;

use super::handle::Elector;
use crate::call::reading::Reading;
use crate::call::request::{Lane, Lifetime, Request};
use crate::error::{Cause, Error, StoreError};
use crate::orders;
use crate::record::record::Record;
use crate::record::time::Micros;
use crate::rules::claim::Event;
use crate::status::{RunRecord, Status};
use crate::telemetry::Subject;

/// How long an operator's request waits for its answer.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) fn request(name: &str) -> Request<'_> {
    Request {
        waits_to_connect: true,
        ..Request::new(name, Lifetime::Unknown, Lane::Holder, PATIENCE)
    }
}

/// Whether to ask once more, as an idle connection may have gone stale.
pub(super) fn is_worth_repeating<T>(answer: &Result<T, StoreError>, request: &Request<'_>) -> bool {
    answer.as_ref().is_err_and(|error| !error.cause.is_lasting()) && !request.trace.may_have_written
}

/// A user who may read no record must not be given a list in which nothing looks overdue.
fn unless_all_refused(jobs: Vec<Status>) -> Result<Vec<Status>, Error> {
    let is_refused =
        |job: &Status| matches!(job.error(), Some(Error::Store { cause: Cause::Permission, .. }));
    match jobs.first().and_then(Status::error) {
        Some(error) if jobs.iter().all(is_refused) => Err(error.clone()),
        _ => Ok(jobs),
    }
}

impl Elector {
    /// The [namespace](crate::Builder::namespace) of this node's jobs.
    #[must_use]
    pub fn namespace(&self) -> &str {
        &self.0.settings.namespace
    }

    /// Reads a job's state and its last runs. The key is as [`Job::key`](crate::Job::key) gives it.
    /// See [`Status`] for an example.
    ///
    /// # Errors
    ///
    /// The key is not valid, or the store is out of reach.
    pub async fn status(&self, key: &str) -> Result<Status, Error> {
        let (reading, ()) = self.operate(key, Lifetime::Unknown, |_, _| ()).await?;
        Ok(Status::new(key, *reading.record, reading.now))
    }

    /// The status of every job in the namespace, by key, each with only its last run.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), elect_runtime::Error> {
    /// # let elector = elect_runtime::testing::isolate().elector();
    /// for key in ["sync:acme", "report"] {
    ///     elector.run(&elect_runtime::Job::new(key), async {}).await?;
    /// }
    /// assert_eq!(elector.list().await?.len(), 2);
    /// assert_eq!(elector.list_prefix("sync:").await?[0].key(), "sync:acme");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// The store is out of reach, or lets the user read no record. A record that cannot be read is
    /// listed as [`Unreadable`](crate::JobState::Unreadable).
    pub async fn list(&self) -> Result<Vec<Status>, Error> {
        self.list_prefix("").await
    }

    /// Like [`list`](Self::list), for the keys that start with `prefix`.
    ///
    /// # Errors
    ///
    /// No key could start that way, or those of `list`.
    pub async fn list_prefix(&self, prefix: &str) -> Result<Vec<Status>, Error> {
        if !prefix.is_empty() {
            key::check_finished(prefix).map_err(Error::invalid_job)?;
        }
        let (namespace, start) = (self.0.name(""), self.0.name(prefix));
        let (mut jobs, mut cursor, mut request) = (BTreeMap::new(), None, request(&start));
        loop {
            let mut page = self.0.client.list(&mut request, cursor.as_deref()).await;
            if is_worth_repeating(&page, &request) {
                page = self.0.client.list(&mut request, cursor.as_deref()).await;
            }
            let page = page?;
            for (name, snapshot) in page.records {
                let Some(key) = name.strip_prefix(&namespace) else { continue };
                let asked = tokio::time::Instant::now();
                let status = match snapshot.and_then(|it| Reading::new(&name, it, false, asked)) {
                    Ok(reading) if !reading.record.is_a_job() => continue,
                    Ok(reading) => Status::new(key, *reading.record, reading.now),
                    Err(error) => Status::unreadable(key, error.into()),
                };
                jobs.insert(name, status);
            }
            cursor = page.next;
            if cursor.is_none() {
                return unless_all_refused(jobs.into_values().collect());
            }
        }
    }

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
    /// [`Error::UnknownJob`] if the key has no record, or those of [`status`](Self::status).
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
            Err(Error::Refused { reason, .. }) => Err(Error::config(reason)),
            resumed => resumed,
        }
    }

    /// Has the next call run the job, once, even if it is paused or not due. The schedule does not
    /// move. See [`pause`](Self::pause) for an example.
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

    async fn order<T>(
        &self,
        key: &str,
        mut rule: impl FnMut(&mut Record, Micros) -> T,
    ) -> Result<T, Error> {
        self.try_order(key, Lifetime::Unknown, |record, now, _| Ok(rule(record, now))).await
    }

    /// If `rule` gives a reason to refuse, nothing is written.
    pub(super) async fn try_order<T>(
        &self,
        key: &str,
        lifetime: Lifetime,
        mut rule: impl FnMut(&mut Record, Micros, &mut Vec<Event>) -> Result<T, String>,
    ) -> Result<T, Error> {
        let apply = |record: &mut Record, now| {
            if !record.is_a_job() {
                return Err(Error::unknown_job(key, self.namespace()));
            }
            let (mut changed, mut events) = (record.clone(), Vec::new());
            let value =
                rule(&mut changed, now, &mut events).map_err(|why| Error::refused(key, why))?;
            *record = changed;
            Ok((value, events))
        };
        let (value, events) = self.operate(key, lifetime, apply).await?.1?;
        for event in events {
            if let Event::Dropped(ticks) = event {
                // An operator does not know the key's template.
                Subject { key, label: "{key}", node: self.node() }.dropped(&ticks);
            }
        }
        self.ring(key).await;
        Ok(value)
    }

    /// Tells schedulers, which sleep until a job is due, that its record has changed.
    async fn ring(&self, key: &str) {
        self.0.bell.ring([key.to_owned()]).await;
    }

    async fn operate<T>(
        &self,
        key: &str,
        lifetime: Lifetime,
        mut rule: impl FnMut(&mut Record, Micros) -> T,
    ) -> Result<(Reading, T), Error> {
        key::check_finished(key).map_err(Error::invalid_job)?;
        let name = self.0.name(key);
        let mut request = Request { history: true, lifetime, ..request(&name) };
        let mut decide = |record: &mut Record, at: &Reading| rule(record, at.now).into();
        let mut settled = self.0.client.update::<T>(&mut request, &mut decide).await;
        if is_worth_repeating(&settled, &request) {
            settled = self.0.client.update(&mut request, &mut decide).await;
        }
        Ok(settled.map(|settled| (settled.reading, settled.value))?)
    }
}
