//! A job's page: its health, facts and schedule, and a `cron` job's ticks.

use std::iter::successors;
use std::time::UNIX_EPOCH;

use maud::{Markup, html};

use super::icons::{Icon, look_of};
use super::text::{
    at, at_and_ago, diagnosis, key_beside_name, lasting, name, plain, schedule_in_words,
};
use super::{PageSettings, View, back, banner, orders, runs};
use crate::operator::words::{local_time, span, state};
use crate::record::time::{date, micros, system_time};
use crate::rules::orders::{MOST_RERUNS, trigger_missed, trigger_tick};
use crate::web::address::Address;
use crate::{MissedTicks, RunRecord, Status};

const NEXT_TICKS: usize = 5;

/// `typed` is a tick that was refused, to be mended in its field.
pub(in crate::web) fn page(settings: &PageSettings, job: &Status, typed: Option<&str>) -> View {
    let health = job.health(settings.grace);
    let (tone, icon) = look_of(health);
    let verdict = html! {
        h2 {
            span.word { (health) }
            @if let Some(since) = job.unwell_since(settings.grace) { " " span.muted { (lasting(job, since)) } }
        }
        p { (diagnosis(job, settings.grace)) }
    };
    let body = html! {
        (back(&settings.link(Address::Overview), "All jobs"))
        h1.key { (name(job)) }
        (key_beside_name(job))
        (banner(tone, icon, &verdict))
        @if job.error().is_none() {
            div #orders .orders data-live { @if settings.allows_orders { (orders::buttons(settings, job)) } }
            div #missed data-live { (missed(settings, job)) }
            div.columns {
                section #runs .card data-live { (runs::section(job)) }
                div.side {
                    section #facts .card data-live { (facts(job)) }
                    section.card {
                        div #schedule data-live { (schedule(job)) }
                        @if settings.allows_orders && job.calendar().is_some() { (rerun_form(settings, job, typed)) }
                    }
                }
            }
            p #read .muted.foot data-live { "Read at " (at(job, job.as_of())) ", by the store's clock." }
        }
    };
    View::new(format!("{}: {health}", job.key()), tone, body)
        .refreshed_from(settings.link(Address::Job(job.key())))
}

fn facts(job: &Status) -> Markup {
    html! {
        h2 { "Now" }
        dl {
            dt { "State" } dd { (state(job).replace('_', " ")) }
            @if let Some(node) = job.holder() { dt { "Holder" } dd { (plain(node.name())) } }
            @if let Some(left) = job.lease_left() { dt { "Lease left" } dd { (span(left)) } }
            @if let Some(since) = job.paused_since() { dt { "Paused" } dd { (at_and_ago(job, since)) } }
            @if let Some(due) = job.due().filter(|_| !job.is_retired()) { dt { "Due" } dd { (at_and_ago(job, due)) } }
            dt { "Last success" }
            dd { @match job.last_success() {
                Some(run) => (at_and_ago(job, run.started())),
                None => "None yet",
            } }
            @if let Some(checkpoint) = job.checkpoint() { dt { "Checkpoint" } dd { code { (plain(checkpoint)) } } }
        }
    }
}

fn schedule(job: &Status) -> Markup {
    html! {
        h2 { "Schedule" }
        p { (plain(&schedule_in_words(job))) }
        @if let Some(schedule) = job.schedule() { p { code { (plain(schedule)) } } }
        @if let Some(other) = job.conflicting_schedule() {
            p { "Other nodes have " code { (plain(other)) } }
        }
        (next_ticks(job))
    }
}

fn next_ticks(job: &Status) -> Markup {
    let Some(calendar) = job.calendar().filter(|_| !job.is_retired()) else { return html! {} };
    let now = micros(job.as_of().duration_since(UNIX_EPOCH).unwrap_or_default());
    let ticks = successors(calendar.next(now), |&tick| calendar.next(tick)).take(NEXT_TICKS);
    html! {
        h3 { "Next ticks" }
        ol.ticks { @for tick in ticks { li { (at_and_ago(job, system_time(tick))) } } }
    }
}

fn rerun_form(settings: &PageSettings, job: &Status, typed: Option<&str>) -> Markup {
    let example = job.runs().iter().find_map(RunRecord::tick).map(|tick| local_time(job, tick));
    let content = html! {
        h3 { label for="tick" { "Run a past tick" } }
        div.inline {
            input #tick name="tick" required value=[typed] placeholder=[example] autocomplete="off" spellcheck="false";
            button { "Run…" }
        }
    };
    orders::form(settings, job, "trigger-tick", &content)
}

fn missed(settings: &PageSettings, job: &Status) -> Markup {
    let can_rerun_all = settings.allows_orders && orders::would_change(job, trigger_missed);
    html! {
        @if !job.missed().is_empty() {
            section.card {
                div.heading {
                    h2 { "Missed ticks" }
                    @if can_rerun_all { (orders::form(settings, job, "trigger-missed", &html! { button { (Icon::RETRY) "Rerun all" } })) }
                }
                ul.rows { @for ticks in job.missed() { (stretch(settings, job, ticks)) } }
            }
        }
        @if !job.waiting_ticks().is_empty() {
            section.card {
                h2 { "Waiting to be run again" }
                ol.ticks.flowing { @for &tick in job.waiting_ticks() { li { (at(job, tick)) } } }
            }
        }
    }
}

fn stretch(settings: &PageSettings, job: &Status, ticks: &MissedTicks) -> Markup {
    let can_rerun = |tick: &u64| orders::would_change(job, |it, now| trigger_tick(it, *tick, now));
    let buttons = html! { div.reruns {
        @for tick in ticks.0.ticks().take(MOST_RERUNS).filter(can_rerun) {
            button name="tick" value=(date(tick)) { "Rerun " (at(job, system_time(tick))) }
        }
    } };
    html! {
        li {
            b { (at(job, ticks.first())) @if ticks.count() > 1 { " to " (at(job, ticks.last())) } }
            @if ticks.is_dismissed() { " " span.tag { "dismissed" } }
            p.muted { (ticks.count()) @if ticks.count() == 1 { " tick: " } @else { " ticks: " } (plain(&ticks.reason().to_string())) }
            @if settings.allows_orders { (orders::form(settings, job, "trigger-tick", &buttons)) }
        }
    }
}
