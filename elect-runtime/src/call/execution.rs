//! Polls a winner's body for as long as it may run. However it ends, the steps are the same:
//! drop the body, release, stop renewing.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::thread;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::campaign::Won;
use super::cleanup::{Duty, Release};
use super::course::{self, Course};
use super::engine::Engine;
use super::permits::Permit;
use super::renewal::Renewer;
use super::run::Run;
use super::{Call, ComeBack, after};
use crate::client::request::{Lane, Reading, Request};
use crate::client::retry::Retries;
use crate::client::workload::Burden;
use crate::error::Error;
use crate::record::win::Ending;
use crate::rules::claim::Caller;
use crate::rules::holder::Conclusion;
use crate::rules::next_run;

/// Gives `None` for an output that is a success. Otherwise why it is not, which may be empty.
pub type ErrorText<T> = fn(&T) -> Option<String>;

/// Also gives when to come back, if a scheduler's run has succeeded and the store has heard of that.
pub(crate) fn execute<'a, F: Future + Unpin + 'a>(
    engine: &'a Engine,
    won: Won,
    body: F,
    error_text: ErrorText<F::Output>,
) -> impl Future<Output = (Result<F::Output, Error>, Option<ComeBack>)> + 'a {
    if won.call.options.is_always() {
        won.call.slot.as_deref().inspect(|slot| slot.give_up());
    }
    // Not an `async fn`, which would keep room for its arguments for as long as the run lasts.
    let mut execution = Execution::begin(engine, won, body);
    async move {
        let returned = execution.poll_body().await;
        let (stopped, text) = match &returned {
            Some(Ok(output)) => match error_text(output) {
                Some(text) => (Ending::Failed, text),
                None => (Ending::Finished, String::new()),
            },
            Some(Err(panic)) => (Ending::Panicked, panic_message(panic.as_ref()).to_owned()),
            None => (Ending::Cancelled, String::new()),
        };
        if !text.is_empty() {
            execution.run.set_error(text);
        }
        let error = execution.end(stopped);
        let come_back = Box::pin(execution.duty.release_now()).await;
        let call = &execution.duty.call;
        let result = match (returned, error) {
            // Under a scheduler, a panic that went on would cancel the function's other runs.
            (Some(Err(panic)), _) if !call.caller.comes_back() => resume_unwind(panic),
            (Some(Ok(output)), None) => Ok(output),
            (_, error) => {
                Err(error.unwrap_or_else(|| Error::Shutdown { key: call.key().to_owned() }))
            }
        };
        (result, come_back)
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let owned = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(owned).unwrap_or_default()
}

struct Execution<'a, F> {
    run: Run,
    span: tracing::Span,
    started: Instant,
    body: Option<F>,
    permit: Option<Box<Permit>>,
    burden: Option<Burden>,
    duty: ReleaseDuty<'a>,
}

/// Left to the background on drop, unless it has got through.
struct ReleaseDuty<'a> {
    engine: &'a Engine,
    call: Arc<Call>,
    owed: Option<Release>,
    /// The lease is renewed while the body is dropped, and while the release waits its turn.
    renewer: Renewer,
}

impl<'a, F: Future + Unpin> Execution<'a, F> {
    fn begin(engine: &'a Engine, won: Won, body: F) -> Self {
        let (Won { call, held, lease, reading, permit }, started) = (won, Instant::now());
        let course = Course::new(&call.options, lease, started);
        let run = Run::new(call.key(), held, &reading.record, course, &engine.shutdown);
        let renewer = Renewer::start(engine, &call, &run, reading);
        Self {
            span: call.subject().run_span(run.fence()),
            burden: Some(engine.client.workload.add_run(call.options.ttl)),
            duty: ReleaseDuty { engine, call, owed: None, renewer },
            body: Some(body),
            permit,
            started,
            run,
        }
    }

    /// `None` if the run was cut short first.
    async fn poll_body(&mut self) -> Option<thread::Result<F::Output>> {
        let Self { run, span, body, duty, permit, .. } = self;
        let body = body.as_mut()?;
        let mut cancelled = pin!(run.cancelled());
        poll_fn(|cx| {
            permit.as_deref().inspect(|permit| permit.watch_over(run));
            if run.ending().is_some() {
                return Poll::Ready(None);
            }
            let mut poll = || span.in_scope(|| run.enter(|| Pin::new(&mut *body).poll(cx)));
            let poll = || match permit {
                Some(permit) => permit.enter(poll),
                None => poll(),
            };
            // Caught only to release the lease first. The body is not touched again.
            let polled = catch_unwind(AssertUnwindSafe(poll));
            duty.engine.rig.as_deref().inspect(|rig| rig.body_polled(run));
            match polled {
                Ok(Poll::Ready(output)) => Poll::Ready(Some(Ok(output))),
                Err(panic) => Poll::Ready(Some(Err(panic))),
                Ok(Poll::Pending) => cancelled.as_mut().poll(cx).map(|()| None),
            }
        })
        .await
    }
}

impl<F> Execution<'_, F> {
    /// The body has stopped in this way. Returns the error that the caller is to get, if any.
    fn end(&mut self, stopped: Ending) -> Option<Error> {
        let body = self.body.take()?;
        let ReleaseDuty { engine, call, owed, .. } = &mut self.duty;
        let ending = self.run.end(stopped);
        let (recorded, handover) = self.run.course().recorded(ending);
        let (handed_over, gave_up) = (handover.is_some(), self.run.course().gave_up);
        let mut text = self.run.take_error();
        if recorded == Ending::Finished {
            text.clear();
        }

        // Owed before the body is dropped, so that it is sent even if that panics.
        let error = if engine.settings.stores_errors { text.clone() } else { String::new() };
        let checkpoint = self.run.latest_checkpoint();
        let conclusion = Conclusion {
            ending: recorded,
            handover,
            gave_up,
            error,
            output: String::new(),
            checkpoint,
        };
        let release = owed.insert(Release {
            held: self.run.held().clone(),
            conclusion,
            ended: Instant::now(),
        });
        engine.memory().run_ended(call, recorded, self.started.elapsed());
        self.span.in_scope(|| self.run.enter(|| drop(body)));
        (release.ended, self.permit, self.burden) = (Instant::now(), None, None);
        // Only now, as a command that is cut short gives its output while it is dropped.
        if recorded != Ending::Finished && engine.settings.stores_errors {
            release.conclusion.output = self.run.take_output();
        }

        let error = course::error(ending, handed_over, call.key(), &call.options);
        let is_unseen = call.caller.comes_back() && error.is_none() && !handed_over;
        call.subject().ended(self.run.fence(), recorded, &text, self.started.elapsed(), is_unseen);
        error
    }
}

impl<F> Drop for Execution<'_, F> {
    fn drop(&mut self) {
        self.end(Ending::Cancelled);
    }
}

impl ReleaseDuty<'_> {
    /// Tries twice, as the connection may have gone stale during the run. It goes on for `retry_for`
    /// if the job would otherwise run again, because the process may exit as soon as the call returns.
    async fn release_now(&mut self) -> Option<ComeBack> {
        let release = self.owed.as_ref()?;
        let (options, grace_over) = (&self.call.options, &self.engine.shutdown.grace_over);
        let is_needed = course::repeats_unless_stored(release.conclusion.ending, options);
        let mut retries = Retries::new(options);
        let error = loop {
            let (in_hand, asked) = (self.renewer.take_reading(), Instant::now());
            let request = Request { in_hand, ..self.call.request(Lane::Holder) };
            let error = match release.send(&self.engine.client, request).await {
                Ok(released) => {
                    self.engine.memory().learn(&self.call, &released);
                    after::ring_if_awaited(self.engine, &self.call, &released.record).await;
                    let succeeded = self.owed.take()?.conclusion.ending == Ending::Finished;
                    return succeeded.then(|| self.next_due(&released))?;
                }
                Err(error) => error,
            };
            match retries.after(error.cause, asked.elapsed(), None) {
                Some(Duration::ZERO) => {}
                Some(pause) if is_needed && !grace_over.is_cancelled() => sleep(pause).await,
                _ => break error,
            }
        };
        if is_needed {
            self.call.subject().warn(format_args!(
                "succeeded, but may run again, as the store has not heard of that yet: {error}"
            ));
        }
        None
    }

    /// Spares a `Scheduler` the load that would tell it when to come back.
    fn next_due(&self, released: &Reading) -> Option<ComeBack> {
        (self.call.caller == Caller::Scheduler).then_some(())?;
        let due = next_run::due(&released.record, released.now)?;
        Some(ComeBack { due: Some(released.wake(due)), look: None })
    }
}

impl Drop for ReleaseDuty<'_> {
    fn drop(&mut self) {
        if let Some(release) = self.owed.take() {
            self.engine.cleanups.add(self.call.clone(), Duty::Release(release));
        }
    }
}
