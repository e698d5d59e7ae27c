//! The rules that every [`Store`] must keep, as a suite that anyone can run.

mod swaps;
mod times;
mod trial;

use std::fmt;
use std::sync::Arc;

use self::trial::Trial;
use crate::store::Store;

/// Tries every rule of the [`Store`] trait on `store`, in a few seconds.
///
/// It writes about a thousand records, under a random prefix that starts with `elect:`, and makes
/// them expire before it returns. Use a multi-thread runtime, so that swaps really race.
///
/// ```
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// # let my_store = elect_runtime::MemoryStore::new();
/// elect_runtime::testing::conformance(my_store).await.unwrap();
/// # }
/// ```
///
/// # Errors
///
/// The first rule that the store breaks. A request that fails breaks the rule that made it.
pub async fn conformance(store: impl Store) -> Result<(), BrokenRule> {
    let store = Arc::new(store);
    macro_rules! rules {
        ($($test:path => $rule:literal,)+) => {$(
            let trial = Arc::new(Trial::new(store.clone()));
            let verdict = Box::pin($test(&trial)).await;
            let cleared = trial.clear().await;
            verdict.and(cleared).map_err(|evidence| BrokenRule { rule: $rule, evidence })?;
        )+};
    }
    rules! {
        times::clock => "the clock counts microseconds since the Unix epoch",
        swaps::round_trip => "a load gives what a swap wrote",
        swaps::version => "a swap needs the expected version",
        times::deadline => "a swap past its deadline writes nothing",
        swaps::race => "of swaps that race, one wins",
        swaps::partial_writes => "a swap keeps the fields that it does not set",
        times::expiry => "a record that has expired counts as missing",
        times::changed_expiry => "a swap keeps or replaces the expiry, as it is told",
        swaps::fresh_versions => "a record never has the same version twice",
        swaps::text => "names and values are any text",
        swaps::prefixes => "a list has exactly the names that start with its prefix",
        swaps::paging => "the pages of a list leave nothing out",
    }
    Ok(())
}

/// Why a store failed [`conformance`].
///
/// ```
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// # let my_store = elect_runtime::MemoryStore::new();
/// if let Err(broken) = elect_runtime::testing::conformance(my_store).await {
///     eprintln!("still to do: {}", broken.rule());
/// }
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct BrokenRule {
    rule: &'static str,
    evidence: String,
}

impl BrokenRule {
    /// The rule, in a few words. `Display` adds what the store did.
    pub fn rule(&self) -> &str {
        self.rule
    }
}

impl fmt::Display for BrokenRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the store breaks the rule that {}: {}", self.rule, self.evidence)
    }
}

impl std::error::Error for BrokenRule {}
