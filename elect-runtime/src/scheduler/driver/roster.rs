//! Renews the scheduler's seat, and takes in the roster and the rings that come with the answer.

use super::{Driver, Feedback, JOBS};
use crate::client::request::Reading;
use crate::error::StoreError;
use crate::record::time::Micros;
use crate::scheduler::entry::Urge;
use crate::scheduler::seat::Renewed;
use crate::telemetry;

impl Driver {
    pub(super) fn renew_seat(&mut self, now: Micros) {
        let (period, mut lists) = (self.seat.period(), Vec::new());
        for (number, group) in self.groups.iter_mut().enumerate() {
            let roll = &mut self.timetable.groups[number];
            // A call that hangs before its job must not keep an old digest in force.
            if roll.unknown <= group.calls.len()
                && roll.cohort.settle(now + self.refresh + 2 * period)
            {
                roll.cohort.meet(&self.seat.roster);
                self.timetable.cast_roles(number);
            }
            lists.push(group.share(&mut self.timetable, number, period, now));
        }
        lists.retain(|list| list.entries > 0);
        let (engine, renew) =
            (self.engine.clone(), self.seat.begin_renewal(&self.engine.settings.node, lists, now));
        self.spawn_for_event(async move {
            let _turn = engine.bell_turn.lock().await;
            Feedback::Renewed(engine.change_bell(renew).await)
        });
    }

    pub(super) fn seat_renewed(&mut self, answer: Result<(Renewed, Reading), StoreError>) {
        let is_time_to_visit = match answer {
            Ok((renewed, reading)) => {
                let has_stepped_back = self
                    .clock
                    .correct(reading.arrived, &(reading.now..=reading.latest(reading.arrived)));
                if has_stepped_back || renewed.tones.is_none() {
                    self.timetable.read_all_again();
                }
                for tone in renewed.tones.iter().flatten() {
                    self.timetable.hear(*tone, Urge::Order);
                    self.faults.hear(*tone);
                }
                self.seat.renewed(&renewed, self.clock.time(reading.decided))
            }
            Err(error) => {
                if self.seat.failed() {
                    telemetry::bell_unreadable(&error.reason);
                }
                true
            }
        };
        for group in 0..self.groups.len() {
            if self.timetable.groups[group].cohort.meet(&self.seat.roster) {
                self.timetable.cast_roles(group);
            }
        }
        if is_time_to_visit {
            self.timetable.visit_next();
        }
        self.not_retired.drain(..).for_each(|key| self.timetable.note_if_unused(key, JOBS));
    }
}
