//! A record as people and admin pages see it.

mod diagnosis;
mod health;
#[cfg(feature = "serde")]
mod json;
mod nodes;
mod parts;
pub(crate) mod waiting;

use std::time::{Duration, SystemTime};

use self::diagnosis::{UNREADABLE, diagnosis};
use self::health::Condition;
pub use self::health::Health;
pub(crate) use self::health::Outlook;
pub use self::nodes::NodeStatus;
pub use self::parts::{JobState, MissedTicks, RunRecord};
use crate::error::Error;
use crate::format::fields::HISTORY;
use crate::record::Record;
use crate::record::node::Node;
use crate::record::time::{Micros, micros, system_time};
use crate::record::win::Kind;
use crate::rules::next_run::left_undone;

/// A job's state, its schedule and its last runs. Times are by the store's clock.
///
/// With the feature `serde`, it serialises as `elect show --json` prints it.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), elect_runtime::Error> {
/// # let elector = elect_runtime::testing::isolate().elector();
/// use elect_runtime::{Ending, Job, JobState};
///
/// elector.run(&Job::new("report"), async {}).await?;
///
/// let status = elector.status("report").await?;
/// assert_eq!(status.state(), JobState::TermOpen);
/// assert_eq!(status.holder(), Some(elector.node()));
/// assert_eq!(status.runs()[0].ending(), Some(Ending::Finished));
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Status {
    key: String,
    pub(crate) outlook: Outlook,
    schedule: Option<String>,
    waiting_ticks: Vec<SystemTime>,
    missed: Vec<MissedTicks>,
    runs: Vec<RunRecord>,
    last_success: Option<RunRecord>,
    error: Option<Error>,
}

impl Status {
    pub(crate) fn new(key: &str, record: Record, now: Micros) -> Self {
        let record = if record.is_a_job() { record } else { Record::default() };
        let mut outlook = Outlook::new(record, now);
        let record = &mut outlook.record;
        let mut runs = Vec::new();
        let mut successor = None;
        for win in record.win.iter().chain(&record.past) {
            if win.kind != Kind::Term && runs.len() < HISTORY {
                runs.push(RunRecord::new(win, successor, now));
            }
            successor = Some(win);
        }
        if let Some(output) = record.output.take()
            && let Some(run) = runs.iter_mut().find(|run| run.fence() == output.fence)
        {
            run.output = Some(output.text);
        }
        let last_success = record.last_success().map(|win| RunRecord::new(win, None, now));
        (record.past, record.success) = (Vec::new(), None);
        let in_backoff = left_undone(record, record.policy, now).filter(|next| next.is_rerun);
        let waiting = outlook.record.orders.reruns.iter().map(|rerun| rerun.tick);
        let in_backoff = in_backoff.and_then(|next| next.tick);
        let waiting =
            in_backoff.into_iter().chain(waiting.filter(|tick| Some(*tick) != in_backoff));
        Self {
            key: key.to_owned(),
            schedule: outlook.record.schedule().map(ToString::to_string),
            waiting_ticks: waiting.map(system_time).collect(),
            missed: outlook.record.missed.0.iter().cloned().map(MissedTicks).collect(),
            outlook,
            runs,
            last_success,
            error: None,
        }
    }

    pub(crate) fn unreadable(key: &str, error: Error) -> Self {
        Self { error: Some(error), ..Self::new(key, Record::default(), 0) }
    }

    fn record(&self) -> &Record {
        &self.outlook.record
    }

    /// The job's key, with its placeholders filled.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The store's time when this was read.
    pub fn as_of(&self) -> SystemTime {
        system_time(self.outlook.now)
    }

    /// What the job is doing.
    pub fn state(&self) -> JobState {
        let (record, now) = (self.record(), self.outlook.now);
        match &record.win {
            _ if self.error.is_some() => JobState::Unreadable,
            Some(last) if last.is_running(now) && last.is_revoked => JobState::Releasing,
            Some(last) if last.is_running(now) => JobState::Running,
            _ if record.is_blank() => JobState::Unknown,
            _ if record.orders.paused.is_some() => JobState::Paused,
            _ if record.held_until(now).is_some() => JobState::OnHold,
            Some(last) if last.term_closes() > now => JobState::TermOpen,
            _ => JobState::Idle,
        }
    }

    /// The node whose run is in progress or whose term is open.
    pub fn holder(&self) -> Option<&Node> {
        let (last, now) = (self.record().win.as_ref()?, self.outlook.now);
        (last.is_running(now) || last.term_closes() > now).then_some(&last.node)
    }

    /// Such as `cron 0 2 * * * Europe/Berlin`, `once_per 1h`, `always` or `once`. `None` for a job
    /// that is due at every call.
    pub fn schedule(&self) -> Option<&str> {
        self.schedule.as_deref()
    }

    /// When the next run is or was due, be it a tick, another attempt or a trigger. In a pause
    /// only a trigger is due. If no node has called for several ticks, it is the first of them.
    pub fn due(&self) -> Option<SystemTime> {
        self.outlook.due.map(system_time)
    }

    /// The tick that the next run is for. After an outage it may be later than [`due`](Self::due).
    pub fn next_tick(&self) -> Option<SystemTime> {
        self.outlook.next?.tick.map(system_time)
    }

    /// Whether the job is [late](Health::Late), with no grace.
    pub fn is_overdue(&self) -> bool {
        self.health(Duration::ZERO) == Health::Late
    }

    /// Whether the job is [paused](crate::Elector::pause). A run may still be in progress.
    pub fn is_paused(&self) -> bool {
        self.record().orders.paused.is_some()
    }

    /// When the pause began. A paused job is never overdue, so this is how to find a forgotten one.
    pub fn paused_since(&self) -> Option<SystemTime> {
        self.record().orders.paused.map(system_time)
    }

    /// Whether a [trigger](crate::Elector::trigger) is waiting for the next call.
    pub fn is_triggered(&self) -> bool {
        self.record().orders.triggered.is_some()
    }

    /// How long the lease of the run in progress lasts if it is not renewed.
    pub fn lease_left(&self) -> Option<Duration> {
        let now = self.outlook.now;
        self.record().running(now).map(|run| Duration::from_micros(run.until - now))
    }

    /// The last 20 runs, newest first, with the one in progress. A list has only the last one.
    pub fn runs(&self) -> &[RunRecord] {
        &self.runs
    }

    /// The last run that [finished](crate::Ending::Finished), however many have failed since.
    pub fn last_success(&self) -> Option<&RunRecord> {
        self.last_success.as_ref()
    }

    /// Why the record is [unreadable](JobState::Unreadable).
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// The last 20 stretches of a `cron` job's ticks that were dropped, or that are over with no
    /// success and no attempt left, oldest first. A later success of such a tick takes it off the
    /// list. Ticks that fell in a pause are not missed, unless `backfill` owed them.
    pub fn missed(&self) -> &[MissedTicks] {
        &self.missed
    }

    /// The past ticks that an operator has [ordered](crate::Elector::trigger_tick), and that wait to run.
    pub fn waiting_ticks(&self) -> &[SystemTime] {
        &self.waiting_ticks
    }

    /// What a run last [noted](crate::Run::checkpoint) of work that is not done.
    pub fn checkpoint(&self) -> Option<&str> {
        self.record().checkpoint.as_ref().map(|checkpoint| checkpoint.text.as_str())
    }

    /// Whether the key has left a scheduler's list, and has not been called since.
    pub fn is_retired(&self) -> bool {
        self.record().orders.retired.is_some()
    }

    /// The other [`schedule`](Self::schedule), if nodes have changed it back and forth in the past
    /// hour. A rolling deploy does that too.
    pub fn conflicting_schedule(&self) -> Option<&str> {
        let schedules = &health::conflict(self.record(), self.outlook.now)?.schedules;
        schedules.iter().rev().map(String::as_str).find(|other| Some(*other) != self.schedule())
    }

    /// Whether all is well with the job. `grace` is how long a run may be late, and nodes may differ
    /// on the schedule, before that is a fault. See [`Health`] for an example.
    pub fn health(&self, grace: Duration) -> Health {
        if self.error.is_some() { Health::Unreadable } else { self.finding(grace).health() }
    }

    /// The reason for its [`health`](Self::health), for people, with the remedy if there is one.
    pub fn diagnosis(&self, grace: Duration) -> String {
        match &self.error {
            Some(error) => format!("Its record cannot be read: {error}. {UNREADABLE}"),
            None => diagnosis(&self.finding(grace), &self.key, &self.outlook),
        }
    }

    /// Since when its [`health`](Self::health) has not been `Ok`, if the record shows that.
    pub fn unwell_since(&self, grace: Duration) -> Option<SystemTime> {
        self.finding(grace).since().map(system_time)
    }

    fn finding(&self, grace: Duration) -> Condition<'_> {
        health::find(&self.outlook, micros(grace))
    }

    /// As the nodes' metrics have it: `{key}` stands for keys that were made at run time.
    #[cfg(feature = "web")]
    pub(crate) fn template(&self) -> &str {
        Some(self.record().template.as_str()).filter(|it| !it.is_empty()).unwrap_or("{key}")
    }

    /// The key with its values as they were typed, if that differs: `sync:A B` for `sync:A%20B`.
    #[cfg(feature = "web")]
    pub(crate) fn name(&self) -> Option<String> {
        let is_filled_in = self.template().contains('{') && self.template() != "{key}";
        let name = percent_encoding::percent_decode_str(&self.key).decode_utf8_lossy();
        (is_filled_in && name != self.key).then(|| name.into_owned())
    }

    /// The error of a failure that no success or `dismiss` has ended, whatever the job's health is.
    #[cfg(feature = "web")]
    pub(crate) fn failure(&self) -> Option<&str> {
        self.record().tally.failure.as_ref().map(|failure| failure.error.as_str())
    }

    #[cfg(feature = "web")]
    pub(crate) fn calendar(&self) -> Option<elect_grammar::Calendar> {
        self.record().cron()?.calendar()
    }

    #[cfg(feature = "web")]
    pub(crate) fn backfill(&self) -> Option<Duration> {
        self.record().policy.backfill.map(Duration::from_micros)
    }
}
