//! Each state has a shape and a word as well as a colour.

use maud::{Markup, Render, html};

use crate::Health;

/// The CSS class of a colour, and the look of the favicon that goes with it.
#[derive(Clone, Copy)]
pub(in crate::web) struct Tone {
    pub class: &'static str,
    colour: &'static str,
    icon: Icon,
}

/// An SVG path: strokes in a square of 16.
#[derive(Clone, Copy)]
pub(super) struct Icon(pub &'static str);

impl Tone {
    pub const GOOD: Self = Self { class: "good", colour: "16794c", icon: Icon::CHECK };
    pub const BAD: Self = Self { class: "bad", colour: "c4262e", icon: Icon::ALERT };
    pub const QUIET: Self = Self { class: "quiet", colour: "596273", icon: Icon::DASH };
    pub const BUSY: Self = Self { class: "busy", ..Self::QUIET };

    /// So that a tab in the background shows how things stand.
    pub fn favicon(self) -> String {
        let Self { colour, icon: Icon(path), .. } = self;
        format!(
            "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='-2 -2 20 20'%3E\
             %3Ccircle cx='8' cy='8' r='10' fill='%23{colour}'/%3E%3Cpath d='{path}' fill='none' \
             stroke='white' stroke-width='2.4' stroke-linecap='round'/%3E%3C/svg%3E"
        )
    }
}

impl Icon {
    pub const ALERT: Self = Self("M8 3v6M8 12.8v.2");
    pub const BACK: Self = Self("M10 3 5 8l5 5");
    pub const CHECK: Self = Self("M3 8.5 6.5 12 13 4.5");
    pub const CLOCK: Self = Self("M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 5v3l2 1.5");
    pub const CROSS: Self = Self("M4 4l8 8M12 4l-8 8");
    pub const DASH: Self = Self("M4 8h8");
    pub const FORWARD: Self = Self("M3 4l4 4-4 4M9 4l4 4-4 4");
    pub const GAP: Self = Self("M2.5 3.5v9M13.5 3.5v9M8 3.5v.1M8 8v.1M8 12.4v.1");
    pub const LOGO: Self = Self("M2.5 9.5V13M8 3v10M13.5 9.5V13");
    pub const OPPOSED: Self = Self("M3 5h10l-2.5-2.5M13 11H3l2.5 2.5");
    pub const PAUSE: Self = Self("M5.5 4v8M10.5 4v8");
    pub const PLAY: Self = Self("M5 3.5v9L12.5 8z");
    pub const QUESTION: Self = Self("M5 5.5a3 3 0 1 1 4.5 2.6C8.5 8.7 8 9 8 10M8 13.3v.2");
    pub const RETRY: Self = Self("M13 8.5a5 5 0 1 1-1.8-4.3L13 5.8M13 2.3v3.5H9.5");
    pub const SLOW: Self = Self("M8 3.5 13 12H3z");
}

impl Render for Icon {
    fn render(&self) -> Markup {
        html! { svg.icon viewBox="0 0 16 16" aria-hidden="true" { path d=(self.0) {} } }
    }
}

pub(super) fn look_of(health: Health) -> (Tone, Icon) {
    let tone = if health.is_fault() { Tone::BAD } else { Tone::QUIET };
    match health {
        Health::Unreadable | Health::Invalid => (tone, Icon::QUESTION),
        Health::Paused => (tone, Icon::PAUSE),
        Health::Retired => (tone, Icon::DASH),
        Health::Late | Health::Waiting => (tone, Icon::CLOCK),
        Health::Ahead => (tone, Icon::FORWARD),
        Health::Failing => (tone, Icon::CROSS),
        Health::Missed => (tone, Icon::GAP),
        Health::Conflicting => (tone, Icon::OPPOSED),
        Health::Ok => (Tone::GOOD, Icon::CHECK),
    }
}
