//! When a job with only `key` is late. It has no schedule, so it is judged by its own past.

use crate::record::Record;
use crate::record::plan::{Lull, Pace};
use crate::record::time::{DAY, MINUTE, Micros};

const GAPS_KEPT: usize = 8;
/// A script that calls a job ten times in a row has set no pace.
const SHORTEST_SERIES: Micros = 5 * MINUTE;
/// Long enough to hold two weekends.
const RECENT: Micros = 15 * DAY;

/// Takes in a run that begins now.
pub(super) fn note_run(record: &mut Record, now: Micros) {
    let pace =
        record.pace.get_or_insert_with(|| Pace { first: now, last: now, ..Pace::default() }.into());
    let last = std::mem::replace(&mut pace.last, now);
    // The time of a pause says nothing of the job's timer.
    if last >= now || record.orders.resumed > Some(last) {
        return;
    }
    note_lull(pace, Lull { length: now - last, seen: now });
    pace.gaps_ms.push((now - last) / 1000);
    pace.gaps_ms.drain(..pace.gaps_ms.len().saturating_sub(GAPS_KEPT));

    // On weekdays only, the gaps are 1, 1, 1, 1, 3, 1, 1, 1: all but one have a twin. With a random
    // pause of up to its period between calls, a timer's gaps have no twins but are all alike.
    let gaps = &pace.gaps_ms;
    let has_twin =
        |gap: &&u64| gaps.iter().filter(|other| gap.abs_diff(**other) < *gap / 20).count() > 1;
    let are_alike = gaps.iter().all(|gap| gaps.iter().all(|other| gap / 2 < *other));
    let regular = if are_alike { gaps.len() } else { gaps.iter().filter(has_twin).count() };
    let is_known = gaps.len() == GAPS_KEPT && now.saturating_sub(pace.first) >= SHORTEST_SERIES;
    // A deploy upsets a few gaps, which must not end the watch just when it is needed.
    pace.is_steady =
        if pace.is_steady { regular > 1 } else { is_known && regular >= GAPS_KEPT - 1 };
}

/// A gap that was itself late counts only once it has recurred, as a weekend does and an outage does not.
fn note_lull(pace: &mut Pace, gap: Lull) {
    let is_recent = |it: &Lull| gap.seen < it.seen + RECENT.max(it.length * 4);
    let is_like = |it: &Lull| it.length.abs_diff(gap.length) < it.length / 4;
    let longest = pace.longest.map_or(0, |it| it.length);
    if pace.is_steady
        && gap.length > longest * 2
        && pace.late.replace(gap).is_none_or(|it| !is_recent(&it) || !is_like(&it))
    {
        return;
    }
    pace.longest = Some(match pace.longest.filter(is_recent) {
        Some(known) if known.length > gap.length && !is_like(&known) => known,
        Some(known) => Lull { length: known.length.max(gap.length), ..gap },
        None => {
            let recent =
                pace.gaps_ms.iter().map(|gap| gap.saturating_mul(1000)).filter(|it| *it < longest);
            Lull { length: recent.fold(gap.length, Micros::max), ..gap }
        }
    });
}

/// When the next run must have begun, or the one in progress ended.
pub(crate) fn deadline(record: &Record, now: Micros) -> Option<Micros> {
    match record.pace.as_ref().filter(|pace| pace.is_steady) {
        Some(pace) => {
            Some(pace.last.max(record.orders.resumed.unwrap_or(0)) + 2 * pace.longest?.length)
        }
        None => Some(record.running(now)?.at + DAY),
    }
}

/// Whether timers have taken the job over from its schedule, as after a rollback. A run by hand has not.
pub(crate) fn has_replaced_schedule(record: &Record) -> bool {
    let by_timer = record.win.as_ref().is_some_and(|last| last.timer.is_some());
    record.pace.as_ref().is_some_and(|pace| pace.is_steady || by_timer)
}
