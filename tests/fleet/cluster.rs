//! `redis+cluster://`.

use elect_harness::fleet::{Answer, Function, Job, Launch};
use elect_harness::{Cluster, Server, Setup, wait_until};
use elect_runtime::{Cause, Error};

use crate::support::{
    HOUR, MINIMAL_ACL, RECORD, TTL, assert_elects_at, assert_shut_out, assert_survives, fleet_at,
    secs,
};
use crate::tally::elector;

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

/// Runs 30 jobs for longer than their `ttl`, and freezes a server meanwhile. Checks that the jobs of
/// the other servers go on, and that a new node can run more. Returns how many were on the frozen one.
fn others_go_on_beside_frozen(cluster: &mut Cluster, frozen: usize) -> usize {
    let fleet = fleet_at(cluster.url());
    // By default, a win would wait for a frozen replica.
    let [a, newcomer] =
        [(); 2].map(|()| fleet.node_with(Launch { replica_acks: Some(0), ..Launch::default() }));
    let job = |number| Job::new(TTL).with(Function::Numbered(number));
    let address = cluster.servers()[frozen].address();
    let (doomed, healthy): (Vec<_>, Vec<_>) = (0..42)
        .partition(|number| cluster.owner(&format!("elect:job:{number}")).address() == address);
    let start = |numbers: &[u32]| -> Vec<_> {
        numbers.iter().filter(|it| **it < 30).map(|it| a.hold(job(*it))).collect()
    };
    let (doomed_runs, healthy_runs) = (start(&doomed), start(&healthy));

    cluster.server(frozen).freeze();
    for number in healthy.iter().filter(|it| **it >= 30) {
        assert_eq!(newcomer.call(job(*number)), Answer::Ran);
    }
    std::thread::sleep(TTL * 2);
    assert!(doomed_runs.iter().all(|run| run.answer() == Answer::LeaseLost));
    for run in healthy_runs {
        assert_eq!(run.finish(), Answer::Ran);
    }
    doomed_runs.len()
}

#[test]
fn a_frozen_shard_costs_only_its_own_jobs() {
    assert!(others_go_on_beside_frozen(&mut Cluster::start(), 0) > 0);
}

#[test]
fn a_frozen_replica_that_the_url_names_costs_nothing() {
    let mut cluster = Cluster::start();
    cluster.add_replica(RECORD);
    assert_eq!(others_go_on_beside_frozen(&mut cluster, 3), 0);
}

#[tokio::test]
async fn a_cluster_that_announces_no_host_elects_and_lists() {
    // A server that has met no other does not know its own address.
    let lone = Server::start_with(Setup::new().config("cluster-enabled yes"));
    let slots: Vec<_> = (0..16_384).collect();
    redis::cmd("CLUSTER").arg("ADDSLOTS").arg(slots).exec(&mut lone.admin()).unwrap();
    wait_until("it is up", || lone.query::<String>(&["CLUSTER", "INFO"]).contains("state:ok"));
    let hidden = Cluster::start();
    for server in hidden.servers() {
        // Redis 6 has no such setting.
        _ = server.try_query::<()>(&[
            "CONFIG",
            "SET",
            "cluster-preferred-endpoint-type",
            "unknown-endpoint",
        ]);
    }

    for url in [format!("redis+cluster://{}", lone.address()), hidden.url()] {
        let node = elector(&url);
        for number in 0..10 {
            node.run(&elect_runtime::Job::new(format!("job:{number}")), async {}).await.unwrap();
        }
        assert_eq!(elector(&url).list().await.unwrap().len(), 10);
    }
}

#[tokio::test]
async fn check_always_fails_with_a_plain_url_on_a_cluster() {
    let cluster = Cluster::start();
    for server in cluster.servers().iter().cycle().take(12) {
        let error = elector(&server.url()).check().await.unwrap_err();
        assert!(matches!(error, Error::Store { cause: Cause::Unsupported, .. }), "{error:?}");
        assert!(error.to_string().contains("use a redis+cluster:// URL"), "{error}");
    }
}
