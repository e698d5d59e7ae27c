use std::io;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::fleet::Fleet;
use super::job::{Job, Run};
use super::output::{NONE, Page, Report, ago};
use crate::Error;
use crate::elector::{INQUIRY_PATIENCE, inquire};

/// Enough to hide a network's latency, and few enough that elections do not queue for long.
const READS_IN_FLIGHT: usize = 256;

#[derive(Serialize)]
#[serde(transparent)]
pub(super) struct List {
    jobs: Vec<Job>,
    #[serde(skip)]
    namespace: String,
}

pub(super) async fn run(fleet: &Fleet) -> Result<List, Error> {
    let prefix = fleet.place("").name;
    let names = inquire(|| Box::pin(fleet.redis.scan(&prefix, INQUIRY_PATIENCE))).await?;
    let jobs = stream::iter(names.iter().filter_map(|name| name.strip_prefix(&prefix)))
        .map(|key| read(fleet, key))
        .buffered(READS_IN_FLIGHT)
        .try_filter_map(async |job| Ok(job))
        .try_collect()
        .await?;
    let namespace = fleet.namespace().to_owned();
    Ok(List { jobs, namespace })
}

/// `None` if the record has expired since the scan.
async fn read(fleet: &Fleet, key: &str) -> Result<Option<Job>, Error> {
    match fleet.read(key, 0).await {
        Ok((record, now)) => Ok((!record.is_blank()).then(|| Job::new(key, &record, now))),
        Err(error) => {
            // The record is to blame only if Redis answers for another key.
            fleet.read(&fleet.unused_key(), 0).await?;
            Ok(Some(Job::unreadable(key, &error)))
        }
    }
}

impl Report for List {
    fn write(&self, page: &mut Page) -> io::Result<()> {
        if self.jobs.is_empty() {
            return page.row(&[&format!("The namespace `{}` has no jobs.", self.namespace)]);
        }
        page.row(&["KEY", "STATE", "HOLDER", "LAST RUN", "ENDING", "LAST SUCCESS"])?;
        for job in &self.jobs {
            let age = |run: Option<&Run>| run.map_or(NONE.into(), |run| ago(job.age(run)));
            let last = job.runs.first();
            page.row(&[
                &job.key,
                job.state,
                job.holder.as_ref().map_or(NONE, |node| &node.name),
                &age(last),
                last.and_then(|run| run.ending).unwrap_or(NONE),
                &age(job.last_success.as_ref()),
            ])?;
        }
        if self.jobs.iter().any(|job| job.error.is_some()) {
            page.row(&[])?;
            page.row(&["`elect show KEY` says why a record is unreadable."])?;
        }
        Ok(())
    }
}
