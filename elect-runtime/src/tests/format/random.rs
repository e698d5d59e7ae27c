//! Records with any facts at all, sensible or not.

use fastrand::Rng;

use crate::format::fields::HISTORY;
use crate::record::bell::Bell;
use crate::record::missed::{MissedList, Stretch};
use crate::record::plan::{Change, Cron, Lull, Pace, Period, Plan, Policy, Schedule, Spread};
use crate::record::time::{Micros, NEVER, SECOND};
use crate::record::waiting::{Obstacle, Stake, Waiting};
use crate::record::win::{Kind, Reason, Win};
use crate::record::{
    Checkpoint, Failure, Gap, Invalid, Orders, Record, Rerun, Tally, Vote, Writing,
};
use crate::tests::pick;
use crate::{Ending, MissReason, Node};

/// Has the history of `before`, with some wins added or one taken back.
pub fn successor(rng: &mut Rng, before: &Record) -> Record {
    let (mut past, mut archived) = (before.past.clone(), before.archived);
    if rng.u8(..4) == 0 && !past.is_empty() {
        past.remove(0);
        archived -= 1;
    } else {
        for _ in 0..pick(rng, &[0, 1, 1, 2, 25]) {
            past.insert(0, win(rng));
            archived += 1;
        }
        past.truncate(HISTORY);
    }
    Record {
        plan: maybe(rng, |rng| Plan { schedule: schedule(rng), ttl: time(rng) }),
        policy: Policy {
            retries: rng.u32(..),
            takeover: rng.bool(),
            catch_up: maybe(rng, time),
            backfill: maybe(rng, time),
            spread: maybe(rng, |rng| Spread { limit: time(rng), share: rng.u32(..) }),
        },
        win: maybe(rng, win),
        template: text(rng),
        news: None,
        orders: Orders {
            paused: maybe(rng, time),
            resumed: maybe(rng, time),
            triggered: maybe(rng, time),
            reruns: few(rng, |rng| Rerun {
                tick: time(rng),
                attempt: rng.u32(..),
                not_before: time(rng),
            }),
            retired: maybe(rng, time),
            is_forgotten: rng.bool(),
            is_pause_restored: rng.bool(),
        },
        tally: Tally {
            last_success: maybe(rng, time),
            last_tick: maybe(rng, time),
            failure: maybe(rng, |rng| Failure {
                runs: rng.u32(..),
                since: time(rng),
                fence: rng.u64(..),
                ending: ending(rng),
                error: text(rng),
            }),
            has_latest: rng.bool(),
            has_run_once: rng.bool(),
        },
        missed: MissedList(few(rng, stretch)),
        change: maybe(rng, change).map(Box::new),
        hold: maybe(rng, time),
        vote: maybe(rng, |rng| Vote { closes: time(rng), ballot: rng.u32(..), leader: text(rng) }),
        pace: maybe(rng, pace).map(Box::new),
        runner: text(rng),
        runner_change: maybe(rng, change).map(Box::new),
        has_scheduler: rng.bool(),
        waiting: maybe(rng, |rng| {
            let obstacles = [Obstacle::Job(text(rng)), Obstacle::Permit(text(rng))];
            Waiting { since: time(rng), tick: maybe(rng, time), obstacle: pick(rng, &obstacles) }
                .into()
        }),
        awaited_after: maybe(rng, time),
        stakes: few(rng, |rng| Stake {
            node: win(rng).node,
            seat: rng.u64(..),
            permits: rng.u32(..),
            wants_since: maybe(rng, time),
            until: time(rng),
        }),
        permit_passed: maybe(rng, time),
        invalid: maybe(rng, |rng| {
            Invalid { reason: text(rng), since: time(rng), is_dismissed: rng.bool() }.into()
        }),
        written: time(rng),
        gap: maybe(rng, |rng| Gap { from: time(rng), until: time(rng) }),
        archived,
        bell: maybe(rng, |rng| Bell::new(rng.u64(..)).into()),
        fence: time(rng),
        checkpoint: maybe(rng, |rng| Checkpoint {
            text: text(rng),
            fence: rng.u64(..),
            tick: maybe(rng, time),
        }),
        past,
        success: maybe(rng, win).map(Box::new),
        output: None,
        writing: Writing::IfChanged,
    }
}

fn change(rng: &mut Rng) -> Change {
    Change {
        at: time(rng),
        schedules: few(rng, text),
        conflict_since: maybe(rng, time),
        nodes: [maybe(rng, text), maybe(rng, text)],
    }
}

fn pace(rng: &mut Rng) -> Pace {
    let [longest, late] =
        [(); 2].map(|()| maybe(rng, |rng| Lull { length: time(rng), seen: time(rng) }));
    let (first, last, gaps_ms) = (time(rng), time(rng), few(rng, time));
    Pace { first, last, gaps_ms, is_steady: rng.bool(), longest, late }
}

fn win(rng: &mut Rng) -> Win {
    use Reason::{Due, Handover, Retry, Takeover, Trigger};
    Win {
        tick: maybe(rng, time),
        at: time(rng),
        until: time(rng),
        ending: maybe(rng, ending),
        error: text(rng),
        node: Node::new(&rng.u128(..).to_string(), &text(rng)),
        call: rng.u64(..),
        fence: rng.u64(..),
        term: time(rng),
        kind: pick(rng, &[Kind::Term, Kind::Run, Kind::Watched, Kind::Once]),
        reason: pick(rng, &[Due, Retry, Handover, Takeover, Trigger]),
        earlier_attempts: rng.u32(..3),
        is_rerun: rng.bool(),
        is_extra: rng.bool(),
        used_trigger: rng.bool(),
        is_revoked: rng.bool(),
        backoff: maybe(rng, time),
        handover: maybe(rng, time),
        period_before: maybe(rng, period),
        timer: maybe(rng, time),
    }
}

fn schedule(rng: &mut Rng) -> Schedule {
    let (cron, period) = (Cron::new(&text(rng), time(rng)), period(rng));
    pick(rng, &[Schedule::Cron(cron), Schedule::OncePer(period), Schedule::Always, Schedule::Once])
}

fn period(rng: &mut Rng) -> Period {
    Period { length: time(rng), due: time(rng) }
}

fn stretch(rng: &mut Rng) -> Stretch {
    let reasons = [
        MissReason::Overtaken,
        MissReason::TooLate,
        MissReason::TooOld,
        MissReason::Paused,
        MissReason::ScheduleChanged,
        MissReason::Unfinished,
        MissReason::Failed,
        MissReason::Retired,
        MissReason::WaitedForJob,
        MissReason::WaitedForPermit,
        MissReason::NothingToFollow,
        MissReason::Unlisted,
        MissReason::Skipped,
        MissReason::Unrecorded,
    ];
    let one = Stretch::one(&text(rng), time(rng), pick(rng, &reasons));
    Stretch { last: time(rng), count: rng.u64(..), is_dismissed: rng.bool(), ..one }
}

fn ending(rng: &mut Rng) -> Ending {
    use Ending::{
        Abandoned, Cancelled, Failed, Finished, LeaseLost, Panicked, TakenOver, TimedOut,
    };
    pick(rng, &[Finished, Failed, Panicked, TimedOut, Cancelled, LeaseLost, Abandoned, TakenOver])
}

fn time(rng: &mut Rng) -> Micros {
    let any = rng.u64(..NEVER);
    pick(rng, &[0, 1, NEVER, any, any, any / SECOND * SECOND])
}

fn text(rng: &mut Rng) -> String {
    few(rng, |rng| pick(rng, &["a", " ", " (", ")", "\"", "'", "\\", "\n", "\0", "%22", "é🧾"]))
        .concat()
}

fn maybe<T>(rng: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    rng.bool().then(|| make(rng))
}

fn few<T>(rng: &mut Rng, make: impl Fn(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(..4)).map(|_| make(rng)).collect()
}
