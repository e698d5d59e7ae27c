//! The question before an order that deletes or repeats work.

use std::time::SystemTime;

use maud::{Markup, html};

use super::icons::Tone;
use super::text::{ago, at, key_beside_name, name, plain};
use super::{PageSettings, View, back, orders};
use crate::record::time::{date, system_time};
use crate::rules::orders::{forget as try_forget, trigger_tick};
use crate::web::address::Address;
use crate::{Ending, Health, MissReason, Status};

/// What an answer must bring back. It changes with each run, pause and forget.
pub(in crate::web) fn stamp(job: &Status) -> String {
    let record = &job.outlook.record;
    format!("{}-{}", record.fence, record.orders.paused.unwrap_or(0))
}

/// `None` if the order needs no question. Fails with the reason if it would be refused anyway.
pub(in crate::web) fn before(
    settings: &PageSettings,
    job: &Status,
    order: &str,
    typed_tick: &str,
) -> Result<Option<View>, String> {
    let (title, label, question) = match order {
        _ if !settings.allows_orders => return Ok(None),
        "release" => ("Release this run?", "Release the run", Some(release(job)?)),
        "forget" => ("Forget this job?", "Forget the job", Some(forget(settings, job)?)),
        "trigger" => ("Run this job now?", "Run the job", Some(trigger(job))),
        "trigger-tick" => ("Run this tick again?", "Run the tick", rerun(job, typed_tick)?),
        _ => return Ok(None),
    };
    let Some(question) = question else { return Ok(None) };
    let way_back = settings.link(Address::Job(job.key()));
    let content = html! {
        h1 { (title) }
        p.key { (name(job)) }
        (key_beside_name(job))
        (question)
        input type="hidden" name="seen" value=(stamp(job));
        // The second of two quick taps may land on the button, but cannot tick the box as well.
        label.check { input type="checkbox" name="sure" required; "I mean it." }
        div.orders { a.button href=(way_back) { "Cancel" } button.danger { (label) } }
    };
    let body = html! {
        (back(&way_back, "Back to the job"))
        div.card.question { (orders::form(settings, job, order, &content)) }
    };
    Ok(Some(View::new(title, Tone::QUIET, body)))
}

fn release(job: &Status) -> Result<Markup, String> {
    let run = job.runs().first().filter(|run| run.ending().is_none());
    let run = run.ok_or("The run has ended, so there is nothing to release.")?;
    Ok(html! {
        p { "It started " (ago(job, run.started())) " on " b { (plain(run.node().name())) }
            ", which cancels it at its next renewal. No other node starts before that, or before its lease runs out." }
        p { "The job then runs again when it is due. To keep it stopped, pause it first." }
    })
}

fn forget(settings: &PageSettings, job: &Status) -> Result<Markup, String> {
    try_forget(&mut job.outlook.record.clone(), true, job.outlook.now)?;
    let force = |required: bool, label: &str| {
        html! { label.check { input type="checkbox" name="force" required[required]; (label) } }
    };
    Ok(html! {
        p { "This drops its schedule, its history, its missed ticks and its orders, a pause included. It cannot be undone." }
        p { "If a node still calls the job, it starts afresh, and owes no tick from before." }
        @if job.schedule() == Some("once") {
            (force(true, "I know that this job is to run once, and that its next call will run it again."))
        } @else if job.health(settings.grace) == Health::Ahead || job.lease_left().is_some() {
            (force(false, "Override a lease from the future. I know that no run is in progress."))
        }
    })
}

fn trigger(job: &Status) -> Markup {
    let owed = job.next_tick().filter(|tick| *tick <= job.as_of());
    let latest = job.calendar().and_then(|it| it.latest(job.outlook.now)).map(system_time);
    html! {
        @if let Some(tick) = owed.or(latest) {
            (what_runs(job, tick))
        } @else if let Some(run) = job.last_success() {
            p { "This adds a run. The last success was " (ago(job, run.started())) "." }
        } @else {
            p { "This adds a run. None has succeeded yet." }
        }
        @if !job.missed().is_empty() { p { "To make up a missed tick, go back, and rerun that tick." } }
    }
}

/// A tick that is known to be missed repeats no work, and so needs no question.
fn rerun(job: &Status, typed: &str) -> Result<Option<Markup>, String> {
    let tick = job.calendar().ok_or("Only a `cron` job has ticks.")?.parse_time(typed)?;
    let record = &job.outlook.record;
    trigger_tick(&mut record.clone(), tick, job.outlook.now)?;
    let is_missed =
        record.missed.0.iter().any(|it| it.contains(tick) && it.reason != MissReason::Unrecorded);
    Ok((!is_missed).then(|| {
        html! { input type="hidden" name="tick" value=(date(tick)); (what_runs(job, system_time(tick))) }
    }))
}

fn what_runs(job: &Status, tick: SystemTime) -> Markup {
    let mut runs = job.runs().iter().chain(job.last_success());
    let success = runs.find(|it| it.tick() == Some(tick) && it.ending() == Some(Ending::Finished));
    html! {
        p { "This runs the tick " b { (at(job, tick)) } ". " @match success {
            Some(run) => { b { "It has already succeeded" } ", " (ago(job, run.started())) ", so its work is done again." }
            None => "The last runs show no success for it, but any work that was done for it is done again.",
        } }
    }
}
