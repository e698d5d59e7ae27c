use crate::record::node::Node;
use crate::record::skip::Skip;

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
    #[must_use]
    pub fn holder(&self) -> Option<&Node> {
        self.holder.as_ref()
    }
}
