//! `vote`.

use std::thread::sleep;
use std::time::Duration;

use elect_harness::fleet::{Answer, Function, Job};
use elect_harness::wait_until;

use super::{Server, start};
use crate::support::{HOUR, millis, secs, sole_winner};

/// Reading a record can take seconds on a busy machine, and the vote must still be open after it.
const WINDOW: Duration = secs(8);

fn vote(number: u32, window: Duration) -> Job {
    Job::new(HOUR).with(Function::Vote { number, window })
}

/// Calls for one job, with the lowest ballot first.
fn rising_ballots() -> [Job; 3] {
    let mut seeds = [1, 2, 3];
    seeds.sort_by_key(|&seed| fastrand::Rng::with_seed(seed).u32(..));
    seeds.map(|seed| Job { seed: Some(seed), ..vote(0, WINDOW) })
}

fn wait_for_a_ballot(server: &Server) {
    wait_until("the vote is open", || {
        server.record("elect:job:0").get("state").is_some_and(|it| it.contains("vote"))
    });
}

#[test]
fn three_nodes_100_ms_apart_each_get_a_fifth_of_300_jobs() {
    let (_server, fleet) = start();
    let nodes = fleet.nodes::<3>();
    let mut winners = String::new();
    // Fifty votes at a time, which a busy machine can still poll.
    for first in (0..300).step_by(50) {
        let mut votes = vec![Vec::new(); 50];
        for node in &nodes {
            for (number, calls) in (first..).zip(&mut votes) {
                calls.push(node.begin(vote(number, secs(1))));
            }
            sleep(millis(100));
        }
        winners.extend(votes.iter().map(|calls| sole_winner(calls)));
    }
    assert_eq!(fleet.runs().len(), 300);
    for node in &nodes {
        let share = winners.matches(node.name()).count();
        assert!(share >= 60, "{} ran {share} of 300", node.name());
    }
}

#[test]
fn the_highest_ballot_runs_though_it_is_cast_last() {
    let (server, fleet) = start();
    let [a, b, c] = fleet.nodes();
    let [low, middle, high] = rising_ballots();
    let early = [a.begin(low), b.begin(middle)];
    wait_for_a_ballot(&server);
    assert_eq!(sole_winner(&[early[0], early[1], c.begin(high)]), 'c');
}

#[test]
fn tied_ballots_run_the_job_once() {
    let (_server, fleet) = start();
    let nodes = fleet.nodes::<3>();
    let tied = |number| Job { seed: Some(7), ..vote(number, millis(500)) };
    let votes: Vec<_> =
        (0..20).map(|number| nodes.each_ref().map(|node| node.begin(tied(number)))).collect();
    for calls in votes {
        sole_winner(&calls);
    }
    assert_eq!(fleet.runs().len(), 20);
}

#[test]
fn a_voter_that_arrives_after_the_window_does_not_run_the_job_again() {
    let (_server, fleet) = start();
    let [a, b, c] = fleet.nodes();
    let [low, middle, high] = rising_ballots();
    let run = a.hold(low);
    assert_eq!(b.call(middle), Answer::Running('a'));
    assert_eq!(run.finish(), Answer::Ran);
    assert_eq!(c.call(high), Answer::TermOpen('a'));
    fleet.assert_ran_in_turn("a");
}

#[test]
fn a_higher_ballot_after_the_window_does_not_unseat_a_winner_that_is_slow_to_claim() {
    let (server, fleet) = start();
    let [a, b] = fleet.nodes();
    let [low, _, high] = rising_ballots();
    let slow = a.begin(low);
    wait_for_a_ballot(&server);
    a.freeze();
    sleep(WINDOW);
    let late = b.begin(high);
    sleep(WINDOW / 8);
    a.thaw();
    assert_eq!(sole_winner(&[slow, late]), 'a');
}

#[test]
fn another_voter_runs_the_job_once_when_the_top_voter_is_killed_in_mid_vote() {
    let (server, fleet) = start();
    let [a, b, c] = fleet.nodes();
    let [low, middle, high] = rising_ballots();
    let top = a.begin(high);
    wait_for_a_ballot(&server);
    let others = [b.begin(low), c.begin(middle)];
    a.kill();
    assert_eq!(top.answer(), Answer::Died);
    fleet.assert_ran_in_turn(&sole_winner(&others).to_string());
}
