//! The fleet recovers from every fault, and with none it misses nothing and is on time.

use std::time::Duration;

use super::super::cron::Cron;
use super::super::journal::{Journal, Told};
use super::super::plan::{Plan, TICKS};
use super::super::spec::Kind;
use super::super::time::{EPOCH, NEVER, micros, since_1970};
use super::Check;
use super::model::{End, Model, Reason};
use crate::{Error, Health, JobState};

pub fn check(model: &Model<'_>) -> Check {
    let Model { plan, journal, .. } = *model;
    the_fleet_recovers(model)?;
    if !plan.is_faultless() || !plan.has_slot_for(model.key) {
        return Ok(());
    }
    for call in &journal.calls {
        let is_fault = match &call.told {
            Some(Told::Error(Error::TimedOut { .. } | Error::HandedOver { .. })) => false,
            Some(Told::Error(_)) | None => true,
            Some(_) => false,
        };
        require!(!is_fault, "{call:?} failed with no fault");
    }
    if plan.skews.iter().all(Option::is_none) {
        schedule_is_on_time(model)?;
    }
    let keeps_up = keeps_up(plan);
    if keeps_up {
        no_tick_is_missed(plan, journal)?;
    }
    let may_fail = plan.failing > 0 || plan.spec.timeout.is_some();
    if keeps_up && !may_fail {
        all_is_well(plan, journal)?;
    }
    Ok(())
}

fn runs_of(journal: &Journal, tick: u32) -> usize {
    journal.runs.iter().filter(|run| journal.calls[run.call].timer == Some(tick)).count()
}

fn the_fleet_recovers(model: &Model<'_>) -> Check {
    let Model { plan, journal, .. } = *model;
    let last_calls = journal.calls.iter().filter(|call| call.began > journal.recovered.start);
    for call in last_calls {
        let is_fine = !matches!(call.told, None | Some(Told::Error(Error::Store { .. })));
        require!(is_fine && call.ended != NEVER, "{call:?} did not end well");
    }
    for this in model.lasting().filter(|it| it.win.written > journal.recovered.start) {
        require!(this.win.released != NEVER, "{} was not released", this.fence);
    }

    let runs = journal.runs.iter().filter(|run| journal.recovered.contains(&run.began)).count();
    let (spec, has_schedule) = (plan.last_spec(), plan.has_schedule());
    let is_right = match spec.kind {
        Kind::EveryCall | Kind::OncePer(_) if !has_schedule && spec.attempts == 1 => runs == 1,
        Kind::Once => runs > 0 || model.tries.iter().any(|it| it.end == End::Succeeded),
        // A hold, a wait for a slot, or a timer that no longer fits can outlast the limit.
        Kind::Cron(
            cron @ (Cron { catch_up: Some(limit), .. } | Cron { backfill: Some(limit), .. }),
        ) => {
            let mut answers = journal.calls.iter().flat_map(|call| &call.answers);
            let is_held = limit <= spec.ttl + deciding(plan)
                && answers.any(|sight| sight.record.hold > journal.recovered.start);
            let end = |(first, count): &(_, u64)| first + count * micros(cron.step);
            let is_reported = journal.dropped.iter().any(|it| end(it) > journal.recovered.start);
            let may_be_late =
                !plan.has_slot_for(model.key) || !has_schedule && !plan.deploys.is_empty();
            runs > 0 || is_held && !journal.losses.is_empty() || may_be_late && is_reported
        }
        _ => runs > 0,
    };
    require!(is_right, "the tick after the last fault ran {runs} times");
    Ok(())
}

/// How long the round trips of an election can take.
fn deciding(plan: &Plan) -> Duration {
    plan.spec.vote.unwrap_or_default() + plan.latency() * 24
}

/// Whether each run is over before the next is due, and some node calls in time.
fn keeps_up(plan: &Plan) -> bool {
    let spec = &plan.spec;
    let may_fail = plan.failing > 0 || spec.timeout.is_some();
    let busy = plan.skew() + deciding(plan) + plan.longest_run;
    match spec.kind {
        _ if plan.is_unaligned || plan.handing_over > 0 || (may_fail && spec.attempts > 1) => false,
        Kind::Cron(cron @ Cron { catch_up, .. }) => {
            let margin = plan.latency() * 6;
            let reach = spec.ttl.min(plan.period / 2).min(catch_up.unwrap_or(Duration::MAX));
            let is_aimed = plan.timers().all(|skew| skew.abs_diff(plan.lead) + margin < reach);
            // After a failure, or with `sticky`, a node lets others go first.
            let yielding = if may_fail || spec.sticky {
                spec.ttl.min(plan.period / 2)
            } else {
                Duration::ZERO
            };
            let waiting =
                plan.timers().max().unwrap_or_default() + yielding + cron.longest_offset();
            is_aimed
                && busy + waiting < plan.period
                && catch_up.is_none_or(|limit| limit > plan.latency() * 24)
        }
        Kind::EveryCall | Kind::OncePer(_) => busy < plan.period,
        Kind::Always | Kind::Once => true,
    }
}

fn no_tick_is_missed(plan: &Plan, journal: &Journal) -> Check {
    let (first, runs): (_, &dyn Fn(u32) -> usize) = match plan.spec.kind {
        Kind::Cron(_) => (1, &|number| {
            let tick = EPOCH + micros(plan.tick(number));
            journal.runs.iter().filter(|run| run.tick == Some(tick)).count()
        }),
        Kind::OncePer(period) if period != plan.period || plan.has_schedule() => return Ok(()),
        Kind::EveryCall | Kind::OncePer(_) => (0, &|number| runs_of(journal, number)),
        Kind::Always | Kind::Once => return Ok(()),
    };
    for tick in first..TICKS {
        require!(runs(tick) == 1, "tick {tick} ran {} times", runs(tick));
    }
    Ok(())
}

/// The grace is far below the default, which is longer than most simulations.
fn all_is_well(plan: &Plan, journal: &Journal) -> Check {
    let grace = if plan.has_schedule() { plan.spec.ttl / 4 } else { plan.period };
    let at_work =
        journal.statuses.iter().filter(|it| since_1970(it.as_of()) < journal.recovered.start);
    for status in at_work.filter(|it| it.state() != JobState::Unknown) {
        let now = since_1970(status.as_of());
        require!(status.health(grace) == Health::Ok, "at {now}: {}", status.diagnosis(grace));
    }
    Ok(())
}

/// Under `schedule`, whatever is owed starts as soon as the run before it is over.
fn schedule_is_on_time(model: &Model<'_>) -> Check {
    let Model { plan, journal, .. } = *model;
    let (spec, ttl) = (&plan.spec, micros(plan.spec.ttl));
    for pair in model.tries.windows(2).filter(|pair| pair[1].win.written < journal.recovered.end) {
        let (last, next, over) = (&pair[0], &pair[1], pair[0].win.stored.lease);
        let again = match last.end {
            End::HandedOver(wait) => over + wait,
            End::Failed if last.leaves_work(End::Failed) => over + spec.wait_after(last.attempt),
            _ => NEVER,
        };
        let is_alone = plan.skews.len() == 1;
        let yielding = match spec.kind {
            // A scheduler sleeps through its rest, even if another node runs the job meanwhile.
            Kind::Always if is_alone || plan.scheduler.is_some() => ttl,
            _ if spec.sticky => ttl,
            _ if is_alone
                || matches!(last.end, End::HandedOver(_))
                || plan.failing > 0
                || spec.timeout.is_some() =>
            {
                ttl / 5
            }
            _ => 0,
        };
        let slack = yielding + ttl / 12 + micros(deciding(plan));
        let due = match spec.kind {
            Kind::Cron(Cron { backfill: Some(_), .. }) if again != NEVER => NEVER,
            Kind::Cron(cron @ Cron { catch_up: None, .. }) => {
                // A tick that comes during the election overtakes the one before it too.
                let elected = over + micros(deciding(plan));
                let overtaking = if cron.backfill.is_none() { cron.latest(elected) } else { 0 };
                cron.start(cron.next(last.tick.unwrap_or(0)).max(overtaking), model.key)
            }
            Kind::Cron(_) if next.may_be(Reason::Due) => continue,
            Kind::Cron(_) => NEVER,
            Kind::OncePer(period) => {
                // It keeps its phase, so it may be due sooner than a period after the last run.
                last.win.stored.once_per_due.min(last.at + micros(period))
            }
            _ if again != NEVER => NEVER,
            _ => 0,
        };
        // A tick that comes while a node lets others go first takes the place of the retry.
        let offset = spec.cron().map_or(0, |cron| micros(cron.longest_offset()));
        let owed = if again.saturating_add(slack + offset) < due { again } else { due };
        let limit = owed.max(over).saturating_add(slack);
        require!(next.at <= limit, "{} is {} µs late", next.fence, next.at - limit);
    }
    Ok(())
}
