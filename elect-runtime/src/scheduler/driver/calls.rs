//! Starts an entry's call, and takes in what that has shown.

use std::sync::Arc;

use elect_grammar::DEFAULT_TTL;
use tokio::time::Instant;

use super::{Driver, Feedback, JOBS, function_of};
use crate::call::pass::{EntryCall, Fate, Pass, Passed};
use crate::error::Error;
use crate::job::Job;
use crate::record::bell::tone;
use crate::record::time::{Micros, micros};
use crate::scheduler::cohort::hash;
use crate::scheduler::entry::Called;
use crate::scheduler::faults::REPEAT;
use crate::scheduler::marks;
use crate::scheduler::queue::Id;
use crate::scheduler::watch::Complaint;
use crate::telemetry;

impl Driver {
    /// `None` if the group has no free slot, or no entry that is due.
    pub(super) fn start_call(&mut self, group: usize, now: Micros) -> Option<()> {
        let (slot, line) = self.groups[group].free_slot()?;
        let (id, entry) = self.timetable.begin_call(group, line, now)?;
        let watch = &self.functions[function_of(id, self.lists.len())];
        watch.call_began(id, entry, &mut self.faults, now);
        let (function, name, known) = (entry.function.clone(), watch.name, entry.jobs.clone());
        let (events, slot) = (self.events.clone(), Arc::new(slot));
        let on_job = Box::new(move |job: Option<&Job>| {
            if job.is_none_or(|job| known.iter().all(|(key, _)| **key != *job.key())) {
                for key in job.into_iter().flat_map(Job::awaited_keys) {
                    _ = events.send(Feedback::Awaits(id, tone(key)));
                }
                let job = job.map(|job| (job.key().into(), hash((id.rank, name, job.identity()))));
                _ = events.send(Feedback::NewJob(id, job));
            }
        });
        self.groups[group].began(id, slot.clone(), now);
        let call = EntryCall { slot, on_job, has_failed: entry.has_failed(), function: name };
        let pass = Pass::make(Some(self.engine.clone()), Some(call), move || function());
        self.spawn_for_event(async move {
            let mut passed = pass.await;
            if id.group != JOBS && marks::invalid_job(&passed).await.is_err() {
                passed.wake = Some((Instant::now() + DEFAULT_TTL).into());
            }
            Feedback::CallEnded(id, passed)
        });
        Some(())
    }

    pub(super) fn call_ended(&mut self, id: Id, passed: &Passed) -> Result<(), Error> {
        self.groups[id.group].calls.remove(&id).inspect(|(_, slot)| slot.free());
        let (moment, watch) = (Instant::now(), &self.functions[function_of(id, self.lists.len())]);
        let (now, reports) = (self.clock.time(moment), &passed.reports);
        let shared = self.timetable.shared_key(id).map(|key| watch.shares(key));
        let invalid = passed.invalid().map(|(_, error)| error).or(shared.as_ref());
        invalid.filter(|_| id.group == JOBS).map_or(Ok(()), |error| Err(error.clone()))?;
        if let Some(error) = &passed.error
            && self.timetable.entry(id).is_some_and(|it| !it.has_failed())
        {
            telemetry::function_failed(watch.name, error);
        }
        self.seat.met_ttl(reports.iter().filter_map(|it| it.ttl).min());
        let wake = passed.wake.map(|wake| self.clock.wake_time(wake, moment));
        // Only another call shows that a key is shared no more.
        let wake = wake.into_iter().chain(shared.as_ref().map(|_| now + REPEAT)).min();
        let called = Called {
            wake,
            // With a tick in each second, a second's leeway would lose every other one.
            leeway: passed
                .leeway
                .filter(|_| shared.is_none())
                .map(|it| micros(it).min(wake.map_or(0, |at| (at - now) / 4))),
            has_won: reports.iter().any(|it| matches!(it.fate, Fate::Succeeded | Fate::Ran)),
            has_failed: passed.error.is_some() || passed.invalid().is_some(),
            is_undecided: passed.error.is_some()
                || reports.is_empty()
                || reports.iter().any(|it| it.fate == Fate::Undecided),
        };
        self.timetable.call_ended(id, called, |key| {
            !passed.is_partial && reports.iter().all(|it| it.key != key)
        });

        let complaint = match (
            self.timetable.entry(id),
            marks::unmarkable(passed).or(shared.as_ref()),
            &passed.error,
        ) {
            (Some(_), Some(error), _) => Some(Complaint::Invalid(error.to_string())),
            (Some(entry), None, error) if !entry.has_reached_a_job => Some(match error {
                Some(error) => Complaint::Failed(self.engine.error_to_store(error)),
                None => Complaint::LeftOut {
                    are_all_called: id.group == JOBS
                        || self.timetable.groups[id.group].unknown == 0,
                },
            }),
            _ => None,
        };
        watch.complain(id, complaint, &mut self.faults, now);
        Ok(())
    }
}
