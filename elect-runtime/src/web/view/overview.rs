//! The first page: whether all is well, and if not, which job, since when, and why.

use std::time::Duration;

use maud::{Markup, html};

use super::icons::{Icon, Tone, look_of};
use super::runs::ending;
use super::text::{ago, diagnosis, key_beside_name, lasting, name, plain, schedule_in_words};
use super::{PageSettings, View, banner};
use crate::operator::words::{count, span};
use crate::record::time::timestamp;
use crate::web::address::{Address, Selection};
use crate::web::listing::Listing;
use crate::{Health, Status};

const PAGE: usize = 50;

pub(in crate::web) fn page(settings: &PageSettings, list: &Listing) -> View {
    let (selection, age) = (&settings.selection, list.read.start.elapsed());
    let matching = list.matching(&selection.filter);
    let paused = list.count(|health| health == Health::Paused);
    let (tone, icon, title) = match (list.jobs.len(), list.count(Health::is_fault)) {
        (0, _) => (Tone::BAD, Icon::QUESTION, "There are no jobs".to_owned()),
        (_, 0) if paused > 0 => {
            (Tone::QUIET, Icon::PAUSE, format!("No faults, and {} paused", count(paused, "job")))
        }
        (_, 0) => (Tone::GOOD, Icon::CHECK, "All is well".to_owned()),
        (_, 1) => (Tone::BAD, Icon::ALERT, "1 job needs attention".to_owned()),
        (_, faults) => (Tone::BAD, Icon::ALERT, format!("{faults} jobs need attention")),
    };
    let readable = list.jobs.iter().find(|job| job.error().is_none());
    let content = html! {
        h1 { (title) }
        p.muted {
            (count(list.jobs.len(), "job")) ", read " (span(Duration::from_secs(age.as_secs()))) " ago"
            @if let Some(job) = readable { ", at " (timestamp(job.as_of())[11..19]) " UTC" }
        }
    };
    let body = html! {
        (banner(tone, icon, &content))
        @if list.jobs.is_empty() {
            div.card.empty {
                h2 { "Nothing in the namespace " code { (plain(&settings.namespace)) } }
                p { "A job shows here from its first call. If your nodes are running, check that this page has their "
                    code { "ELECT_URL" } " and " code { "ELECT_NAMESPACE" } "." }
            }
        } @else {
            div.controls { (counts(list, &matching, selection)) (filter(selection)) }
            section #jobs data-live aria-label="Jobs" { (jobs(settings, &matching)) }
            (super::nodes::table(&list.nodes))
        }
    };
    View::new(title, tone, body).refreshed_from(settings.link(Address::Overview))
}

/// The chips count the jobs that match the filter.
fn counts(list: &Listing, matching: &[(&Status, Health)], selection: &Selection) -> Markup {
    let chip = |health: &str, class: &str, label: Markup, number: usize| {
        let address = Selection { health: health.into(), page: 0, ..selection.clone() }
            .link(Address::Overview);
        let current = (health == selection.health).then_some("true");
        html! { a.chip.(class) href=(address) aria-current=[current] { (label) " " b { (number) } } }
    };
    html! {
        nav #counts data-live aria-label="Jobs by health" {
            (chip("", "", html! { "all" }, matching.len()))
            @for &(health, jobs) in &list.counts {
                @if jobs > 0 || health.to_string() == selection.health {
                    @let (tone, icon) = look_of(health);
                    @let number = matching.iter().filter(|it| it.1 == health).count();
                    (chip(&health.to_string(), tone.class, html! { (icon) (health) }, number))
                }
            }
        }
    }
}

fn filter(selection: &Selection) -> Markup {
    html! {
        form.inline role="search" {
            input type="search" name="filter" value=(selection.filter) placeholder="Part of a key"
                aria-label="Part of a key" autocapitalize="none" spellcheck="false";
            @if !selection.health.is_empty() { input type="hidden" name="health" value=(selection.health); }
            button { "Filter" }
        }
    }
}

fn jobs(settings: &PageSettings, matching: &[(&Status, Health)]) -> Markup {
    let selection = &settings.selection;
    let is_chosen = |it: Health| selection.health.is_empty() || selection.health == it.to_string();
    let jobs: Vec<_> = matching.iter().filter(|it| is_chosen(it.1)).map(|it| it.0).collect();
    let pages: Vec<_> = jobs.chunks(PAGE).collect();
    let Some(last_page) = pages.len().checked_sub(1) else {
        return html! {
            div.card.empty {
                h2 { "No job matches" }
                p { a href="?" { "Show all jobs" } }
            }
        };
    };
    let page = selection.page.min(last_page);
    let link = |page| Selection { page, ..selection.clone() }.link(Address::Overview);
    html! {
        div.card { table.jobs {
            thead { tr { th { "Health" } th { "Job" } th { "Last run" } th { "Next run" } } }
            tbody { @for job in pages[page] { (row(settings, job)) } }
        } }
        @if last_page > 0 {
            nav.pages aria-label="Pages" {
                span.muted { (page * PAGE + 1) " to " (page * PAGE + pages[page].len()) " of " (jobs.len()) }
                @if page > 0 { a.button rel="prev" href=(link(page - 1)) { "Previous" } }
                @if page < last_page { a.button rel="next" href=(link(page + 1)) { "Next" } }
            }
        }
    }
}

fn row(settings: &PageSettings, job: &Status) -> Markup {
    let grace = settings.grace;
    let health = job.health(grace);
    let (tone, icon) = look_of(health);
    html! {
        tr.fault[health.is_fault()] {
            td.health {
                span.badge.(tone.class) { (icon) (health) }
                @if let Some(since) = job.unwell_since(grace) {
                    small.muted { (lasting(job, since)) }
                }
            }
            th.job scope="row" {
                a.key href=(settings.link(Address::Job(job.key()))) { (name(job)) }
                (key_beside_name(job))
                @if health.is_fault() || (health == Health::Paused && job.failure().is_some()) {
                    p.why { (diagnosis(job, grace)) }
                } @else {
                    p.muted { (plain(&schedule_in_words(job))) }
                }
            }
            td.when data-label="Last run" {
                @if let Some(run) = job.runs().first() { (ending(run)) " " small.muted { (ago(job, run.started())) } }
            }
            td.when data-label="Next run" {
                @if let Some(due) = job.due().filter(|_| health != Health::Retired) {
                    @if due < job.as_of() { "due " }
                    (ago(job, due))
                }
            }
        }
    }
}
