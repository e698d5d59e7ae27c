//! The fleet's state in Prometheus's text format. No series stands for one tenant.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::time::Duration;

use crate::record::time::{Micros, SECOND, store_time};
use crate::{Health, Status};

/// What the jobs of one template add up to.
#[derive(Default)]
struct TemplateSums {
    faults: usize,
    lateness: Duration,
    last_success: Micros,
}

pub(super) fn up(is_up: bool) -> String {
    gauge("up", "Whether the jobs could be read.", [(String::new(), u8::from(is_up))])
}

/// `counts` has every health, so that a rule sees a 0 and not a gap.
pub(super) fn of<'a>(
    jobs: impl Iterator<Item = (&'a Status, Health)>,
    counts: &[(Health, usize)],
    grace: Duration,
) -> String {
    let mut templates = BTreeMap::<_, TemplateSums>::new();
    for (job, health) in jobs {
        let sums = templates.entry(job.template()).or_default();
        sums.faults += usize::from(health.is_fault());
        if health == Health::Late {
            let late = job.unwell_since(grace).and_then(|due| job.as_of().duration_since(due).ok());
            sums.lateness = sums.lateness.max(late.unwrap_or_default());
        }
        let success = job.last_success().map(|run| store_time(run.started()));
        let success = success.max(job.outlook.record.tally.last_success);
        sums.last_success = sums.last_success.max(success.unwrap_or(0));
    }
    let each = || templates.iter().map(|(template, sums)| (label("template", template), sums));
    let by_health =
        counts.iter().map(|(health, jobs)| (label("health", &health.to_string()), jobs));
    [
        up(true),
        gauge("jobs", "Jobs with this health.", by_health),
        gauge("faults", "Jobs with a fault.", each().map(|(name, it)| (name, it.faults))),
        gauge(
            "lateness_seconds",
            "How long the oldest late run has been due.",
            each().map(|(name, it)| (name, it.lateness.as_secs())),
        ),
        gauge(
            "last_success_timestamp_seconds",
            "When the latest successful run began, or 0.",
            each().map(|(name, it)| (name, it.last_success / SECOND)),
        ),
    ]
    .concat()
}

fn gauge(
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = (String, impl Display)>,
) -> String {
    let mut text = format!("# HELP elect_fleet_{name} {help}\n# TYPE elect_fleet_{name} gauge\n");
    for (labels, value) in series {
        _ = writeln!(text, "elect_fleet_{name}{labels} {value}");
    }
    text
}

fn label(name: &str, value: &str) -> String {
    let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("{{{name}=\"{value}\"}}")
}
