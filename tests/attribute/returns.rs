//! What each return type gives after a win, a loss and each kind of failure.

use std::time::Duration;
use std::{future, io};

use elect_runtime::testing::{Force, Guard};
use elect_runtime::{Error, Outcome, SkipReason, single_node};
use tokio::time::sleep;

use crate::{isolate, log};

#[derive(Clone, Copy, Debug)]
enum Failure {
    InvalidJob,
    Outage,
    LeaseLost,
    TimedOut,
    Shutdown,
}

impl Failure {
    const ALL: [Self; 5] =
        [Self::InvalidJob, Self::Outage, Self::LeaseLost, Self::TimedOut, Self::Shutdown];

    /// Makes `call` fail in this way. Its argument is the job's `timeout`.
    async fn provoke<T>(self, call: impl AsyncFnOnce(Duration) -> T) -> T {
        let guard = isolate();
        let timeout = match self {
            Self::InvalidJob => Duration::ZERO,
            Self::TimedOut => WORK / 2,
            _ => NO_TIMEOUT,
        };
        tokio::join!(biased; self.disturb(&guard), call(timeout)).1
    }

    async fn disturb(self, guard: &Guard) {
        match self {
            Self::Outage => guard.force(Force::Outage),
            Self::LeaseLost => guard.force(Force::LeaseLost),
            Self::Shutdown => {
                sleep(WORK / 2).await;
                elect_runtime::shutdown(Duration::from_secs(1)).await;
            }
            Self::InvalidJob | Self::TimedOut => {}
        }
    }

    fn is(self, error: &Error) -> bool {
        match self {
            Self::InvalidJob => matches!(error, Error::InvalidJob { .. }),
            Self::Outage => matches!(error, Error::Store { .. }),
            Self::LeaseLost => matches!(error, Error::LeaseLost { .. }),
            Self::TimedOut => matches!(error, Error::TimedOut { .. }),
            Self::Shutdown => matches!(error, Error::Shutdown { .. }),
        }
    }
}

const WORK: Duration = Duration::from_secs(100);
const NO_TIMEOUT: Duration = Duration::from_secs(1000);

#[single_node(key = "returns:unit", timeout = timeout)]
async fn unit(timeout: Duration, finished: &mut bool) {
    sleep(WORK).await;
    *finished = true;
}

#[single_node(key = "returns:option", timeout = timeout)]
async fn option(timeout: Duration) -> Option<u8> {
    sleep(WORK).await;
    Some(1)
}

#[single_node(key = "returns:result-unit", timeout = timeout)]
async fn result_unit(timeout: Duration, finished: &mut bool) -> Result<(), Error> {
    sleep(WORK).await;
    *finished = true;
    Ok(())
}

type Aliased = Result<Option<u8>, Error>;

#[single_node(key = "returns:result-option", timeout = timeout)]
async fn result_option(timeout: Duration) -> Aliased {
    sleep(WORK).await;
    Ok(Some(1))
}

#[single_node(key = "returns:result-outcome", timeout = timeout)]
async fn result_outcome(timeout: Duration) -> Result<Outcome<u8>, Error> {
    sleep(WORK).await;
    Ok(Outcome::Ran(1))
}

#[tokio::test(start_paused = true)]
async fn a_win_gives_what_the_body_returns() {
    let _guard = isolate();
    let mut finished = [false; 2];
    unit(NO_TIMEOUT, &mut finished[0]).await;
    result_unit(NO_TIMEOUT, &mut finished[1]).await.unwrap();
    assert_eq!(finished, [true; 2]);
    assert_eq!(option(NO_TIMEOUT).await, Some(1));
    assert_eq!(result_option(NO_TIMEOUT).await.unwrap(), Some(1));
    assert!(matches!(result_outcome(NO_TIMEOUT).await, Ok(Outcome::Ran(1))));
}

#[tokio::test(start_paused = true)]
async fn a_loss_gives_the_empty_value() {
    let guard = isolate();
    guard.force(Force::Loss);
    let mut finished = false;
    unit(NO_TIMEOUT, &mut finished).await;
    result_unit(NO_TIMEOUT, &mut finished).await.unwrap();
    assert!(!finished);
    assert_eq!(option(NO_TIMEOUT).await, None);
    assert_eq!(result_option(NO_TIMEOUT).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn an_outcome_says_who_won_and_why() {
    let guard = isolate();
    let rival = guard.node("rival");
    assert!(rival.elect("returns:result-outcome", WORK).await.unwrap().won());
    let Ok(Outcome::Skipped(skip)) = result_outcome(NO_TIMEOUT).await else {
        panic!("the call was not skipped");
    };
    assert_eq!(skip.reason(), SkipReason::TermOpen);
    assert_eq!(skip.holder().unwrap().name(), "rival");
}

#[tokio::test(start_paused = true)]
async fn a_result_carries_each_failure() {
    for failure in Failure::ALL {
        let errors = [
            failure.provoke(async |limit| result_unit(limit, &mut false).await).await.unwrap_err(),
            failure.provoke(result_option).await.unwrap_err(),
            failure.provoke(result_outcome).await.unwrap_err(),
        ];
        assert!(errors.iter().all(|error| failure.is(error)), "{failure:?}: {errors:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_result_each_failure_is_logged_once() {
    for (earlier, failure) in Failure::ALL.into_iter().enumerate() {
        let mut finished = false;
        failure.provoke(async |limit| unit(limit, &mut finished).await).await;
        assert!(!finished, "{failure:?}");
        assert_eq!(failure.provoke(option).await, None, "{failure:?}");

        for key in ["returns:unit", "returns:option"] {
            let lines = log::lines_with(&["ERROR", key]);
            assert_eq!(lines.len(), earlier + 1, "{failure:?}: {lines:#?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_error_converts_as_with_a_question_mark() {
    #[single_node(key = "returns:io")]
    async fn with_io() -> io::Result<()> {
        Err(io::Error::other("from the body"))
    }

    #[single_node(key = "returns:anyhow")]
    async fn with_anyhow() -> anyhow::Result<()> {
        future::pending().await
    }

    let guard = isolate();
    assert_eq!(with_io().await.unwrap_err().to_string(), "from the body");
    guard.force(Force::Outage);
    assert!(with_io().await.unwrap_err().downcast::<Error>().is_ok());
    assert!(with_anyhow().await.unwrap_err().is::<Error>());
}

#[tokio::test(start_paused = true)]
async fn map_err_converts_our_errors_and_leaves_the_bodys() {
    enum Custom {
        Election(Error),
        Body,
    }

    #[single_node(key = "returns:path", map_err = Custom::Election)]
    async fn with_path() -> Result<(), Custom> {
        Err(Custom::Body)
    }

    #[single_node(key = "returns:closure", map_err = |error| format!("{label}: {error}"))]
    async fn with_closure(label: &str) -> Result<Option<u8>, String> {
        Ok(Some(1))
    }

    let guard = isolate();
    assert!(matches!(with_path().await, Err(Custom::Body)));
    guard.force(Force::Outage);
    assert!(matches!(with_path().await, Err(Custom::Election(Error::Store { .. }))));
    assert!(with_closure("sync").await.unwrap_err().starts_with("sync: "));
}
