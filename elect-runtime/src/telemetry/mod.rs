//! Everything that the library says: events, the span of a run, and metrics.

mod deferred;
#[cfg(feature = "metrics")]
mod metrics;

use std::fmt;
use std::io::Write;
use std::time::Duration;

use tracing::Level;

pub(crate) use self::deferred::emit;
use crate::error::Error;
use crate::outcome::Skip;
use crate::record::missed::Stretch;
use crate::record::node::Node;
use crate::record::time::{Micros, date};
use crate::record::win::Ending;
use crate::record::win::{Reason, Win};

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

// After the macro, which it uses.
pub(crate) mod scheduler;

pub(crate) fn failure(key: &str, error: &Error) {
    match error {
        // These name the key.
        Error::LeaseLost { .. }
        | Error::TimedOut { .. }
        | Error::Shutdown { .. }
        | Error::HandedOver { .. }
        | Error::Panicked { .. } => {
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

pub(crate) fn always_shares_schedule(key: &str) {
    let line = format_args!(
        "`{key}` has `always`, and its `schedule` calls other keys too. While it runs, this node \
         does not call them again: give each `always` key a `schedule` of its own"
    );
    insist!(WARN, Warn, line, key);
}

pub(crate) fn warning(line: fmt::Arguments<'_>) {
    let line = line.to_string();
    emit(move || insist!(WARN, Warn, line));
}

/// For the thread that renews leases. Its events must go through [`emit`] or [`warning`].
pub(crate) fn never_block_this_thread() {
    deferred::begin(|lost| {
        warning(format_args!("{lost} event(s) were lost while the log was blocked"));
    });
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
        let reason = if win.reason == Reason::Takeover { "took_over" } else { "elected" };
        let tick = || win.tick.map(date);
        let attempt = Some(win.attempt()).filter(|attempt| *attempt > 1);
        tracing::info!(target: TARGET, key = self.key, node = self.node.name(), fence = win.fence, reason, tick = tick(), attempt, "won");
        self.count_election("won", took);
    }

    /// How long after it was due a scheduler has started a run.
    #[cfg_attr(not(feature = "metrics"), expect(unused_variables, clippy::unused_self))]
    pub fn started_late(&self, by: Duration) {
        #[cfg(feature = "metrics")]
        metrics::start_lateness(self.label, by);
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

    pub fn success_not_stored(&self, reason: &str) {
        let (key, node) = (self.key, self.node.name());
        let line = format_args!(
            "`{key}` succeeded, but may run again, as the store has not heard of that yet: {reason}"
        );
        insist!(WARN, Warn, line, key, node);
    }

    pub fn dropped(&self, ticks: &Stretch) {
        let (key, node, tick, count) = (self.key, self.node.name(), date(ticks.first), ticks.count);
        let line = format_args!("`{key}` dropped {count} tick(s), from {tick}: {}", ticks.reason);
        insist!(WARN, Warn, line, key, node, tick, count);
        #[cfg(feature = "metrics")]
        metrics::dropped(self.label, count);
    }

    pub fn schedule_changed(&self, from: &str, to: &str, due: Option<Micros>) {
        let (key, node, next) = (self.key, self.node.name(), due.map(date));
        tracing::info!(target: TARGET, key, node, from, to, next, "schedule changed");
    }

    pub fn schedules_conflict(&self, theirs: &str, ours: &str) {
        let (key, node) = (self.key, self.node.name());
        let line = format_args!(
            "`{key}` has `{ours}` on this node and `{theirs}` on another, so it may run on both \
             schedules: unless a deploy is under way, give every node the same one"
        );
        insist!(WARN, Warn, line, key, node);
    }

    pub fn success_is_inherited(&self) {
        let (key, node) = (self.key, self.node.name());
        let line = format_args!(
            "`{key}` has `once`, but succeeded before it had that option, so it will never run: \
             use a new key"
        );
        insist!(WARN, Warn, line, key, node);
    }

    pub fn timers_are_staggered(&self) {
        let (key, node) = (self.key, self.node.name());
        let line = format_args!(
            "`{key}` ran on another node at a time when this one made no call, so the nodes' timers are \
             not aligned and each node runs the job: add `once_per` or `cron`"
        );
        insist!(WARN, Warn, line, key, node);
    }

    pub fn clock_stepped_back(&self, step: Duration) {
        let (key, node) = (self.key, self.node.name());
        let line = format_args!(
            "the record of `{key}` is from {step:.0?} in the future, so the store's clock has stepped \
             back: the job may be skipped until that clock catches up, or until `elect forget` starts it afresh"
        );
        insist!(WARN, Warn, line, key, node);
    }

    /// `is_unseen` says that no caller will look at a failure, so that it must not go unlogged.
    pub fn ended(&self, fence: u64, ending: Ending, text: &str, took: Duration, is_unseen: bool) {
        let (key, node, reason) = (self.key, self.node.name(), ending.label());
        let error = Some(text).filter(|text| !text.is_empty());
        if ending == Ending::Finished {
            tracing::info!(target: TARGET, key, node, fence, reason, ?took, "run ended");
        } else if is_unseen && !tracing::event_enabled!(target: TARGET, Level::WARN) {
            let colon = if error.is_some() { ": " } else { "" };
            insist!(WARN, Warn, format_args!("run ended: `{key}` {reason}{colon}{text}"));
        } else {
            tracing::warn!(target: TARGET, key, node, fence, reason, ?took, error, "run ended");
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
