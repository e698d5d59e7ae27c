//! All that a store keeps of one job.

use super::ending::Ending;
use super::missed::MissedList;
use super::plan::{Change, Cron, Period, Plan, Policy, Schedule};
use super::time::Micros;
use super::win::Win;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Record {
    /// The highest fence known. It never falls.
    pub fence: u64,
    /// The first tick that a `cron` job owed, for as long as it has had no win.
    pub first_tick: Option<Micros>,
    /// Until then nobody wins, because a run that the store has forgotten may be in progress.
    pub hold: Option<Micros>,
    pub vote: Option<Vote>,
    pub win: Option<Win>,
    pub plan: Option<Plan>,
    pub policy: Policy,
    pub change: Option<Box<Change>>,
    pub orders: Orders,
    pub tally: Tally,
    pub missed: MissedList,
    pub checkpoint: Option<Checkpoint>,
    /// Raised to change the record's version when nothing else would.
    pub stamp: u64,
    /// How many wins have entered the history.
    pub archived: u64,
    /// The wins before `win`, newest first, if they were loaded.
    pub past: Vec<Win>,
    pub has_history: bool,
    /// The `once_per` schedule as `win` found it, for an undo. Known only with the history.
    pub period_before_win: Option<Period>,
    /// The last successful run before `win`, if it was loaded. Boxed, as it seldom is.
    pub success: Option<Box<Win>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Vote {
    pub closes: Micros,
    pub ballot: u32,
    /// The node and call that cast the highest ballot.
    pub leader: String,
}

/// What an operator or a scheduler has asked for, mostly with the time of asking.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Orders {
    pub paused: Option<Micros>,
    pub resumed: Option<Micros>,
    pub triggered: Option<Micros>,
    /// Oldest tick first.
    pub reruns: Vec<Rerun>,
    pub retired: Option<Micros>,
    /// The record only marks the place of a job that was forgotten.
    pub is_forgotten: bool,
}

/// A past tick that waits to be run again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rerun {
    pub tick: Micros,
    pub attempt: u32,
    pub not_before: Micros,
}

/// What the earlier runs add up to. Unlike the history, it comes with every load.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    /// How many of the record's wins it has taken in.
    pub counted: u64,
    /// The latest tick that has succeeded, or without ticks, the start of the last success.
    pub last_success: Option<Micros>,
    /// No change of schedule makes a tick up to this one owed.
    pub last_tick: Option<Micros>,
    pub failure: Option<Failure>,
}

/// Runs in a row that did not succeed, and had no attempt left.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Failure {
    pub runs: u32,
    /// When the first of them ended.
    pub since: Micros,
    /// These three describe the last of them.
    pub fence: u64,
    pub ending: Ending,
    pub error: String,
}

/// What a body noted of its progress.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Checkpoint {
    /// The last run that wrote or was given it, and that run's tick.
    pub fence: u64,
    pub tick: Option<Micros>,
    pub text: String,
}

impl Record {
    /// Whether no call has left anything in the record.
    pub fn is_blank(&self) -> bool {
        self.fence == 0 && self.first_tick.is_none() && self.hold.is_none() && self.vote.is_none()
    }

    /// Whether an operator sees a job here.
    pub fn is_a_job(&self) -> bool {
        !self.is_blank() && !self.orders.is_forgotten
    }

    /// When the hold ends, if one is in force.
    pub fn held_until(&self, now: Micros) -> Option<Micros> {
        self.hold.filter(|until| *until > now)
    }

    pub fn running(&self, now: Micros) -> Option<&Win> {
        self.win.as_ref().filter(|win| win.is_running(now))
    }

    pub fn last_success(&self) -> Option<&Win> {
        self.win.as_ref().filter(|win| win.succeeded()).or(self.success.as_deref())
    }

    /// The schedule, unless the job has since been run without one.
    pub fn schedule(&self) -> Option<&Schedule> {
        self.plan.as_ref().filter(|plan| plan.is_current).map(|plan| &plan.schedule)
    }

    /// The job's `ttl`, as far as the record shows it.
    pub fn ttl(&self) -> Option<Micros> {
        let of_plan = self.plan.as_ref().filter(|plan| plan.is_current).map(|plan| plan.ttl);
        of_plan.or_else(|| self.win.as_ref().map(|last| last.term.saturating_sub(last.at)))
    }

    /// The `cron` plan, current or not.
    pub fn cron(&self) -> Option<&Cron> {
        match &self.plan.as_ref()?.schedule {
            Schedule::Cron(cron) => Some(cron),
            _ => None,
        }
    }

    pub fn period(&self) -> Option<Period> {
        match self.schedule()? {
            Schedule::OncePer(period) => Some(*period),
            _ => None,
        }
    }

    /// Sets the next tick or period.
    pub fn set_due(&mut self, due: Micros) {
        match self.plan.as_mut().map(|plan| &mut plan.schedule) {
            Some(Schedule::Cron(cron)) => (cron.due, cron.moved_from) = (due, None),
            Some(Schedule::OncePer(period)) => period.due = due,
            _ => {}
        }
    }

    pub fn raise_fence(&mut self, fence: u64) {
        self.fence = self.fence.max(fence);
        self.first_tick.take_if(|_| fence > 0);
    }

    /// Makes `win` the latest, and moves the one before it into the history.
    pub fn install(&mut self, win: Win) {
        self.raise_fence(win.fence);
        (self.vote, self.period_before_win) = (None, self.period());
        if let Some(last) = self.win.replace(win) {
            if last.succeeded() {
                self.success = Some(Box::new(last.clone()));
            }
            self.archived += 1;
            self.past.insert(0, last);
        }
    }

    /// The reverse of `install`, but for the fence. The history must have been loaded.
    pub fn uninstall(&mut self) {
        self.win = (!self.past.is_empty()).then(|| self.past.remove(0));
        self.archived -= u64::from(self.win.is_some());
        let period = self.period_before_win.take().filter(|_| self.win.is_some());
        if self.period().is_some() || self.plan.is_none() {
            let ttl = self.ttl().unwrap_or_default();
            self.plan = period.map(|period| Plan::new(ttl, Schedule::OncePer(period)));
        }
    }
}

impl Orders {
    pub fn waits_for(&self, tick: Option<Micros>) -> bool {
        self.reruns.iter().any(|rerun| Some(rerun.tick) == tick)
    }

    /// Keeps the oldest tick first. A tick that waits already is left as it is.
    pub fn add_rerun(&mut self, rerun: Rerun) {
        if let Err(place) = self.reruns.binary_search_by_key(&rerun.tick, |it| it.tick) {
            self.reruns.insert(place, rerun);
        }
    }
}
