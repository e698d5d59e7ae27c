//! What a call that has lost is told: why, and when to come back.

use elect_grammar::Due;
use tokio::time::Instant;

use super::{Campaign, Election};
use crate::call::ComeBack;
use crate::call::memory::Warning;
use crate::client::request::Reading;
use crate::outcome::{Skip, SkipReason};
use crate::record::time::{Micros, micros};

impl Campaign<'_> {
    /// `told` is the record that the call lost on, and when another call could fare better.
    pub(super) fn lose(&self, skip: Skip, told: Option<(&Reading, Option<Micros>)>) -> Election {
        let options = &self.call.options;
        if skip.reason() == SkipReason::OtherTimer
            && self.engine.memory().may_warn(self.call.label, Warning::Timers)
        {
            self.call.subject().warn(format_args!(
                "skips from now on while {skip}. If one clock calls the nodes in turn, add `every_call`"
            ));
        }
        let poll = Some((Instant::now() + options.ttl).into());
        let try_at = told.and_then(|(reading, time)| Some(reading.wake(time?)));
        // The election does not say when a job that is running or paused may next fall due.
        let next_tick = || {
            let (reading, _) = told.filter(|_| self.call.caller.comes_back())?;
            Some(reading.wake(match &options.due {
                Due::OncePer(period) => reading.now + micros(*period),
                _ => options.calendar()?.next(reading.now)?,
            }))
        };
        let (due, look) = match skip.reason() {
            SkipReason::Paused => (next_tick(), None),
            SkipReason::Waiting => (
                next_tick(),
                poll.filter(|_| self.looked_up.as_ref().is_some_and(|it| !it.will_ring)),
            ),
            SkipReason::Running => (next_tick(), try_at.or(poll)),
            _ => (try_at, poll.filter(|_| try_at.is_none())),
        };
        Election::Lost { skip, come_back: ComeBack { due, look }, has_waited: self.has_waited }
    }
}
