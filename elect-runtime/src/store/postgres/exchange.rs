//! All that is said on one connection to serve a batch of requests. Mostly it is one message.

use super::failure::Failure;
use super::link::{Access, Answer, Link};
use super::request::{self, Request};
use super::setup::{self, Sightings};
use super::standbys::Standbys;
use super::table::Table;
use crate::error::Cause;

pub(super) struct Exchange {
    access: Access,
    sql: String,
    needs_table: bool,
    awaits_standbys: bool,
    gives_records: bool,
}

/// What every request of the batch is told.
pub(super) struct Reply {
    pub answer: Answer,
    /// Whether a record that has no row in the answer is missing.
    pub gives_records: bool,
    /// Read after the commit, if a swap needs replicas.
    pub standbys: Option<Standbys>,
}

impl Exchange {
    pub fn new<'a>(table: &Table, requests: impl Iterator<Item = &'a Request> + Clone) -> Self {
        let any = |test: fn(&Request) -> bool| requests.clone().any(test);
        Self {
            access: if any(|it| it.access() == Access::Write) {
                Access::Write
            } else {
                Access::Read
            },
            needs_table: any(|it| !matches!(it, Request::Catalog(_))),
            awaits_standbys: any(Request::awaits_standbys),
            gives_records: request::gives_records(requests.clone()),
            sql: request::sql(table, requests),
        }
    }

    pub async fn run(
        &self,
        link: &mut Link,
        table: &Table,
        sightings: &Sightings,
    ) -> Result<Reply, Failure> {
        if self.needs_table && !link.has_table {
            let found = Box::pin(setup::find_or_make(link, table, sightings, self.access)).await;
            if let Some(answer) = found.map_err(Failure::before_request)? {
                return Ok(Reply { answer, gives_records: true, standbys: None });
            }
        }
        if self.needs_table {
            sightings.saw_table();
        }
        let answer =
            link.transact(self.access, &self.sql, self.needs_table.then_some(table)).await?;
        let standbys = if self.awaits_standbys { Some(read_standbys(link).await?) } else { None };
        Ok(Reply { answer, gives_records: self.gives_records, standbys })
    }
}

/// Emptying `synchronous_standby_names` ends a commit's wait without a word, and a session learns
/// of that only between messages. So this is a message of its own, after the commit.
async fn read_standbys(link: &mut Link) -> Result<Standbys, Failure> {
    // The write is committed, so no failure here may pass for one that had no effect.
    let unknown = |why: &str| {
        Failure::new(Cause::Replicas, format!("cannot tell which standbys have the write: {why}"))
    };
    let answer = link.transact(Access::Read, Standbys::QUERY, None).await;
    let answer = answer.map_err(|failure| unknown(&failure.reason))?;
    Standbys::read(&answer.rows).ok_or_else(|| unknown("the server does not say"))
}
