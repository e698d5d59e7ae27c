//! `redis+cluster://`.

use elect_harness::fleet::{Answer, Function, Job, Launch};
use elect_harness::{Cluster, Setup};

use crate::support::{
    HOUR, MINIMAL_ACL, RECORD, assert_elects_at, assert_shut_out, assert_survives, fleet_at, secs,
};

fn with_acl(more_rules: &str) -> Cluster {
    let rules = format!("{MINIMAL_ACL} +cluster|slots +asking {more_rules}");
    Cluster::start_with(Setup::new().user("app", "secret", &rules))
}

#[test]
fn cluster_works_with_the_minimal_acl_line() {
    let cluster = with_acl("");
    assert_elects_at(cluster.url());
}

#[test]
fn one_address_reaches_the_jobs_on_every_shard() {
    let cluster = Cluster::start();
    let fleet = fleet_at(format!("redis+cluster://{}", cluster.servers()[0].address()));
    let [a, b] = fleet.nodes();
    for number in 0..20 {
        let job = Job::new(HOUR).with(Function::Numbered(number));
        assert_eq!(a.call(job), Answer::Ran);
        assert_eq!(b.call(job), Answer::TermOpen('a'));
    }
    for server in cluster.servers() {
        assert!(server.query::<u32>(&["DBSIZE"]) > 0);
    }
}

#[test]
fn a_run_survives_a_slot_migration() {
    let mut cluster = with_acl("");
    let fleet = fleet_at(cluster.url());
    let [a, b] = fleet.nodes();
    let job = Job::new(secs(3));
    let run = a.hold(job);
    cluster.begin_migration(RECORD);
    assert_shut_out(&b, job, run, job.ttl);
    cluster.finish_migration(RECORD);
    assert_survives(run, &b, job);
    fleet.assert_ran_in_turn("ab");
}

fn run_survives_a_failover_after(fault: fn(&mut Cluster)) {
    let mut cluster = Cluster::start();
    cluster.add_replica(RECORD);
    let fleet = fleet_at(cluster.url());
    let [a, b] = fleet.nodes();
    let job = Job::new(secs(8));
    let run = a.hold(job);
    assert_shut_out(&b, job, run, job.ttl / 2);
    fault(&mut cluster);
    cluster.fail_over(RECORD);
    assert_survives(run, &b, job);
    fleet.assert_ran_in_turn("ab");
}

#[test]
fn a_run_survives_a_planned_failover() {
    run_survives_a_failover_after(|_| {});
}

#[test]
fn a_run_survives_the_death_of_its_primary() {
    run_survives_a_failover_after(|cluster| cluster.owner(RECORD).stop());
}

#[test]
fn replica_acks_counts_the_replicas_of_the_jobs_own_shard() {
    let mut cluster = with_acl("+wait");
    cluster.add_replica(RECORD);
    let fleet = fleet_at(cluster.url());
    let a = fleet.node_with(Launch { replica_acks: Some(1), ..Launch::default() });
    let job = Job::new(HOUR);
    assert_eq!(a.call(job), Answer::Ran);

    cluster.owner(RECORD).stop();
    cluster.fail_over(RECORD);
    // The promoted server has no replica of its own.
    a.call_once_free(job).assert_store_error("replica");
    fleet.assert_ran_in_turn("a");
}
