//! The last step before a win: the jobs in `after` must be done, and a `limit` must have a permit.

use super::advance::{after, drop_ticks};
use super::after::Standing;
use super::claim::{Claim, Event, Need, Verdict};
use super::next_run::NextRun;
use super::tally;
use crate::record::Record;
use crate::record::missed::{MissReason, Stretch};
use crate::record::time::Micros;
use crate::record::waiting::{Obstacle, Waiting};
use crate::record::win::Reason;

/// `None` if nothing is in the way.
pub(super) fn find(
    record: &mut Record,
    claim: &Claim,
    next: NextRun,
    now: Micros,
    events: &mut Vec<Event>,
) -> Option<Verdict> {
    // An operator's trigger means now, and a further attempt has had its wait.
    let is_first_try = next.reason == Reason::Due || next.is_rerun && !next.reason.continues();
    if let Some(tick) = next.tick.filter(|_| is_first_try && !claim.options.after.is_empty()) {
        match claim.looked_up.filter(|(known, ..)| *known == tick) {
            None => return Some(Verdict::Needs(Need::LookUp(tick))),
            Some((_, Standing::Done, _)) => {}
            Some((_, Standing::NeverOwed, _)) if !next.is_rerun => {
                miss(record, claim, tick, events);
                return Some(Verdict::Sleep(now));
            }
            Some((_, _, key)) => {
                wait(record, next, Obstacle::Job(key.to_owned()), now);
                return Some(Verdict::Needs(Need::OtherJob));
            }
        }
    }
    let limit = claim.options.limit.as_ref().filter(|_| !claim.has_permit)?;
    wait(record, next, Obstacle::Permit(limit.name.clone()), now);
    Some(Verdict::Needs(Need::Permit))
}

fn wait(record: &mut Record, next: NextRun, obstacle: Obstacle, now: Micros) {
    if record.waiting.as_ref().is_none_or(|it| (it.tick, &it.obstacle) != (next.tick, &obstacle)) {
        record.waiting = Some(Waiting { since: now, tick: next.tick, obstacle }.into());
    }
}

/// A job that has never run was deployed with the other, and so lacks nothing.
fn miss(record: &mut Record, claim: &Claim, tick: Micros, events: &mut Vec<Event>) {
    let missed = tally::one_missed(record, tick, MissReason::NothingToFollow);
    drop_ticks(record, Some(Stretch { is_dismissed: record.win.is_none(), ..missed }), events);
    claim.options.calendar().into_iter().for_each(|calendar| record.set_due(after(calendar, tick)));
}
