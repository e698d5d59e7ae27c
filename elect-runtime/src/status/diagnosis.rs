//! A job's health in words, with what to do next about a fault.

use super::health::{Condition, Outlook};
use crate::record::missed::Stretch;
use crate::record::plan::{Change, Schedule};
use crate::record::time::micros;
use crate::record::win::Ending;
use crate::record::{Failure, Record};
use crate::rules::orders::MOST_RERUNS;

pub(super) const UNREADABLE: &str =
    "Unless a newer release wrote it, restore it or delete it from the store.";

pub(super) fn diagnosis(finding: &Condition<'_>, key: &str, outlook: &Outlook) -> String {
    // A command that is pasted into a shell must not run any part of a key.
    let is_plain = |c: char| c.is_alphanumeric() || ":_%./-".contains(c);
    let key = if key.chars().all(is_plain) && !key.starts_with('-') { key } else { "KEY" };
    let words = condition(finding, key, outlook);
    // A pause or a late run does not end a failure, and must not hide it.
    match (&outlook.record.tally.failure, finding) {
        (None, _) | (_, Condition::Failing(_) | Condition::Ok) => words,
        (Some(failure), _) => format!("{} {}", full_stop(words), failing(failure)),
    }
}

fn condition(finding: &Condition<'_>, key: &str, outlook: &Outlook) -> String {
    let record = &outlook.record;
    let date = |time| record.local_time(time);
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
                    format!(
                        "the one that {} began at {} has not ended. If it hangs, `elect release {key}` cancels it",
                        run.node,
                        date(run.at)
                    )
                }
                None if outlook
                    .next
                    .is_some_and(|it| it.reason.continues() && it.not_before > outlook.now) =>
                {
                    format!(
                        "it waits behind an earlier tick that has not succeeded. Mend the error that `elect show {key}` has"
                    )
                }
                None if !outlook.in_the_way.is_empty() => format!(
                    "every slot is taken, by runs such as {}. If one hangs, `elect release` it",
                    outlook.in_the_way.join("; ")
                ),
                None => format!(
                    "no node has started it. Check that the nodes are up, or if the job is gone, `elect forget {key}`"
                ),
            };
            format!("A run has been due since {}, and {why}.", date(*due))
        }
        Condition::Ahead(by) => format!(
            "Its record is from the future, {} or later, as the store's clock has jumped. \
             `elect forget {key}` starts it afresh.",
            date(outlook.now + micros(*by))
        ),
        Condition::Failing(failure) => {
            let unmended: Vec<_> = record.missed.0.iter().filter(|it| !it.is_dismissed).collect();
            let remedy = if record.schedule().is_some_and(Schedule::is_one_piece_of_work) {
                format!("It is tried again by itself, unless you `elect pause {key}`.")
            } else {
                rerun(record, &unmended, key)
            };
            format!("{} Mend the cause. {remedy}", failing(failure))
        }
        Condition::Missed(stretches) => missed(record, stretches, key),
        Condition::Conflicting(change) => {
            format!(
                "Its nodes have different schedules: {}. Finish the deploy, or stop the old nodes.",
                both(change)
            )
        }
        Condition::TwoRunners(change) => {
            format!("Its key is shared by {}: give each its own.", both(change))
        }
        Condition::Waiting(waiting, prospect) => {
            super::waiting::in_words(outlook, waiting, *prospect)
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
    full_stop(format!("{streak}The last run {how}{colon}{error}"))
}

/// For a sentence that ends in a user's text.
fn full_stop(sentence: String) -> String {
    if sentence.ends_with(['.', '!', '?']) { sentence } else { sentence + "." }
}

fn missed(record: &Record, stretches: &[&Stretch], key: &str) -> String {
    let (first, why) = (stretches.first())
        .map(|it| (record.local_time(it.first), it.reason.to_string()))
        .unwrap_or_default();
    let count = count(stretches);
    let ticks = if count == 1 { "tick was missed, at" } else { "ticks were missed, from" };
    format!("{count} {ticks} {first}: {why}. {}", rerun(record, stretches, key))
}

fn rerun(record: &Record, stretches: &[&Stretch], key: &str) -> String {
    // `--missed` would order none of these, or would be refused.
    let is_one_by_one =
        count(stretches) > MOST_RERUNS as u64 || !stretches.iter().any(|it| it.can_be_rerun());
    let flags = match stretches.first() {
        None => String::new(),
        Some(ticks) if is_one_by_one => {
            format!(" --tick {}", record.local_time(ticks.first).replace(' ', "T"))
        }
        Some(_) => " --missed".into(),
    };
    format!("Rerun with `elect trigger {key}{flags}`, or accept with `elect dismiss {key}`.")
}

fn count(stretches: &[&Stretch]) -> u64 {
    stretches.iter().fold(0, |sum, ticks| sum.saturating_add(ticks.count))
}
