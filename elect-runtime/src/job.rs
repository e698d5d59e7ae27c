use std::borrow::Cow;
use std::fmt::Display;
use std::time::Duration;

use elect_grammar::key::{self, Template};
use elect_grammar::{Options, Settings, Value};

use crate::error::Error;

/// What becomes of a body that has lost its lease.
///
/// ```
/// use elect_runtime::{Job, OnLeaseLost};
///
/// let job = Job::new("backup").on_lease_lost(OnLeaseLost::Finish);
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnLeaseLost {
    /// Drop it, before any other node can start the job.
    #[default]
    Cancel,
    /// Let it go on with a warning, though another run may overlap it. `timeout` and shutdown still
    /// cancel it, and so does an operator's release while it has its lease.
    Finish,
}

/// A key and its options, for [`Elector::run`](crate::Elector::run): what the attribute builds.
///
/// Building never fails. A bad key or option makes each call give [`Error::InvalidJob`].
/// Durations other than `ttl` range from 1 ms to 366 days. [`single_node`](crate::single_node)
/// says which options go together.
///
/// ```
/// use elect_runtime::Job;
/// use std::time::Duration;
///
/// let job = Job::new("billing:invoice")
///     .ttl(Duration::from_secs(30))
///     .once_per(Duration::from_secs(3600))
///     .takeover();
/// assert_eq!(job.key(), "billing:invoice");
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Job {
    key: Cow<'static, str>,
    template: Option<&'static str>,
    key_check: Result<(), String>,
    settings: Settings,
    /// The function or program that runs the job, if that is known.
    pub(crate) runner: Option<Cow<'static, str>>,
}

impl Job {
    /// A job with the default options. Keys have no white space, control characters or braces.
    ///
    /// A `&'static str` is a literal key: up to 200 bytes, with a record that never expires.
    /// A `String` is a run-time key: up to 4 KiB, with a record that expires after the elector's
    /// [`retention`](crate::Builder::retention), unless a [`Scheduler`](crate::Scheduler) calls it.
    ///
    /// With no other option, a call wins if no run is in progress and no other node has won in the
    /// last [`ttl`](Self::ttl). It is judged as of its start, so neither a retry nor a wait can repeat
    /// a tick. The last winner may win again as soon as its run has ended.
    ///
    /// Timers need not be aligned. A node whose last two gaps between calls were equal, from start to
    /// start or from end to start, has a timer. Its call [skips](crate::SkipReason::OtherTimer) if
    /// another node's timer has run the job over `ttl` after its previous call. So the fleet settles on
    /// one node, and another takes over within two periods. Calls with no rhythm all run, and so do
    /// those that, like the rival's, come within 5 s after a whole minute, as cron's do.
    pub fn new(key: impl Into<Cow<'static, str>>) -> Self {
        let key = key.into();
        Self {
            template: match key {
                Cow::Borrowed(literal) => Some(literal),
                Cow::Owned(_) => None,
            },
            key_check: match &key {
                Cow::Borrowed(literal) => key::check_name("key", literal),
                Cow::Owned(finished) => key::check_finished(finished),
            },
            key,
            settings: Settings::default(),
            runner: None,
        }
    }

    /// A job whose key is `template` with one value for each placeholder, in order.
    ///
    /// Values are escaped, so any text is safe and different values never share a key.
    /// Metrics are labelled with the template.
    ///
    /// ```
    /// let job = elect_runtime::Job::from_template("sync:{tenant}:{shard}", &[&"Acme Ltd", &7]);
    /// assert_eq!(job.key(), "sync:Acme%20Ltd:7");
    /// ```
    pub fn from_template(template: &'static str, values: &[&dyn Display]) -> Self {
        let job = match Template::parse(template).and_then(|parsed| parsed.fill(values)) {
            Ok(key) => Self::new(key),
            Err(reason) => Self { key_check: Err(reason), ..Self::new(template) },
        };
        Self { template: Some(template), ..job }
    }

    /// The key, with its placeholders filled.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// How far apart the nodes' calls for one tick may be, and how soon a dead node is replaced.
    /// It does not limit a run. From 100 ms to 30 days; the default is 10 s.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.settings.ttl = Value::Known(ttl);
        self
    }

    /// Runs the job once per `period`, however often and at whatever phase the nodes call.
    /// A failed run uses up its period, unless [`attempts`](Self::attempts) allows another.
    ///
    /// The first win starts the schedule, and each win moves the due time on by one period, so late
    /// calls do not shift it. A call may be a tenth of a period early. One that is over half a period
    /// late starts the schedule afresh, and missed periods are not made up. If a deploy changes the
    /// period, the new one counts from the last win.
    pub fn once_per(mut self, period: Duration) -> Self {
        self.settings.once_per = Value::Known(period);
        self
    }

    /// Runs the job once for each tick of a cron expression, however often the nodes call. Of the
    /// ticks that were missed, the latest runs late. It needs the feature `cron`, a default one.
    ///
    /// - A tick is an instant on the store's clock, and never runs early. A call waits for it if it is
    ///   less than `ttl` early, and nearer to it than to the one before.
    /// - A tick that comes during a run stays owed until that run has ended.
    /// - A tick that can no longer run is [missed](crate::Status::missed), with a warning and a metric
    ///   on the node that next calls.
    /// - A job with no record owes no tick that is over `ttl` old.
    /// - A win by a node without `cron` counts for the nearest tick, if that is less than `ttl` away,
    ///   so a fleet can adopt the option in a rolling deploy.
    /// - If the store loses the record, nodes put it back. A tick that came while none of them was
    ///   calling may have run, so it is listed as [unrecorded](crate::MissReason::Unrecorded).
    ///
    /// When the schedule changes, a run that moves by up to a quarter of the gap between ticks is neither
    /// lost nor repeated. So the new schedule's latest tick is owed if it is that near to the tick that was
    /// due, or later. Otherwise its next tick is, unless that is as near to one that has run.
    ///
    /// | From | To | Deployed | First run |
    /// |---|---|---|---|
    /// | `0 6 1 * *` | `0 0 1 * *` | 03:00 on the 1st | at once, for 00:00 |
    /// | `0 2 * * *` | `5 2 * * *` | 02:02 | tomorrow at 02:05 |
    /// | `0 2 * * *` | `0 9 * * *` | 15:00 | tomorrow at 09:00 |
    /// | `0 2 * * *` | `0 13 * * *` | 12:00 | today at 13:00 |
    ///
    /// ```
    /// let job = elect_runtime::Job::new("invoice").cron("0 2 * * *").tz("Europe/Berlin").attempts(3);
    /// ```
    pub fn cron(mut self, expression: impl Into<String>) -> Self {
        self.settings.cron = Value::Known(expression.into());
        self
    }

    /// The IANA time zone of [`cron`](Self::cron). The default is UTC.
    pub fn tz(mut self, zone: impl Into<String>) -> Self {
        self.settings.tz = Value::Known(zone.into());
        self
    }

    /// How late a tick of [`cron`](Self::cron) may first start. The default is until the next tick.
    pub fn catch_up(mut self, limit: Duration) -> Self {
        self.settings.catch_up = Value::Known(limit);
        self
    }

    /// Runs every tick of [`cron`](Self::cron) that is up to `window` old, oldest first and one at
    /// a time. It cannot go with [`catch_up`](Self::catch_up).
    ///
    /// A tick keeps its [`attempts`](Self::attempts) when the next one comes, and a pause only
    /// delays. A new job owes nothing from before its first call.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let month = Duration::from_secs(30 * 24 * 3600);
    /// let job = elect_runtime::Job::new("invoice").cron("0 2 * * *").backfill(month);
    /// ```
    pub fn backfill(mut self, window: Duration) -> Self {
        self.settings.backfill = Value::Known(window);
        self
    }

    /// Starts each key at its own fixed offset after a tick of [`cron`](Self::cron), so that many
    /// keys with one schedule do not start together.
    ///
    /// The offset is below `limit`, and below half of the time to the next tick. Lateness counts
    /// from it, and [`Run::tick`](crate::Run::tick) is still the tick.
    ///
    /// For a script that must know it: the offset is that bound, times the first four bytes of the
    /// key's SHA-1 as a big-endian number, over 2³². A call by your own timer waits for it.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let job = elect_runtime::Job::from_template("sync:{tenant}", &[&7]);
    /// let job = job.cron("@hourly").spread(Duration::from_secs(600));
    /// ```
    pub fn spread(mut self, limit: Duration) -> Self {
        self.settings.spread = Value::Known(limit);
        self
    }

    /// Makes the job due whenever no run is in progress, as for a relay or a queue consumer.
    ///
    /// A node whose own run was the last waits a fifth of `ttl` before it runs the job again. That
    /// doubles after each run that is shorter than `ttl`, up to `ttl`.
    pub fn always(mut self) -> Self {
        self.settings.always = true;
        self
    }

    /// Makes the job due until one run has succeeded, as for a migration. Every caller waits for
    /// that, and the record never expires.
    ///
    /// After a failure the next caller runs the body, and each gets its own error. Shutdown, an outage
    /// and a handover are errors too, and so is a key that has succeeded as another kind of job. A body
    /// that calls its own job gets an error, and one that spawns such a call and waits for it never ends.
    pub fn once(mut self) -> Self {
        self.settings.once = true;
        self
    }

    /// How many runs a tick of `cron` or a period of `once_per` may have, if they fail or are cut
    /// short. From 1 to 100; the default is 1.
    ///
    /// After an `Err`, a panic, a timeout, a cancellation or a crash, the work stays owed, to any node,
    /// until it has had that many runs or the next tick or period is due. Some node must call again,
    /// as a [`Scheduler`](crate::Scheduler) does.
    ///
    /// A node whose last run failed lets the others go first, so that one broken node cannot keep a
    /// job. It waits a fifth of `ttl` under a scheduler and otherwise `ttl`, but never over half of
    /// the time in which the tick may start. That also holds for `cron`, `always` and `once`.
    pub fn attempts(mut self, count: u32) -> Self {
        self.settings.attempts = Value::Known(count);
        self
    }

    /// The wait before the second of the [`attempts`](Self::attempts). It doubles for each later
    /// one. The default is `ttl`.
    ///
    /// For a dead node it counts from the end of the lease.
    pub fn backoff(mut self, wait: Duration) -> Self {
        self.settings.backoff = Value::Known(wait);
        self
    }

    /// Cancels a run that lasts this long. By default a run may last any length of time.
    ///
    /// A body that blocks its thread keeps its lease until it yields. The call gives an error even if
    /// the body then returns, since it may have returned early for that very reason.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.settings.timeout = Value::Known(limit);
        self
    }

    /// How long a call retries a store that it cannot reach. The default is 3 s or `ttl / 2`,
    /// whichever is less. Above `ttl` it needs `once_per`, `cron`, `always` or `once`.
    ///
    /// A request waits a fifth of `ttl` for its answer, and 1 s at most. One that fails is always
    /// retried once, and then until `limit` is used up, so the last try may end after it. A wrong
    /// password or a missing right is not retried. By default, opening a connection gets the time of
    /// eight requests. Time in the node's own queue, or with the caller's runtime blocked, does not
    /// count while the store is answering.
    ///
    /// A success that the store never hears of is run again under `once`, `attempts` and `takeover`.
    /// So such a call tries to store it for `limit` too. Then it warns, returns the success, and goes
    /// on trying in the background.
    pub fn retry_for(mut self, limit: Duration) -> Self {
        self.settings.retry_for = Value::Known(limit);
        self
    }

    /// What becomes of a body that has lost its lease. By default it is cancelled.
    pub fn on_lease_lost(mut self, policy: OnLeaseLost) -> Self {
        self.settings.finish_on_lease_lost = policy == OnLeaseLost::Finish;
        self
    }

    /// Keeps the job on the node that won last. Others wait up to `ttl` for it, and run only if it
    /// does not call. It cannot go with [`vote`](Self::vote).
    ///
    /// So with a period above 2 × `ttl`, a restart or a smaller fleet delays one tick by `ttl` and
    /// loses none. Under `cron` the wait counts from the tick, and is at most half of the time in
    /// which that may start. Nothing is renewed between runs.
    pub fn sticky(mut self) -> Self {
        self.settings.sticky = true;
        self
    }

    /// Gives the job to a random one of the nodes that call within `window`, which must be below
    /// `ttl / 2`. By default the first caller wins.
    ///
    /// The first call opens the window, and the highest random ballot runs when it closes. If that
    /// node has not claimed its win a window later, another voter does, so count two windows as part
    /// of the run. The last winner needs no vote for `ttl` after its win.
    pub fn vote(mut self, window: Duration) -> Self {
        self.settings.vote = Value::Known(window);
        self
    }

    /// Makes losers stand by, so that one of them runs the job again if the winner does not finish
    /// it. The body must be idempotent. It cannot go with [`OnLeaseLost::Finish`].
    ///
    /// A standby's call does not return while it watches that run, through outages too. If the run
    /// loses its lease, or shutdown or a dropped future cancels it, one standby runs the job. So it
    /// does if the win is taken back or lost. An `Err`, a panic and a timeout count as finished.
    ///
    /// A node has one standby for each key, and none for a run of its own. A run is taken over only
    /// once, handovers apart, so a job that kills its process takes at most two nodes for each tick.
    pub fn takeover(mut self) -> Self {
        self.settings.takeover = true;
        self
    }

    /// Runs a call even if another node's timer has run the job since this node's last call. Use it if
    /// one outside clock calls the nodes strictly in turn, which looks like a timer on each.
    pub fn every_call(mut self) -> Self {
        self.settings.every_call = true;
        self
    }

    /// Starts a tick only when the job with this key has succeeded for its own latest tick at or before
    /// it. Both need [`cron`](Self::cron). Call it again to wait for several jobs.
    ///
    /// ```
    /// # use elect_runtime::Job;
    /// let report = Job::new("report").cron("0 2 * * *").after("export");
    /// ```
    ///
    /// Until then the tick uses no attempt, and the job is [waiting](crate::Health::Waiting). The tick
    /// stays owed as any does, and a rerun of the other job's tick releases it. If the other job never
    /// owed that tick, this one is missed. A call that no scheduler makes waits, until its next tick at most.
    pub fn after(mut self, key: impl Into<String>) -> Self {
        self.settings.after.push(key.into());
        self
    }

    /// The most runs at once in the whole fleet, among the keys of this job's
    /// [template](Self::from_template) or [`limit_key`](Self::limit_key).
    ///
    /// ```
    /// # use elect_runtime::Job;
    /// let sync = Job::from_template("sync:{tenant}", &[&7]).cron("@daily").limit(5);
    /// ```
    ///
    /// A call waits for a permit, and uses no attempt meanwhile. A node that cannot renew its permits
    /// cancels its runs before others get them, 1.4 × `ttl` later. Jobs that a body calls use that
    /// body's permit, one at a time. While nodes have different numbers, each obeys its own.
    pub fn limit(mut self, runs: u32) -> Self {
        self.settings.limit = Value::Known(runs);
        self
    }

    /// Shares one [`limit`](Self::limit) among all the jobs that give this name.
    pub fn limit_key(mut self, name: impl Into<String>) -> Self {
        self.settings.limit_key = Value::Known(name.into());
        self
    }

    pub(crate) fn awaited_keys(&self) -> &[String] {
        &self.settings.after
    }

    /// Like [`cron`](Self::cron), for the time of a crontab's line.
    #[cfg(all(unix, feature = "cli"))]
    pub(crate) fn crontab(mut self, time: &str) -> Self {
        self.settings.is_crontab = true;
        self.cron(time)
    }

    /// Makes each call give this reason, which a scheduler shows in the key's record.
    #[cfg(all(unix, feature = "cli"))]
    pub(crate) fn invalid(self, reason: String) -> Self {
        Self { key_check: Err(reason), ..self }
    }

    pub(crate) fn check(&self) -> Result<Options, Error> {
        self.key_check.clone().map_err(Error::invalid_job)?;
        for (option, key) in self
            .settings
            .after
            .iter()
            .map(|key| ("after", key))
            .chain(self.settings.limit_key.known().map(|key| ("limit_key", key)))
        {
            key::check_finished(key)
                .map_err(|reason| Error::invalid_job(format!("in `{option}`: {reason}")))?;
        }
        self.settings
            .check_for(&self.key, self.template)
            .map_err(|it| Error::invalid_job(it.reason))
    }

    /// What must be equal on two nodes for one to leave the job to the other.
    pub(crate) fn identity(&self) -> impl std::hash::Hash {
        (&self.key, &self.settings, &self.runner)
    }

    pub(crate) fn has_literal_key(&self) -> bool {
        matches!(self.key, Cow::Borrowed(_))
    }

    /// A name that is the same for every key made from one template.
    pub(crate) fn label(&self) -> &'static str {
        self.template.unwrap_or("{key}")
    }
}
