use std::io;

use serde::Serialize;

use super::Failure;
use super::fleet::Fleet;
use super::job::Job;
use super::output::{NONE, Page, Report, ago, span, timestamp};
use crate::rules::record::HISTORY;

#[derive(Serialize)]
pub(super) struct Show(Job);

pub(super) async fn run(fleet: &Fleet, key: &str) -> Result<Show, Failure> {
    let (record, now) = fleet.find(key, HISTORY).await?;
    Ok(Show(Job::new(key, &record, now)))
}

impl Report for Show {
    fn write(&self, page: &mut Page) -> io::Result<()> {
        let Self(job) = self;
        let holder = job.holder.as_ref().map(|node| format!("{} ({})", node.name, node.id));
        let success = job.last_success.as_ref().map(|run| {
            let (started, age) = (timestamp(run.started_ms), ago(job.age(run)));
            format!("{started} ({age}) on {}", run.node.name)
        });
        page.row(&["Key", &job.key])?;
        page.row(&["State", job.state])?;
        page.row(&["Holder", holder.as_deref().unwrap_or(NONE)])?;
        if let Some(due) = job.due_ms {
            page.row(&["Due", &timestamp(due)])?;
        }
        page.row(&["Last success", success.as_deref().unwrap_or(NONE)])?;
        if job.runs.is_empty() {
            return Ok(());
        }

        page.row(&[])?;
        page.row(&["STARTED", "DURATION", "ENDING", "NODE", "FENCE"])?;
        job.runs.iter().try_for_each(|run| {
            page.row(&[
                &timestamp(run.started_ms),
                &span(run.duration_ms),
                run.ending.unwrap_or(NONE),
                &run.node.name,
                &run.fence.to_string(),
            ])
        })
    }
}
