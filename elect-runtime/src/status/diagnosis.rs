//! A job's health in words, with the remedy if there is one.

use super::health::{Condition, Outlook};
use crate::record::Failure;
use crate::record::missed::{MissReason, Stretch};
use crate::record::time::{date, micros};
use crate::record::win::Ending;
use crate::rules::orders::MOST_RERUNS;

pub(super) fn diagnosis(finding: &Condition<'_>, key: &str, outlook: &Outlook) -> String {
    // A command that is pasted into a shell must not run any part of a key.
    let is_plain = |c: char| c.is_alphanumeric() || ":_%./-".contains(c);
    let key = if key.chars().all(is_plain) && !key.starts_with('-') { key } else { "KEY" };
    match finding {
        Condition::Paused(since) => format!("It has been paused since {}.", date(*since)),
        Condition::Retired(since) => {
            format!("No scheduler's list has had it since {}.", date(*since))
        }
        Condition::Late(due) => {
            let why = match outlook.record.running(outlook.now) {
                Some(run) => {
                    format!("the one that {} began at {} has not ended", run.node, date(run.at))
                }
                None => "no node has started it".into(),
            };
            format!("A run has been due since {}, and {why}.", date(*due))
        }
        Condition::Ahead(by) => format!(
            "Its record is from the future, {} or later, as the store's clock has jumped. \
             `elect forget {key}` starts it afresh.",
            date(outlook.now + micros(*by))
        ),
        Condition::Failing(failure) => failing(failure),
        Condition::Missed(stretches) => missed(stretches, key),
        Condition::Conflicting(change) => {
            let mut schedules = change.schedules.clone();
            schedules.sort();
            format!("Its nodes have different schedules: `{}`.", schedules.join("` and `"))
        }
        Condition::Ok => "All is well.".into(),
    }
}

fn failing(Failure { runs, ending, error, .. }: &Failure) -> String {
    let how = match ending {
        Ending::Panicked => "panicked",
        Ending::TimedOut => "timed out",
        Ending::Cancelled => "was cancelled",
        Ending::LeaseLost => "lost its lease",
        Ending::Abandoned => "died with its node",
        _ => "failed",
    };
    let streak = if *runs > 1 {
        format!("It has had no success {runs} times in a row. ")
    } else {
        String::new()
    };
    let colon = if error.is_empty() { "." } else { ": " };
    format!("{streak}The last run {how}{colon}{error}")
}

fn missed(stretches: &[&Stretch], key: &str) -> String {
    let count = stretches.iter().fold(0_u64, |sum, ticks| sum.saturating_add(ticks.count));
    let (first, why) =
        stretches.first().map(|it| (date(it.first), it.reason.to_string())).unwrap_or_default();
    // `--missed` would order none of these, or would be refused.
    let is_one_by_one = count > MOST_RERUNS as u64
        || stretches.iter().all(|it| it.reason == MissReason::Unrecorded);
    let order = if is_one_by_one { format!("--tick {first}") } else { "--missed".into() };
    let ticks = if count == 1 { "tick was missed, at" } else { "ticks were missed, from" };
    format!(
        "{count} {ticks} {first}: {why}. Rerun with `elect trigger {key} {order}`, or accept with `elect dismiss {key}`."
    )
}
