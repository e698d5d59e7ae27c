//! A job's last runs: a chart of how long each took, and a list with their errors.

use std::time::Duration;

use maud::{Markup, html};

use super::icons::{Icon, Tone};
use super::text::{ago, at, plain};
use crate::format::fields::HISTORY;
use crate::operator::words::{output_lines, span};
use crate::{Ending, RunRecord, Status};

/// Room above the tallest bar for its marks.
const TOP: f64 = 36.0;
const BASE: f64 = 140.0;
const SHORTEST_BAR: f64 = 4.0;
const MARK: f64 = 16.0;
/// The width for one run. It is in percent, so the chart fits any page and its marks keep their size.
const SLOT: usize = 100 / HISTORY;

/// How long the job's runs take.
struct RunTimes {
    /// The median of those that finished, if at least three did.
    usual: Option<Duration>,
    longest: Duration,
}

impl RunTimes {
    fn of(runs: &[RunRecord]) -> Self {
        let finished = runs.iter().filter(|run| run.ending() == Some(Ending::Finished));
        let mut times: Vec<_> = finished.map(RunRecord::duration).collect();
        times.sort_unstable();
        Self {
            usual: (times.len() >= 3).then(|| times[times.len() / 2]),
            longest: runs.iter().map(RunRecord::duration).max().unwrap_or_default(),
        }
    }

    /// Over twice the usual time. Under a second, that would be only noise.
    fn is_slow(&self, run: &RunRecord) -> bool {
        let limit = self.usual.map(|usual| usual.saturating_mul(2).max(Duration::from_secs(1)));
        limit.is_some_and(|limit| run.duration() > limit)
    }

    fn height(&self, time: Duration) -> f64 {
        let share = time.div_duration_f64(self.longest.max(Duration::from_millis(1)));
        (share * (BASE - TOP)).max(SHORTEST_BAR).round()
    }
}

pub(super) fn section(job: &Status) -> Markup {
    let times = RunTimes::of(job.runs());
    html! {
        h2 { "Last runs" }
        @if job.runs().is_empty() {
            p.muted { "It has not run yet. Its last 20 runs will show here." }
        } @else {
            (chart(job, &times))
            ol.rows { @for run in job.runs() { (row(job, run, &times)) } }
        }
    }
}

pub(super) fn ending(run: &RunRecord) -> Markup {
    let (tone, icon, word) = look(run);
    html! { span.ending.(tone.class) { (icon) (word) } }
}

fn row(job: &Status, run: &RunRecord, times: &RunTimes) -> Markup {
    html! {
        li.run id={ "run-" (run.fence()) } {
            div.line {
                (ending(run))
                span { (span(run.duration())) }
                @if times.is_slow(run) { span.tag.slow { (Icon::SLOW) "slow" } }
                @if run.attempt() > 1 { span.tag { (Icon::RETRY) "attempt " (run.attempt()) } }
                span.gap {}
                span.muted { (ago(job, run.started())) }
            }
            small.muted {
                @match run.tick() {
                    Some(tick) => { "For the tick " (at(job, tick)) }
                    None => { "Started " (at(job, run.started())) }
                }
                " " span.node { "on " (plain(run.node().name())) }
            }
            @if let Some(error) = run.error() { samp.error { (plain(error)) } }
            @if let Some(output) = run.output() {
                samp.output aria-label="The end of its standard error" {
                    @for line in output_lines(output) { (plain(&line)) "\n" }
                }
            }
        }
    }
}

fn look(run: &RunRecord) -> (Tone, Icon, String) {
    let (tone, icon) = match run.ending() {
        None => (Tone::BUSY, Icon::PLAY),
        Some(Ending::Finished) => (Tone::GOOD, Icon::CHECK),
        Some(Ending::Cancelled) => (Tone::QUIET, Icon::DASH),
        Some(_) => (Tone::BAD, Icon::CROSS),
    };
    (tone, icon, run.ending().map_or("running".into(), |it| it.to_string()).replace('_', " "))
}

/// A bar for each run, as tall as the run was long, with the newest on the right.
fn chart(job: &Status, times: &RunTimes) -> Markup {
    let runs = job.runs();
    html! {
        figure.chart {
            svg width="100%" height=(BASE + MARK + 6.0) role="group" aria-label="The last runs, oldest first" {
                defs { pattern #stripes width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
                    rect width="2" height="5" {}
                } }
                line.axis x2="100%" y1=(BASE) y2=(BASE) {}
                @for (age, run) in runs.iter().enumerate().rev() { (bar(run, age, times)) }
                @if let Some(usual) = times.usual {
                    @let y = BASE - times.height(usual);
                    line.usual x2="100%" y1=(y) y2=(y) {}
                }
            }
            figcaption {
                span.bad { (Icon::CROSS) "failed" }
                span { (Icon::RETRY) "retry" }
                span.slow { (Icon::SLOW) "slow" }
                span.gap {}
                @if let Some(usual) = times.usual { span { i.dashes {} "usually " (span(usual)) } }
                @if let Some(oldest) = runs.last() { span { "from " (ago(job, oldest.started())) } }
            }
        }
    }
}

fn bar(run: &RunRecord, age: usize, times: &RunTimes) -> Markup {
    let (tone, icon, ending) = look(run);
    let (height, is_slow) = (times.height(run.duration()), times.is_slow(run));
    let left = 100_usize.saturating_sub((age + 1) * SLOT);
    let slow = if is_slow { ", slow" } else { "" };
    let label = format!("{ending} after {}{slow}, attempt {}", span(run.duration()), run.attempt());
    let has_mark = run.ending() != Some(Ending::Finished);
    let above = BASE - height - MARK - 1.0;
    let mark = |class: &str, icon: Icon, y: f64| {
        html! { svg.mark.(class) y=(y) width="100%" height=(MARK) viewBox="0 0 16 16" { path d=(icon.0) {} } }
    };
    html! {
        // The list below says the same, so the keyboard need not stop at each bar.
        a.(tone.class) href={ "#run-" (run.fence()) } tabindex="-1" aria-label=(label) {
            title { (label) }
            svg x={ (left) "%" } width={ (SLOT) "%" } {
                rect.column x="6%" width="88%" height=(BASE) rx="3" {}
                rect.bar x="18%" width="64%" y=(BASE - height) height=(height) rx="2" {}
                @if has_mark { (mark("ending", icon, above)) }
                @if is_slow { (mark("slow", Icon::SLOW, if has_mark { above - MARK } else { above })) }
                @if run.attempt() > 1 { (mark("retry", Icon::RETRY, BASE + 4.0)) }
            }
        }
    }
}
