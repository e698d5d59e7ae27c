//! `redis+sentinel://`.

use elect_harness::fleet::{Answer, Function, Job, Launch};
use elect_harness::{Sentinels, Setup};

use crate::support::{
    HOUR, MINIMAL_ACL, RECORD, assert_elects_at, assert_refused, assert_survives, fleet_at, secs,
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
    let job = Job::new(HOUR);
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
