//! Whether this caller may make the run that is owed.

use elect_grammar::Due;

use super::change::early_for;
use super::claim::{Caller, Claim, Verdict};
use super::next_run::{Decision, NextRun, Terms, left_undone};
use super::ttl;
use crate::outcome::{Skip, SkipReason};
use crate::record::Record;
use crate::record::time::{Micros, micros};
use crate::record::win::{Kind, Reason, Win};

/// The run that the call may win, or else whether it loses or waits.
pub(super) fn admit(
    record: &Record,
    claim: &Claim,
    terms: Terms<'_>,
    decision: Decision,
    now: Micros,
) -> Result<NextRun, Verdict> {
    let last = record.win.as_ref();
    let lose = |reason, try_at| Err(loss(last, claim, reason, try_at, now));
    let is_term = claim.caller == Caller::Term;
    if record.orders.paused.is_some() && (is_term || decision == Decision::Skip(SkipReason::Paused))
    {
        return lose(SkipReason::Paused, None);
    }
    if let Some(verdict) = stand_by(last, claim, now) {
        return Err(verdict);
    }
    if let Some(tick) = tick_to_wait_for(claim, terms, decision, now) {
        return Err(Verdict::Sleep(tick));
    }
    let next = match decision {
        _ if record.running(now).is_some() => {
            let due = decision.next_run().map(|next| next.not_before).filter(|due| *due > now);
            let look = now + micros(ttl::between_looks(claim.options.ttl));
            return lose(SkipReason::Running, Some(due.map_or(look, |due| due.min(look))));
        }
        Decision::Skip(reason) => return lose(reason, None),
        // A term takes neither a trigger nor work that was left undone.
        _ if is_term => NextRun::first(Reason::Due, None, now),
        Decision::Start(next) | Decision::Wait(next) => next,
    };

    // With no tick to go by, only the times of the calls tell one tick from the next.
    let has_no_ticks = matches!(claim.options.due, Due::EveryCall | Due::OncePer(_));
    let is_asked_for =
        record.orders.triggered.is_some() || left_undone(record, terms.policy, now).is_some();
    match last.filter(|_| has_no_ticks && (is_term || !is_asked_for)) {
        Some(last) if ran_during(last, claim, now) => lose(SkipReason::Running, Some(now)),
        _ if decision == Decision::Wait(next) => lose(SkipReason::NotDue, Some(next.not_before)),
        // A term is for timers that lag. A scheduler would lose the periods that are shorter than `ttl`.
        _ if claim.caller.comes_back() => Ok(next),
        // The earliest that the call can have started counts, so a slow request cannot outlive a term.
        Some(last)
            if !last.is_on(claim.node) && last.term_closes() > claim.start.earliest.min(now) =>
        {
            lose(SkipReason::TermOpen, Some(last.term_closes()))
        }
        Some(last) if claim.timer.is_some_and(|it| it.yields_to(last, claim.node, claim.ttl())) => {
            lose(SkipReason::OtherTimer, None)
        }
        _ => Ok(next),
    }
}

fn loss(
    last: Option<&Win>,
    claim: &Claim,
    reason: SkipReason,
    try_at: Option<Micros>,
    now: Micros,
) -> Verdict {
    // A caller of a `once` job waits until no run is in sight, which means that one has succeeded.
    if claim.options.is_once() && (reason, try_at) != (SkipReason::NotDue, None) {
        return Verdict::Poll(now + claim.ttl());
    }
    // A standby watches one run, and then only the runs that it is handed over to.
    let may_watch = |last: &&Win| claim.watching.is_none() || last.reason == Reason::Handover;
    let stands_by = claim.options.takeover && reason != SkipReason::Paused;
    let unfinished = last.filter(|last| stands_by && last.needs_standby()).filter(may_watch);
    let skip = Skip::new(reason, last.map(|last| last.node.clone()));
    Verdict::Lost { skip, unfinished: unfinished.map(|last| last.fence), try_at }
}

/// A standby waits while the run that it watches lasts, and goes on only if that was cut short.
fn stand_by(last: Option<&Win>, claim: &Claim, now: Micros) -> Option<Verdict> {
    let (run, watching) =
        last.zip(claim.watching).filter(|(run, watching)| run.fence >= *watching)?;
    if run.fence > watching || !run.may_be_cut_short() {
        return Some(loss(last, claim, SkipReason::Running, Some(now), now));
    }
    run.is_running(now).then_some(Verdict::Poll(run.until))
}

/// A user's timer does not fire again before the next tick. So its call waits if it is a little
/// early, and for its place in a `spread`.
fn tick_to_wait_for(
    claim: &Claim,
    terms: Terms<'_>,
    decision: Decision,
    now: Micros,
) -> Option<Micros> {
    let Due::Cron { calendar, backfill, .. } = &claim.options.due else { return None };
    let is_owed = terms.cron().is_some_and(|cron| cron.due <= now);
    match decision {
        _ if claim.caller != Caller::Direct || claim.watching.is_some() => None,
        Decision::Wait(next) if is_owed && next.reason == Reason::Due && next.not_before > now => {
            Some(next.not_before)
        }
        _ if is_owed && backfill.is_some() => None,
        _ => early_for(claim, calendar, now),
    }
}

/// A call is judged as of its start, so that neither a retry nor a wait can repeat a run. The latest
/// that it can have started counts, so a node may call again as soon as its run ends.
fn ran_during(last: &Win, claim: &Claim, now: Micros) -> bool {
    let both_run = claim.caller != Caller::Term && last.kind != Kind::Term;
    let overtaken = both_run && last.is_on(claim.node) && last.call >= claim.call;
    // An end that lies ahead only shows that the store's clock has stepped back.
    overtaken || (claim.start.latest < last.until && last.until <= now)
}
