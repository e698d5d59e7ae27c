use std::io;

use serde::Serialize;

use super::output::{Page, Report, cell};
use super::table::{self, Column};
use crate::MissedTicks;
use crate::elector::Elector;
use crate::error::Error;
use crate::operator::words::{relative, span, state};
use crate::record::time::timestamp;
use crate::status::{Health, JobState, RunRecord, Status};

#[derive(Serialize)]
pub(super) struct Show(Status);

pub(super) async fn run(elector: &Elector, key: &str) -> Result<Show, Error> {
    let status = elector.status(key).await?;
    if status.state() == JobState::Unknown {
        return Err(Error::unknown_job(key, elector.namespace()));
    }
    Ok(Show(status))
}

const COLUMNS: [Column<RunRecord>; 8] = [
    Column::fixed("STARTED", |run| Some(timestamp(run.started()))),
    Column::fixed("DURATION", |run| Some(span(run.duration()))),
    Column::fixed("ENDING", |run| Some(run.ending()?.to_string())),
    Column::fixed("NODE", |run| Some(run.node().to_string())),
    Column::fixed("FENCE", |run| Some(run.fence().to_string())),
    Column::if_used("TICK", |run| run.tick().map(timestamp)),
    Column::if_used("ATTEMPT", table::attempt),
    Column::if_used("ERROR", |run| run.error().map(str::to_owned)),
];

const MISSED: [Column<MissedTicks>; 5] = [
    Column::fixed("FIRST MISSED", |ticks| Some(timestamp(ticks.first()))),
    Column::fixed("LAST MISSED", |ticks| Some(timestamp(ticks.last()))),
    Column::fixed("TICKS", |ticks| Some(ticks.count().to_string())),
    Column::if_used("DISMISSED", |ticks| ticks.is_dismissed().then(|| "yes".to_owned())),
    Column::fixed("REASON", |ticks| Some(ticks.reason().to_string())),
];

impl Report for Show {
    fn write(&self, page: &mut Page) -> io::Result<()> {
        let Self(job) = self;
        let when = |time| format!("{} ({})", timestamp(time), relative(time, job.as_of()));
        let holder = job.holder().map(|node| format!("{node} ({})", node.id()));
        let success =
            job.last_success().map(|run| format!("{} on {}", when(run.started()), run.node()));
        let waiting: Vec<_> = job.waiting_ticks().iter().copied().map(timestamp).collect();
        page.row(&["Key", job.key()])?;
        page.row(&["State", &state(job)])?;
        page.row(&["Holder", &cell(holder)])?;
        for (name, value) in [
            ("Lease left", job.lease_left().map(span)),
            ("Paused", job.paused_since().map(when)),
            ("Due", job.due().map(when)),
            ("Schedule", job.schedule().map(str::to_owned)),
            ("Other nodes have", job.conflicting_schedule().map(str::to_owned)),
            ("Waiting ticks", (!waiting.is_empty()).then(|| waiting.join(" "))),
            ("Checkpoint", job.checkpoint().map(str::to_owned)),
        ] {
            value.map_or(Ok(()), |value| page.row(&[name, &value]))?;
        }
        page.row(&["Last success", &cell(success)])?;
        let health = job.health(Health::DEFAULT_GRACE);
        page.row(&["Health", &format!("{health}: {}", job.diagnosis(Health::DEFAULT_GRACE))])?;
        if !job.missed().is_empty() {
            page.row(&[])?;
            table::write(page, &MISSED, job.missed())?;
        }
        if job.runs().is_empty() {
            return Ok(());
        }
        page.row(&[])?;
        table::write(page, &COLUMNS, job.runs())
    }
}
