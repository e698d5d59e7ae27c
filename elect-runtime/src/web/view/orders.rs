//! The forms that give orders.

use maud::{Markup, html};

use super::PageSettings;
use super::icons::Icon;
use crate::record::Record;
use crate::record::time::Micros;
use crate::rules::orders;
use crate::web::address::Address;
use crate::{JobState, Status};

/// `content` has the form's other fields, and its button.
pub(super) fn form(settings: &PageSettings, job: &Status, order: &str, content: &Markup) -> Markup {
    html! {
        form method="post" action=(settings.link(Address::Job(job.key()))) {
            input type="hidden" name="order" value=(order);
            (content)
        }
    }
}

/// Tries an order's own rule on a copy of the record, so that no button is shown that cannot work.
pub(super) fn would_change<T>(
    job: &Status,
    rule: impl FnOnce(&mut Record, Micros) -> Result<T, String>,
) -> bool {
    let mut record = job.outlook.record.clone();
    rule(&mut record, job.outlook.now).is_ok() && record != job.outlook.record
}

/// The orders that make sense for the job as it is.
pub(super) fn buttons(settings: &PageSettings, job: &Status) -> Markup {
    let button = |order, icon: Icon, label, hint| {
        form(settings, job, order, &html! { button title=(hint) { (icon) (label) } })
    };
    let ask_first = |order| settings.link(Address::Confirm { key: job.key(), order });
    let has_fault_to_dismiss = would_change(job, |record, now| {
        orders::dismiss(record, now);
        Ok(())
    });
    let is_called = !job.is_retired() && job.outlook.record.invalid.is_none();
    html! {
        @if job.is_paused() {
            (button("resume", Icon::PLAY, "Resume", "Let the job run again"))
        } @else {
            (button("pause", Icon::PAUSE, "Pause", "Stop the job on every node, until it is resumed"))
        }
        @if is_called && !job.is_triggered() {
            a.button href=(ask_first("trigger")) { (Icon::FORWARD) "Trigger…" }
        }
        @if has_fault_to_dismiss {
            (button("dismiss", Icon::CHECK, "Dismiss", "Accept the faults so far"))
        }
        span.gap {}
        @if job.state() == JobState::Running { a.button.risky href=(ask_first("release")) { "Release…" } }
        @if would_change(job, |record, now| orders::forget(record, true, now)) {
            a.button.risky href=(ask_first("forget")) { "Forget…" }
        }
    }
}
