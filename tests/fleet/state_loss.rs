//! The server forgets what it has granted.

use std::thread;
use std::time::Duration;

use elect_harness::fleet::{Answer, Function, Job, Launch};
use elect_harness::{Server, Setup, wait_until};

use crate::support::{HOUR, RECORD, TTL, assert_survives, fleet_at, secs, start, tick};

fn flush(server: &mut Server) {
    server.run(&["FLUSHALL"]);
}

/// Four fleets side by side lose their state five times each, to keep the test short.
fn twenty_losses_cause_no_overlap(lose_state: fn(&mut Server)) {
    let five_losses = || {
        let (mut server, fleet) = start();
        let [a, b, c] = fleet.nodes();
        let job = Job::new(secs(4));
        let run = a.hold(job);
        for losses in 0..=5 {
            if losses > 0 {
                lose_state(&mut server);
            }
            for call in [b.begin(job), c.begin(job)] {
                assert_eq!(call.answer(), Answer::Running('a'), "after {losses} losses");
            }
        }
        assert_eq!(run.finish(), Answer::Ran);
        assert_eq!(b.call(job), Answer::Ran);
        fleet.assert_ran_in_turn("ab");
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(five_losses);
        }
    });
}

#[test]
fn twenty_empty_restarts_in_mid_run_cause_no_overlap() {
    twenty_losses_cause_no_overlap(Server::restart);
}

#[test]
fn twenty_flushes_in_mid_run_cause_no_overlap() {
    twenty_losses_cause_no_overlap(flush);
}

#[test]
fn a_flush_or_an_empty_restart_between_ticks_misses_none() {
    let (mut server, fleet) = start();
    let nodes = fleet.nodes::<3>();
    let mut winners = String::from(tick(&nodes, Job::new(TTL), Duration::ZERO));
    for lose_state in [flush, Server::restart, flush] {
        lose_state(&mut server);
        winners.push(tick(&nodes, Job::new(TTL), Duration::ZERO));
    }
    fleet.assert_ran_in_turn(&winners);
}

#[test]
fn a_first_call_on_a_fresh_server_with_an_append_only_file_is_not_delayed() {
    let (_server, fleet) = start();
    let [a] = fleet.nodes();
    // A hold would last for `ttl`.
    assert_eq!(a.call(Job::new(HOUR)), Answer::Ran);
}

#[test]
fn after_a_restart_with_no_append_only_file_a_newcomer_waits_out_the_hold_and_says_why() {
    let mut server = Server::start_with(Setup::new().no_append_only_file());
    let fleet = fleet_at(server.url());
    let [a, newcomer] = fleet.nodes();
    let job = Job::new(secs(5));
    let run = a.hold(job);
    // So that the run cannot put its lease back before the newcomer has asked.
    a.freeze();
    server.restart();
    let call = newcomer.begin(job);
    wait_until("the newcomer has written", || server.query(&["EXISTS", RECORD]));
    a.thaw();
    assert_eq!(call.answer(), Answer::Running('a'));
    assert_eq!(run.finish(), Answer::Ran);
    fleet.assert_ran_in_turn("a");
    assert!(fleet.stderr().contains("just started with no append-only file"));

    // The hold counts from the server's start, and not from a node's first call.
    thread::sleep(job.ttl + secs(1));
    let [late] = fleet.nodes();
    assert_eq!(late.call(job.with(Function::Numbered(1))), Answer::Ran);
    assert!(
        !server.record(&server.records().into_iter().find(|it| it != RECORD).unwrap())["state"]
            .contains("hold")
    );
}

#[test]
fn a_renewal_restores_the_fence_and_the_period() {
    let (mut server, fleet) = start();
    let [a, newcomer] = fleet.nodes();
    let job = Job::new(TTL).with(Function::OncePer(HOUR));
    let run = a.hold(job);
    flush(&mut server);
    wait_until("the record is back", || server.query(&["EXISTS", RECORD]));
    let restored: u64 = server.query(&["HGET", RECORD, "fence"]);
    assert_eq!(restored, run.started().fence);

    assert_eq!(newcomer.call(job), Answer::Running('a'));
    assert_eq!(run.finish(), Answer::Ran);
    assert_eq!(newcomer.call(job), Answer::NotDue('a'));
    fleet.assert_ran_in_turn("a");
}

#[test]
fn a_newcomer_runs_at_once_after_a_flush_and_its_higher_fence_cancels_the_old_run() {
    let (mut server, fleet) = start();
    let [a, newcomer] = fleet.nodes();
    let job = Job::new(secs(6));
    let old = a.hold(job);
    flush(&mut server);
    let new = newcomer.hold(job);
    assert_eq!(old.answer(), Answer::LeaseLost);
    assert_eq!(new.finish(), Answer::Ran);
    assert!(new.started().fence > old.started().fence);
    assert_eq!((fleet.runners().as_str(), fleet.overlaps()), ("ab", 1));
}

#[test]
fn hold_missing_records_keeps_a_newcomer_from_overlapping_after_a_flush() {
    let (mut server, fleet) = start();
    let [a] = fleet.nodes();
    let newcomer = fleet.node_with(Launch { hold_missing_records: true, ..Launch::default() });
    let job = Job::new(secs(3));
    let run = a.hold(job);
    flush(&mut server);
    assert_survives(run, &newcomer, job);
    fleet.assert_ran_in_turn("ab");
}

#[test]
fn a_restart_from_an_old_snapshot_causes_no_overlap_and_repeats_no_fence() {
    let mut server = Server::start_with(Setup::new().no_append_only_file());
    let fleet = fleet_at(server.url());
    let [a, b] = fleet.nodes();
    let job = Job::new(secs(3));
    assert_eq!(a.call(job), Answer::Ran);
    thread::sleep(job.ttl);
    server.run(&["SAVE"]);
    let run = a.hold(job);
    assert_eq!(b.call(job), Answer::Running('a'));

    server.restart();
    assert_survives(run, &b, job);
    fleet.assert_ran_in_turn("aab");
}

#[test]
fn with_persistence_even_a_newcomer_respects_a_run_across_a_restart() {
    let mut server = Server::start_with(Setup::new().persistent());
    let fleet = fleet_at(server.url());
    let [a, newcomer] = fleet.nodes();
    let job = Job::new(HOUR);
    let run = a.hold(job);
    server.restart();
    assert_eq!(newcomer.call(job), Answer::Running('a'));
    assert_eq!(run.finish(), Answer::Ran);
    assert_eq!(newcomer.call(job), Answer::TermOpen('a'));
    fleet.assert_ran_in_turn("a");
}
