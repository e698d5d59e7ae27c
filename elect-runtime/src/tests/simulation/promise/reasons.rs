//! Every run has a reason, so no tick, period or migration has more runs than its options allow.

use std::ops::Range;
use std::time::Duration;

use super::super::cron::Cron;
use super::super::mishaps::Order;
use super::super::spec::Kind;
use super::super::time::{Micros, micros};
use super::Check;
use super::model::{End, Model, Reason, Try, Work};
use super::tally::Excuse;

/// Finds each try's reasons, in order, as they depend on those of the tries before it.
pub fn check(model: &mut Model<'_>) -> Check {
    for index in 0..model.tries.len() {
        let (this, mut reasons) = (&model.tries[index], Vec::new());
        // If the hold is over by then, a node puts back the try that it knows of and wins in one write.
        let known = model.before(this.win.written).find(|it| it.fence <= this.call.knew);
        let restored = known.filter(|it| it.fence > this.win.before.fence && it.spec.recurs());
        let (late, forgotten) = (Some(Excuse::LateEnding), Some(Excuse::ForgottenRun));
        let views = [(None, None), (late, None), (forgotten, None)];
        for (allowing, put_back) in
            views.into_iter().chain(restored.map(|it| (forgotten, Some(it))))
        {
            let found = View { model, this, allowing, put_back }.reasons();
            if let Some(excuse) = allowing.filter(|_| reasons.is_empty()) {
                model.tally.excuse(excuse, !found.is_empty());
            }
            reasons.extend(found);
        }
        let Try { fence, tick, attempt, .. } = *this;
        require!(!reasons.is_empty(), "{fence} had no reason to run {tick:?}, attempt {attempt}");
        reasons.sort_unstable();
        reasons.dedup();
        model.tries[index].reasons = reasons;
    }
    Ok(())
}

/// The past as one try could know it.
struct View<'a> {
    model: &'a Model<'a>,
    this: &'a Try<'a>,
    /// The fault that may have hidden some of it.
    allowing: Option<Excuse>,
    put_back: Option<&'a Try<'a>>,
}

impl<'a> View<'a> {
    fn reasons(&self) -> Vec<(Reason, Work)> {
        let (this, is_triggered) = (self.this, self.is_triggered());
        if self.model.is_paused(this.win.written) && !is_triggered {
            return Vec::new();
        }
        let is_fresh = this.attempt == 1 || this.spec.kind == Kind::Once;
        let has_latest_tick = this.tick == this.spec.cron().map(|cron| cron.latest(this.at));
        let mut reasons = Vec::new();
        if is_fresh && self.is_due(is_triggered) {
            reasons.push((Reason::Due, Work::Scheduled));
        }
        if is_fresh && is_triggered && has_latest_tick {
            reasons.push((Reason::Trigger, Work::Extra));
        }
        if self.is_ordered_again() {
            reasons.push((Reason::Rerun, Work::Rerun));
        }
        if let Some(last) = self.last() {
            let works = last.reasons.iter().map(|(_, work)| *work);
            let continuing = |work| Some((self.continues(last, work, is_triggered)?, work));
            reasons.extend(works.filter_map(continuing));
        }
        reasons
    }

    fn forgets(&self) -> bool {
        self.allowing == Some(Excuse::ForgottenRun)
    }

    fn forgot(&self, written: Micros) -> bool {
        self.forgets() && self.model.journal.forgot(written, self.this.win.written)
    }

    /// Whether the store had forgotten this try, or one with a higher fence that replaces it when it
    /// is put back.
    fn has_lost(&self, earlier: &Try<'_>) -> bool {
        let outranks = |other: &Try<'_>| other.fence > earlier.fence;
        self.forgot(earlier.win.written)
            || self.forgets() && self.model.before(earlier.win.written).any(outranks)
    }

    /// Newest first.
    fn earlier(&self) -> impl Iterator<Item = &'a Try<'a>> {
        self.model.before(self.this.win.written).filter(|earlier| !self.has_lost(earlier))
    }

    /// After a loss, the latest try is whichever the store still has, or a node has put back.
    fn last(&self) -> Option<&'a Try<'a>> {
        let latest = self.model.before(self.this.win.written).next();
        let stored = self.this.win.before.win.map(|win| self.model.with_fence(win.fence));
        let since = stored.map_or(0, |stored| stored.win.written);
        let mut losses = self.model.journal.losses_between(since, self.this.win.written);
        if self.forgets() && losses.next().is_some() { self.put_back.or(stored) } else { latest }
    }

    /// A run whose ending the store has not heard of looks like a crash.
    fn end_of(&self, earlier: &Try<'_>) -> End {
        let released = earlier.win.released;
        let is_late = self.allowing.is_some() && released > self.this.win.written;
        let has_lost = self.forgets()
            && self.model.journal.losses_between(released, self.this.win.written).count() > 0;
        // A node puts a run back as it last saw it, with or without its ending.
        let is_lost = match self.this.win.before.win.filter(|it| it.fence == earlier.fence) {
            Some(stored) => has_lost && stored.ending.is_none(),
            None => {
                self.forgot(released) && self.put_back.is_none_or(|it| it.fence != earlier.fence)
            }
        };
        if is_late || is_lost { End::Interrupted } else { earlier.end }
    }

    /// Any win uses a trigger up, unless its run is handed over.
    fn is_triggered(&self) -> bool {
        self.last_order(|order, _| order == Order::Trigger).is_some_and(|ordered| {
            let mut since = self.earlier().take_while(|it| it.win.written > ordered);
            since.all(|it| it.end == End::HandedOver(0))
        })
    }

    /// When the latest such order was written, unless the job has been forgotten since.
    fn last_order(&self, is_it: impl Fn(Order, Option<Micros>) -> bool) -> Option<Micros> {
        let (now, orders) = (self.this.win.written, self.model.journal.written_orders());
        let since = self.model.forgotten_at(now);
        let mut orders = orders.filter(|(_, write)| since < write.at && write.at < now);
        orders.rfind(|(it, _)| is_it(it.order, it.tick)).map(|(_, write)| write.at)
    }

    /// A tick that an operator has ordered keeps its attempts when other runs come between them.
    fn is_ordered_again(&self) -> bool {
        let this = self.this;
        let Some(ordered) = self.last_order(|_, tick| tick.is_some() && tick == this.tick) else {
            return false;
        };
        let reruns = self.earlier().filter(|it| it.tick == this.tick && it.may_do(Work::Rerun));
        let mut reruns = reruns.take_while(|it| it.win.written > ordered).peekable();
        let goes_on = reruns.peek().is_some_and(|last| {
            let is_interrupted = self.last().is_none_or(|it| it.fence != last.fence);
            is_interrupted && self.continues(last, Work::Rerun, false).is_some()
        });
        goes_on || this.attempt == 1 && !reruns.any(|it| it.must_do(Work::Rerun))
    }

    /// Why this try may go on with that work of an earlier one.
    fn continues(&self, last: &Try<'_>, work: Work, is_triggered: bool) -> Option<Reason> {
        let this = self.this;
        let is_current = match (this.spec.cron(), this.tick) {
            (None, tick) => tick.is_none(),
            (Some(_), None) => false,
            (Some(cron), Some(tick)) => {
                let latest = cron.latest(this.at);
                // A new calendar's past ticks end nobody's attempts, nor does the one nearest to theirs.
                let has_no_later_tick = latest <= tick + micros(cron.step) / 2
                    || self.model.era_at(this.win.written).is_some_and(|era| latest <= era.began);
                this.tick == last.tick
                    && (has_no_later_tick || cron.backfill.is_some() || work == Work::Rerun)
            }
        };
        let stored = this.win.before.win.filter(|stored| stored.fence == last.fence);
        let over = stored.map_or(last.win.stored.lease.min(last.win.released), |it| it.lease);
        let has_waited = |wait| is_triggered || this.at >= over.min(this.at) + wait;
        let is_watched = last.spec.takeover && !last.must_be(Reason::Takeover);
        let (reason, is_allowed) = match self.end_of(last) {
            End::Succeeded => return None,
            End::HandedOver(wait) => {
                (Reason::Handover, this.attempt == last.attempt && has_waited(wait))
            }
            End::Interrupted if this.spec.takeover => (Reason::Takeover, is_watched),
            end => {
                // A deploy may lower `attempts`, but takes no waiting rerun off the list.
                let lowered = if work == Work::Rerun { u32::MAX } else { this.spec.attempts };
                let attempts = last.spec.attempts.min(lowered);
                let is_next = this.attempt == last.attempt + 1 && this.attempt <= attempts;
                let is_owed = is_next && end != End::GaveUp;
                (Reason::Retry, is_owed && has_waited(last.spec.wait_after(last.attempt)))
            }
        };
        (is_current && is_allowed).then_some(reason)
    }

    fn is_due(&self, is_triggered: bool) -> bool {
        let kind = self.this.spec.kind;
        // Nodes with another kind of job may have given the work up.
        let is_only_kind = self.model.plan.specs().all(|it| it.kind == kind);
        let is_handed_over = self
            .last()
            .is_some_and(|last| is_only_kind && matches!(self.end_of(last), End::HandedOver(_)));
        match (kind, self.this.tick) {
            (Kind::Cron(cron), Some(tick)) => self.is_owed(cron, tick, is_triggered),
            (Kind::Cron(_), None) | (_, Some(_)) => false,
            (Kind::OncePer(period), None) => {
                let minds_terms = !is_triggered && self.this.call.timer.is_some();
                (!minds_terms || self.terms_are_closed()) && self.is_new_period(period)
            }
            _ if is_handed_over => false,
            (Kind::EveryCall, None) => self.terms_are_closed(),
            (Kind::Always, None) => true,
            (Kind::Once, None) => self.earlier().all(|it| self.end_of(it) != End::Succeeded),
        }
    }

    fn is_owed(&self, cron: Cron, tick: Micros, is_triggered: bool) -> bool {
        let (model, this, journal) = (self.model, self.this, self.model.journal);
        let (now, start) = (this.win.written, cron.start(tick, model.key));
        let is_in_time = cron.is_tick(tick)
            && this.at >= if is_triggered { tick } else { start }
            && cron.still_owes(tick, model.key, this.at);
        let Some(era) = model.era_at(now) else { return false };
        // A job with no record owes nothing that is older than `ttl`.
        let is_lost = self.forgets() && journal.losses_between(0, now).count() > 0;
        let is_given_back = |it: &Try<'_>| it.tick == Some(tick) && it.win.undone < now;
        // A call with no slot can leave a first period owed, which a calendar then inherits.
        let inherits = !model.plan.has_slot_for(model.key)
            && model.plan.specs().any(|it| matches!(it.kind, Kind::OncePer(_)));
        let was_owed =
            (tick >= era.may_owe || inherits || is_lost || model.tries.iter().any(is_given_back))
                && (this.win.before.fence.max(this.call.knew) > 0
                    || this.at < tick + micros(this.spec.ttl));
        let is_passed = |pause: &Range<_>| pause.contains(&tick) && era.began < pause.end;
        let is_in_pause = !model.plan.specs().any(|it| it.backfill().is_some())
            && model.pauses(now).iter().any(is_passed);
        // A node that saw the tick taken does not take it again, whatever the store forgets.
        let saw = |earlier: &Try<'_>| {
            let mut losses = journal.losses_between(earlier.win.written, now);
            let calls = journal.calls.iter().filter(|call| call.node == this.call.node);
            let was_told = calls.flat_map(|call| &call.answers).any(|sight| {
                sight.record.fence >= earlier.fence
                    && !journal.forgot(earlier.win.written, sight.at)
            });
            let knew = was_told && this.call.knew >= earlier.fence;
            knew && earlier.run.is_some() && losses.all(|it| it.noticed)
        };
        let is_taken = model.before(now).any(|earlier| {
            earlier.tick >= Some(tick)
                && earlier.must_do(Work::Scheduled)
                && (!self.has_lost(earlier) || saw(earlier))
        });
        is_in_time && was_owed && !is_in_pause && !is_taken
    }

    /// Stronger than the promise: it holds for any two calls, of one tick or not.
    fn terms_are_closed(&self) -> bool {
        let (this, drift) = (self.this, u64::from(self.model.plan.clock_rate.abs_diff(100)));
        // A call's age is counted on its node's clock, so drift affects that too.
        let began = this.call.began + (this.win.written - this.call.began) * drift / 100 + 1000;
        let mut earlier = self.earlier().peekable();
        // Work that was left undone ends a term, as do a takeover and a trigger.
        let is_left_undone = |it: &&Try<'_>| {
            let is_watched = it.spec.takeover && this.spec.kind != Kind::EveryCall;
            it.leaves_work(self.end_of(it)) || is_watched && self.end_of(it) == End::Interrupted
        };
        if earlier.peek().is_some_and(is_left_undone) {
            return true;
        }
        while let Some(first) = earlier.next().filter(|it| it.spec.kind != Kind::Always) {
            if first.call.node != this.call.node
                && began < first.call.began + micros(first.spec.ttl)
            {
                return false;
            }
            let went_by_term = first.must_be(Reason::Due) && first.spec.cron().is_none();
            if !went_by_term || earlier.peek().is_some_and(is_left_undone) {
                break;
            }
        }
        true
    }

    /// A run may come a tenth of a period early, after one that came half a period late and then voted.
    fn is_new_period(&self, period: Duration) -> bool {
        let votes = self.model.plan.specs().filter_map(|it| it.vote).max().unwrap_or_default();
        let (this, slack) = (self.this, micros(period * 6 / 10 + votes * 2));
        let is_same_series = |it: &&Try<'_>| !self.has_lost(it) && it.spec.kind == this.spec.kind;
        let series = self.model.before(this.win.written).take_while(is_same_series);
        let mut due = (1..).zip(series.filter(|it| it.must_be(Reason::Due)));
        due.all(|(periods, first)| this.at + slack >= first.at + micros(period) * periods)
    }
}
