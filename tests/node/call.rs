//! Makes one call, and turns however it ends into an answer.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::thread;

use elect_harness::fleet::wire::{CallId, Report};
use elect_harness::fleet::{Answer, Job};
use tokio::sync::Notify;
use tokio::{runtime, task};

use crate::{functions, report};

pub struct Call {
    pub id: CallId,
    pub job: Job,
    pub finish: Notify,
    pub abandon: Notify,
}

impl Call {
    pub fn new(id: CallId, job: Job) -> Self {
        Self { id, job, finish: Notify::new(), abandon: Notify::new() }
    }

    pub async fn make(self: Arc<Self>) {
        let id = self.id;
        let caller = if self.job.own_runtime {
            task::spawn_blocking(|| self.make_on_own_runtime())
        } else {
            task::spawn(async move { self.unless_abandoned(self.invoke()).await })
        };
        let answer = caller.await.unwrap_or(Answer::Panicked);
        report(&Report::Answered(id, answer));
    }

    /// An abandoned call is still a task of the runtime as that shuts down.
    fn make_on_own_runtime(self: Arc<Self>) -> Answer {
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.expect("a runtime");
        let call = Arc::clone(&self);
        let caller = runtime.spawn(async move { call.invoke().await });
        runtime.block_on(self.unless_abandoned(async { caller.await.unwrap_or(Answer::Panicked) }))
    }

    async fn unless_abandoned(&self, answer: impl Future<Output = Answer>) -> Answer {
        tokio::select! {
            answer = answer => answer,
            () = self.abandon.notified() => Answer::Dropped,
        }
    }

    async fn invoke(&self) -> Answer {
        if let Some(seed) = self.job.seed {
            fastrand::seed(seed);
        }
        let mut future = pin!(functions::invoke(self));
        let Some((mut polls_left, delay)) = self.job.drop_after else {
            return future.await;
        };
        poll_fn(|context| {
            let poll = future.as_mut().poll(context);
            polls_left -= 1;
            if poll.is_pending() && polls_left == 0 {
                // Finer than tokio's timers, so that the drop can land inside a round trip.
                thread::sleep(delay);
                return Poll::Ready(Answer::Dropped);
            }
            poll
        })
        .await
    }
}
