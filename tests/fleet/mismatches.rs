//! Nodes disagree with each other, or with what is in the key.

use std::thread::sleep;
use std::time::Duration;

use elect_harness::fleet::{Answer, Function, Job, Launch};

use crate::support::{HOUR, RECORD, TTL, assert_survives, start, tick};

#[test]
fn a_smaller_ttl_does_not_shorten_another_calls_lease_or_term() {
    let (_server, fleet) = start();
    let [a, b] = fleet.nodes();
    let (long, short) = (Job::new(HOUR), Job::new(TTL));
    let run = a.hold(long);
    sleep(TTL);
    assert_eq!(b.call(short), Answer::Running('a'));
    assert_eq!(run.finish(), Answer::Ran);

    assert_eq!(a.call(short), Answer::Ran);
    sleep(TTL);
    assert_eq!(b.call(short), Answer::TermOpen('a'));
    fleet.assert_ran_in_turn("aa");
}

#[test]
fn a_larger_ttl_does_not_lengthen_another_nodes_lease_or_term() {
    let (_server, fleet) = start();
    let [a, b] = fleet.nodes();
    a.hold(Job::new(TTL));
    assert_eq!(b.call(Job::new(HOUR)), Answer::Running('a'));
    a.kill();
    assert_eq!(b.call_while_losing(Job::new(HOUR)), Answer::Ran);
    fleet.assert_ran_in_turn("ab");
}

#[test]
fn wall_clocks_hours_apart_change_nothing() {
    let (_server, fleet) = start();
    let [ahead, behind] = [5, -5].map(|clock_hours_ahead| {
        fleet.node_with(Launch { clock_hours_ahead, ..Launch::default() })
    });
    let apart = ahead.wall_clock_at_start().duration_since(behind.wall_clock_at_start());
    assert!(apart.unwrap() > HOUR * 9);

    let job = Job::new(TTL);
    assert_survives(ahead.hold(job), &behind, job);
    assert_survives(behind.hold(job), &ahead, job);
    assert_eq!(tick([&behind, &ahead], job, Duration::ZERO), 'a');

    sleep(TTL);
    let hourly = job.with(Function::OncePer(HOUR));
    assert_eq!(ahead.call(hourly), Answer::NotDue('a'));
    assert_eq!(behind.call(hourly), Answer::NotDue('a'));
    fleet.assert_ran_in_turn("abbaa");
}

fn value_is_refused_and_left_alone(write: &[&str], cause: &str) {
    let (server, fleet) = start();
    let [a] = fleet.nodes();
    server.run(write);
    server.run(&["EXPIRE", RECORD, "3600"]);
    let value = || server.query::<Vec<u8>>(&["DUMP", RECORD]);
    let before = value();

    let message = a.call(Job::new(HOUR)).assert_store_error(cause);
    assert!(message.contains(RECORD), "{message}");
    assert_eq!(fleet.runners(), "");
    assert_eq!(value(), before);
    assert!(server.query::<i64>(&["TTL", RECORD]) > 0);
}

#[test]
fn a_key_of_a_foreign_type_gives_a_clear_error_and_is_left_alone() {
    value_is_refused_and_left_alone(&["SET", RECORD, "theirs"], "another type");
    value_is_refused_and_left_alone(&["RPUSH", RECORD, "theirs"], "another type");
    value_is_refused_and_left_alone(&["HSET", RECORD, "owner", "theirs"], "another type");
}

#[test]
fn a_record_of_a_newer_format_gives_a_clear_error_and_is_left_alone() {
    value_is_refused_and_left_alone(&["HSET", RECORD, "v", "3", "fence", "7"], "newer");
}

#[test]
fn a_key_overwritten_in_mid_run_cancels_the_run_and_is_left_alone() {
    let (server, fleet) = start();
    let [a] = fleet.nodes();
    let run = a.hold(Job::new(TTL));
    server.run(&["SET", RECORD, "theirs"]);
    assert_eq!(run.answer(), Answer::LeaseLost);
    assert_eq!(server.query::<String>(&["GET", RECORD]), "theirs");
}
