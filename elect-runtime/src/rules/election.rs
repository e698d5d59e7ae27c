//! One request of a call, in four steps: recover, advance, decide and start.

use elect_grammar::Due;

use super::admit::admit;
use super::claim::{Caller, Claim, Event, Verdict};
use super::next_run::{self, NextRun, left_undone};
use super::recover::{self, Seen};
use super::{advance, change, obstacles, pace, tally, turn};
use crate::outcome::{Skip, SkipReason};
use crate::record::plan::{Period, Plan, Schedule};
use crate::record::time::{Micros, YEAR, micros};
use crate::record::win::{Kind, Reason, Win};
use crate::record::{Record, Rerun, Writing};

pub(crate) fn acquire(
    record: &mut Record,
    claim: &Claim,
    seen: &Seen,
    now: Micros,
    events: &mut Vec<Event>,
) -> Verdict {
    recover::from_memory(record, claim, seen, now, events);
    if confirm_own_win(record, claim, now) {
        return Verdict::Won { late_by: None };
    }
    super::new_server::hold(record, claim.server_since, claim.ttl(), now);
    let has_succeeded = record.tally.last_success.is_some() || record.last_success().is_some();
    if claim.options.is_once() && has_succeeded && !record.has_run_once() {
        return Verdict::KeyIsSpent;
    }
    advance::credit_unscheduled_run(record, events);
    advance::list_ticks_away(record, now);
    // A job that is called is neither forgotten nor retired.
    (record.orders.is_forgotten, record.orders.retired) = (false, None);
    change::adopt(record, claim, now, events);
    // In a hold, a node that knows of a later run may yet put it back.
    if record.held_until(now).is_none() && claim.options.calendar().is_some() {
        advance::advance(record, now, events);
    }

    let terms = claim.terms(record, now);
    let next = match admit(record, claim, terms, next_run::decide(record, terms, now), now) {
        Ok(next) => next,
        Err(verdict) => return verdict,
    };
    if !claim.may_start {
        let skip = Skip::new(SkipReason::NotDue, None);
        return Verdict::Lost { skip, unfinished: None, try_at: Some(now) };
    }
    let (turn, vote) = turn::of(record, claim, terms, next, now);
    if turn > now {
        record.vote = vote.or(record.vote.take());
        return Verdict::Poll(turn);
    }
    if let Some(verdict) = obstacles::find(record, claim, next, now, events) {
        return verdict;
    }
    start(record, claim, next, now, events);
    Verdict::Won { late_by: Some(now.saturating_sub(next.not_before)) }
}

/// A win whose answer was lost, or heard too late, is still the call's. Its lease starts afresh.
fn confirm_own_win(record: &mut Record, claim: &Claim, now: Micros) -> bool {
    let own = record.win.as_mut().filter(|win| {
        let is_leased = win.ending.is_none() && !win.is_revoked;
        win.is_by(claim.node, claim.call) && is_leased && win.fence == record.fence
    });
    let Some(win) = own else { return false };
    if win.kind == Kind::Term {
        win.term = win.term.max((now + claim.ttl()).saturating_sub(win.at));
    } else {
        win.until = now + claim.ttl();
    }
    // Written in any case, as the first write may not have reached the replicas.
    record.writing = Writing::Lease;
    true
}

fn start(record: &mut Record, claim: &Claim, next: NextRun, now: Micros, events: &mut Vec<Event>) {
    let NextRun { reason, tick, attempt, is_rerun, .. } = next;
    // A rerun keeps its attempts when another run comes between them.
    let interrupted = left_undone(record, record.policy, now).filter(|it| it.is_rerun && !is_rerun);
    if let Some(NextRun { tick: Some(tick), attempt, not_before, .. }) = interrupted {
        record.orders.add_rerun(Rerun { tick, attempt, not_before });
    }
    record.orders.reruns.retain(|rerun| !is_rerun || tick != Some(rerun.tick));
    tally::count_latest(record, reason.continues() || interrupted.is_some(), events);

    let fence = (record.fence + 1).max(now);
    pass_on_checkpoint(record, claim.options.is_always() || claim.options.is_once(), next, fence);
    let used_trigger = record.orders.triggered.take_if(|_| claim.caller != Caller::Term).is_some();
    let last = record.win.as_ref();
    let term = if claim.options.is_always() { 0 } else { claim.ttl() };
    let kind = kind_of_win(last, claim, reason);
    record.install(Win {
        tick,
        until: if kind == Kind::Term { 0 } else { now + claim.ttl() },
        term: term.max(last.map_or(0, |last| last.term_closes().saturating_sub(now))),
        kind,
        reason,
        earlier_attempts: attempt.saturating_sub(1),
        is_rerun,
        is_extra: !is_rerun && reason.continues() && last.is_some_and(Win::was_ordered),
        used_trigger,
        backoff: backoff(last, claim, next),
        timer: claim.timer.map(|timer| timer.fired),
        period_before: record.period(),
        ..Win::new(fence, claim.node.clone(), claim.call, now, claim.ttl())
    });
    record.writing = Writing::Lease;
    move_plan(record, claim, next, now);
    if matches!(claim.options.due, Due::EveryCall)
        && kind != Kind::Term
        && reason != Reason::Takeover
    {
        pace::note_run(record, now);
    }
}

fn kind_of_win(last: Option<&Win>, claim: &Claim, reason: Reason) -> Kind {
    // A run is taken over only once. A standby whose watched win was undone or lost has had that turn too.
    let stands_in = claim.watching.is_some_and(|it| last.is_none_or(|last| last.fence < it));
    match (claim.caller, reason) {
        (Caller::Term, _) => Kind::Term,
        _ if claim.options.is_once() => Kind::Once,
        (_, Reason::Takeover) => Kind::Run,
        _ if claim.options.takeover && (!stands_in || reason == Reason::Handover) => Kind::Watched,
        _ => Kind::Run,
    }
}

/// The wait after this attempt, unless it is the last.
fn backoff(last: Option<&Win>, claim: &Claim, next: NextRun) -> Option<Micros> {
    let has_attempts = match next.reason {
        Reason::Due | Reason::Trigger => true,
        _ => last.is_some_and(|last| last.backoff.is_some()),
    };
    let doubling = 2_u64.saturating_pow(next.attempt.saturating_sub(1));
    (has_attempts && next.attempt < claim.options.attempts)
        .then(|| micros(claim.options.backoff).saturating_mul(doubling).min(YEAR))
}

/// Keeps the checkpoint if the new run may need it. Under `cron` each run looks for its own tick's. Under
/// `once_per` a retry gets the checkpoint, and the next period starts from the beginning.
fn pass_on_checkpoint(record: &mut Record, is_one_piece: bool, next: NextRun, fence: u64) {
    let last_fence = record.win.as_ref().map_or(0, |last| last.fence);
    match &mut record.checkpoint {
        Some(noted) if noted.tick.is_some() && next.tick.is_some() => {}
        Some(noted) if noted.tick.is_none() && is_one_piece => {}
        Some(noted) if next.reason.continues() && noted.fence >= last_fence => noted.fence = fence,
        outdated => *outdated = None,
    }
}

fn move_plan(record: &mut Record, claim: &Claim, next: NextRun, now: Micros) {
    match (&claim.options.due, next.tick, record.period()) {
        // A run by hand starts the period afresh, and leaves the schedule in the record.
        (Due::EveryCall, _, Some(period)) => return record.set_due(now + period.length),
        (Due::EveryCall, ..) => return,
        (Due::OncePer(length), _, period) if period.is_none() || next.reason == Reason::Due => {
            let length = micros(*length);
            let due = next_period(period.map_or(0, |period| period.due), length, claim, now);
            record.plan =
                Some(Plan { schedule: Schedule::OncePer(Period { length, due }), ttl: 0 });
        }
        (Due::Cron { calendar, .. }, Some(tick), _) if next.reason == Reason::Due => {
            if let Some(Plan { schedule: Schedule::Cron(cron), .. }) = &mut record.plan {
                cron.due = advance::after(calendar, tick);
                cron.moved_on = Some(now).filter(|now| cron.due <= *now);
            }
        }
        _ => {}
    }
    record.plan.iter_mut().for_each(|plan| plan.ttl = claim.ttl());
}

/// Keeps the schedule's phase while calls are at most half a period late. Otherwise it counts from
/// the call's start, or failing that from the win. Time spent on `vote` is not lateness.
fn next_period(due: Micros, length: Micros, claim: &Claim, now: Micros) -> Micros {
    let start = claim.start.latest.min(now);
    let voting = claim.options.vote.map_or(0, |window| 2 * micros(window));
    let arrived = now.saturating_sub(voting).max(start);
    let on_time = [due, start].into_iter().find(|anchor| arrived <= anchor + length / 2);
    on_time.unwrap_or(arrived) + length
}
