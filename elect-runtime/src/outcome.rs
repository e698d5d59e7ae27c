//! What a call gives its caller.

use std::fmt;
use std::time::Duration;

use crate::record::node::Node;

/// Whether a call ran the job.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), elect_runtime::Error> {
/// # let elector = elect_runtime::testing::isolate().elector();
/// use elect_runtime::{Job, Outcome};
///
/// match elector.run(&Job::new("report"), async { 42 }).await? {
///     Outcome::Ran(rows) => println!("wrote {rows} rows"),
///     Outcome::Skipped(skip) => println!("skipped: {skip}"),
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome<T> {
    /// This node won, and the body gave this value.
    Ran(T),
    /// This node lost, and the body did not run.
    Skipped(Skip),
}

impl<T> Outcome<T> {
    /// The body's value, if it ran.
    pub fn ran(self) -> Option<T> {
        match self {
            Self::Ran(value) => Some(value),
            Self::Skipped(_) => None,
        }
    }
}

/// Who holds a key's term. See [`Elector::elect`](crate::Elector::elect) for an example.
#[derive(Debug, Clone)]
#[must_use = "only the node that won should go on"]
pub struct Term {
    pub(crate) won: bool,
    pub(crate) holder: Option<Node>,
}

impl Term {
    /// Whether this node won, and holds the term for `ttl` from now.
    #[must_use]
    pub fn won(&self) -> bool {
        self.won
    }

    /// The node in office. `None` if this node is shutting down, or the key is paused.
    pub fn holder(&self) -> Option<&Node> {
        self.holder.as_ref()
    }
}

/// Why a call lost, and to whom.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), elect_runtime::Error> {
/// # let fleet = elect_runtime::testing::isolate();
/// # let (a, b) = (fleet.node("a"), fleet.node("b"));
/// use elect_runtime::{Job, Outcome, SkipReason};
///
/// let job = Job::new("report");
/// a.run(&job, async {}).await?;
/// let Outcome::Skipped(skip) = b.run(&job, async {}).await? else { panic!("ran twice") };
/// assert_eq!(skip.reason(), SkipReason::TermOpen);
/// assert_eq!(skip.holder(), Some(a.node()));
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skip {
    reason: SkipReason,
    holder: Option<Node>,
}

/// The rule that made a call lose. See [`Skip`] for an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SkipReason {
    /// A run was in progress during the call, on this node or another.
    Running,
    /// Another node won less than `ttl` before the call began.
    TermOpen,
    /// Nothing is owed: the job has had its run for this period or tick, or its one success.
    NotDue,
    /// Another node's timer has run the job since this node's previous call. See [`Job::new`](crate::Job::new).
    OtherTimer,
    /// The tick waits for a job that it comes [after](crate::Job::after).
    Waiting,
    /// This node is shutting down.
    ShuttingDown,
    /// An operator has [paused](crate::Elector::pause) the job.
    Paused,
}

impl Skip {
    pub(crate) fn new(reason: SkipReason, holder: Option<Node>) -> Self {
        Self { reason, holder }
    }

    /// The rule that made the call lose.
    pub fn reason(&self) -> SkipReason {
        self.reason
    }

    /// The node that won last. `None` if there is none, or if this node is shutting down.
    pub fn holder(&self) -> Option<&Node> {
        self.holder.as_ref()
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let holder = self.holder().map_or("another node", Node::name);
        match self.reason {
            SkipReason::Running => write!(f, "{holder} was running the job"),
            SkipReason::TermOpen => write!(f, "{holder} holds the term"),
            SkipReason::NotDue if self.holder.is_none() => f.write_str("the job is not due yet"),
            SkipReason::NotDue => write!(f, "{holder} ran the job in this period"),
            SkipReason::Waiting => f.write_str("its tick waits for another job"),
            SkipReason::OtherTimer => write!(f, "the timer of {holder} runs the job"),
            SkipReason::ShuttingDown => f.write_str("this node is shutting down"),
            SkipReason::Paused => f.write_str("the job is paused"),
        }
    }
}

/// What a body or a scheduled function may give. An `Err` is a failure, and anything else a success.
///
/// ```
/// use elect_runtime::Output;
///
/// assert_eq!("x".parse::<u8>().error_text().as_deref(), Some("invalid digit found in string"));
/// assert_eq!(Some(7).error_text(), None);
/// ```
#[diagnostic::on_unimplemented(
    message = "elect cannot tell whether `{Self}` is a success",
    note = "give `()`, `Some(value)`, or a `Result` whose error implements `Display`"
)]
pub trait Output {
    /// Whether the type has a way to show a failure.
    const CAN_FAIL: bool = false;

    /// The text of a failure, or `None` for a success.
    fn error_text(&self) -> Option<String> {
        None
    }
}

impl<T, E: fmt::Display> Output for Result<T, E> {
    const CAN_FAIL: bool = true;

    fn error_text(&self) -> Option<String> {
        self.as_ref().err().map(|error| format!("{error:#}"))
    }
}

impl<T> Output for Option<T> {}
impl<T> Output for Vec<T> {}

macro_rules! always_a_success {
    ($($type:ty),+) => { $(impl Output for $type {})+ };
}
always_a_success!((), bool, i32, i64, u32, u64, usize, f64, String, &str, Duration);

/// A body such as `async { loop { .. } }` gives `!`, which stable Rust can name only in this way.
impl Output for <fn() -> ! as Function>::Returns {}

#[doc(hidden)]
pub trait Function {
    type Returns;
}

impl<T> Function for fn() -> T {
    type Returns = T;
}
