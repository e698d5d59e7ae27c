//! The server is missing, unreachable or unwilling.

use std::thread::sleep;
use std::time::Instant;

use elect_harness::fleet::wire::UrlSource;
use elect_harness::fleet::{Answer, Function, Job, Launch};
use elect_harness::{Relay, Server, Setup, wait_until};

use crate::support::{
    HOUR, TTL, assert_refused, assert_shut_out, assert_survives, fleet_at, secs, sleep_until, start,
};

#[test]
fn with_no_url_no_body_runs_and_the_error_names_the_variable() {
    let (server, fleet) = start();
    let a = fleet.node_with(Launch {
        url_source: UrlSource::Nowhere,
        variables: vec![("REDIS_URL".into(), server.url())],
        ..Launch::default()
    });
    let answer = a.call(Job::new(TTL));
    assert!(
        matches!(&answer, Answer::ConfigError(message) if message.contains("ELECT_REDIS_URL")),
        "{answer:?}"
    );
    assert_eq!(fleet.runners(), "");
}

#[test]
fn with_redis_down_no_body_runs_and_the_error_names_the_cause() {
    let (mut server, fleet) = start();
    let [a] = fleet.nodes();
    server.stop();
    let message = a.call(Job::new(HOUR)).assert_store_error("refused");
    assert!(message.contains(&server.address().to_string()), "{message}");
    assert_eq!(fleet.runners(), "");

    server.restart();
    assert_eq!(a.call(Job::new(HOUR)), Answer::Ran);
}

#[test]
fn a_function_that_cannot_return_the_error_prints_it() {
    let (mut server, fleet) = start();
    let [a] = fleet.nodes();
    server.stop();
    assert_eq!(a.call(Job::new(HOUR).with(Function::Unit)), Answer::Nothing);
    assert_eq!(fleet.runners(), "");
    assert!(fleet.stderr().contains("refused"));
}

#[test]
fn with_redis_black_holed_a_call_fails_in_bounded_time_and_the_next_one_works() {
    let (server, fleet) = start();
    let relay = Relay::to(&server);
    let a = fleet.node_at(relay.url());
    let job = Job::new(HOUR);
    assert_eq!(a.call(job), Answer::Ran);

    relay.black_hole();
    a.call(job).assert_store_error("timed out");
    relay.heal();
    assert_eq!(a.call(job), Answer::Ran);
    fleet.assert_ran_in_turn("aa");
}

#[test]
fn redis_going_down_in_mid_run_cancels_the_body() {
    let (mut server, fleet) = start();
    let [a] = fleet.nodes();
    let run = a.hold(Job::new(TTL));
    server.stop();
    assert_eq!(run.answer(), Answer::LeaseLost);
    let run = run.started();
    assert!(run.stopped.is_some() && !run.finished);
}

#[test]
fn a_failed_release_does_not_fail_the_job() {
    let (mut server, fleet) = start();
    let [a] = fleet.nodes();
    let run = a.hold(Job::new(HOUR));
    server.stop();
    assert_eq!(run.finish(), Answer::Ran);
}

#[test]
fn the_first_call_after_a_restart_works() {
    let mut server = Server::start_with(Setup::new().persistent());
    let fleet = fleet_at(server.url());
    let [a] = fleet.nodes();
    for _ in 0..3 {
        assert_eq!(a.call(Job::new(HOUR)), Answer::Ran);
        server.restart();
    }
    fleet.assert_ran_in_turn("aaa");
}

#[test]
fn the_first_call_after_an_idle_disconnect_works() {
    let server = Server::start_with(Setup::new().config("timeout 1"));
    let fleet = fleet_at(server.url());
    let [a] = fleet.nodes();
    assert_eq!(a.call(Job::new(HOUR)), Answer::Ran);
    wait_until("the server has hung up on the node", || {
        server.info("clients").contains("connected_clients:1\r")
    });
    assert_eq!(a.call(Job::new(HOUR)), Answer::Ran);
    fleet.assert_ran_in_turn("aa");
}

#[test]
fn retry_for_carries_a_call_through_an_outage_that_the_default_gives_up_on() {
    let (mut server, fleet) = start();
    let [a, b] = fleet.nodes();
    server.stop();
    let patient = a.begin(Job::new(HOUR).with(Function::RetryFor(secs(60))));
    b.call(Job::new(HOUR)).assert_store_error("refused");
    sleep(secs(1));
    server.restart();
    assert_eq!(patient.answer(), Answer::Ran);
    fleet.assert_ran_in_turn("a");
}

#[test]
fn a_call_that_retries_past_the_term_does_not_repeat_the_tick() {
    let (server, fleet) = start();
    let relay = Relay::to(&server);
    let ([a], b) = (fleet.nodes(), fleet.node_at(relay.url()));
    let job = Job::new(secs(4));
    relay.cut();
    assert_eq!(a.call(job), Answer::Ran);
    let won = Instant::now();
    sleep(job.ttl / 2);
    let late = b.begin(job.with(Function::RetryFor(job.ttl)));
    sleep_until(won + job.ttl);
    relay.heal();
    assert_eq!(late.answer(), Answer::TermOpen('a'));
    fleet.assert_ran_in_turn("a");
}

#[test]
fn a_full_redis_with_volatile_lru_keeps_a_running_job_and_refuses_a_new_one() {
    let (server, fleet) = start();
    let [a, b] = fleet.nodes();
    let job = Job::new(TTL);
    let run = a.hold(job);
    server.run(&["SET", "cached", "value", "EX", "3600"]);
    server.run(&["CONFIG", "SET", "maxmemory-policy", "volatile-lru"]);
    server.run(&["CONFIG", "SET", "maxmemory", "1"]);
    wait_until("Redis has evicted what it can", || !server.query::<bool>(&["EXISTS", "cached"]));

    let new_job = job.with(Function::Numbered(1));
    b.call(new_job).assert_store_error("maxmemory");
    assert_survives(run, &b, job);
    fleet.assert_ran_in_turn("ab");
}

#[test]
fn script_flush_costs_nothing() {
    let (server, fleet) = start();
    let [a, b] = fleet.nodes();
    let job = Job::new(TTL);
    let run = a.hold(job);
    assert_shut_out(&b, job, run, TTL / 2);
    server.run(&["SCRIPT", "FLUSH"]);
    assert_survives(run, &b, job);
    server.run(&["SCRIPT", "FLUSH"]);
    assert_eq!(b.call(job), Answer::Ran);
    fleet.assert_ran_in_turn("abb");
}

#[test]
fn a_server_demoted_to_a_replica_cancels_the_run_and_grants_no_other() {
    let (server, fleet) = start();
    let new_primary = server.start_replica();
    let [a] = fleet.nodes();
    let run = a.hold(Job::new(TTL));
    new_primary.promote();
    server.follow(&new_primary);
    assert_eq!(run.answer(), Answer::LeaseLost);

    sleep(TTL);
    assert_refused(server.url(), "read only replica");
    server.promote();
    assert_eq!(a.call(Job::new(TTL)), Answer::Ran);
    fleet.assert_ran_in_turn("aa");
}

#[test]
fn a_holder_leaves_a_demoted_server_for_the_one_that_its_address_now_leads_to() {
    let (server, fleet) = start();
    let new_primary = server.start_replica();
    let address = Relay::to(&server);
    let [a, b] = [(); 2].map(|()| fleet.node_at(address.url()));
    let job = Job::new(secs(4));
    let run = a.hold(job);
    assert_shut_out(&b, job, run, job.ttl / 2);

    new_primary.promote();
    address.redirect(&new_primary);
    server.follow(&new_primary);
    assert_survives(run, &b, job);
    fleet.assert_ran_in_turn("ab");
}
