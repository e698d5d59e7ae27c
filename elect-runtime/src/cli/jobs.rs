//! `elect list`, `elect show` and `elect health`: how the jobs stand.

use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::output::Shown::{Always, IfUsed};
use super::output::{CliResult, Column, Printout, cell, fails_if};
use crate::operator::health::{HealthQuery, HealthReport};
use crate::operator::words::{no_jobs, output_lines, relative, span, state, under};
use crate::operator::{known, look_up};
use crate::record::time::timestamp;
use crate::{Elector, Error, Health, MissedTicks, RunRecord, Status};

const JOBS: [Column<Status>; 11] = [
    ("KEY", Always, |job| Some(job.key().to_owned())),
    ("STATE", Always, |job| Some(state(job))),
    ("HOLDER", Always, |job| Some(job.holder()?.to_string())),
    ("LAST RUN", Always, |job| Some(relative(job, job.runs().first()?.started()))),
    ("ENDING", Always, |job| Some(job.runs().first()?.ending()?.to_string())),
    ("LAST SUCCESS", Always, |job| Some(relative(job, job.last_success()?.started()))),
    ("TICK", IfUsed, |job| Some(relative(job, job.runs().first()?.tick()?))),
    ("ATTEMPT", IfUsed, |job| attempt(job.runs().first()?)),
    ("LEASE", IfUsed, |job| job.lease_left().map(span)),
    ("DUE", IfUsed, |job| Some(relative(job, job.due()?))),
    ("SCHEDULE", IfUsed, |job| job.schedule().map(str::to_owned)),
];

const RUNS: [Column<RunRecord>; 8] = [
    ("STARTED", Always, |run| Some(timestamp(run.started()))),
    ("DURATION", Always, |run| Some(span(run.duration()))),
    ("ENDING", Always, |run| Some(run.ending()?.to_string())),
    ("NODE", Always, |run| Some(run.node().to_string())),
    ("FENCE", Always, |run| Some(run.fence().to_string())),
    ("TICK", IfUsed, |run| run.tick().map(timestamp)),
    ("ATTEMPT", IfUsed, attempt),
    ("ERROR", IfUsed, |run| run.error().map(str::to_owned)),
];

const MISSED: [Column<MissedTicks>; 5] = [
    ("FIRST MISSED", Always, |ticks| Some(timestamp(ticks.first()))),
    ("LAST MISSED", Always, |ticks| Some(timestamp(ticks.last()))),
    ("TICKS", Always, |ticks| Some(ticks.count().to_string())),
    ("DISMISSED", IfUsed, |ticks| ticks.is_dismissed().then(|| "yes".to_owned())),
    ("REASON", Always, |ticks| Some(ticks.reason().to_string())),
];

/// A job with no ticks and no retries would only have a column of ones.
fn attempt(run: &RunRecord) -> Option<String> {
    (run.tick().is_some() || run.attempt() > 1).then(|| run.attempt().to_string())
}

pub(super) async fn list(elector: &Elector, prefix: &str, overdue: bool, json: bool) -> CliResult {
    let mut jobs = elector.list_prefix(prefix).await?;
    let (total, namespace, under) = (jobs.len(), elector.namespace(), under(prefix));
    jobs.retain(|job| !overdue || job.is_overdue());
    let mut out = Printout::default();
    out.table(&JOBS, &jobs);
    if total == 0 {
        out.row([no_jobs(namespace, prefix)]);
    } else if jobs.is_empty() {
        // A monitor with the wrong namespace finds nothing overdue either, so the count is shown.
        out.row([format!("No job{under} is overdue, of {total} in the namespace `{namespace}`.")]);
    } else if jobs.iter().any(|job| job.error().is_some()) {
        out.row([""]);
        out.row(["`elect show KEY` says why a record is unreadable."]);
    }
    out.print(json, &jobs).map(|()| fails_if(overdue && !jobs.is_empty()))
}

pub(super) async fn show(elector: &Elector, key: &str, json: bool) -> CliResult {
    let job = &known(elector, elector.status(key).await?)?;
    let when = |time| format!("{} ({})", timestamp(time), relative(job, time));
    let holder = job.holder().map(|node| format!("{node} ({})", node.id()));
    let success =
        job.last_success().map(|run| format!("{} on {}", when(run.started()), run.node()));
    let waiting: Vec<_> = job.waiting_ticks().iter().copied().map(timestamp).collect();
    let grace = Health::DEFAULT_GRACE;
    let mut out = Printout::default();
    for (name, value) in [
        ("Key", Some(job.key().to_owned())),
        ("State", Some(state(job))),
        ("Holder", Some(cell(holder))),
        ("Lease left", job.lease_left().map(span)),
        ("Paused", job.paused_since().map(when)),
        ("Due", job.due().map(when)),
        ("Schedule", job.schedule().map(str::to_owned)),
        ("Other nodes have", job.conflicting_schedule().map(str::to_owned)),
        ("Waiting ticks", (!waiting.is_empty()).then(|| waiting.join(" "))),
        ("Checkpoint", job.checkpoint().map(str::to_owned)),
        ("Last success", Some(cell(success))),
        ("Health", Some(format!("{}: {}", job.health(grace), job.diagnosis(grace)))),
    ] {
        if let Some(value) = value {
            out.row([name, &value]);
        }
    }
    out.table(&MISSED, job.missed());
    out.table(&RUNS, job.runs());
    if let Some((run, output)) = job.runs().iter().find_map(|run| Some((run, run.output()?))) {
        out.row([""]);
        out.row([format!(
            "The run of {} ended its standard error with:",
            timestamp(run.started())
        )]);
        output_lines(output).for_each(|line| out.row([format!("  {line}")]));
    }
    out.print(json, job).map(|()| ExitCode::SUCCESS)
}

#[derive(Args)]
pub(super) struct HealthFlags {
    /// Only these jobs; one with no record is a fault [default: every job]
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    /// Only the keys that start with this, and those that are named
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    prefix: Option<String>,
    #[command(flatten)]
    grace: Grace,
}

#[derive(Args)]
pub(super) struct Grace {
    /// How long past its ttl a due run may wait before it is late, such as 90s or 1h [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    grace: Option<Duration>,
}

impl Grace {
    pub fn or_default(&self) -> Duration {
        self.grace.unwrap_or(Health::DEFAULT_GRACE)
    }
}

pub(super) async fn health(elector: &Elector, flags: HealthFlags, json: bool) -> CliResult {
    let HealthFlags { keys, prefix, grace } = flags;
    let query = HealthQuery { keys: keys.into_iter().collect(), prefix, grace: grace.or_default() };
    let report = match read(elector, &query).await {
        Ok(jobs) => query.answer(&jobs, elector.namespace(), usize::MAX),
        Err(error @ Error::Store { .. }) => HealthReport::unreachable(&error),
        Err(error) => return Err(error.into()),
    };
    let mut out = Printout::default();
    report.faults.iter().for_each(|fault| out.row(fault.cells()));
    out.row([&report.summary]);
    out.print(json, &report).map(|()| fails_if(!report.healthy))
}

/// Named jobs are read one by one, so that checking a few does not list them all.
async fn read(elector: &Elector, query: &HealthQuery) -> Result<Vec<Status>, Error> {
    let mut jobs = match query.prefix() {
        Some(prefix) => elector.list_prefix(prefix).await?,
        None => Vec::new(),
    };
    for key in &query.keys {
        if !query.prefix().is_some_and(|prefix| key.starts_with(prefix)) {
            jobs.push(look_up(elector, key).await?);
        }
    }
    Ok(jobs)
}
