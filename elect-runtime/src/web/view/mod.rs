//! The pages, as plain functions of what was read. maud escapes every value that they show.
//!
//! This file has what is around every page, and the pages that say why there is nothing to show.

mod icons;
pub(super) mod job;
mod nodes;
mod orders;
pub(super) mod overview;
pub(super) mod question;
mod runs;
mod text;

use std::time::Duration;

use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

use self::icons::{Icon, Tone};
use self::text::{plain, sentence};
use super::address::{Address, Selection};
use crate::Error;
use crate::operator::words::escape;

/// What holds for all pages that one viewer sees.
#[derive(Clone)]
pub(super) struct PageSettings {
    pub namespace: String,
    pub grace: Duration,
    pub allows_orders: bool,
    pub selection: Selection,
}

impl PageSettings {
    pub fn link(&self, to: Address<'_>) -> String {
        self.selection.link(to)
    }
}

pub(super) struct View {
    pub title: String,
    pub tone: Tone,
    /// The address that the page reloads itself from, if it does.
    pub refresh: Option<String>,
    /// What goes before a link's query.
    pub root: String,
    /// `refresh.js` replaces the elements that have `data-live` and an id.
    pub body: Markup,
}

/// What came of an order.
pub(super) enum Notice {
    Done(String),
    Refused(String),
    /// The store failed, perhaps after it had taken the order.
    InDoubt(String),
}

impl View {
    fn new(title: impl Into<String>, tone: Tone, body: Markup) -> Self {
        Self { title: title.into(), tone, refresh: None, root: String::new(), body }
    }

    pub fn refreshed_from(self, link: String) -> Self {
        Self { refresh: Some(link), ..self }
    }

    pub fn document(
        &self,
        settings: &PageSettings,
        notice: Option<&Notice>,
        nonce: &str,
    ) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta name="color-scheme" content="light dark";
                    title { (escape(&self.title)) " · elect" }
                    link #favicon rel="icon" data-live href=(self.tone.favicon());
                    style nonce=(nonce) { (PreEscaped(include_str!("style.css"))) }
                    @if let Some(address) = &self.refresh {
                        noscript { meta http-equiv="refresh" content={ "30; url=" (address) }; }
                    }
                }
                body {
                    header.top { div.wrap {
                        a.brand href={ (self.root) "?" } { (Icon::LOGO) "elect" }
                        span.namespace { "namespace " code { (plain(&settings.namespace)) } }
                        @if !settings.allows_orders { span.tag { "Read-only" } }
                    } }
                    div.wrap {
                        p #offline .notice.bad role="alert" hidden {
                            (Icon::ALERT)
                            span { strong { "This page is out of date." } " Its server does not answer, or you were logged out." }
                        }
                        @if let Some(notice) = notice { (notice) }
                        main { (self.body) }
                    }
                    @if self.refresh.is_some() {
                        script nonce=(nonce) { (PreEscaped(include_str!("refresh.js"))) }
                    }
                }
            }
        }
    }
}

impl Render for Notice {
    fn render(&self) -> Markup {
        let (lead, words) = match self {
            Self::Done(words) => {
                return html! { p #notice .notice.good role="status" { (Icon::CHECK) span { (sentence(words)) } } };
            }
            Self::Refused(words) => ("Nothing was changed.", words),
            Self::InDoubt(words) => ("The order may not have been stored.", words),
        };
        html! {
            p #notice .notice.bad role="alert" { (Icon::ALERT) span { strong { (lead) } " " (sentence(words)) } }
        }
    }
}

/// The large box at the top of a page, which says how things stand.
fn banner(tone: Tone, icon: Icon, content: &Markup) -> Markup {
    html! {
        section #banner .banner.(tone.class) data-live { span.disc { (icon) } div { (content) } }
    }
}

fn back(link: &str, label: &str) -> Markup {
    html! { a.back href=(link) { (Icon::BACK) (label) } }
}

pub(super) fn problem(title: &str, reason: &str) -> View {
    let content = html! { h1 { (title) } p { (sentence(reason)) } };
    View::new(title, Tone::QUIET, banner(Tone::QUIET, Icon::ALERT, &content))
}

/// Keeps reloading `address`, so the real page appears once the store or the job is back.
pub(super) fn failure(settings: &PageSettings, error: &Error, address: Address<'_>) -> View {
    let (title, reason, advice) = match error {
        Error::UnknownJob { key, .. } => (
            "There is no such job",
            format!("`{key}` has no record."),
            "A job has one from its first call, until it is forgotten or expires.",
        ),
        Error::InvalidJob { reason } => {
            ("That is not a key", reason.clone(), "Pick a job from the list.")
        }
        _ => (
            "The store cannot be read",
            error.to_string(),
            "If the nodes cannot reach it either, no job runs. `elect check` tries each step. \
             This page keeps trying.",
        ),
    };
    let is_typo = matches!(error, Error::UnknownJob { .. } | Error::InvalidJob { .. });
    let (tone, icon) =
        if is_typo { (Tone::QUIET, Icon::QUESTION) } else { (Tone::BAD, Icon::ALERT) };
    let content = html! { h1 { (title) } p { (sentence(&reason)) } p.muted { (sentence(advice)) } };
    let body = html! {
        @if !matches!(address, Address::Overview) { (back(&settings.link(Address::Overview), "All jobs")) }
        (banner(tone, icon, &content))
    };
    View::new(title, tone, body).refreshed_from(settings.link(address))
}
