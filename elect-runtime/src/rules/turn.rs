//! Which of the callers that could win goes first: `sticky`, `vote`, and a node that has had its try.

use elect_grammar::Due;

use super::claim::{Caller, Claim};
use super::next_run::{NextRun, Terms};
use super::{advance, ttl};
use crate::record::time::{Micros, micros};
use crate::record::win::{Reason, Win};
use crate::record::{Record, Vote};

/// When this caller may win, and the vote with its ballot, if it casts one.
pub(super) fn of(
    record: &Record,
    claim: &Claim,
    terms: Terms<'_>,
    next: NextRun,
    now: Micros,
) -> (Micros, Option<Vote>) {
    let is_ordered = record.orders.triggered.is_some() && claim.caller != Caller::Term;
    if record.held_until(now).is_some() || is_ordered || next.reason == Reason::Takeover {
        return (record.held_until(now).unwrap_or(now), None);
    }
    let last = record.win.as_ref();
    let own = last.filter(|last| last.is_on(claim.node));
    let (since, longest_wait) = waiting_time(last, claim, terms, next, now);
    let after = |wait: Micros| since.saturating_add(wait.min(longest_wait));

    // A first period has no due time to count a rest from, so each call would begin the rest anew.
    let is_first_period = last.is_none() && matches!(claim.options.due, Due::OncePer(_));
    let rested = after(if is_first_period { 0 } else { rest(claim, own) });
    let is_contest = next.reason == Reason::Due && claim.watching.is_none();
    match claim.options.vote {
        _ if rested > now || !is_contest => (rested, None),
        _ if claim.options.sticky && last.is_some() && own.is_none() => (after(claim.ttl()), None),
        Some(window) if own.is_none_or(|own| own.term_closes() <= now) => {
            let (turn, vote) = cast(record, claim, micros(window).min(longest_wait / 2), now);
            (turn.min(after(Micros::MAX)), Some(vote))
        }
        _ => (now, None),
    }
}

/// When callers could first have won the run, and the longest that a caller may wait for its rivals.
/// With `catch_up = "3s"`, a `sticky` wait of 10 s would lose the tick, so it is cut to 1.5 s.
fn waiting_time(
    last: Option<&Win>,
    claim: &Claim,
    terms: Terms<'_>,
    next: NextRun,
    now: Micros,
) -> (Micros, Micros) {
    let (options, start) = (claim.options, claim.start.latest.min(now));
    // A `sticky` caller cannot know when the last winner's timer fires, so it counts from its own.
    let counts_own_timer = options.sticky && !claim.caller.comes_back();
    let since = match options.due {
        _ if next.reason != Reason::Due => next.not_before,
        Due::EveryCall => start,
        Due::OncePer(_) if counts_own_timer => start,
        Due::OncePer(_) => next.not_before.min(start),
        // In a backlog, Tuesday's tick could not start before Monday's run had ended.
        _ if terms.policy.backfill.is_some() => {
            next.not_before.max(last.map_or(0, |last| last.until)).min(now)
        }
        _ => next.not_before,
    };
    let open_for = match &options.due {
        Due::OncePer(length) if options.attempts > 1 => micros(*length),
        Due::Cron { calendar, .. } => {
            let offset = terms
                .policy
                .spread
                .and(next.tick)
                .map_or(0, |tick| next.not_before.saturating_sub(tick));
            let gap = advance::after(calendar, now) - calendar.latest(now).unwrap_or(0);
            let gap = gap - offset.min(gap / 2);
            terms.policy.catch_up.or(terms.policy.backfill).map_or(gap, |limit| limit.min(gap))
        }
        _ => Micros::MAX,
    };
    (since, open_for / 2)
}

/// How long the node leaves a run to the others, so that one broken node cannot keep the job. `own`
/// is the last win, if it is this node's.
fn rest(claim: &Claim, own: Option<&Win>) -> Micros {
    let head_start = micros(ttl::head_start(claim.options.ttl));
    let others_are_waiting = claim.caller.comes_back() || claim.options.is_once();
    let after_failure = match (claim.own_runs.last_failed, others_are_waiting) {
        (false, _) => 0,
        (true, true) => head_start,
        // Other nodes' timers may be `ttl` behind.
        (true, false) => claim.ttl(),
    };
    let rests = own.is_some_and(|own| own.handover == Some(0) || claim.options.is_always());
    let rest = if rests { head_start << claim.own_runs.quick_endings } else { 0 };
    after_failure.max(rest).min(claim.ttl())
}

fn cast(record: &Record, claim: &Claim, window: Micros, now: Micros) -> (Micros, Vote) {
    let (voter, ballot) = (format!("{}:{}", claim.node.id(), claim.call), claim.ballot);
    let vote = match &record.vote {
        Some(vote) if now >= vote.closes || ballot <= vote.ballot => vote.clone(),
        open => Vote {
            closes: open.as_ref().map_or(now + window, |it| it.closes),
            ballot,
            leader: voter.clone(),
        },
    };
    // The leader has one more window to claim its win. After that any voter may.
    (if vote.leader == voter { vote.closes } else { vote.closes + window }, vote)
}
