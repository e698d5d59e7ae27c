//! How a run ends, by its node's own clock: what cuts it short, which ending counts,
//! and what the caller is told.

use std::time::Duration;

use elect_grammar::Options;
use tokio::time::Instant;

use super::lease::Lease;
use crate::error::Error;
use crate::record::time::{Micros, YEAR, micros};
use crate::record::win::Ending;
use crate::secrets::Secrets;

const MAX_ERROR_BYTES: usize = 500;

/// The course of one run. The first ending counts, so a body that returns because it was cancelled
/// has not finished.
#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(crate) struct Course {
    pub lease: Lease,
    outlives_lease: bool,
    pub times_out: Option<Instant>,
    revoked: bool,
    /// The wait until the work is owed again.
    handover: Option<Micros>,
    pub gave_up: bool,
    /// An `always` body is meant to return when it is told to stop.
    is_endless: bool,
    pub was_told_to_stop: bool,
    pub is_complete: bool,
    pub body_has_stopped: bool,
    ending: Option<Ending>,
}

impl Course {
    pub fn new(options: &Options, lease: Lease, now: Instant) -> Self {
        Self {
            lease,
            outlives_lease: options.finish_on_lease_lost,
            times_out: options.timeout.map(|limit| now + limit),
            revoked: false,
            handover: None,
            gave_up: false,
            is_endless: options.is_always(),
            was_told_to_stop: false,
            is_complete: false,
            body_has_stopped: false,
            ending: None,
        }
    }

    /// The ending, once there is one. It goes by the clock and trusts no timer, because after a
    /// pause of the process the body may be woken first.
    pub fn ending(&mut self, now: Instant, grace_is_over: bool) -> Option<Ending> {
        if self.ending.is_none() {
            let lease_is_lost = self.lease.time_left(now).is_none();
            self.ending = if self.revoked || (lease_is_lost && !self.outlives_lease) {
                Some(Ending::LeaseLost)
            } else if self.times_out.is_some_and(|limit| now >= limit) {
                Some(Ending::TimedOut)
            } else {
                grace_is_over.then_some(Ending::Cancelled)
            };
        }
        self.ending
    }

    /// An operator has released the run, which cancels even one that may outlive its lease.
    pub fn revoke(&mut self) {
        self.revoked = true;
        self.lease.lost = true;
    }

    pub fn hand_over(&mut self, wait: Duration) {
        if self.ending.is_none() {
            self.handover = Some(micros(wait).min(YEAR));
        }
    }

    /// The body has stopped in this way. Returns the ending that counts.
    pub fn end(&mut self, body: Ending, now: Instant, grace_is_over: bool) -> Ending {
        let may_be_half_done = self.was_told_to_stop
            && !self.is_complete
            && !self.is_endless
            && self.handover.is_none();
        let body =
            if body == Ending::Finished && may_be_half_done { Ending::Cancelled } else { body };
        let ending = self.ending(now, grace_is_over).unwrap_or(body);
        (self.ending, self.body_has_stopped) = (Some(ending), true);
        ending
    }

    /// The ending for the record, and the wait if it is a handover. A run that then panics, times out
    /// or loses its lease gets none, so that it uses up an attempt.
    pub fn recorded(&self, ending: Ending) -> (Ending, Option<Micros>) {
        match ending {
            Ending::Finished | Ending::Failed | Ending::Cancelled if self.handover.is_some() => {
                (Ending::Cancelled, self.handover)
            }
            _ => (ending, None),
        }
    }
}

/// The error that the caller gets in place of what the body returned, if any.
pub(crate) fn error(
    ending: Ending,
    handed_over: bool,
    key: &str,
    options: &Options,
) -> Option<Error> {
    let key = || key.to_owned();
    match ending {
        Ending::Finished if handed_over && options.is_once() => {
            Some(Error::HandedOver { key: key() })
        }
        Ending::Finished | Ending::Failed => None,
        Ending::Panicked => Some(Error::Panicked { key: key() }),
        Ending::TimedOut => {
            Some(Error::TimedOut { key: key(), after: options.timeout.unwrap_or(Duration::ZERO) })
        }
        Ending::Cancelled => Some(Error::Shutdown { key: key() }),
        Ending::LeaseLost | Ending::Abandoned | Ending::TakenOver => {
            Some(Error::LeaseLost { key: key() })
        }
    }
}

/// Whether the job is run again if the store does not hear of this ending, which looks like a crash.
pub(crate) fn repeats_unless_stored(recorded: Ending, options: &Options) -> bool {
    let repeats_a_crash = options.takeover || options.attempts > 1 || options.is_once();
    recorded == Ending::Finished && repeats_a_crash
}

/// An error's text as one bounded line, with its secrets masked, that is safe in a log, a store and a terminal.
pub(crate) fn error_line(text: &str) -> String {
    let mut line = String::new();
    for c in Secrets::of_this_process().mask(text).chars() {
        let before = line.len();
        if c.is_control() {
            line.extend(c.escape_debug());
        } else {
            line.push(c);
        }
        if line.len() > MAX_ERROR_BYTES {
            line.truncate(before);
            return line + "…";
        }
    }
    line
}
