//! Asks all the Sentinels at once, because only the one that leads a failover knows of it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, Shared};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use redis::Pipeline;
use tokio::time::{Instant, timeout};

use super::report::{self, Report, Verdict};
use crate::error::{Cause, StoreError};
use crate::lock;
use crate::store::redis::dial::Dialer;
use crate::store::redis::link::Link;
use crate::store::redis::settings::Address;

/// After the first report, the others get this long, and as long again as the first took.
const GRACE: Duration = Duration::from_millis(250);
/// The grace is waited in steps, so that a pause of this process uses up only one.
const GRACE_STEPS: u32 = 5;

type Round = Shared<BoxFuture<'static, Result<Verdict, StoreError>>>;

pub(super) struct Survey {
    sentinels: Vec<Sentinel>,
    question: Pipeline,
    /// A round that has asked nothing yet, so that more callers can share it.
    next: Mutex<Option<Round>>,
}

struct Sentinel {
    link: Link,
    standing: Mutex<Standing>,
}

/// How long a round waits for a Sentinel, once another has reported.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Standing {
    /// Not at all, until it answers again.
    Silent,
    /// For the grace.
    Answering,
    /// Until it fails, as it leads a failover.
    Leading,
}

impl Survey {
    pub fn new(addresses: &[Address], service: &str, dialer: Dialer) -> Arc<Self> {
        let dialer = Arc::new(dialer);
        let sentinels = addresses.iter().map(|address| Sentinel {
            link: Link::new(address.clone(), dialer.clone()),
            standing: Mutex::new(Standing::Answering),
        });
        let question = Report::question(service);
        Arc::new(Self { sentinels: sentinels.collect(), question, next: Mutex::default() })
    }

    /// Every question behind the verdict is asked after this call.
    pub fn verdict(self: &Arc<Self>) -> Round {
        let mut next = lock(&self.next);
        let round = next.get_or_insert_with(|| {
            let survey = Arc::downgrade(self);
            let round = tokio::spawn(async move {
                tokio::task::yield_now().await;
                let survey = survey.upgrade()?;
                lock(&survey.next).take();
                Some(survey.ask_all().await)
            });
            let ended = || Err(StoreError::new(Cause::Unreachable, "the runtime is shutting down"));
            round.map(move |verdict| verdict.ok().flatten().unwrap_or_else(ended)).boxed().shared()
        });
        round.clone()
    }

    async fn ask_all(self: Arc<Self>) -> Result<Verdict, StoreError> {
        let started = Instant::now();
        let mut unheard: Vec<_> = (0..self.sentinels.len()).collect();
        // Each in a task of its own, so that a late answer still restores its Sentinel's standing.
        let ask = |&index: &usize| {
            let survey = self.clone();
            let asking = async move { survey.sentinels[index].ask(&survey.question).await };
            tokio::spawn(asking).map(move |answer| (index, answer))
        };
        let mut answers: FuturesUnordered<_> = unheard.iter().map(ask).collect();
        let (mut reports, mut failures) = (Vec::new(), Vec::new());
        let (mut step, mut steps_left) = (None, GRACE_STEPS);
        loop {
            let awaited = if steps_left > 0 { Standing::Answering } else { Standing::Leading };
            let is_awaited = |&index: &usize| *lock(&self.sentinels[index].standing) >= awaited;
            if !reports.is_empty() && !unheard.iter().any(is_awaited) {
                break;
            }
            let Ok(answer) = timeout(step.unwrap_or(Duration::MAX), answers.next()).await else {
                steps_left = steps_left.saturating_sub(1);
                continue;
            };
            let Some((index, Ok(answer))) = answer else { break };
            unheard.retain(|other| *other != index);
            match answer {
                Ok(report) => {
                    step.get_or_insert((GRACE + started.elapsed()) / GRACE_STEPS);
                    reports.push(report);
                }
                Err(error) => failures.push((&self.sentinels[index].link.address, error)),
            }
        }
        if steps_left == 0 {
            for index in unheard {
                *lock(&self.sentinels[index].standing) = Standing::Silent;
            }
        }
        report::verdict(&reports, self.sentinels.len()).ok_or_else(|| nobody_knows(&failures))
    }
}

impl Sentinel {
    async fn ask(&self, question: &Pipeline) -> Result<Report, StoreError> {
        let report = self.link.ask(question).await.and_then(Report::read);
        let mut standing = lock(&self.standing);
        *standing = match &report {
            Ok(report) if report.is_failing_over => Standing::Leading,
            Ok(_) => Standing::Answering,
            Err(_) if *standing == Standing::Leading => Standing::Answering,
            Err(_) => *standing,
        };
        report
    }
}

/// It is worth trying again unless every Sentinel refused for good.
fn nobody_knows(failures: &[(&Address, StoreError)]) -> StoreError {
    let cause = match failures {
        [(_, first), ..] if failures.iter().all(|(_, it)| it.cause.is_lasting()) => first.cause,
        _ => Cause::Unreachable,
    };
    let reasons: Vec<_> = failures.iter().map(|(at, error)| format!("{at}: {error}")).collect();
    StoreError::new(cause, format!("no Sentinel named the primary; {}", reasons.join("; ")))
}
