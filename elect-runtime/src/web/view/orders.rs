//! The forms that give orders, and the question before an order that cannot be undone.

use maud::{Markup, html};

use super::icons::{Icon, Tone};
use super::text::{ago, plain};
use super::{PageSettings, View, back};
use crate::web::address::Address;
use crate::{Health, Status};

/// `content` has the form's other fields, and its button.
pub(super) fn form(job: &Status, order: &str, content: &Markup) -> Markup {
    html! {
        form method="post" action=(Address::Job(job.key())) {
            input type="hidden" name="order" value=(order);
            (content)
        }
    }
}

/// The orders that make sense for the job as it is.
pub(super) fn buttons(job: &Status, health: Health) -> Markup {
    let button = |order, icon: Icon, label, hint| {
        form(job, order, &html! { button title=(hint) { (icon) (label) } })
    };
    let ask_first = |order, label| {
        html! { a.button.risky href=(Address::Confirm { key: job.key(), order }) { (label) "…" } }
    };
    html! {
        @if job.is_paused() {
            (button("resume", Icon::PLAY, "Resume", "Let the job run again"))
        } @else {
            (button("pause", Icon::PAUSE, "Pause", "Stop the job on every node, until it is resumed"))
        }
        (button("trigger", Icon::FORWARD, "Trigger", "Have the next call run the job, even if it is not due"))
        @if matches!(health, Health::Failing | Health::Missed | Health::Invalid) {
            (button("dismiss", Icon::CHECK, "Dismiss", "Accept the failures and missed ticks so far"))
        }
        span.gap {}
        @if job.lease_left().is_some() { (ask_first("release", "Release")) }
        (ask_first("forget", "Forget"))
    }
}

/// `None` if there is nothing to ask, as when the run to release has ended.
pub(in crate::web) fn confirm(settings: &PageSettings, job: &Status, order: &str) -> Option<View> {
    let (title, label, question) = match order {
        _ if !settings.allows_orders => return None,
        "release" => ("Release this run?", "Release the run", release(job)?),
        "forget" => ("Forget this job?", "Forget the job", forget(settings, job)),
        _ => return None,
    };
    let content = html! {
        h1 { (title) }
        p.key { (plain(job.key())) }
        (question)
        div.orders {
            a.button href=(Address::Job(job.key())) { "Cancel" }
            button.danger { (label) }
        }
    };
    let body = html! {
        (back(Address::Job(job.key()), "Back to the job"))
        div.card.question { (form(job, order, &content)) }
    };
    Some(View::new(title, Tone::QUIET, body))
}

fn release(job: &Status) -> Option<Markup> {
    let run = job.runs().first().filter(|run| run.ending().is_none())?;
    Some(html! {
        input type="hidden" name="fence" value=(run.fence());
        p { "It started " (ago(job, run.started())) " on " b { (plain(run.node().name())) }
            ", which cancels it at its next renewal. No other node starts before that, or before its lease runs out." }
        p { "The job then runs again when it is due. To keep it stopped, pause it first." }
    })
}

fn forget(settings: &PageSettings, job: &Status) -> Markup {
    let force = |required: bool, label: &str| {
        html! { label.check { input type="checkbox" name="force" required[required]; (label) } }
    };
    html! {
        p { "This drops its schedule, its history, its missed ticks and its orders, a pause included. It cannot be undone." }
        p { "If a node still calls the job, it starts afresh, and owes no tick from before." }
        @if job.schedule() == Some("once") {
            (force(true, "I know that this job is to run once, and that its next call will run it again."))
        } @else if job.health(settings.grace) == Health::Ahead {
            (force(false, "Override a lease from the future. I know that no run is in progress."))
        }
    }
}
