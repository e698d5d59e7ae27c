//! Logs what an election has changed in a record, or has found wrong with it.

use tokio::time::Instant;

use super::call::Call;
use super::memory::Warning;
use super::reading::Reading;
use super::shared::Engine;
use crate::record::kind;
use crate::record::time::micros;
use crate::rules::claim::Event;
use crate::rules::warnings;

pub(super) fn of_event(engine: &Engine, call: &Call, event: &Event) {
    match event {
        Event::Dropped(ticks) => call.subject().dropped(ticks),
        Event::ScheduleChanged { from, to, due, is_conflict: false } => {
            call.subject().schedule_changed(from, to, *due);
        }
        Event::ScheduleChanged { from, to, .. } => {
            if may_warn(engine, call, Warning::Conflict) {
                call.subject().schedules_conflict(from, to);
            }
        }
    }
}

pub(super) fn of_record(engine: &Engine, call: &Call, Reading { record, now, .. }: &Reading) {
    if let Some(step) = warnings::ahead_by(record, Some(micros(call.options.ttl)), *now)
        && may_warn(engine, call, Warning::Clock)
    {
        call.subject().clock_stepped_back(step);
    }
    if kind::waits_for_success(&call.options)
        && warnings::success_is_inherited(record)
        && may_warn(engine, call, Warning::Inherited)
    {
        call.subject().success_is_inherited();
    }
}

fn may_warn(engine: &Engine, call: &Call, warning: Warning) -> bool {
    engine.memory().may_warn(call, warning, Instant::now())
}
