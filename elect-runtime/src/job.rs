use std::borrow::Cow;
use std::fmt::Display;
use std::time::Duration;

use crate::rules::options::{OnLeaseLost, Options};
use crate::{Error, key};

/// A key and its options, for [`Elector::run`](crate::Elector::run): what the attribute builds.
///
/// Building never fails. A bad key or option makes each call give [`Error::InvalidJob`].
/// Durations other than `ttl` range from 1 ms to 366 days.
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
    pub(crate) options: Options,
}

impl Job {
    /// A job with the default options. Keys have no white space, control characters or braces.
    ///
    /// A `&'static str` is a literal key: up to 200 bytes, with a record that never expires.
    /// A `String` is a run-time key: up to 4 KiB, with a record that expires after the elector's
    /// [`retention`](crate::Builder::retention).
    pub fn new(key: impl Into<Cow<'static, str>>) -> Self {
        let key = key.into();
        Self {
            template: match key {
                Cow::Borrowed(literal) => Some(literal),
                Cow::Owned(_) => None,
            },
            key_check: key::check(&key),
            key,
            options: Options::default(),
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
        let job = match key::fill(template, values) {
            Ok(key) => Self::new(key),
            Err(reason) => Self { key_check: Err(reason), ..Self::new(template) },
        };
        Self { template: Some(template), ..job }
    }

    /// The key, with its placeholders filled.
    #[must_use]
    pub fn key(&self) -> &str {
        &self.key
    }

    /// How far apart the nodes' calls for one tick may be, and how soon a dead node is replaced.
    /// It does not limit a run. From 100 ms to 30 days; the default is 10 s.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.options.ttl = ttl;
        self
    }

    /// Runs the job once per `period`, however often and at whatever phase the nodes call.
    /// A failed run uses up its period.
    pub fn once_per(mut self, period: Duration) -> Self {
        self.options.once_per = Some(period);
        self
    }

    /// Cancels a run that lasts this long. By default a run may last any length of time.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.options.timeout = Some(limit);
        self
    }

    /// How long a call retries a store that it cannot reach. The default is 3 s or `ttl / 2`,
    /// whichever is less. Above `ttl` it needs [`once_per`](Self::once_per).
    pub fn retry_for(mut self, limit: Duration) -> Self {
        self.options.retry_for = Some(limit);
        self
    }

    /// What becomes of a body that has lost its lease. By default it is cancelled.
    pub fn on_lease_lost(mut self, policy: OnLeaseLost) -> Self {
        self.options.on_lease_lost = policy;
        self
    }

    /// Keeps the job on the node that won last. Others wait up to `ttl` for it, and run only if it
    /// does not call. It cannot go with [`vote`](Self::vote).
    pub fn sticky(mut self) -> Self {
        self.options.sticky = true;
        self
    }

    /// Gives the job to a random one of the nodes that call within `window`, which must be below
    /// `ttl / 2`. By default the first caller wins.
    pub fn vote(mut self, window: Duration) -> Self {
        self.options.vote = Some(window);
        self
    }

    /// Makes losers stand by, so that one of them runs the job again if the winner does not finish
    /// it. The body must be idempotent. It cannot go with [`OnLeaseLost::Finish`].
    pub fn takeover(mut self) -> Self {
        self.options.takeover = true;
        self
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        self.key_check.clone().and_then(|()| self.options.check()).map_err(Error::invalid_job)
    }

    pub(crate) fn has_literal_key(&self) -> bool {
        matches!(self.key, Cow::Borrowed(_))
    }

    /// A name that is the same for every key made from one template.
    pub(crate) fn label(&self) -> &'static str {
        self.template.unwrap_or("{key}")
    }
}
