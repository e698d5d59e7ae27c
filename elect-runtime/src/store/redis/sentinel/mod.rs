//! Follows the primary that Sentinels name.
//!
//! A deposed primary goes on serving for seconds, and what it takes after the promotion is lost.
//! So an answer counts only if the Sentinels still name its server, and report no failover.

mod report;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, Shared, select_ok, try_join};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use redis::Pipeline;
use tokio::time::{Instant, sleep_until, timeout};

use self::report::{Consensus, Opinion};
use super::connection::{Connection, KeyRequest};
use super::dial::{Dialer, ServerRole};
use super::errors;
use super::link::Link;
use super::url::Endpoint;
use crate::error::{Cause, StoreError};
use crate::lock;

const FAILOVER_POLL: Duration = Duration::from_millis(25);
/// After the first report, the other Sentinels get this long, plus the time that the first took.
const GRACE: Duration = Duration::from_millis(250);
/// The grace is waited in steps, so that a pause of this process uses up only one.
const GRACE_STEPS: u32 = 5;

pub(super) struct Sentinels {
    survey: Arc<SentinelSurvey>,
    dialer: Arc<Dialer>,
    /// The servers that the Sentinels last named.
    named: Mutex<Vec<Arc<Link>>>,
    /// The server in use, until the Sentinels fail to confirm it.
    primary: Mutex<Option<Arc<Link>>>,
    /// When the calls that wait for a failover to end ask again.
    poll_at: Mutex<Instant>,
}

impl Sentinels {
    pub fn new(addresses: &[Endpoint], service: &str, dialer: &Dialer) -> Self {
        let sentinel = |address: &Endpoint| Sentinel {
            link: Link::new(address.clone(), dialer.to(ServerRole::Sentinel)),
            standing: Mutex::new(SentinelStanding::Answering),
        };
        let (sentinels, question) =
            (addresses.iter().map(sentinel).collect(), Opinion::question(service));
        let survey = Arc::new(SentinelSurvey { sentinels, question, next: Mutex::default() });
        let dialer = dialer.to(ServerRole::Primary);
        let poll_at = Mutex::new(Instant::now());
        Self { survey, dialer, named: Mutex::default(), primary: Mutex::default(), poll_at }
    }

    pub async fn send<R: KeyRequest>(&self, request: &R) -> Result<R::Answer, StoreError> {
        let connection = self.connection().await?;
        let answer = async { request.send(&connection, false).await.map_err(StoreError::from) };
        if !R::WRITES {
            return Ok(try_join(answer, self.confirm(&connection.address)).await?.0);
        }
        // The Sentinels are asked after the write. If they report no failover then, none had begun
        // when the server took the write, however long that was on its way.
        let answer = answer.await?;
        let confirmation = self.confirm(&connection.address).await;
        confirmation.map_err(|error| StoreError::new(Cause::NoAnswer, error))?;
        Ok(answer)
    }

    pub async fn connection(&self) -> Result<Arc<Connection>, StoreError> {
        let open = lock(&self.primary).as_ref().and_then(|primary| primary.open());
        match open {
            Some(connection) => Ok(connection),
            None => self.find_primary().await?.connection().await,
        }
    }

    /// Waits for any failover to end.
    pub async fn find_primary(&self) -> Result<Arc<Link>, StoreError> {
        let addresses = loop {
            match self.survey.verdict().await? {
                Consensus::Primary(addresses) => break addresses,
                Consensus::FailingOver => sleep_until(self.next_poll()).await,
            }
        };
        let dials = self.links_to(addresses).into_iter().map(|link| {
            Box::pin(async move {
                match link.connection().await {
                    Ok(_) => Ok(link),
                    Err(error) => Err(errors::at(format!("the primary {}", link.address), &error)),
                }
            })
        });
        let (primary, _) = select_ok(dials).await?;
        *lock(&self.primary) = Some(primary.clone());
        Ok(primary)
    }

    /// All calls wake together, and so share one round. If each kept its own pace, a hundred calls
    /// would ask every Sentinel 4,000 times a second, in the midst of its failover.
    fn next_poll(&self) -> Instant {
        let (mut poll_at, now) = (lock(&self.poll_at), Instant::now());
        if *poll_at <= now {
            *poll_at = now + FAILOVER_POLL;
        }
        *poll_at
    }

    fn links_to(&self, addresses: Vec<Endpoint>) -> Vec<Arc<Link>> {
        let mut named = lock(&self.named);
        let link = |address| match named.iter().find(|link| link.address == address) {
            Some(known) => known.clone(),
            None => Link::new(address, self.dialer.clone()),
        };
        *named = addresses.into_iter().map(link).collect();
        named.clone()
    }

    async fn confirm(&self, address: &Endpoint) -> Result<(), StoreError> {
        let error = match self.survey.verdict().await {
            Ok(Consensus::Primary(named)) if named.contains(address) => return Ok(()),
            Ok(_) => StoreError::new(Cause::Unreachable, "the Sentinels are changing the primary"),
            Err(error) => error,
        };
        lock(&self.primary).take_if(|primary| primary.address == *address);
        Err(error)
    }
}

type Round = Shared<BoxFuture<'static, Result<Consensus, StoreError>>>;

/// Asks all the Sentinels at once, because only the one that leads a failover knows of it.
struct SentinelSurvey {
    sentinels: Vec<Sentinel>,
    question: Pipeline,
    /// A round that has asked nothing yet, so that more callers can share it.
    next: Mutex<Option<Round>>,
}

struct Sentinel {
    link: Arc<Link>,
    standing: Mutex<SentinelStanding>,
}

/// How long a round waits for a Sentinel, once another has reported.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum SentinelStanding {
    /// Not at all, until it answers again.
    Silent,
    /// For the grace.
    Answering,
    /// Until it fails, as it leads a failover.
    Leading,
}

impl SentinelSurvey {
    /// Every question behind the verdict is asked after this call.
    fn verdict(self: &Arc<Self>) -> Round {
        let mut next = lock(&self.next);
        let round = next.get_or_insert_with(|| {
            let survey = Arc::downgrade(self);
            let round = tokio::spawn(async move {
                tokio::task::yield_now().await;
                let survey = survey.upgrade()?;
                lock(&survey.next).take();
                Some(survey.ask_all().await)
            });
            let ended = || Err(errors::shutting_down());
            round.map(move |verdict| verdict.ok().flatten().unwrap_or_else(ended)).boxed().shared()
        });
        round.clone()
    }

    async fn ask_all(self: Arc<Self>) -> Result<Consensus, StoreError> {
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
            let awaited = if steps_left > 0 {
                SentinelStanding::Answering
            } else {
                SentinelStanding::Leading
            };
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
                *lock(&self.sentinels[index].standing) = SentinelStanding::Silent;
            }
        }
        report::verdict(&reports, self.sentinels.len()).ok_or_else(|| nobody_knows(&failures))
    }
}

impl Sentinel {
    async fn ask(&self, question: &Pipeline) -> Result<Opinion, StoreError> {
        let report = self.link.ask(question).await.and_then(Opinion::read);
        let mut standing = lock(&self.standing);
        *standing = match &report {
            Ok(report) if report.is_failing_over => SentinelStanding::Leading,
            Ok(_) => SentinelStanding::Answering,
            Err(_) if *standing == SentinelStanding::Leading => SentinelStanding::Answering,
            Err(_) => *standing,
        };
        report
    }
}

/// The error is a lasting one only if every Sentinel refused for good, as with a wrong password.
fn nobody_knows(failures: &[(&Endpoint, StoreError)]) -> StoreError {
    let cause = match failures {
        [(_, first), ..] if failures.iter().all(|(_, it)| it.cause.is_lasting()) => first.cause,
        _ => Cause::Unreachable,
    };
    let reasons: Vec<_> = failures.iter().map(|(at, error)| format!("{at}: {error}")).collect();
    StoreError::new(cause, format!("no Sentinel named the primary; {}", reasons.join("; ")))
}
