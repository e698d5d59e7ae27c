//! An operator's order, and what to say once it is given.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::words::{count, local_time, relative, span};
use crate::record::time::{store_time, system_time};
use crate::{Elector, Ending, Error, Health, JobState, MissReason, RunRecord, Status};

#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "the page lacks two of them"))]
pub(crate) enum Order {
    Pause,
    Resume,
    Trigger,
    /// With the time as it was typed.
    TriggerTick(String),
    /// The first and the last, likewise.
    TriggerTicks([String; 2]),
    TriggerAndWait,
    TriggerMissed,
    Release,
    Dismiss,
    Forget,
}

/// What came of an order for one job.
#[derive(Serialize)]
pub(crate) struct Receipt {
    key: String,
    #[serde(flatten)]
    detail: Option<Detail>,
    /// Sentences about this job.
    #[serde(skip)]
    pub lines: Vec<String>,
    /// What follows from the order, such as "A run in progress goes on." Said once for many jobs.
    #[serde(skip)]
    pub note: Option<&'static str>,
}

/// The field that an order adds to its JSON.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Detail {
    Released(Option<Box<RunRecord>>),
    TickMs(u64),
    Ticks(usize),
    Run(Box<RunRecord>),
}

impl Order {
    /// `job` is the status from just before the order, and so tells "paused" from "already paused".
    pub async fn give(
        &self,
        elector: &Elector,
        job: &Status,
        force: bool,
    ) -> Result<Receipt, Error> {
        let key = job.key();
        if force {
            elector.convert(key).await?;
        }
        match self {
            Self::Pause => elector.pause(key).await.map(|()| paused(key, job)),
            Self::Resume => elector.resume(key).await.map(|()| resumed(key, job)),
            Self::Trigger => elector.trigger(key).await.map(|()| triggered(key, job)),
            Self::TriggerTick(time) => trigger_tick(elector, job, time).await,
            Self::TriggerTicks([first, last]) => {
                let ticks = time_of(elector, job, first)?..=time_of(elector, job, last)?;
                let ticks = elector.trigger_ticks(key, ticks).await?;
                Ok(ticks_wait(job, format!("Triggered {} of `{key}`.", count(ticks, "tick")))
                    .with(Detail::Ticks(ticks)))
            }
            Self::TriggerAndWait => elector.trigger_and_wait(key).await.map(|run| ran(key, run)),
            Self::TriggerMissed => {
                Ok(missed_triggered(key, job, elector.trigger_missed(key).await?))
            }
            Self::Release => release(elector, key).await,
            Self::Dismiss => elector.dismiss(key).await.map(|()| dismissed(key, job)),
            Self::Forget => forget(elector, job, force).await,
        }
    }
}

impl Receipt {
    /// Whether the order has waited for a run that did not succeed.
    #[cfg(feature = "cli")]
    pub fn has_failed(&self) -> bool {
        matches!(&self.detail, Some(Detail::Run(run)) if run.ending() != Some(Ending::Finished))
    }

    fn new(key: &str, line: String) -> Self {
        Self { key: key.to_owned(), detail: None, lines: vec![line], note: None }
    }

    fn adding_if(mut self, applies: bool, line: impl Into<String>) -> Self {
        self.lines.extend(applies.then(|| line.into()));
        self
    }

    fn noting(self, note: &'static str) -> Self {
        Self { note: Some(note), ..self }
    }

    fn with(self, detail: Detail) -> Self {
        Self { detail: Some(detail), ..self }
    }
}

fn paused(key: &str, job: &Status) -> Receipt {
    let line = match job.paused_since() {
        Some(since) => format!("`{key}` was already paused, {}.", relative(job, since)),
        None => format!("Paused `{key}`."),
    };
    // A pause drops the trigger of an `always` job.
    let trigger_waits = job.is_triggered() && job.schedule() != Some("always");
    Receipt::new(key, line)
        .adding_if(trigger_waits, format!("A trigger still waits, so `{key}` runs once more."))
        .noting("A run in progress goes on.")
}

fn resumed(key: &str, job: &Status) -> Receipt {
    if !job.is_paused() {
        return Receipt::new(key, format!("`{key}` is not paused, so there is nothing to resume."));
    }
    Receipt::new(key, format!("Resumed `{key}`.")).noting(match job.backfill() {
        Some(_) => "Under `backfill`, the ticks that fell in the pause now run, oldest first.",
        None => "Ticks that fell in the pause are not made up.",
    })
}

fn triggered(key: &str, job: &Status) -> Receipt {
    let line = if job.is_triggered() {
        format!("`{key}` was already triggered, and two triggers make one run.")
    } else {
        format!("Triggered `{key}`.")
    };
    Receipt::new(key, line).noting("The next call runs the job.")
}

fn ran(key: &str, run: RunRecord) -> Receipt {
    let (node, ending) = (run.node(), run.ending().unwrap_or(Ending::Abandoned));
    let error = run.error().map(|error| format!(": {error}")).unwrap_or_default();
    let line = format!(
        "`{key}` ran on {node} for {}, and ended as `{ending}`{error}",
        span(run.duration())
    );
    Receipt::new(key, line).with(Detail::Run(run.into()))
}

/// A time with no offset is in the job's zone.
fn time_of(elector: &Elector, job: &Status, time: &str) -> Result<SystemTime, Error> {
    let key = job.key();
    let calendar = job.calendar().ok_or_else(|| match job.error() {
        Some(unreadable) => unreadable.clone(),
        None if job.state() == JobState::Unknown => Error::unknown_job(key, elector.namespace()),
        None => Error::refused(key, "only a `cron` job has ticks"),
    })?;
    calendar.parse_time(time).map(system_time).map_err(|reason| Error::refused(key, reason))
}

async fn trigger_tick(elector: &Elector, job: &Status, time: &str) -> Result<Receipt, Error> {
    let (key, tick) = (job.key(), time_of(elector, job, time)?);
    elector.trigger_tick(key, tick).await?;
    let shown = local_time(job, tick);
    let line = if job.waiting_ticks().contains(&tick) {
        format!("The tick {shown} of `{key}` was already waiting, and runs once.")
    } else {
        format!("Triggered the tick {shown} of `{key}`.")
    };
    Ok(ticks_wait(job, line).with(Detail::TickMs(store_time(tick) / 1000)))
}

fn missed_triggered(key: &str, job: &Status, ticks: usize) -> Receipt {
    let receipt = match ticks {
        0 => Receipt::new(key, format!("`{key}` has no missed tick to trigger.")),
        _ => ticks_wait(job, format!("Triggered {} of `{key}`.", count(ticks, "missed tick"))),
    };
    let skips_some = job.missed().iter().any(|it| {
        it.is_dismissed() || matches!(it.reason(), MissReason::Unrecorded | MissReason::Unlisted)
    });
    let line =
        "Ticks that were dismissed, or that may have run, are left out: trigger those one by one.";
    receipt.adding_if(skips_some, line).with(Detail::Ticks(ticks))
}

fn ticks_wait(job: &Status, line: String) -> Receipt {
    let key = job.key();
    Receipt::new(key, line)
        .adding_if(
            job.is_paused(),
            format!("`{key}` is paused, so ticks wait until it is resumed."),
        )
        .noting("Triggered ticks run oldest first, after any tick that is owed.")
}

fn dismissed(key: &str, job: &Status) -> Receipt {
    let health = job.health(Health::DEFAULT_GRACE);
    if health == Health::Invalid
        || (health == Health::Late && job.schedule().is_none() && job.lease_left().is_none())
    {
        return Receipt::new(key, format!("Accepted that `{key}` is {health}."));
    }
    let last_ending = job.runs().first().and_then(RunRecord::ending);
    let had_any = health == Health::Failing
        || last_ending.is_some_and(|ending| ending != Ending::Finished)
        || job.missed().iter().any(|ticks| !ticks.is_dismissed());
    let receipt = if had_any {
        Receipt::new(key, format!("Dismissed the failures and missed ticks of `{key}` so far."))
            .noting("They stay on show, and are no longer faults.")
    } else {
        Receipt::new(key, format!("`{key}` has no failure or missed tick to dismiss."))
    };
    let stays = matches!(health, Health::Late | Health::Ahead | Health::Conflicting);
    receipt.adding_if(stays, format!("`{key}` is {health}, which cannot be dismissed."))
}

async fn forget(elector: &Elector, job: &Status, force: bool) -> Result<Receipt, Error> {
    let key = job.key();
    if force {
        elector.force_forget(key).await?;
    } else if job.schedule() == Some("once") {
        let reason =
            "it is a `once` job, which would run again if forgotten: add --force to mean that";
        return Err(Error::refused(key, reason));
    } else {
        elector.forget(key).await?;
    }
    Ok(Receipt::new(key, format!("Forgot `{key}`."))
        .noting("A job that is still called starts afresh."))
}

async fn release(elector: &Elector, key: &str) -> Result<Receipt, Error> {
    let Some(run) = elector.release(key).await? else {
        let line = format!("`{key}` is not running, so there is nothing to release.");
        return Ok(Receipt::new(key, line).with(Detail::Released(None)));
    };
    let (node, fence) = (run.node(), run.fence());
    let line =
        format!("Released `{key}`: {node} cancels the run with fence {fence} at its next renewal.");
    let mut receipt = Receipt::new(key, line).with(Detail::Released(Some(run.into())));
    // The run is released by now, so a failure here must not say otherwise.
    if let Some(left) = elector.status(key).await.ok().and_then(|job| job.lease_left()) {
        let rounded_up = span(Duration::from_secs(left.as_secs() + 1));
        receipt.lines.push(format!("If it does not, its lease runs out in {rounded_up}."));
    }
    Ok(receipt)
}
