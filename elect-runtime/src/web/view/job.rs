//! A job's page: its health, facts and schedule, and a `cron` job's ticks.

use std::iter::successors;
use std::time::UNIX_EPOCH;

use maud::{Markup, html};

use super::icons::{Icon, look_of};
use super::text::{at, at_and_ago, lasting, plain, schedule_in_words, sentence};
use super::{PageSettings, View, back, banner, orders, runs};
use crate::operator::words::{local_time, span, state};
use crate::record::time::{micros, system_time, timestamp};
use crate::web::address::Address;
use crate::{MissedTicks, RunRecord, Status};

const NEXT_TICKS: usize = 5;

pub(in crate::web) fn page(settings: &PageSettings, job: &Status) -> View {
    let health = job.health(settings.grace);
    let (tone, icon) = look_of(health);
    let verdict = html! {
        h2 {
            span.word { (health) }
            @if let Some(since) = job.unwell_since(settings.grace) { " " span.muted { (lasting(job, since)) } }
        }
        p { (sentence(&job.diagnosis(settings.grace))) }
    };
    let body = html! {
        (back(Address::home(), "All jobs"))
        h1.key { (plain(job.key())) }
        (banner(tone, icon, &verdict))
        @if job.error().is_none() {
            div #orders .orders data-live { @if settings.allows_orders { (orders::buttons(job, health)) } }
            div #missed data-live { (missed(job, settings.allows_orders)) }
            div.columns {
                section #runs .card data-live { (runs::section(job)) }
                div.side {
                    section #facts .card data-live { (facts(job)) }
                    section.card {
                        div #schedule data-live { (schedule(job)) }
                        @if settings.allows_orders && job.calendar().is_some() { (rerun_form(job)) }
                    }
                }
            }
            p #read .muted.foot data-live { "Read at " (at(job, job.as_of())) ", by the store's clock." }
        }
    };
    View::new(format!("{}: {health}", job.key()), tone, body)
        .refreshed_from(Address::Job(job.key()))
}

fn facts(job: &Status) -> Markup {
    html! {
        h2 { "Now" }
        dl {
            dt { "State" } dd { (state(job).replace('_', " ")) }
            @if let Some(node) = job.holder() { dt { "Holder" } dd { (plain(node.name())) } }
            @if let Some(left) = job.lease_left() { dt { "Lease left" } dd { (span(left)) } }
            @if let Some(since) = job.paused_since() { dt { "Paused" } dd { (at_and_ago(job, since)) } }
            @if let Some(due) = job.due() { dt { "Due" } dd { (at_and_ago(job, due)) } }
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
    let Some(calendar) = job.calendar() else { return html! {} };
    let now = micros(job.as_of().duration_since(UNIX_EPOCH).unwrap_or_default());
    let ticks = successors(calendar.next(now), |&tick| calendar.next(tick)).take(NEXT_TICKS);
    html! {
        h3 { "Next ticks" }
        ol.ticks { @for tick in ticks { li { (at_and_ago(job, system_time(tick))) } } }
    }
}

fn rerun_form(job: &Status) -> Markup {
    let example = job.runs().iter().find_map(RunRecord::tick).map(|tick| local_time(job, tick));
    let content = html! {
        h3 { label for="tick" { "Run a past tick" } }
        div.inline {
            input #tick name="tick" required placeholder=[example] autocomplete="off" spellcheck="false";
            button { "Run" }
        }
    };
    orders::form(job, "trigger-tick", &content)
}

fn missed(job: &Status, allows_orders: bool) -> Markup {
    html! {
        @if !job.missed().is_empty() {
            section.card {
                div.heading {
                    h2 { "Missed ticks" }
                    @if allows_orders { (orders::form(job, "trigger-missed", &html! { button { (Icon::RETRY) "Rerun all" } })) }
                }
                ul.rows { @for ticks in job.missed() { (stretch(job, ticks, allows_orders)) } }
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

fn stretch(job: &Status, ticks: &MissedTicks, allows_orders: bool) -> Markup {
    let rerun = html! {
        input type="hidden" name="tick" value=(timestamp(ticks.first()));
        button aria-label={ "Rerun " (local_time(job, ticks.first())) } {
            @if ticks.count() == 1 { "Rerun" } @else { "Rerun the first" }
        }
    };
    html! {
        li.heading {
            div {
                b { (at(job, ticks.first())) @if ticks.count() > 1 { " to " (at(job, ticks.last())) } }
                @if ticks.is_dismissed() { " " span.tag { "dismissed" } }
                p.muted { (ticks.count()) @if ticks.count() == 1 { " tick: " } @else { " ticks: " } (plain(&ticks.reason().to_string())) }
            }
            @if job.waiting_ticks().contains(&ticks.first()) {
                span.tag { "waiting" }
            } @else if allows_orders {
                (orders::form(job, "trigger-tick", &rerun))
            }
        }
    }
}
