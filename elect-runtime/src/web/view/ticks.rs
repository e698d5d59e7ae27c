//! A `cron` job's ticks: the next ones, the missed ones, and those that wait to be run again.

use std::iter::successors;
use std::time::SystemTime;

use maud::{Markup, html};

use super::buttons;
use super::icons::Icon;
use super::text::{at, at_and_ago, plain};
use crate::MissedTicks;
use crate::operator::words::local_time;
use crate::record::time::{micros, system_time, timestamp};
use crate::status::{RunRecord, Status};

const NEXT: usize = 5;

pub(super) fn next(job: &Status) -> Markup {
    let Some(calendar) = job.calendar() else { return html! {} };
    let now = micros(job.as_of().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default());
    let ticks = successors(calendar.next(now), |&tick| calendar.next(tick)).take(NEXT);
    html! {
        h3 { "Next ticks" }
        ol.ticks { @for tick in ticks { li { (at_and_ago(job, system_time(tick))) } } }
    }
}

pub(super) fn rerun_form(job: &Status) -> Markup {
    let example = job.runs().iter().find_map(RunRecord::tick).map(|tick| local_time(job, tick));
    let content = html! {
        h3 { label for="tick" { "Run a past tick" } }
        div.inline {
            input #tick name="tick" required placeholder=[example] autocomplete="off" spellcheck="false";
            button { "Run" }
        }
    };
    buttons::form(job, "trigger-tick", &content)
}

pub(super) fn missed(job: &Status, allows_orders: bool) -> Markup {
    html! {
        @if !job.missed().is_empty() {
            section.card {
                div.heading {
                    h2 { "Missed ticks" }
                    @if allows_orders { (buttons::form(job, "trigger-missed", &html! { button { (Icon::Retry) "Rerun all" } })) }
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
                (buttons::form(job, "trigger-tick", &rerun))
            }
        }
    }
}
