//! `redis+sentinel://`.

use elect_harness::fleet::{Answer, Function, Job, Launch};
use elect_harness::{Port, Sentinels, Setup, wait_until};

use crate::support::{
    HOUR, MINIMAL_ACL, RECORD, TTL, assert_elects_at, assert_refused, assert_survives, fleet_at,
    secs,
};

#[test]
fn sentinel_works_with_the_minimal_acl_line_a_database_and_its_own_password() {
    let setup = Setup::new()
        .user("app", "for-the-data", &format!("{MINIMAL_ACL} +select"))
        .sentinel_password("for-the-sentinels");
    let mut sentinels = Sentinels::start_with(setup);
    assert_elects_at(sentinels.url().replace('?', "/4?"));
    assert!(sentinels.primary().info("keyspace").contains("db4:keys=2"));
}

#[test]
fn a_dead_and_a_frozen_sentinel_cost_nothing() {
    let mut sentinels = Sentinels::start();
    let fleet = fleet_at(sentinels.url());
    let [a, b] = fleet.nodes();
    let job = Job::new(secs(6));
    let run = a.hold(job);
    sentinels.sentinel(0).freeze();
    sentinels.sentinel(1).stop();
    assert_survives(run, &b, job);
    fleet.assert_ran_in_turn("ab");
}

#[test]
fn an_unknown_service_is_named() {
    let sentinels = Sentinels::start();
    assert_refused(sentinels.url() + "-misspelt", "jobs-misspelt");
}

fn run_survives(failover: fn(&mut Sentinels)) {
    let mut sentinels = Sentinels::start();
    let fleet = fleet_at(sentinels.url());
    let [a, b] = fleet.nodes();
    let job = Job::new(secs(8));
    let run = a.hold(job);
    assert_eq!(b.call(job), Answer::Running('a'));
    failover(&mut sentinels);
    assert_survives(run, &b, job);
    fleet.assert_ran_in_turn("ab");
}

#[test]
fn a_run_survives_a_planned_failover() {
    run_survives(Sentinels::fail_over);
}

#[test]
fn a_run_survives_the_death_of_the_primary() {
    run_survives(|sentinels| {
        sentinels.primary().stop();
        sentinels.fail_over();
    });
}

#[test]
fn an_old_primary_that_still_takes_writes_grants_nothing() {
    let mut sentinels = Sentinels::start();
    let fleet = fleet_at(sentinels.url());
    let [a, b] = fleet.nodes();
    let job = Job::new(secs(4));
    assert_eq!(a.call(job.with(Function::Numbered(0))), Answer::Ran);

    sentinels.fail_over();
    let run = b.hold(job);
    assert_eq!(a.call(job), Answer::Running('b'));
    assert_eq!(run.finish(), Answer::Ran);
    assert!(sentinels.primary().query::<bool>(&["EXISTS", RECORD]));
    fleet.assert_ran_in_turn("ab");
}

#[test]
fn with_replica_acks_a_newcomer_respects_a_run_across_a_failover() {
    let mut sentinels = Sentinels::start();
    let fleet = fleet_at(sentinels.url());
    let [a, newcomer] =
        [(); 2].map(|()| fleet.node_with(Launch { replica_acks: Some(1), ..Launch::default() }));
    let job = Job::new(HOUR);
    let run = a.hold(job);
    sentinels.primary().stop();
    sentinels.fail_over();
    assert_eq!(newcomer.call(job), Answer::Running('a'));
    assert_eq!(run.finish(), Answer::Ran);
    assert_eq!(newcomer.call_once_free(job), Answer::TermOpen('a'));
    fleet.assert_ran_in_turn("a");
}

#[test]
fn a_first_sentinel_that_names_a_dead_server_or_a_replica_is_passed_over() {
    let mut sentinels = Sentinels::start();
    let dead = Port::reserve();
    for (number, wrong) in (0..).zip([dead.address(), sentinels.replica().address()]) {
        sentinels.mislead(0, wrong);
        let job = Job::new(HOUR).with(Function::Numbered(number));
        let fleet = fleet_at(sentinels.url());
        assert_eq!(fleet.node_at(sentinels.url()).call(job), Answer::Ran);

        // With one against one, the server itself decides.
        sentinels.sentinel(1).stop();
        assert_eq!(fleet.node_at(sentinels.url()).call(job), Answer::TermOpen('a'));
        sentinels.sentinel(1).restart();
    }
}

#[test]
fn a_silent_sentinel_is_waited_for_only_once() {
    let mut sentinels = Sentinels::start();
    sentinels.sentinel(0).freeze();
    let fleet = fleet_at(sentinels.url());
    let [a] = fleet.nodes();
    // Under this `ttl` a request gets less time than a Sentinel does, so one that waited would fail.
    wait_until("a call runs", || a.call(Job::new(secs(1))) == Answer::Ran);
}

#[test]
fn with_every_sentinel_down_a_run_is_cancelled_and_none_starts() {
    let mut sentinels = Sentinels::start();
    let fleet = fleet_at(sentinels.url());
    let [a] = fleet.nodes();
    let run = a.hold(Job::new(TTL));
    (0..3).for_each(|index| sentinels.sentinel(index).stop());
    assert_eq!(run.answer(), Answer::LeaseLost);
    let other = Job::new(HOUR).with(Function::Numbered(1));
    a.call(other).assert_store_error("no Sentinel named the primary");

    sentinels.sentinel(2).restart();
    assert_eq!(a.call(other), Answer::Ran);
    fleet.assert_ran_in_turn("aa");
}

#[test]
fn a_sentinel_user_works_with_the_documented_rights_or_only_the_address() {
    let mut sentinels = Sentinels::start();
    let fleet = fleet_at(sentinels.url() + "?sentinel_user=app&sentinel_pass=secret");
    for (number, more) in (0..).zip(["on", "+sentinel|master"]) {
        for index in 0..3 {
            let address = "+sentinel|get-master-addr-by-name";
            sentinels
                .sentinel(index)
                .run(&["ACL", "SETUSER", "app", "on", ">secret", address, more]);
        }
        let [node] = fleet.nodes();
        assert_eq!(node.call(Job::new(HOUR).with(Function::Numbered(number))), Answer::Ran);
    }
}

#[test]
fn a_url_of_the_wrong_kind_is_refused_with_the_reason() {
    let mut sentinels = Sentinels::start();
    assert_refused(sentinels.sentinel(0).url(), "use a redis+sentinel:// URL");
    let primary = sentinels.primary().address();
    assert_refused(format!("redis+sentinel://{primary}/jobs"), "not a Sentinel");
}
