//! Everything that the library says: events, the span of a run, and metrics.

mod deferred;
pub(crate) mod metrics;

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

pub(crate) fn list_failed(list: &str, reason: &str) {
    let line = format_args!(
        "the list `{list}` could not be read, so its last items stay until it can: {}",
        reason.escape_debug()
    );
    insist!(ERROR, Error, line, list);
}

pub(crate) fn function_failed(function: &str, reason: &str) {
    let line = format_args!(
        "`{function}` failed outside its job, and is called again: {}",
        reason.escape_debug()
    );
    insist!(ERROR, Error, line, function);
}

pub(crate) fn list_recovered(list: &str) {
    tracing::info!(target: TARGET, list, "the list can be read again");
}

pub(crate) fn ring_failed(key: &str, count: usize, reason: &str) {
    let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
    let line = format_args!(
        "the change to `{key}`{others} is stored, but schedulers were not told, and may not see it \
         until the job is next due: {reason}"
    );
    insist!(WARN, Warn, line, key);
}

pub(crate) fn bell_unreadable(reason: &str) {
    let line = format_args!(
        "the scheduler cannot look for orders, and may be late to see them until it can: {reason}"
    );
    insist!(WARN, Warn, line);
}

pub(crate) fn retired(key: &str) {
    tracing::info!(target: TARGET, key, "retired");
}

pub(crate) fn retiring_failed(key: &str, reason: &str) {
    tracing::warn!(target: TARGET, key, reason, "could not be marked as retired");
}

/// The call that an event is about.
pub(crate) struct Subject<'a> {
    pub key: &'a str,
    /// The key's template, which keeps the number of metrics bounded.
    pub label: &'static str,
    pub node: &'a Node,
}

impl Subject<'_> {
    /// Says something of the job that must not go unseen. `rest` follows the key in the sentence.
    pub fn warn(&self, rest: fmt::Arguments<'_>) {
        let (key, node) = (self.key, self.node.name());
        insist!(WARN, Warn, format_args!("`{key}` {rest}"), key, node);
    }

    pub fn won(&self, win: &Win, took: Duration) {
        let reason = if win.reason == Reason::Takeover { "took_over" } else { "elected" };
        let attempt = Some(win.attempt()).filter(|attempt| *attempt > 1);
        tracing::info!(target: TARGET, key = self.key, node = self.node.name(), fence = win.fence, reason, tick = win.tick.map(date), attempt, "won");
        metrics::election(self.label, "won", took);
    }

    pub fn skipped(&self, skip: &Skip, took: Duration) {
        tracing::debug!(target: TARGET, key = self.key, node = self.node.name(), reason = word(skip), holder = skip.holder().map(Node::name), "skipped");
        metrics::election(self.label, "skipped", took);
    }

    pub fn standing_by(&self, fence: u64, skip: &Skip) {
        tracing::debug!(target: TARGET, key = self.key, node = self.node.name(), fence, reason = word(skip), holder = skip.holder().map(Node::name), "standing by");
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

    pub fn dropped(&self, ticks: &Stretch) {
        let (key, node, tick, count) = (self.key, self.node.name(), date(ticks.first), ticks.count);
        let line = format_args!("`{key}` dropped {count} tick(s), from {tick}: {}", ticks.reason);
        insist!(WARN, Warn, line, key, node, tick, count);
        metrics::dropped(self.label, count);
    }

    pub fn schedule_changed(&self, from: &str, to: &str, due: Option<Micros>) {
        let (key, node, next) = (self.key, self.node.name(), due.map(date));
        tracing::info!(target: TARGET, key, node, from, to, next, "schedule changed");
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
        let (key, node, reason) = (self.key, self.node.name(), ending.to_string());
        let error = Some(text).filter(|text| !text.is_empty());
        if ending == Ending::Finished {
            tracing::info!(target: TARGET, key, node, fence, reason, ?took, "run ended");
        } else if is_unseen && !tracing::event_enabled!(target: TARGET, Level::WARN) {
            let colon = if error.is_some() { ": " } else { "" };
            insist!(WARN, Warn, format_args!("run ended: `{key}` {reason}{colon}{text}"));
        } else {
            tracing::warn!(target: TARGET, key, node, fence, reason, ?took, error, "run ended");
        }
        metrics::run(self.label, ending, took);
    }
}

/// Such as `term_open`.
fn word(skip: &Skip) -> Option<String> {
    serde_json::from_value(serde_json::to_value(skip.reason()).ok()?).ok()
}
