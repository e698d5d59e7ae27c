//! What an operator can see.

use std::collections::BTreeMap;

use elect_grammar::key;
use tokio::time::Instant;

use super::Elector;
use crate::client::request::{Lane, Lifetime, Reading, Request};
use crate::error::{Cause, Error};
use crate::record::{Record, bell};
use crate::status::{NodeStatus, Status};

impl Elector {
    /// The [namespace](crate::Builder::namespace) of this node's jobs.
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
        let ((), reading) = self.operate(key, Lifetime::Unknown, |_, _| ()).await?;
        let mut job = [Status::new(key, *reading.record, reading.now)];
        self.consult_roster(&mut job).await;
        self.look_up_awaited(&mut job).await;
        let [job] = job;
        Ok(job)
    }

    /// The [schedulers](crate::Scheduler) that are alive, by name. One that has died is listed for up to
    /// 1.5 × `ttl`.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() -> Result<(), elect_runtime::Error> {
    /// # let guard = elect_runtime::testing::isolate();
    /// # let elector = guard.node("web-1");
    /// tokio::spawn(elect_runtime::Scheduler::new(()).elector(elector.clone()).run());
    /// tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    ///
    /// assert_eq!(elector.nodes().await?[0].node().name(), "web-1");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Store`].
    pub async fn nodes(&self) -> Result<Vec<NodeStatus>, Error> {
        let name = self.0.name(bell::KEY);
        let Reading { record, now, .. } =
            self.0.client.read(&mut Request::new(&name, Lane::Operator)).await?;
        let mut roster = record.bell.map_or_else(Vec::new, |bell| bell.roster);
        roster.retain(|member| member.until > now);
        roster.sort_by(|a, b| a.node.name().cmp(b.node.name()));
        Ok(roster.into_iter().map(NodeStatus).collect())
    }

    /// If the roster cannot be read, each job's record speaks for itself.
    async fn consult_roster(&self, jobs: &mut [Status]) {
        if jobs.iter().any(Status::depends_on_nodes)
            && let Ok(nodes) = self.nodes().await
        {
            jobs.iter_mut()
                .filter(|job| job.depends_on_nodes())
                .for_each(|job| job.take_account_of(&nodes));
        }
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
        let (mut jobs, mut cursor) = (BTreeMap::new(), None);
        loop {
            let page = self.0.client.list(&start, cursor.as_deref()).await?;
            for (name, snapshot) in page.records {
                let Some(key) = name.strip_prefix(&namespace) else { continue };
                let status =
                    match snapshot.and_then(|it| Reading::new(&name, it, false, Instant::now())) {
                        Ok(reading) if !reading.record.is_a_job() => continue,
                        Ok(reading) => Status::new(key, *reading.record, reading.now),
                        Err(error) => Status::unreadable(key, error.into()),
                    };
                jobs.insert(name, status);
            }
            cursor = page.next;
            if cursor.is_none() {
                let mut jobs = unless_all_refused(jobs.into_values().collect())?;
                self.consult_roster(&mut jobs).await;
                self.look_up_awaited(&mut jobs).await;
                return Ok(jobs);
            }
        }
    }

    /// Applies `rule` to the record with its history.
    pub(super) async fn operate<T>(
        &self,
        key: &str,
        lifetime: Lifetime,
        rule: impl FnMut(&mut Record, &Reading) -> T,
    ) -> Result<(T, Reading), Error> {
        key::check_finished(key).map_err(Error::invalid_job)?;
        let name = self.0.name(key);
        let mut request =
            Request { history: true, lifetime, ..Request::new(&name, Lane::Operator) };
        Ok(self.0.client.update(&mut request, rule).await?)
    }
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
