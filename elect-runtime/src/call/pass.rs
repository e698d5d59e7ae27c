//! One call of a scheduled function. The jobs that it calls find the pass in a task-local, and each
//! leaves one report there, so the function keeps its own signature.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use elect_grammar::{DEFAULT_TTL, Due};
use futures_util::FutureExt;
use tokio::time::Instant;

use super::engine::Engine;
use super::memory::Warning;
use super::run::{Run, current};
use super::slots::Slot;
use super::{Call, ComeBack};
use crate::client::request::Wake;
use crate::error::Error;
use crate::job::Job;
use crate::outcome::Output;
use crate::rules::claim::Caller;
use crate::rules::ttl;
use crate::telemetry::Subject;
use crate::{lock, telemetry};

/// A slow pass with fewer calls than this is slow because the link is, so no rest follows it.
const MANY_CALLS: usize = 10;

tokio::task_local! {
    static PASS: Arc<Pass>;
}

/// What came of one call of a job.
pub(crate) struct Report {
    pub key: String,
    /// The node and the `ttl` of the call, if it got as far as having them.
    pub engine: Option<Arc<Engine>>,
    pub ttl: Option<Duration>,
    /// How long a node may leave a run that is due to another. `None` if every node must ask at once.
    leeway: Option<Duration>,
    pub fate: Fate,
    come_back: ComeBack,
}

#[derive(PartialEq)]
pub(crate) enum Fate {
    Succeeded,
    /// The call won, and only the next election can tell what is owed now, as after a failure.
    Ran,
    Skipped {
        has_waited: bool,
    },
    /// The store failed, or the function dropped the call.
    Undecided,
    /// No later call could fare better.
    Invalid(Error),
}

pub(crate) struct Pass {
    /// The node that jobs use if they name none.
    pub engine: Option<Arc<Engine>>,
    /// The run whose body called `schedule`, if any did.
    enclosing: Option<Run>,
    /// `None` under `schedule`.
    entry: Option<EntryCall>,
    reports: Mutex<Vec<Report>>,
    always_key: OnceLock<String>,
}

/// What a `Scheduler` gives to the pass of one of its entries.
pub(crate) struct EntryCall {
    pub slot: Arc<Slot>,
    /// Called for each job before its record is read, unless another elector runs the job.
    pub on_job: OnJob,
    /// Whether the entry's last pass has logged that it failed.
    pub has_failed: bool,
    /// The name of the entry's function.
    pub function: &'static str,
}

type OnJob = Box<dyn Fn(Option<&Job>) + Send + Sync>;

/// How a scheduled function ended.
#[derive(PartialEq)]
pub(crate) enum Returned {
    /// A value that cannot show a failure, such as `()`.
    Nothing,
    Ok,
    Err(String),
}

impl<T: Output> From<T> for Returned {
    fn from(output: T) -> Self {
        output.error_text().map_or(if T::CAN_FAIL { Self::Ok } else { Self::Nothing }, Self::Err)
    }
}

/// The reports of a pass that has ended.
pub(crate) struct Passed {
    pub reports: Vec<Report>,
    /// When to make the next pass. `None` if only an order can make a job due.
    pub wake: Option<Wake>,
    /// Whether the function may have left out some of its jobs, as after a failure.
    pub is_partial: bool,
    /// Why the function failed, unless a job's report tells.
    pub error: Option<String>,
    /// The least of its jobs' leeways.
    pub leeway: Option<Duration>,
}

/// A call's place among the reports of its pass. A direct call has none.
pub(crate) struct Reporter<'a> {
    job: &'a Job,
    place: Option<(Arc<Pass>, usize)>,
}

impl Pass {
    /// Calls the function, and gives what its jobs have reported.
    pub async fn make<F: Future<Output = Returned>>(
        engine: Option<Arc<Engine>>,
        entry: Option<EntryCall>,
        function: impl FnOnce() -> F,
    ) -> Passed {
        // An entry's call is a task of its own, and so outside any body.
        let (enclosing, began) = (current().filter(|_| entry.is_none()), Instant::now());
        let (reports, always_key) = Default::default();
        let pass = Arc::new(Self { engine, enclosing, entry, reports, always_key });
        let call = PASS.scope(pass.clone(), async { function().await });
        // The panic hook has reported a panic already.
        let returned = AssertUnwindSafe(call).catch_unwind().await;
        let reports = std::mem::take(&mut *lock(&pass.reports));
        let went_on = |it: &Report| matches!(it.fate, Fate::Succeeded | Fate::Skipped { .. });
        let all_went_on = reports.iter().all(went_on);
        // With no job called and no `Ok` to show, the function may have swallowed an error.
        let is_whole = all_went_on
            && matches!(
                (&returned, reports.len()),
                (Ok(Returned::Ok), _) | (Ok(Returned::Nothing), 1..)
            );
        let error = match returned {
            Ok(Returned::Err(error)) => Some(error).filter(|_| all_went_on),
            Err(_) => Some("it panicked".to_owned()),
            Ok(_) => None,
        };
        // A scheduler hears only its own node's bell, and cannot tell what a function left out.
        let is_heard = |it: &Report| pass.entry_on(it.engine.as_ref()).is_some();
        let polls = error.is_some() || reports.is_empty() || !reports.iter().all(is_heard);
        let wake = next_pass(&reports, polls, began, Instant::now());
        let leeway = reports.iter().map(|it| it.leeway.filter(|_| is_heard(it))).min();
        Passed {
            leeway: leeway.unwrap_or(Some(Duration::ZERO)),
            reports,
            wake,
            is_partial: !is_whole,
            error,
        }
    }

    /// The pass that is calling, even from inside a body.
    pub fn enclosing() -> Option<Arc<Self>> {
        PASS.try_with(Arc::clone).ok()
    }

    /// A job that another job's body calls is a direct call, and reports to no pass.
    fn calling() -> Option<Arc<Self>> {
        Self::enclosing().filter(|pass| match (current(), &pass.enclosing) {
            (Some(run), Some(enclosing)) => run.is(enclosing),
            (run, _) => run.is_none(),
        })
    }

    fn entry_on(&self, engine: Option<&Arc<Engine>>) -> Option<&EntryCall> {
        let is_own = self.engine.as_ref().zip(engine).is_some_and(|(a, b)| Arc::ptr_eq(a, b));
        self.entry.as_ref().filter(|_| is_own)
    }

    /// An `always` run keeps its pass from ending, and so starves the other keys of that pass.
    fn warn_of_starvation(&self, engine: &Engine, call: &Call) {
        if call.options.is_always() {
            self.always_key.get_or_init(|| call.key().to_owned());
        }
        let has_others = |key: &&String| lock(&self.reports).iter().any(|it| it.key != **key);
        if let Some(key) = self.always_key.get().filter(has_others)
            && engine.memory().may_warn(key, Warning::Starvation)
        {
            Subject { key, ..call.subject() }.warn(format_args!(
                "has `always`, and its `schedule` calls other keys too. While it runs, this node does \
                 not call them again: give each `always` key a `schedule` of its own"
            ));
        }
    }
}

impl Passed {
    /// The first error that no later pass could avoid, and the report of its job.
    pub fn invalid(&self) -> Option<(&Report, &Error)> {
        self.reports.iter().find_map(|report| match &report.fate {
            Fate::Invalid(error) => Some((report, error)),
            _ => None,
        })
    }
}

impl<'a> Reporter<'a> {
    /// Until the call says otherwise, its report is that of a call which was dropped.
    pub fn open(job: &'a Job, engine: Option<&Arc<Engine>>) -> Self {
        let place = Pass::calling().map(|pass| {
            pass.entry.iter().for_each(|entry| (entry.on_job)(pass.entry_on(engine).map(|_| job)));
            let (key, engine, come_back) =
                (job.key().to_owned(), engine.cloned(), ComeBack::default());
            let mut reports = lock(&pass.reports);
            reports.push(Report {
                key,
                engine,
                ttl: None,
                leeway: Some(Duration::ZERO),
                fate: Fate::Undecided,
                come_back,
            });
            (pass.clone(), reports.len() - 1)
        });
        Self { job, place }
    }

    /// Checks the job, and works out who is calling it.
    pub fn begin(&self, engine: &Arc<Engine>) -> Result<Arc<Call>, Error> {
        let (job, options) = (self.job, self.job.check()?);
        let Some((pass, _)) = &self.place else {
            return engine.begin(job, options, Caller::Direct, None, None);
        };
        if matches!(options.due, Due::EveryCall | Due::Once) {
            let caller = if pass.entry.is_some() { "a `Scheduler`" } else { "`schedule`" };
            return Err(Error::invalid_job(format!(
                "{caller} cannot tell when `{}` is due: give it `cron`, `once_per` or `always`",
                job.key()
            )));
        }
        self.edit(|report| {
            (report.ttl, report.leeway) = (Some(options.ttl), ttl::leeway(&options));
        });
        let call = match pass.entry_on(Some(engine)) {
            Some(entry) => engine.begin(
                job,
                options,
                Caller::Scheduler,
                Some(entry.slot.clone()),
                Some(entry.function),
            ),
            None => engine.begin(job, options, Caller::Schedule, None, None),
        };
        call.inspect(|call| pass.warn_of_starvation(engine, call))
    }

    pub fn close(&self, fate: Fate, come_back: ComeBack) {
        self.edit(|report| (report.fate, report.come_back) = (fate, come_back));
    }

    /// Reports and logs an error that kept the call from running.
    pub fn failed(&self, error: &Error) {
        let mut is_logged = false;
        self.edit(|report| match error {
            Error::Config { .. } | Error::InvalidJob { .. } => {
                report.fate = Fate::Invalid(error.clone());
                is_logged =
                    self.place.iter().flat_map(|(pass, _)| &pass.entry).any(|it| it.has_failed);
            }
            // After a wrong password or the like, an early pass would not help.
            Error::Store { cause, .. } if cause.is_lasting() => {
                report.come_back.look = report.ttl.map(|ttl| (Instant::now() + ttl).into());
            }
            _ => {}
        });
        if !is_logged {
            telemetry::failure(self.job.key(), error);
        }
    }

    fn edit(&self, change: impl FnOnce(&mut Report)) {
        if let Some((pass, index)) = &self.place {
            lock(&pass.reports).get_mut(*index).map(change);
        }
    }
}

/// When to call the function again. If it `polls`, that is at most `ttl` after it `began`.
fn next_pass(reports: &[Report], polls: bool, began: Instant, ended: Instant) -> Option<Wake> {
    let ttl = reports.iter().filter_map(|it| it.ttl).min().unwrap_or(DEFAULT_TTL);
    let due = reports.iter().filter_map(|it| match it.fate {
        // Tokio's timers count in milliseconds.
        Fate::Ran => Some((ended + Duration::from_millis(1)).into()),
        Fate::Undecided if it.come_back.look.is_none() => {
            Some((ended + ttl::longest_pause(ttl)).into())
        }
        _ => it.come_back.due,
    });
    let looks = reports.iter().filter_map(|it| it.come_back.look);
    let (due, look) = (due.min(), looks.chain(polls.then(|| (began + ttl).into())).min());

    // A sweep over many tenants that runs nothing takes a tenth of the time at most.
    let is_idle = |it: &Report| it.fate == Fate::Skipped { has_waited: false };
    let (took, must_rest) =
        (ended - began, reports.len() >= MANY_CALLS && reports.iter().all(is_idle));
    let rested = Wake::from(if must_rest { ended + took * 9 } else { began });
    let look = look.map(|look| look.max(rested));
    match due {
        // A long rest goes on a little, if a job falls due soon after it.
        Some(due) if rested.at > began + ttl && due.at < rested.at + took * 10 => Some(due),
        _ => due.into_iter().chain(look).min(),
    }
}
