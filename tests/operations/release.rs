//! `elect release`.

use elect_harness::Server;
use elect_harness::fleet::{Answer, Function, Job};
use serde_json::json;

use crate::programs::{elect, elect_json};
use crate::support::{HOUR, TTL, column, job, node, start_fleet, succeed};

fn assert_release_leads_to_a_new_run(function: Function) {
    let (server, fleet) = start_fleet();
    let [a, b] = fleet.nodes();
    let job = Job::new(TTL).with(function);
    let hung = a.hold(job);
    assert_eq!(b.call(job), Answer::Running('a'));

    let released = elect_json(&server.url(), &["release", "job"]);
    assert_eq!(released["released"]["fence"], hung.started().fence);
    elect_harness::wait_until("the rival runs", || b.call(job) == Answer::Ran);

    assert_eq!(hung.answer(), Answer::LeaseLost);
    fleet.assert_ran_in_turn("ab");
    let shown = elect_json(&server.url(), &["show", "job"]);
    assert_eq!(column(&shown["runs"], "/ending"), ["finished", "lease_lost"]);
}

#[test]
fn a_hung_job_gives_way_to_a_new_run_with_no_overlap() {
    assert_release_leads_to_a_new_run(Function::Plain);
}

#[test]
fn a_job_that_would_outlive_a_lost_lease_is_cancelled_too() {
    assert_release_leads_to_a_new_run(Function::FinishOnLeaseLost);
}

#[test]
fn no_rival_starts_before_the_holder_lets_go() {
    let (server, fleet) = start_fleet();
    let [a, b] = fleet.nodes();
    let job = Job::new(HOUR);
    a.hold(job);

    // Twice, as an operator who sees no change will.
    for _ in 0..2 {
        let output = elect(&server.url(), &["release", "job"]).succeeded();
        assert!(output.stdout.starts_with("Released `job`: a cancels"));
        assert_eq!(b.call(job), Answer::Running('a'));
    }
    let shown = elect_json(&server.url(), &["show", "job"]);
    assert_eq!(shown["state"], "releasing");
    assert_eq!(
        server.record("elect:job").get("kept_until"),
        None,
        "a literal key must still never expire"
    );
}

#[tokio::test]
async fn a_job_that_is_not_running_is_left_as_it_is() {
    let server = Server::start();
    succeed(&node(&server.url(), "a"), &job("report")).await;
    let record = || server.query::<Vec<String>>(&["HGETALL", "elect:report"]);
    let before = record();

    let output = elect(&server.url(), &["release", "report"]).succeeded();
    assert!(output.stdout.contains("`report` is not running"));
    assert_eq!(
        elect_json(&server.url(), &["release", "report"]),
        json!({ "key": "report", "released": null })
    );
    assert_eq!(record(), before);
}
