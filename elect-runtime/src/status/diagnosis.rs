//! A job's health in words, with the remedy if there is one.

use super::health::{Condition, Outlook};
use crate::record::Failure;
use crate::record::missed::Stretch;
use crate::record::plan::Change;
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
        Condition::Invalid(invalid) => {
            format!("Mend this, or accept it with `elect dismiss {key}`: {}", invalid.reason)
        }
        Condition::RestoredPause(since) => format!(
            "The store lost its record, and a node has put back the pause of {}, which may have been \
             ended since. Confirm it with `elect pause {key}`, or `elect resume {key}`.",
            date(*since)
        ),
        Condition::Late(_) if outlook.record.schedule().is_none() => {
            match outlook.record.running(outlook.now) {
                Some(run) => format!(
                    "The run that {} began at {} has not ended. If it hangs, `elect release {key}` cancels it.",
                    run.node,
                    date(run.at)
                ),
                None => format!(
                    "It ran at a steady pace, and has not run since {}. If it is called no more, `elect dismiss {key}`.",
                    date(outlook.record.pace.as_ref().map_or(0, |pace| pace.last))
                ),
            }
        }
        Condition::Late(due) => {
            let why = match outlook.record.running(outlook.now) {
                Some(run) => {
                    format!("the one that {} began at {} has not ended", run.node, date(run.at))
                }
                None if outlook
                    .next
                    .is_some_and(|it| it.reason.continues() && it.not_before > outlook.now) =>
                {
                    "it waits behind an earlier tick that has not succeeded".into()
                }
                None if !outlook.in_the_way.is_empty() => format!(
                    "every slot is taken, by runs such as {}. If one hangs, `elect release` it",
                    outlook.in_the_way.join("; ")
                ),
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
            format!("Its nodes have different schedules: {}.", both(change))
        }
        Condition::TwoRunners(change) => {
            format!("Its key is shared by {}: give each its own.", both(change))
        }
        Condition::Ok => "All is well.".into(),
    }
}

fn both(change: &Change) -> String {
    let mut names = change.schedules.clone();
    names.sort();
    format!("`{}`", names.join("` and `"))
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
    let is_one_by_one = count > MOST_RERUNS as u64 || !stretches.iter().any(|it| it.can_be_rerun());
    let order = if is_one_by_one { format!("--tick {first}") } else { "--missed".into() };
    let ticks = if count == 1 { "tick was missed, at" } else { "ticks were missed, from" };
    format!(
        "{count} {ticks} {first}: {why}. Rerun with `elect trigger {key} {order}`, or accept with `elect dismiss {key}`."
    )
}
