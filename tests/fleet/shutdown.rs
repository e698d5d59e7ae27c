//! A node calls `shutdown` on `SIGTERM`, and exits when that returns.

use std::time::Duration;

use elect_harness::fleet::{Answer, Fleet, Function, Job, Launch, Node, Work};

use super::start;
use crate::support::{HOUR, millis};

fn with_grace(fleet: &Fleet, grace: Duration) -> Node {
    fleet.node_with(Launch { grace, ..Launch::default() })
}

#[test]
fn runs_may_end_within_the_grace_period_while_new_calls_lose() {
    let (_server, fleet) = start();
    let (a, [b]) = (with_grace(&fleet, HOUR), fleet.nodes());
    let job = Job::new(HOUR);
    let run = a.hold(job);
    let attentive = a.begin(job.with(Function::Numbered(1)).doing(Work::UntilStopping));
    attentive.started();

    a.terminate();
    assert_eq!(attentive.answer(), Answer::Shutdown);
    assert_eq!(a.call(job.with(Function::Numbered(2))), Answer::ShuttingDown);
    assert_eq!(run.finish(), Answer::Ran);
    assert!(a.exit_status().success());
    assert_eq!(b.call(job), Answer::TermOpen('a'));
    fleet.assert_ran_in_turn("aa");
}

#[test]
fn a_run_that_outlasts_the_grace_period_is_cancelled_and_released() {
    let (_server, fleet) = start();
    let (a, [b]) = (with_grace(&fleet, millis(300)), fleet.nodes());
    let run = a.hold(Job::new(HOUR));
    a.terminate();
    assert!(a.exit_status().success());
    assert_eq!(run.answer(), Answer::Shutdown);
    assert_eq!(b.call(Job::new(HOUR)), Answer::TermOpen('a'));
}

#[test]
fn shutdown_returns_though_the_store_is_frozen() {
    let (mut server, fleet) = start();
    let a = with_grace(&fleet, millis(300));
    let run = a.hold(Job::new(HOUR));
    server.freeze();
    a.terminate();
    assert!(a.exit_status().success());
    assert_eq!(run.answer(), Answer::Shutdown);
}
