//! The node's own rules, handed the time.

use std::time::Duration;

use elect_grammar::Options;
use tokio::time::Instant;

use crate::call::lease::{Lease, slept};
use crate::call::memory::{Recent, must_still_exist};
use crate::client::request::Reading;
use crate::client::retry::Retries;
use crate::record::Record;
use crate::record::plan::Policy;
use crate::record::win::Win;
use crate::rules::holder::{Conclusion, release};
use crate::rules::next_run::left_undone;
use crate::rules::recover::Held;
use crate::store::Snapshot;
use crate::{Cause, Ending, Node};

const TTL: Duration = Duration::from_secs(30);

fn at(start: Instant, seconds: u64) -> Instant {
    start + Duration::from_secs(seconds)
}

#[test]
fn a_lease_counts_from_the_request_less_a_margin() {
    let start = Instant::now();
    let mut lease = Lease::new(TTL, start, slept());
    assert_eq!(lease.next_step(), at(start, 10));
    lease.renewed(at(start, 10), slept(), at(start, 15));
    assert_eq!(lease.next_step(), at(start, 20));
    assert_eq!(lease.time_left(at(start, 36)), Some(Duration::from_secs(1)));
    assert_eq!(lease.time_left(at(start, 37)), None);
}

#[test]
fn a_renewal_that_is_answered_too_late_does_not_revive_a_lease() {
    let start = Instant::now();
    let mut lease = Lease::new(TTL, start, slept());
    lease.renewed(at(start, 26), slept(), at(start, 27));
    assert_eq!(lease.time_left(at(start, 27)), None);
}

#[test]
fn a_body_starts_only_on_a_lease_that_is_at_most_half_of_ttl_old() {
    let start = Instant::now();
    let lease = Lease::new(TTL, start, slept());
    assert!(lease.is_fresh(at(start, 15)) && !lease.is_fresh(at(start, 16)));
}

#[test]
fn a_calls_start_lies_between_what_the_request_and_the_answer_allow() {
    let began = Instant::now();
    let (asked, arrived, now) = (at(began, 60), at(began, 62), 100_000_000);
    let reading = Reading::new("job", Snapshot::missing(now), false, asked).unwrap();
    let reading = Reading { arrived, ..reading };
    assert_eq!((reading.earliest(began), reading.latest(began)), (38_000_000, 40_000_000));
}

/// How many retries follow tries that each fail in this way.
fn retries(options: &Options, cause: Cause, seconds: u64, connecting: bool) -> usize {
    let (mut retries, took) = (Retries::new(options), Duration::from_secs(seconds));
    std::iter::from_fn(|| retries.after(cause, took, connecting.then_some(Duration::ZERO))).count()
}

#[test]
fn an_outage_is_retried_until_the_limit_and_at_least_once() {
    let options = Options { ttl: TTL, ..Options::default() };
    assert_eq!(retries(&options, Cause::NoAnswer, 1, false), 2);
    let impatient = Options { retry_for: Some(Duration::from_millis(1)), ..options.clone() };
    assert_eq!(retries(&impatient, Cause::NoAnswer, 1, true), 1);
    assert_eq!(retries(&options, Cause::Login, 0, false), 0);
}

#[test]
fn a_slow_dial_gets_more_time_and_a_blocked_runtime_uses_none() {
    let options = Options { ttl: TTL, ..Options::default() };
    assert_eq!(retries(&options, Cause::Unreachable, 1, true), 7);
    assert_eq!(retries(&options, Cause::NoAnswer, 60, false), 2);
}

#[test]
fn a_fence_is_forgotten_before_its_record_can_expire() {
    let ago = Duration::from_secs;
    assert!(must_still_exist(ago(14), Some(TTL)) && !must_still_exist(ago(15), Some(TTL)));
    assert!(must_still_exist(ago(1_000_000), None));
}

#[test]
fn the_memory_of_fences_is_bounded_and_keeps_the_latest() {
    let mut fences = Recent::default();
    for fence in 1..=120_000 {
        *fences.entry(fence, false) = fence;
    }
    assert_eq!([63_000, 1].map(|key| *fences.entry(key, false)), [63_000, 0]);
}

#[test]
fn a_forgotten_run_that_is_put_back_owes_no_attempt_at_a_tick_that_has_since_succeeded() {
    let win = |fence, tick, ending, until| Win {
        ending,
        until,
        tick: Some(tick),
        backoff: Some(1),
        ..Win::new(fence, Node::new("id", "name"), fence, fence, 0)
    };
    let held = Held {
        win: win(20, 10, None, 90),
        plan: None,
        policy: Policy { retries: 1, ..Policy::default() },
        ttl: 70,
    };
    let failure = Conclusion {
        ending: Ending::Failed,
        handover: None,
        gave_up: false,
        error: String::new(),
        output: String::new(),
        checkpoint: None,
    };
    for (tick, ending, is_owed) in
        [(10, Ending::Finished, false), (10, Ending::Failed, true), (5, Ending::Finished, true)]
    {
        let mut record = Record::default();
        record.install(win(19, tick, Some(ending), 30));
        release(&mut record, &held, &failure, 40, 40);
        assert_eq!(record.win.as_ref().map(|it| (it.fence, it.until)), Some((20, 40)));
        assert_eq!(left_undone(&record, record.policy, 50).is_some(), is_owed, "{tick} {ending:?}");
    }
}

#[cfg(feature = "cron")]
#[test]
fn an_undo_does_not_owe_a_tick_that_a_lost_run_has_had() {
    use crate::record::plan::{Cron, Plan, Schedule};
    use crate::record::time::DAY;

    for (last_tick, due) in [(DAY, 2 * DAY), (2 * DAY, 3 * DAY)] {
        let node = Node::new("id", "name");
        let gap = Some(crate::record::Gap { from: DAY, until: 2 * DAY });
        let mut record = Record { gap, ..Record::default() };
        let schedule = Schedule::Cron(Cron::new("0 0 * * * UTC", 3 * DAY));
        (record.plan, record.tally.last_tick) = (Some(Plan { schedule, ttl: 1 }), Some(last_tick));
        record.install(Win { tick: Some(2 * DAY), ..Win::new(1, node.clone(), 1, 2 * DAY, 1) });
        crate::rules::holder::undo(&mut record, &node, 1);
        assert_eq!(
            (record.cron().unwrap().due, record.missed.contains(2 * DAY)),
            (due, due > 2 * DAY)
        );
    }
}
