//! Everything that the library says: events, the span of a run, and metrics.

#[cfg(feature = "metrics")]
mod metrics;

use std::fmt;
use std::io::Write;
use std::time::Duration;

use tracing::Level;

use crate::rules::protocol::{Kind, Win};
use crate::{Ending, Error, Node, Skip};

const TARGET: &str = "elect";

/// Emits an event that must not go unseen: to `tracing`, or else to `log`, or else to stderr.
macro_rules! insist {
    ($level:ident, $log_level:ident, $line:expr $(, $($fields:tt)+)?) => {
        if tracing::event_enabled!(target: TARGET, Level::$level) {
            tracing::event!(target: TARGET, Level::$level, $($($fields)+,)? "{}", $line);
        } else if log::log_enabled!(target: TARGET, log::Level::$log_level) {
            log::log!(target: TARGET, log::Level::$log_level, "{}", $line);
        } else {
            // `eprintln!` would panic on a closed pipe, and write the line in pieces.
            _ = std::io::stderr().write_all(format!("elect: {}\n", $line).as_bytes());
        }
    };
}

pub(crate) fn failure(key: &str, error: &Error) {
    match error {
        // These name the key, or say why it cannot be shown.
        Error::LeaseLost { .. } | Error::TimedOut { .. } | Error::Shutdown { .. } => {
            insist!(ERROR, Error, error, key);
        }
        _ => insist!(
            ERROR,
            Error,
            format_args!("`{:.200}` did not run: {error}", key.escape_debug().to_string()),
            key
        ),
    }
}

pub(crate) fn warning(line: fmt::Arguments<'_>) {
    insist!(WARN, Warn, line);
}

/// The call that a report is about.
pub(crate) struct Subject<'a> {
    pub key: &'a str,
    /// The key's template, which keeps the number of metrics bounded.
    #[cfg_attr(not(feature = "metrics"), expect(dead_code))]
    pub label: &'static str,
    pub node: &'a Node,
}

impl Subject<'_> {
    pub fn won(&self, win: &Win, took: Duration) {
        let reason = if win.kind == Kind::Heir { "took_over" } else { "elected" };
        tracing::info!(target: TARGET, key = self.key, node = self.node.name(), fence = win.fence, reason, "won");
        self.count_election("won", took);
    }

    pub fn skipped(&self, skip: &Skip, took: Duration) {
        let (reason, holder) = (skip.reason().label(), skip.holder().map(Node::name));
        tracing::debug!(target: TARGET, key = self.key, node = self.node.name(), reason, holder, "skipped");
        self.count_election("skipped", took);
    }

    /// The error itself goes through [`failure`].
    pub fn undecided(&self, took: Duration) {
        self.count_election("error", took);
    }

    pub fn standing_by(&self, fence: u64, skip: &Skip) {
        let (reason, holder) = (skip.reason().label(), skip.holder().map(Node::name));
        tracing::debug!(target: TARGET, key = self.key, node = self.node.name(), fence, reason, holder, "standing by");
    }

    pub fn run_span(&self, fence: u64) -> tracing::Span {
        tracing::info_span!(target: TARGET, "run", key = self.key, node = self.node.name(), fence)
    }

    pub fn renewal_failed(&self, fence: u64, reason: &str) {
        tracing::warn!(target: TARGET, key = self.key, node = self.node.name(), fence, reason, "renewal failed");
    }

    pub fn lease_lost(&self, fence: u64, reason: &str) {
        let (key, node) = (self.key, self.node.name());
        insist!(WARN, Warn, format_args!("`{key}` lost its lease: {reason}"), key, node, fence);
    }

    pub fn cleanup_failed(&self, task: &str, reason: &str) {
        let (key, node) = (self.key, self.node.name());
        insist!(WARN, Warn, format_args!("`{key}` could not {task}: {reason}"), key, node);
    }

    pub fn ended(&self, fence: u64, ending: Ending, took: Duration) {
        let (key, node, reason) = (self.key, self.node.name(), ending.label());
        if ending == Ending::Finished {
            tracing::info!(target: TARGET, key, node, fence, reason, ?took, "run ended");
        } else {
            tracing::warn!(target: TARGET, key, node, fence, reason, ?took, "run ended");
        }
        #[cfg(feature = "metrics")]
        metrics::run(self.label, ending, took);
    }

    #[cfg_attr(not(feature = "metrics"), expect(unused_variables, clippy::unused_self))]
    fn count_election(&self, outcome: &'static str, took: Duration) {
        #[cfg(feature = "metrics")]
        metrics::election(self.label, outcome, took);
    }
}
