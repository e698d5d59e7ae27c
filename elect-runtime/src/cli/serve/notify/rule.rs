//! What to send, and when. It does no I/O, and is handed the time.

use std::collections::BTreeSet;
use std::mem::take;
use std::ops::Range;

use crate::record::news::{Bulletin, HealthChange, News};
use crate::record::time::{MINUTE, Micros, SECOND};

const MOST_SPELT_OUT: usize = 20;
/// Tenants that fail at one tick do so over some seconds. Their message waits until no more have
/// come for `QUIET`, but no longer than `GATHERING`.
const QUIET: Micros = 3 * SECOND;
const GATHERING: Micros = MINUTE;
/// A job's fourth change within `RECENT` is the last that is told, until it has had none for `STEADY`.
const RESTLESS: usize = 4;
const RECENT: Micros = 10 * MINUTE;
const STEADY: Micros = 5 * MINUTE;
/// Longer than a POST may take. If its sender dies, another server takes over after this.
const SENDING: Micros = 30 * SECOND;
/// The longest that a receiver can ask to be left alone.
pub(super) const LONGEST_WAIT: Micros = 10 * MINUTE;
const KEEPS_CHANGING: &str =
    "It keeps changing, so its next message comes once it has stayed the same for 5 minutes. ";

/// One reading of the fleet.
pub(super) struct Survey<'a> {
    pub during: Range<Micros>,
    /// The key and the health of each fault, the most urgent first.
    pub faults: &'a [(&'a str, String)],
    /// How things stand with a key, at fault or not.
    pub describe: &'a (dyn Fn(&str) -> HealthChange + Sync),
}

/// A message that this server is to send.
#[derive(Debug)]
pub(super) struct Errand {
    pub bulletin: Bulletin,
    /// Tells this try from the next.
    pub ticket: Micros,
}

/// What came of an errand.
#[derive(Debug, Clone, Copy)]
pub(super) struct Delivery {
    pub ticket: Micros,
    /// `None` if the receiver has the message.
    pub retry_in: Option<Micros>,
}

/// Takes in what a server has learned since its last step, and gives what that server is to send.
pub(super) fn step(
    news: &mut News,
    survey: &Survey<'_>,
    delivery: Option<Delivery>,
    now: Micros,
) -> Option<Errand> {
    // Only a store's clock that has jumped back leaves times so far ahead.
    if news.read_until > now + MINUTE || news.busy_until > now + LONGEST_WAIT {
        (news.read_until, news.unsent_since, news.busy_until) = (0, 0, 0);
    }
    if let Some(delivery) = delivery.filter(|it| it.ticket == news.busy_until) {
        news.busy_until = delivery.retry_in.map_or(0, |wait| now + wait);
        if delivery.retry_in.is_none() {
            news.sending = Bulletin::default();
        }
    }
    // A slow server's older reading would undo what another has told.
    if survey.during.start >= news.read_until {
        note_changes(news, survey, now);
    }

    let is_gathered =
        survey.during.start >= news.read_until + QUIET || now >= news.unsent_since + GATHERING;
    let is_due = news.sending.count > 0 || (news.unsent.count > 0 && is_gathered);
    if !is_due || now < news.busy_until {
        return None;
    }
    let unsent = take(&mut news.unsent);
    news.sending.count += unsent.count;
    news.sending.changes.extend(unsent.changes);
    news.sending.changes.truncate(MOST_SPELT_OUT);
    news.busy_until = now + SENDING;
    Some(Errand { bulletin: news.sending.clone(), ticket: news.busy_until })
}

fn note_changes(news: &mut News, survey: &Survey<'_>, now: Micros) {
    let unwell: BTreeSet<_> = survey.faults.iter().map(|(key, _)| *key).collect();
    let well: Vec<_> = news.jobs.keys().filter(|it| !unwell.contains(&***it)).cloned().collect();
    let faults = survey.faults.iter().map(|(key, health)| (*key, health.as_str()));
    for (key, fault) in faults.chain(well.iter().map(|key| (key.as_str(), ""))) {
        let job = news.jobs.entry(key.to_owned()).or_default();
        let was_restless = job.changed.len() >= RESTLESS;
        let has_changed = job.fault != fault;
        let has_settled = was_restless
            && !has_changed
            && job.changed.last().is_some_and(|last| now.abs_diff(*last) >= STEADY);
        if has_settled {
            job.changed.clear();
        } else if !was_restless {
            job.changed.retain(|time| now.abs_diff(*time) < RECENT);
        }
        if has_changed {
            fault.clone_into(&mut job.fault);
            job.changed.truncate(RESTLESS - 1);
            job.changed.push(now);
        }
        if !(has_settled || (has_changed && !was_restless)) {
            continue;
        }
        if news.unsent.count == 0 {
            news.unsent_since = now;
        }
        news.unsent.count += 1;
        news.read_until = survey.during.end;
        if news.unsent.changes.len() < MOST_SPELT_OUT {
            let mut change = (survey.describe)(key);
            if job.changed.len() == RESTLESS {
                change.diagnosis.insert_str(0, KEEPS_CHANGING);
            }
            news.unsent.changes.push(change);
        }
    }
    news.jobs.retain(|_, job| !job.fault.is_empty() || !job.changed.is_empty());
}
