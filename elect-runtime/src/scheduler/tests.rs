//! The timing core, with no runtime.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use super::listener::Clock;
use super::queue::{Id, Key};
use super::timetable::{Called, Timetable};
use crate::client::request::Wake;

const SECOND: u64 = 1_000_000;

fn id(item: u64) -> Id {
    Id::new(0, &item, 0)
}

fn timetable(entries: u64, seed: u64) -> Timetable<u64> {
    let mut timetable = Timetable::new(1, fastrand::Rng::with_seed(seed));
    (0..entries).for_each(|item| timetable.add(id(item), item, 0));
    timetable
}

fn begin(timetable: &mut Timetable<u64>, now: u64) -> Option<u64> {
    timetable.begin_call(0, now).map(|(_, entry)| entry.function)
}

fn end(timetable: &mut Timetable<u64>, item: u64, wake: u64, has_won: bool) {
    let called = Called { wake: Some(wake), has_won, has_failed: false, keys: None };
    timetable.call_ended(id(item), &called, 0);
}

#[test]
fn the_entry_that_has_waited_longest_goes_first_and_none_goes_early() {
    let mut timetable = timetable(4, 1);
    while let Some(item) = begin(&mut timetable, 0) {
        end(&mut timetable, item, 40 - item * 10, false);
    }
    let order: Vec<_> = std::iter::from_fn(|| begin(&mut timetable, 39)).collect();
    assert_eq!((order, timetable.next_wake(0)), (vec![3, 2, 1], Some(40)));
}

#[test]
fn an_order_during_a_call_makes_another_follow_it() {
    let mut timetable = timetable(1, 1);
    begin(&mut timetable, 0);
    timetable.calls_key(id(0), Some("job".into()));
    timetable.wake_callers_of(&"job".into(), 0);
    assert_eq!(begin(&mut timetable, 0), None);
    end(&mut timetable, 0, 500, false);
    assert_eq!(begin(&mut timetable, 0), Some(0));
}

#[test]
fn a_key_is_unused_only_when_its_call_has_ended_and_no_new_entry_may_have_it() {
    let mut timetable = timetable(2, 1);
    while let Some(item) = begin(&mut timetable, 0) {
        timetable.calls_key(id(item), Some(format!("key{item}").into()));
        timetable.remove(id(item));
    }
    assert!(timetable.take_unused_keys().is_empty());

    timetable.add(id(2), 2, 0);
    (0..2).for_each(|item| end(&mut timetable, item, 500, false));
    assert!(timetable.take_unused_keys().is_empty());

    assert_eq!(begin(&mut timetable, 0), Some(2));
    timetable.calls_key(id(2), Some("key0".into()));
    assert_eq!(timetable.take_unused_keys(), [Key::from("key1")]);
}

#[test]
fn nodes_that_share_a_tick_run_nearly_all_of_it_before_they_meet_each_others_keys() {
    const ENTRIES: usize = 3000;
    let mut nodes = [1, 2, 3].map(|seed| (timetable(ENTRIES as u64, seed), VecDeque::new()));
    let (mut done, mut calls) = (HashSet::new(), 0);
    while done.len() < ENTRIES {
        for (timetable, in_progress) in &mut nodes {
            while in_progress.len() < 10
                && let Some(item) = begin(timetable, 0)
            {
                in_progress.push_back(item);
            }
            let item = in_progress.pop_front().unwrap();
            end(timetable, item, 500, done.insert(item));
            calls += 1;
        }
    }
    // With an order of its own for each node, it takes nearly three calls for each entry.
    assert!(calls < ENTRIES * 3 / 2, "{calls}");
}

#[test]
fn the_clock_follows_the_store_but_not_a_slow_answer() {
    let start = Instant::now();
    let at = |seconds| start + Duration::from_secs(seconds);
    let mut clock = Clock::new(start);
    assert!(!clock.correct(at(0), &(100 * SECOND..=100 * SECOND)));
    assert!(!clock.correct(at(10), &(107 * SECOND..=111 * SECOND)));
    assert_eq!(clock.moment(120 * SECOND), at(20));
    assert!(!clock.correct(at(20), &(122 * SECOND..=123 * SECOND)));
    assert_eq!(clock.moment(130 * SECOND), at(28));
    assert!(clock.correct(at(30), &(50 * SECOND..=51 * SECOND)));
}

#[test]
fn an_entry_wakes_by_the_stores_time_unless_its_record_has_another_clock() {
    let now = Instant::now();
    let mut clock = Clock::new(now);
    clock.correct(now, &(100 * SECOND..=100 * SECOND));
    let wake_time = |in_millis, store_time| {
        let at = now + Duration::from_millis(in_millis);
        clock.wake_time(Wake { at, store_time: Some(store_time * SECOND) }, now)
    };
    assert_eq!(wake_time(5003, 105), 105 * SECOND);
    assert_eq!(wake_time(5000, 165), 105 * SECOND);
    assert_eq!(wake_time(500, 100), 100 * SECOND + SECOND / 2);
}
