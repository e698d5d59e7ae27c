//! The store's side of the rules: one job's record, and what each operation does to it.
//!
//! The Lua scripts do the same in Redis, step for step, and a test holds the two together.

use std::collections::VecDeque;

use super::protocol::{Claim, Kind, Micros, Operation, Preference, Reply, State, Verdict, Win};
use crate::{Ending, Node, Skip, SkipReason};

/// How many earlier wins a record keeps.
pub(crate) const HISTORY: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Record {
    /// The highest fence known. Undoing a win does not lower it.
    pub fence: u64,
    /// Until then nobody wins, because a run that the store has forgotten may be in progress.
    pub hold: Micros,
    pub vote: Option<Vote>,
    pub win: Option<Win>,
    /// The wins before `win`, newest first.
    pub past: VecDeque<Win>,
    /// The last successful run before `win`.
    pub success: Option<Win>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Vote {
    pub closes: Micros,
    pub ballot: u32,
    /// The node and attempt that cast the highest ballot.
    pub leader: String,
}

impl Record {
    pub fn apply(&mut self, operation: &Operation, now: Micros) -> Reply {
        let verdict = match operation {
            Operation::Acquire(claim) => self.acquire(claim, now),
            Operation::Renew { win, ttl } => {
                self.restore(win, *ttl, now);
                self.renew(win, *ttl, now)
            }
            Operation::Release { win, ttl, ending, age } => {
                self.restore(win, *ttl, now);
                self.release(win, *ending, now.saturating_sub(*age))
            }
            Operation::Undo { node, attempt } => self.undo(node, *attempt),
            #[cfg(any(feature = "cli", test))]
            Operation::Revoke { fence } => self.revoke(*fence, now),
        };
        Reply { now, fence: self.fence, verdict }
    }

    /// Whether nothing was ever written, so that a store has no record to keep.
    pub fn is_blank(&self) -> bool {
        self.fence == 0 && self.hold == 0 && self.vote.is_none()
    }

    /// The time until which the record matters to an election.
    pub fn last_deadline(&self) -> Micros {
        let win = self.win.as_ref().map_or(0, |win| win.term.max(win.lease).max(win.due));
        win.max(self.hold).max(self.vote.as_ref().map_or(0, |vote| vote.closes))
    }

    fn acquire(&mut self, claim: &Claim, now: Micros) -> Verdict {
        if now > claim.sent + claim.patience {
            return Verdict::Late;
        }
        if claim.seen_fence > self.fence || (claim.hold_if_missing && self.is_blank()) {
            self.hold = self.hold.max(now + claim.ttl);
            self.fence = self.fence.max(claim.seen_fence);
        }
        if let Some(last) = &mut self.win {
            // Stored, so that a longer period also keeps the record from expiring.
            if claim.period > 0 && claim.period != last.period {
                (last.due, last.period) = (last.at + claim.period, claim.period);
            }
            let resent = last.is_by(&claim.node, claim.attempt) && last.state == State::Running;
            if resent && last.fence == self.fence {
                extend_lease(last, claim.ttl, now);
                return Verdict::Won(last.clone());
            }
            if let Some(reason) = reason_to_lose(last, claim, now) {
                let unfinished = last.needs_standby().then_some(last.fence);
                return Verdict::Lost { skip: Skip::to(last.node.clone(), reason), unfinished };
            }
        }
        let wait_until = if self.hold > now { self.hold } else { self.turn(claim, now) };
        if wait_until > now {
            return Verdict::Wait(wait_until - now);
        }
        let win = self.next_win(claim, now);
        self.install(win.clone());
        Verdict::Won(win)
    }

    /// When a caller that no rule has beaten may win.
    fn turn(&mut self, claim: &Claim, now: Micros) -> Micros {
        let last = self.win.as_ref();
        if let Some(watched) = last.filter(|last| last.fence == claim.watching) {
            return watched.lease;
        }
        let own = last.filter(|last| last.node.id() == claim.node.id());
        match claim.preference {
            Preference::Sticky if last.is_some() && own.is_none() => {
                (now + claim.ttl).saturating_sub(claim.age)
            }
            Preference::Vote { window, ballot } if own.is_none_or(|own| own.term <= now) => {
                self.cast(format!("{}:{}", claim.node.id(), claim.attempt), ballot, window, now)
            }
            _ => now,
        }
    }

    /// Casts a ballot, and returns the voter's turn.
    fn cast(&mut self, voter: String, ballot: u32, window: Micros, now: Micros) -> Micros {
        let vote = self.vote.get_or_insert_with(|| Vote {
            closes: now + window,
            ballot,
            leader: voter.clone(),
        });
        if now < vote.closes && ballot > vote.ballot {
            (vote.ballot, vote.leader) = (ballot, voter);
            return vote.closes;
        }
        // The leader has one more window to claim its win. After that any voter may.
        if vote.leader == voter { vote.closes } else { vote.closes + window }
    }

    fn next_win(&self, claim: &Claim, now: Micros) -> Win {
        let last = self.win.as_ref();
        let (kind, due, period) = match last.filter(|last| last.fence == claim.watching) {
            Some(watched) => (Kind::Heir, watched.due, watched.period),
            None => (claim.kind, next_due(last, claim, now), claim.period),
        };
        let mut win = Win {
            fence: (self.fence + 1).max(now),
            node: claim.node.clone(),
            attempt: claim.attempt,
            at: now,
            term: (now + claim.ttl).max(last.map_or(0, |last| last.term)),
            lease: 0,
            due,
            period,
            kind,
            state: State::Running,
        };
        extend_lease(&mut win, claim.ttl, now);
        win
    }

    fn renew(&mut self, mine: &Win, ttl: Micros, now: Micros) -> Verdict {
        if self.fence > mine.fence {
            return Verdict::Refused;
        }
        match self.own_run(mine) {
            Some(win) if win.state == State::Revoked => Verdict::Revoked,
            Some(win) => {
                extend_lease(win, ttl, now);
                Verdict::Done
            }
            None => Verdict::Refused,
        }
    }

    fn release(&mut self, mine: &Win, ending: Ending, ended_at: Micros) -> Verdict {
        let Some(win) = self.own_run(mine) else {
            return Verdict::Refused;
        };
        win.state = State::Ended(ending);
        win.lease = ended_at.max(win.at);
        Verdict::Done
    }

    /// Puts back a win that the store has forgotten. It may have forgotten a later one too, if this
    /// request was long on its way, so the loss starts a hold like any other.
    fn restore(&mut self, mine: &Win, ttl: Micros, now: Micros) {
        if self.fence <= mine.fence && self.win.as_ref().is_none_or(|win| win.fence < mine.fence) {
            self.hold = self.hold.max(now + ttl);
            self.install(mine.clone());
        }
    }

    /// The caller's run, unless it has ended or been replaced.
    fn own_run(&mut self, mine: &Win) -> Option<&mut Win> {
        self.win.as_mut().filter(|win| {
            win.fence == mine.fence && win.is_by(&mine.node, mine.attempt) && !win.has_ended()
        })
    }

    fn undo(&mut self, node: &Node, attempt: u64) -> Verdict {
        if !self.win.as_ref().is_some_and(|win| win.is_by(node, attempt) && !win.has_ended()) {
            return Verdict::Refused;
        }
        // The fence is burnt, or a renewal that is still on its way would restore the win.
        self.fence += 1;
        self.win = self.past.pop_front();
        Verdict::Done
    }

    #[cfg(any(feature = "cli", test))]
    fn revoke(&mut self, fence: u64, now: Micros) -> Verdict {
        match &mut self.win {
            Some(win) if win.fence == fence && !win.has_ended() && win.lease > now => {
                win.state = State::Revoked;
                Verdict::Done
            }
            _ => Verdict::Refused,
        }
    }

    fn install(&mut self, win: Win) {
        self.fence = win.fence;
        self.vote = None;
        if let Some(last) = self.win.replace(win) {
            if last.succeeded() {
                self.success = Some(last.clone());
            }
            self.past.push_front(last);
            self.past.truncate(HISTORY);
        }
    }
}

/// Judges a call as of its start, so that neither a retry nor a wait can repeat a tick.
fn reason_to_lose(last: &Win, claim: &Claim, now: Micros) -> Option<SkipReason> {
    if claim.watching == last.fence {
        return (!last.needs_standby()).then_some(SkipReason::Running);
    }
    // The request's time in transit is unknown, so the start lies between these two. The earlier
    // one keeps a slow request from outliving a term, and the later one lets a node call again the
    // moment that its run has ended.
    let earliest_start = claim.sent.min(now).saturating_sub(claim.age);
    let latest_start = now.saturating_sub(claim.age);

    let own = last.node.id() == claim.node.id();
    let runs = claim.kind != Kind::Term && last.kind != Kind::Term;
    let overtaken = (own && runs && last.attempt >= claim.attempt)
        || (claim.watching > 0 && last.fence > claim.watching);
    if overtaken || last.lease > latest_start {
        Some(SkipReason::Running)
    } else if claim.period > 0 && latest_start + claim.period / 10 < last.due {
        Some(SkipReason::NotDue)
    } else if !own && last.term > earliest_start {
        Some(SkipReason::TermOpen)
    } else {
        None
    }
}

/// Keeps the schedule's phase while calls are on time. Otherwise it counts from the call's start,
/// since a vote or a wait is no part of the caller's timer, or failing that from now.
fn next_due(last: Option<&Win>, claim: &Claim, now: Micros) -> Micros {
    if claim.period == 0 {
        return 0;
    }
    let anchors = [last.map_or(0, |last| last.due), now.saturating_sub(claim.age)];
    let on_time = anchors.into_iter().find(|anchor| now <= anchor + claim.period / 2);
    on_time.unwrap_or(now) + claim.period
}

fn extend_lease(win: &mut Win, ttl: Micros, now: Micros) {
    if win.kind != Kind::Term {
        win.lease = now + ttl;
    }
}
