//! All that a store keeps of one job. The struct is the stored form too: a new fact is a new field
//! with a default.

pub(crate) mod bell;
pub(crate) mod missed;
pub(crate) mod news;
pub(crate) mod node;
pub(crate) mod plan;
pub(crate) mod roster;
pub(crate) mod time;
pub(crate) mod waiting;
pub(crate) mod win;

use serde::{Deserialize, Serialize};

use self::bell::Bell;
use self::missed::MissedList;
use self::news::News;
use self::plan::{Change, Cron, Pace, Period, Plan, Policy, Schedule};
use self::time::{Micros, as_date, is_default};
use self::waiting::{Stake, Waiting};
use self::win::{Ending, Kind, Win};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    #[serde(skip_serializing_if = "is_default")]
    pub plan: Option<Plan>,
    pub policy: Policy,
    #[serde(rename = "latest", skip_serializing_if = "is_default")]
    pub win: Option<Win>,
    pub orders: Orders,
    pub tally: Tally,
    #[serde(skip_serializing_if = "is_default")]
    pub missed: MissedList,
    #[serde(skip_serializing_if = "is_default")]
    pub change: Option<Box<Change>>,
    /// Until then nobody wins, because a run that the store has forgotten may be in progress.
    #[serde(with = "as_date", skip_serializing_if = "is_default")]
    pub hold: Option<Micros>,
    #[serde(skip_serializing_if = "is_default")]
    pub vote: Option<Vote>,
    /// For a job with only `key`, how often it has run.
    #[serde(skip_serializing_if = "is_default")]
    pub pace: Option<Box<Pace>>,
    /// The key as it is written, such as `sync:{tenant}`.
    #[serde(skip_serializing_if = "is_default")]
    pub template: String,
    /// The function or program that last called the job with a schedule.
    #[serde(skip_serializing_if = "is_default")]
    pub runner: String,
    #[serde(skip_serializing_if = "is_default")]
    pub runner_change: Option<Box<Change>>,
    /// Whether a `Scheduler` calls the job. If so, the record expires only once it is retired.
    #[serde(skip_serializing_if = "is_default")]
    pub has_scheduler: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub invalid: Option<Box<Invalid>>,
    #[serde(skip_serializing_if = "is_default")]
    pub waiting: Option<Box<Waiting>>,
    /// Another job waits for this one, so a success with a higher fence than this rings the bell.
    #[serde(skip_serializing_if = "is_default")]
    pub awaited_after: Option<u64>,
    /// Only a limit's record has these.
    #[serde(skip_serializing_if = "is_default")]
    pub stakes: Vec<Stake>,
    /// About when one of the limit's permits last went to another run.
    #[serde(with = "as_date", skip_serializing_if = "is_default")]
    pub permit_passed: Option<Micros>,
    /// When the record was last written. It rises with each write.
    #[serde(with = "as_date")]
    pub written: Micros,
    #[serde(skip_serializing_if = "is_default")]
    pub gap: Option<Gap>,
    /// How many wins have entered the history.
    #[serde(rename = "past_runs")]
    pub archived: u64,
    /// Only one record of a namespace has this, and that record is no job's.
    #[serde(skip_serializing_if = "is_default")]
    pub bell: Option<Box<Bell>>,
    /// The same goes for this.
    #[serde(skip_serializing_if = "is_default")]
    pub news: Option<Box<News>>,

    // The store has each of these in a field of its own.
    /// The highest fence known. It never falls.
    #[serde(skip)]
    pub fence: u64,
    #[serde(skip)]
    pub checkpoint: Option<Checkpoint>,
    /// The wins before `win`, newest first, if they were loaded.
    #[serde(skip)]
    pub past: Vec<Win>,
    /// The last successful run before `win`, if it was loaded. Boxed, as it seldom is.
    #[serde(skip)]
    pub success: Option<Box<Win>>,
    /// That of the last run which left any, if the history was loaded.
    #[serde(skip)]
    pub output: Option<Box<RunOutput>>,

    /// Not stored: how the rule that has just seen the record wants it written.
    #[serde(skip)]
    pub writing: Writing,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Writing {
    #[default]
    IfChanged,
    Always,
    /// Always, and the write grants a lease, so it waits for the replicas.
    Lease,
}

/// A time of which the record knows nothing: that before it was made, or the writes that the store lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Gap {
    #[serde(default, with = "as_date", skip_serializing_if = "is_default")]
    pub from: Micros,
    #[serde(with = "as_date")]
    pub until: Micros,
}

/// Why a scheduler cannot call the job, the list or the function that the record stands for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Invalid {
    pub reason: String,
    #[serde(with = "as_date")]
    pub since: Micros,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_dismissed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Vote {
    #[serde(with = "as_date")]
    pub closes: Micros,
    pub ballot: u32,
    /// The node and call that cast the highest ballot.
    pub leader: String,
}

/// What an operator or a scheduler has asked for, mostly with the time of asking.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Orders {
    #[serde(with = "as_date", skip_serializing_if = "is_default")]
    pub paused: Option<Micros>,
    /// Whether a node has put the pause back after a loss, and no operator has spoken since.
    #[serde(skip_serializing_if = "is_default")]
    pub is_pause_restored: bool,
    #[serde(with = "as_date", skip_serializing_if = "is_default")]
    pub resumed: Option<Micros>,
    #[serde(with = "as_date", skip_serializing_if = "is_default")]
    pub triggered: Option<Micros>,
    /// Oldest tick first.
    #[serde(skip_serializing_if = "is_default")]
    pub reruns: Vec<Rerun>,
    #[serde(with = "as_date", skip_serializing_if = "is_default")]
    pub retired: Option<Micros>,
    /// The record only marks the place of a job that was forgotten.
    #[serde(skip_serializing_if = "is_default")]
    pub is_forgotten: bool,
}

/// A past tick that waits to be run again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rerun {
    #[serde(with = "as_date")]
    pub tick: Micros,
    pub attempt: u32,
    #[serde(with = "as_date")]
    pub not_before: Micros,
}

/// What the earlier runs add up to. Unlike the history, it comes with every load.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tally {
    /// The latest tick that has succeeded, or without ticks, the start of the last success.
    #[serde(with = "as_date", skip_serializing_if = "is_default")]
    pub last_success: Option<Micros>,
    /// No change of schedule makes a tick up to this one owed.
    #[serde(with = "as_date", skip_serializing_if = "is_default")]
    pub last_tick: Option<Micros>,
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    /// Whether a run with `once` has succeeded.
    #[serde(skip_serializing_if = "is_default")]
    pub has_run_once: bool,
    /// Whether the latest run is in the tally already, so that a dismissed failure stays dismissed.
    #[serde(skip_serializing_if = "is_default")]
    pub has_latest: bool,
}

/// Runs in a row that did not succeed, and had no attempt left.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub runs: u32,
    /// When the first of them ended.
    #[serde(with = "as_date")]
    pub since: Micros,
    /// These three describe the last of them.
    pub fence: u64,
    pub ending: Ending,
    pub error: String,
}

/// What a body noted of its progress.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub text: String,
    /// The last run that wrote or was given the checkpoint, and that run's tick.
    pub fence: u64,
    #[serde(default, with = "as_date", skip_serializing_if = "is_default")]
    pub tick: Option<Micros>,
}

/// The end of the standard error of a command that did not succeed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RunOutput {
    pub fence: u64,
    pub text: String,
}

impl Record {
    /// Whether no call has left anything in the record.
    pub fn is_blank(&self) -> bool {
        let has_job = self.fence > 0
            || self.plan.is_some()
            || self.invalid.is_some()
            || self.waiting.is_some();
        !has_job && self.hold.is_none() && self.vote.is_none()
    }

    /// Whether an operator sees a job here.
    pub fn is_a_job(&self) -> bool {
        !self.is_blank() && !self.orders.is_forgotten
    }

    /// When the hold ends, if one is in force.
    pub fn held_until(&self, now: Micros) -> Option<Micros> {
        self.hold.filter(|until| *until > now)
    }

    /// When the pause began, unless `backfill` owes the ticks that fall in it.
    pub fn skips_ticks_from(&self) -> Option<Micros> {
        self.orders.paused.filter(|_| self.policy.backfill.is_none())
    }

    pub fn running(&self, now: Micros) -> Option<&Win> {
        self.win.as_ref().filter(|win| win.is_running(now))
    }

    pub fn last_success(&self) -> Option<&Win> {
        self.win.as_ref().filter(|win| win.succeeded()).or(self.success.as_deref())
    }

    /// Whether a run with `once` has succeeded.
    pub fn has_run_once(&self) -> bool {
        self.tally.has_run_once
            || self.win.as_ref().is_some_and(|it| it.succeeded() && it.kind == Kind::Once)
    }

    pub fn schedule(&self) -> Option<&Schedule> {
        self.plan.as_ref().map(|plan| &plan.schedule)
    }

    /// The job's `ttl`, as far as the record shows it.
    pub fn ttl(&self) -> Option<Micros> {
        self.plan.as_ref().map(|plan| plan.ttl).or(self.win.as_ref().map(|last| last.term))
    }

    pub fn cron(&self) -> Option<&Cron> {
        if let Schedule::Cron(cron) = self.schedule()? { Some(cron) } else { None }
    }

    /// A time in the job's zone, such as `2026-03-04 02:30:00+01:00`, or in UTC if it has none.
    pub fn local_time(&self, time: Micros) -> String {
        let calendar = self.cron().and_then(Cron::calendar);
        calendar.map_or_else(|| time::date(time).replace('T', " "), |it| it.format_time(time))
    }

    pub fn period(&self) -> Option<Period> {
        if let Schedule::OncePer(period) = self.schedule()? { Some(*period) } else { None }
    }

    /// Sets the next tick or period.
    pub fn set_due(&mut self, time: Micros) {
        if let Some(Schedule::Cron(Cron { due, .. }) | Schedule::OncePer(Period { due, .. })) =
            self.plan.as_mut().map(|plan| &mut plan.schedule)
        {
            *due = time;
        }
    }

    /// Makes `win` the latest, and moves the one before it into the history.
    pub fn install(&mut self, win: Win) {
        self.fence = self.fence.max(win.fence);
        (self.vote, self.waiting, self.tally.has_latest) = (None, None, false);
        if let Some(last) = self.win.replace(win) {
            if last.succeeded() {
                self.success = Some(Box::new(last.clone()));
            }
            self.archived = self.archived.saturating_add(1);
            self.past.insert(0, last);
        }
    }
}

impl Orders {
    /// Keeps the oldest tick first. A tick that waits already is left as it is.
    pub fn add_rerun(&mut self, rerun: Rerun) {
        if let Err(place) = self.reruns.binary_search_by_key(&rerun.tick, |it| it.tick) {
            self.reruns.insert(place, rerun);
        }
    }
}
