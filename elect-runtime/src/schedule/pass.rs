//! One call of a scheduled function. The jobs that it calls find the pass in a task-local, and tell
//! it when to come back, so the function keeps its own signature.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, Once};

use elect_grammar::Options;
use futures_util::FutureExt;
use tokio::time::Instant;

use crate::call::call::Call;
use crate::call::campaign::Decision;
use crate::call::run::{Run, current};
use crate::call::shared::Engine;
use crate::call::slots::Slot;
use crate::error::Error;
use crate::forced::campaign;
use crate::job::Job;
use crate::record::caller::Caller;
use crate::record::kind;
use crate::record::skip::SkipReason;
use crate::timing::pace::Pace;
use crate::{lock, telemetry};

tokio::task_local! {
    static PASS: Arc<Pass>;
}

pub(crate) struct Pass {
    /// The node that jobs use if they name none.
    pub engine: Option<Arc<Engine>>,
    /// The run whose body called `schedule`, if any did.
    enclosing: Option<Run>,
    /// `None` under `schedule`.
    entry: Option<EntryCall>,
    findings: Mutex<Findings>,
    /// Shared by all passes of the loop.
    always_warning: Arc<Once>,
}

/// What a `Scheduler` gives to the pass of one of its entries.
pub(crate) struct EntryCall {
    pub slot: Arc<Slot>,
    /// Called with each job's key, before its record is read.
    pub on_key: Box<dyn Fn(&str) + Send + Sync>,
    /// Whether the entry's last pass has logged an invalid job.
    pub was_invalid: bool,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub pace: Pace,
    pub engines: Vec<Arc<Engine>>,
    /// An error that no later pass could avoid.
    pub fatal: Option<Error>,
    /// The keys that an entry called on its scheduler's node.
    pub keys: Vec<String>,
    pub has_won: bool,
    /// Whether a call or a run failed, so that the function may have left out its later jobs.
    pub has_failed: bool,
    /// Whether something may fall due that neither `pace` nor the bell tells of.
    pub needs_polling: bool,
    /// Calls that have begun, and not said when to come back. The function may drop one.
    open_calls: usize,
    starvation: Starvation,
}

/// Finds an `always` key that keeps the pass from ending, and so starves the other keys that it calls.
#[derive(Default)]
struct Starvation {
    first_key: Option<String>,
    has_several_keys: bool,
    always_key: Option<String>,
}

impl Starvation {
    fn culprit(&mut self, key: &str, options: &Options) -> Option<String> {
        self.has_several_keys |= self.first_key.get_or_insert_with(|| key.to_owned()) != key;
        if kind::runs_without_end(options) {
            self.always_key.get_or_insert_with(|| key.to_owned());
        }
        self.always_key.clone().filter(|_| self.has_several_keys)
    }
}

impl Findings {
    fn decided(&mut self, decision: &Result<Decision, Error>, has_waited: bool) {
        match decision {
            Ok(Decision::Won(_)) => self.has_won = true,
            Ok(Decision::Lost { skip, try_at, next_tick }) => {
                match skip.reason() {
                    SkipReason::Running => self.pace.look(*try_at),
                    _ => self.pace.due(*try_at),
                }
                self.pace.due(*next_tick);
                self.needs_polling |= try_at.is_none() && skip.reason() != SkipReason::Paused;
            }
            // After a wrong password or the like, an early pass would not help.
            Err(Error::Store { cause, .. }) if cause.is_lasting() => self.needs_polling = true,
            Err(_) => self.pace.retry(Instant::now()),
        }
        match decision {
            Ok(Decision::Won(_)) => self.pace.worked_or_waited(),
            _ => self.open_calls -= 1,
        }
        if has_waited && decision.is_ok() {
            self.pace.worked_or_waited();
        }
    }
}

impl Pass {
    pub fn new(
        engine: Option<Arc<Engine>>,
        always_warning: Arc<Once>,
        entry: Option<EntryCall>,
    ) -> Arc<Self> {
        // An entry's call is a task of its own, and so outside any body.
        let (enclosing, findings) = (current().filter(|_| entry.is_none()), Mutex::default());
        Arc::new(Self { engine, enclosing, entry, findings, always_warning })
    }

    /// Calls the function, and gives what its jobs have shown.
    pub async fn make<F: Future>(self: Arc<Self>, function: impl FnOnce() -> F) -> Findings {
        let call = async {
            function().await;
        };
        // The panic hook has reported a panic already.
        let panicked =
            AssertUnwindSafe(PASS.scope(self.clone(), call)).catch_unwind().await.is_err();
        let mut findings = std::mem::take(&mut *self.findings());
        if findings.open_calls > 0 {
            findings.pace.retry(Instant::now());
        }
        let calls_no_job = findings.engines.is_empty() && findings.fatal.is_none();
        findings.has_failed |= panicked || findings.open_calls > 0;
        findings.needs_polling |= calls_no_job || (panicked && findings.fatal.is_none());
        findings
    }

    /// The pass that is calling, even from inside a body.
    pub fn enclosing() -> Option<Arc<Self>> {
        PASS.try_with(Arc::clone).ok()
    }

    /// The pass that a call made now would steer.
    pub fn steered() -> Option<Arc<Self>> {
        Self::enclosing().filter(|pass| match (current(), &pass.enclosing) {
            (Some(run), Some(enclosing)) => run.is(enclosing),
            (run, _) => run.is_none(),
        })
    }

    /// Holds a job's election. After a win, [`run_ended`](Self::run_ended) must follow.
    pub async fn stand(&self, engine: &Arc<Engine>, job: &Job) -> Result<Decision, Error> {
        let slot = self.entry_on(engine).map(|entry| {
            (entry.on_key)(job.key());
            self.findings().keys.push(job.key().to_owned());
            entry.slot.clone()
        });
        let options = job.check()?;
        self.admit(engine, job.key(), &options)?;
        let call = engine.begin(job, options, Caller::Schedule, slot)?;
        let (decision, has_waited) = campaign(engine, &call).await;
        self.findings().decided(&decision, has_waited);
        if let (Ok(Decision::Won(_)), Some(entry)) = (&decision, &self.entry)
            && kind::runs_without_end(&call.options)
        {
            entry.slot.give_up();
        }
        decision
    }

    /// Unless the release has shown when the job is due again, another pass follows to find that out.
    pub fn run_ended(&self, call: &Call) {
        let mut findings = self.findings();
        findings.open_calls -= 1;
        if let Some(wake) = call.due_after_success.get() {
            findings.pace.due(Some(*wake));
        } else {
            findings.pace.again(Instant::now());
            findings.has_failed = true;
        }
    }

    /// Takes in the error that a call ends in, and says whether it is worth logging.
    pub fn met(&self, error: &Error) -> bool {
        let mut findings = self.findings();
        findings.has_failed = true;
        if !matches!(error, Error::Config { .. } | Error::InvalidJob { .. }) {
            return true;
        }
        findings.fatal.get_or_insert_with(|| error.clone());
        !self.entry.as_ref().is_some_and(|entry| entry.was_invalid)
    }

    /// A scheduler hears only its own node's bell, so it treats a job on another as `schedule` does.
    fn entry_on(&self, engine: &Arc<Engine>) -> Option<&EntryCall> {
        let is_own = self.engine.as_ref().is_some_and(|own| Arc::ptr_eq(own, engine));
        self.entry.as_ref().filter(|_| is_own)
    }

    fn admit(&self, engine: &Arc<Engine>, key: &str, options: &Options) -> Result<(), Error> {
        if !kind::recurs(options) {
            let caller = if self.entry.is_some() { "a `Scheduler`" } else { "`schedule`" };
            return Err(Error::invalid_job(format!(
                "{caller} cannot tell when `{key}` is due: give it `cron`, `once_per` or `always`"
            )));
        }
        let mut findings = self.findings();
        findings.open_calls += 1;
        findings.pace.called(options.ttl);
        findings.needs_polling |= self.entry_on(engine).is_none();
        if !findings.engines.iter().any(|known| Arc::ptr_eq(known, engine)) {
            findings.engines.push(engine.clone());
        }
        if let Some(key) = findings.starvation.culprit(key, options) {
            self.always_warning.call_once(|| telemetry::always_shares_schedule(&key));
        }
        Ok(())
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        lock(&self.findings)
    }
}
