//! The timing core, with no runtime.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use super::clock::Clock;
use super::cohort::{Cohort, Role};
use super::entry::Called;
use super::queue::{Id, Key, Line};
use super::timetable::Timetable;
use crate::client::request::Wake;
use crate::record::bell::{Bell, tone};
use crate::record::node::Node;
use crate::record::roster::{Member, Share};

const SECOND: u64 = 1_000_000;

fn id(item: u64) -> Id {
    Id::new(0, &item, 0)
}

fn timetable(entries: u64, seed: u64) -> Timetable<u64> {
    let mut timetable = Timetable::new(1, 0, fastrand::Rng::with_seed(seed));
    (0..entries).for_each(|item| timetable.add(id(item), item));
    timetable
}

fn begin(timetable: &mut Timetable<u64>, now: u64) -> Option<u64> {
    timetable.begin_call(0, Line::Ordered, now).map(|(_, entry)| entry.function)
}

fn end(timetable: &mut Timetable<u64>, item: u64, wake: u64, has_won: bool) {
    let called = Called { wake: Some(wake), has_won, leeway: Some(5), ..Called::default() };
    timetable.call_ended(id(item), called, |_| false);
}

#[test]
fn the_entry_that_has_waited_longest_goes_first_and_none_goes_early() {
    let mut timetable = timetable(4, 1);
    while let Some(item) = begin(&mut timetable, 0) {
        end(&mut timetable, item, 40 - item * 10, false);
    }
    let order: Vec<_> = std::iter::from_fn(|| begin(&mut timetable, 39)).collect();
    assert_eq!(
        (order, timetable.groups[0].queue.first_wake(Line::ToRead)),
        (vec![3, 2, 1], Some(40))
    );
}

#[test]
fn an_order_during_a_call_makes_another_follow_it() {
    let mut timetable = timetable(1, 1);
    begin(&mut timetable, 0);
    timetable.calls_job(id(0), Some(("job".into(), 1)));
    timetable.hear(tone("job"));
    assert_eq!(begin(&mut timetable, 0), None);
    end(&mut timetable, 0, 500, false);
    assert_eq!(begin(&mut timetable, 0), Some(0));
}

#[test]
fn a_key_is_unused_only_when_its_call_has_ended_and_no_new_entry_may_have_it() {
    let mut timetable = timetable(2, 1);
    while let Some(item) = begin(&mut timetable, 0) {
        timetable.calls_job(id(item), Some((format!("key{item}").into(), 1)));
        timetable.remove(id(item));
    }
    assert!(timetable.take_unused_keys().is_empty());

    timetable.add(id(2), 2);
    (0..2).for_each(|item| end(&mut timetable, item, 500, false));
    assert!(timetable.take_unused_keys().is_empty());

    assert_eq!(begin(&mut timetable, 0), Some(2));
    timetable.calls_job(id(2), Some(("key0".into(), 1)));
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

fn member(seat: u32, digest: u64, is_behind: bool) -> Member {
    let lists = vec![Share { digests: vec![digest], is_behind, ..Share::default() }];
    Member {
        node: Node::new("id", "name"),
        seat,
        release: String::new(),
        until: 100,
        heard: 500,
        lists,
    }
}

/// How many nodes have each role for each of these entries. All nodes have one list.
fn roles(roster: &[Member], entries: u64) -> Vec<[usize; 3]> {
    let mut counts = vec![[0; 3]; usize::try_from(entries).unwrap()];
    for member in roster {
        let mut cohort = Cohort::new(member.seat);
        let version = cohort.add(7);
        cohort.settle(0);
        cohort.meet(roster);
        for (rank, count) in (0..).zip(&mut counts) {
            cohort.role(rank, version).into_iter().for_each(|role: Role| count[role as usize] += 1);
        }
    }
    counts
}

#[test]
fn each_entry_has_one_first_and_one_second_node_however_many_there_are() {
    for nodes in [2, 3, 100] {
        let roster: Vec<_> = (0..nodes).map(|seat| member(seat, 7, false)).collect();
        assert!(roles(&roster, 2000).iter().all(|count| *count == [1, 1, 0]), "{nodes}");
    }
}

#[test]
fn the_one_node_that_is_not_behind_has_a_role_for_every_entry() {
    let roster: Vec<_> = (0..10).map(|seat| member(seat, 7, seat > 0)).collect();
    let mut cohort = Cohort::new(0);
    let version = cohort.add(7);
    cohort.settle(0);
    cohort.meet(&roster);
    assert!((0..1000).all(|rank| cohort.role(rank, version).is_some()));
}

#[test]
fn ordered_entries_go_first_then_those_that_are_due_and_then_those_to_read() {
    let mut timetable = timetable(3, 1);
    while let Some(item) = begin(&mut timetable, 0) {
        timetable.calls_job(id(item), Some((format!("key{item}").into(), item)));
        end(&mut timetable, item, [900, 10, 900][usize::try_from(item).unwrap()], false);
    }
    timetable.read_all_again();
    timetable.hear(tone("key2"));
    assert_eq!(std::iter::from_fn(|| begin(&mut timetable, 20)).collect::<Vec<_>>(), [2, 1, 0]);
}

#[test]
fn the_bell_keeps_the_rings_that_a_member_has_not_heard_and_says_when_it_lacks_some() {
    let (mut bell, keys) = (Bell::new(500), ["a", "b", "c"].map(String::from));
    let (one, other) = (member(1, 0, false), member(2, 0, false));
    assert_eq!(bell.renew(&other, 0), Some(vec![]));
    bell.ring(&keys);
    assert_eq!(
        bell.renew(&Member { heard: 501, ..one.clone() }, 0),
        Some(vec![tone("b"), tone("c")])
    );
    assert_eq!(bell.renew(&other, 0).map(|tones| tones.len()), Some(3));
    for heard in [499, 504] {
        assert_eq!(bell.renew(&Member { heard, ..one.clone() }, 0), None);
    }
    // The other member has run out by then.
    bell.renew(&Member { heard: 503, ..one }, 100);
    assert_eq!((bell.roster.len(), bell.renew(&other, 0)), (1, None));
}
