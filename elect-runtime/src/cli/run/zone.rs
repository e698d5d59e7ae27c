//! The host's cron reads `0 7 * * *` in the host's zone, and `--cron` reads it in UTC.

use std::collections::BTreeSet;
use std::time::{Duration, UNIX_EPOCH};

use elect_grammar::Calendar;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::task::CommandJob;
use crate::cli::output::CliResult;
use crate::record::time::micros;
use crate::{Elector, Error};

const MINUTE: u64 = 60_000_000;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// For a task with no `--tz`. One that `stays_up` outlasts a store that is down.
pub(super) async fn refuse_unless_utc_is_meant(
    elector: &Elector,
    task: &CommandJob,
    stays_up: bool,
) -> CliResult<()> {
    let Some(calendar) = task.options.calendar() else { return Ok(()) };
    let zone = TimeZone::system();
    if !offsets(&zone).into_iter().any(|offset| moves_ticks(calendar, offset)) {
        return Ok(());
    }
    let retry_for = task.options.retry_for.unwrap_or(Duration::ZERO);
    let (began, shutdown) = (tokio::time::Instant::now(), &elector.0.shutdown.begun);
    let job = loop {
        match elector.status(task.job.key()).await {
            Err(Error::Store { cause, .. })
                if !cause.is_lasting() && (stays_up || began.elapsed() < retry_for) => {}
            job => break job?,
        }
        if tokio::time::timeout(Duration::from_secs(1), shutdown.cancelled()).await.is_ok() {
            return Ok(());
        }
    };
    if job.calendar().is_some_and(|stored| stored.as_str() == calendar.as_str()) {
        return Ok(());
    }
    Err(match zone.iana_name() {
        Some(name) => format!(
            "this host is in {name}, where `--cron` has other ticks than in UTC: \
             add `--tz {name}`, or `--tz UTC`"
        ),
        None => "`--cron` has other ticks in this host's zone than in UTC: \
                 add `--tz` with the zone's name, or `--tz UTC`"
            .into(),
    }
    .into())
}

/// One name for all that mean UTC, so that hosts in `UTC` and `Etc/UTC` have the same schedules.
pub(super) fn of_this_host() -> Option<String> {
    let zone = TimeZone::system();
    if offsets(&zone).is_empty() { Some("UTC") } else { zone.iana_name() }.map(str::to_owned)
}

/// How far from UTC the zone will be in the next year, in microseconds.
fn offsets(zone: &TimeZone) -> BTreeSet<u64> {
    let weeks = (0..53).map(|week| Timestamp::now() + SignedDuration::from_hours(week * 7 * 24));
    let seconds = weeks.map(|time| u64::from(zone.to_offset(time).seconds().unsigned_abs()));
    seconds.filter(|seconds| *seconds > 0).map(|seconds| seconds * 1_000_000).collect()
}

/// Whether the wait for the next tick differs between two times that are `offset` apart. It tries
/// around each minute of an hour, each hour of a day and each midnight of a year.
fn moves_ticks(calendar: &Calendar, offset: u64) -> bool {
    let today = micros(UNIX_EPOCH.elapsed().unwrap_or_default()) / DAY * DAY;
    let steps = [(60, MINUTE), (24, HOUR), (366, DAY)].into_iter();
    let times = steps.flat_map(|(count, step)| (0..count).map(move |n| today + DAY + n * step));
    times.map(|time| time - offset / 2).any(|before| {
        calendar.next(before).map(|tick| tick + offset) != calendar.next(before + offset)
    })
}
