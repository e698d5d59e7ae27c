use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One call that a node is to make.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Job {
    pub function: Function,
    pub ttl: Duration,
    pub work: Work,
    /// Seeds the generator that ballots come from.
    pub seed: Option<u64>,
    /// Makes the call on a current-thread runtime, which ends with it.
    pub own_runtime: bool,
    /// Drops the call's future this long after it has been polled this many times.
    pub drop_after: Option<(u32, Duration)>,
}

/// An annotated function, named by its options. The key is the literal `job` unless stated.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Function {
    Plain,
    /// Returns `()`, so its answer is always [`Answer::Nothing`](super::Answer::Nothing).
    Unit,
    /// The key is `job:{number}`.
    Numbered(u32),
    /// The key is `job:{number}`.
    Vote {
        number: u32,
        window: Duration,
    },
    Sticky,
    OncePer(Duration),
    Takeover,
    Timeout(Duration),
    RetryFor(Duration),
    FinishOnLeaseLost,
}

/// What the body does.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Work {
    Sleep(Duration),
    /// Waits for [`Call::finish`](super::Call::finish).
    UntilTold,
    /// Waits until shutdown has begun.
    UntilStopping,
    /// Yields to the runtime this many times.
    Yield(u32),
    BlockThread(Duration),
    /// Hangs, beside a `spawn_blocking` loop that goes on until the run is cancelled.
    BlockingWorker,
    Fail,
    Panic,
    KillProcess,
}

impl Job {
    /// The plain function, with a body that lasts a few milliseconds.
    pub const fn new(ttl: Duration) -> Self {
        Self {
            function: Function::Plain,
            ttl,
            work: Work::Sleep(Duration::from_millis(10)),
            seed: None,
            own_runtime: false,
            drop_after: None,
        }
    }

    /// The same call to another function.
    pub const fn with(self, function: Function) -> Self {
        Self { function, ..self }
    }

    /// The same call with another body.
    pub const fn doing(self, work: Work) -> Self {
        Self { work, ..self }
    }
}
