//! Polls a winner's body for as long as it may run. However it ends, the steps are the same:
//! drop the body, stop renewing, release.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::thread;

use tokio::time::Instant;

use super::Call;
use super::cleanup::Release;
use super::renewal::Renewal;
use crate::rules::lease::Lease;
use crate::rules::protocol::Win;
use crate::run::CURRENT;
use crate::{Ending, Error, Run};

pub(crate) async fn serve<F: Future>(
    call: Arc<Call>,
    win: Win,
    lease: Lease,
    body: Pin<Box<F>>,
    is_err: fn(&F::Output) -> bool,
) -> Result<F::Output, Error> {
    let run = Run::new(call.key(), win.fence, lease, &call.options, &call.elector.shutdown);
    let renewal = Renewal::start(&call, &run, &win);
    let mut tenure = Tenure {
        span: call.subject().run_span(win.fence),
        release: Release::new(call.clone(), win),
        started: Instant::now(),
        running: Some((body, renewal)),
        call,
        run,
    };

    let returned = tenure.poll_body().await;
    let ending = tenure.end(match &returned {
        Some(Ok(output)) if is_err(output) => Ending::Failed,
        Some(Ok(_)) => Ending::Finished,
        Some(Err(_)) => Ending::Panicked,
        None => Ending::Cancelled,
    });
    tenure.release.send().await;

    let key = || tenure.call.key().to_owned();
    match (returned, ending) {
        (Some(Err(panic)), _) => resume_unwind(panic),
        (Some(Ok(output)), Ending::Finished | Ending::Failed) => Ok(output),
        (_, Ending::LeaseLost) => Err(Error::LeaseLost { key: key() }),
        (_, Ending::TimedOut) => Err(Error::TimedOut {
            key: key(),
            after: tenure.call.options.timeout.unwrap_or_default(),
        }),
        _ => Err(Error::Shutdown { key: key() }),
    }
}

struct Tenure<F> {
    call: Arc<Call>,
    run: Run,
    span: tracing::Span,
    started: Instant,
    /// In this order, so that the lease is renewed for as long as the body takes to drop.
    running: Option<(Pin<Box<F>>, Renewal)>,
    release: Release,
}

impl<F: Future> Tenure<F> {
    /// `None` if the run was cancelled first.
    async fn poll_body(&mut self) -> Option<thread::Result<F::Output>> {
        let Self { call, run, span, running, .. } = self;
        let (body, _) = running.as_mut()?;
        let mut cancelled = pin!(run.cancelled());
        poll_fn(|cx| {
            if run.ending().is_some() {
                return Poll::Ready(None);
            }
            let poll =
                || span.in_scope(|| CURRENT.sync_scope(run.clone(), || body.as_mut().poll(cx)));
            // Caught only to release the lease first. The body is not touched again.
            let polled = catch_unwind(AssertUnwindSafe(poll));
            call.elector.store.body_polled(run);
            match polled {
                Ok(Poll::Ready(output)) => Poll::Ready(Some(Ok(output))),
                Err(panic) => Poll::Ready(Some(Err(panic))),
                Ok(Poll::Pending) => cancelled.as_mut().poll(cx).map(|()| None),
            }
        })
        .await
    }
}

impl<F> Tenure<F> {
    fn end(&mut self, ending: Ending) -> Ending {
        let ending = self.run.end(ending);
        if let Some(running) = self.running.take() {
            // Owed before the body is dropped, so that it is sent even if that panics.
            self.release.owe(ending);
            self.span.in_scope(|| CURRENT.sync_scope(self.run.clone(), || drop(running)));
            self.call.subject().ended(self.run.fence(), ending, self.started.elapsed());
        }
        ending
    }
}

impl<F> Drop for Tenure<F> {
    fn drop(&mut self) {
        self.end(Ending::Cancelled);
    }
}
