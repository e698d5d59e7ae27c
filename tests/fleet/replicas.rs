//! A failover to a replica that lags, by default and with `replica_acks`.

use elect_harness::fleet::{Answer, Fleet, Function, Job, Launch, Node, Ticks};
use elect_harness::{Relay, Server, wait_until};
use elect_runtime::Elector;
use futures_util::future::join_all;

use crate::support::{HOUR, RECORD, TTL, assert_shut_out, millis, secs, start};
use crate::tally::Tally;

struct Pair {
    primary: Server,
    replica: Server,
    replication: Relay,
    fleet: Fleet,
}

impl Pair {
    fn start() -> Self {
        let (primary, fleet) = start();
        let replication = Relay::to(&primary);
        Self { replica: primary.start_replica_through(&replication), primary, replication, fleet }
    }

    /// A node on the primary, and a rival that already looks for the job on the replica.
    fn nodes(&self, replica_acks: Option<usize>) -> [Node; 2] {
        let on_primary = self.fleet.node_with(Launch { replica_acks, ..Launch::default() });
        [on_primary, self.fleet.node_at(self.replica.url())]
    }
}

#[test]
fn a_win_waits_for_a_stalled_replica_so_its_takeover_overlaps_nothing() {
    let mut pair = Pair::start();
    let [a, b] = pair.nodes(None);
    pair.replication.black_hole();
    let waiting = a.begin(Job::new(TTL));
    wait_until("it says why it waits", || pair.fleet.stderr().contains("waits until the replicas"));
    pair.primary.stop();
    pair.replica.promote();
    assert_eq!(b.call(Job::new(TTL)), Answer::Ran);
    waiting.answer().assert_store_error("Redis");
    pair.fleet.assert_ran_in_turn("b");
}

#[test]
fn a_tick_whose_waiting_win_a_failover_loses_still_runs() {
    let pair = Pair::start();
    let address = Relay::to(&pair.primary);
    let a = pair.fleet.node_at(address.url());
    let tick = std::time::SystemTime::now() + secs(2);
    let job = Job::new(secs(5)).with(Function::Cron { ticks: Ticks::daily_at(tick), attempts: 1 });
    let waiting = a.begin(job);
    wait_until("the replica has the schedule", || pair.replica.query(&["EXISTS", RECORD]));
    pair.replication.black_hole();
    wait_until("it says why it waits", || pair.fleet.stderr().contains("waits until the replicas"));
    pair.replica.promote();
    address.redirect(&pair.replica);
    address.cut();
    address.heal();
    assert_eq!((waiting.answer(), waiting.started().attempt), (Answer::Ran, 1));
    pair.fleet.assert_ran_in_turn("a");
}

#[test]
fn a_stall_delays_a_win_until_the_replica_is_back_or_dropped_and_runs_in_progress_go_on() {
    for is_dropped in [false, true] {
        let mut pair = Pair::start();
        let [a, rival] = pair.fleet.nodes();
        let (earlier, job) = (Job::new(TTL).with(Function::Numbered(1)), Job::new(TTL));
        let run = a.hold(earlier);
        pair.replica.freeze();
        let waiting = a.begin(job);
        wait_until("the win is written", || pair.primary.query(&["EXISTS", RECORD]));
        assert_shut_out(&rival, job, waiting, TTL * 2);
        assert_eq!(run.finish(), Answer::Ran);
        assert!(waiting.is_pending() && waiting.run().is_none());

        if is_dropped {
            pair.primary.run(&["CLIENT", "KILL", "TYPE", "replica"]);
        } else {
            pair.replica.thaw();
        }
        assert_eq!((waiting.answer(), waiting.started().attempt), (Answer::Ran, 1));
    }
}

#[test]
fn a_replica_that_always_lags_by_more_than_a_wait_lasts_starves_no_job() {
    let pair = Pair::start();
    let [a] = pair.fleet.nodes();
    pair.replication.delay(secs(1));
    let call = a.hold(Job::new(TTL));
    assert_eq!(pair.replica.query::<u64>(&["HGET", RECORD, "fence"]), call.started().fence);
}

#[test]
fn a_promoted_replica_holds_a_job_whose_renewals_it_has_missed() {
    let pair = Pair::start();
    let [a, b] = pair.nodes(None);
    let job = Job::new(secs(4));
    let run = a.hold(job);
    pair.replication.black_hole();
    std::thread::sleep(job.ttl + millis(500));
    // The replica's copy of the lease has run out, and the run has most of `ttl` left.
    pair.primary.run(&["ACL", "SETUSER", "default", "-eval", "-evalsha"]);
    pair.replica.promote();
    assert_eq!(b.call_while_losing(job), Answer::Ran);
    assert_eq!(run.answer(), Answer::LeaseLost);
    pair.fleet.assert_ran_in_turn("ab");
    assert!(pair.fleet.stderr().contains("has taken over from another primary"));

    // A node that starts later learns when the promotion was, and does not hold again.
    let late = pair.fleet.node_at(pair.replica.url());
    assert_eq!(late.call(job.with(Function::Numbered(1))), Answer::Ran);
    assert_eq!(pair.fleet.stderr().matches("has taken over").count(), 1);
}

#[test]
fn with_replica_acks_of_0_a_win_does_not_wait() {
    let pair = Pair::start();
    let [a, _] = pair.nodes(Some(0));
    pair.replication.black_hole();
    assert_eq!(a.call(Job::new(HOUR)), Answer::Ran);
}

#[test]
fn with_replica_acks_a_win_that_the_replica_lacks_starts_no_body() {
    let pair = Pair::start();
    let [a, b] = pair.nodes(Some(1));
    pair.replication.black_hole();
    a.call(Job::new(HOUR)).assert_store_error("replica");
    pair.replica.promote();
    assert_eq!(b.call(Job::new(TTL)), Answer::Ran);
    pair.fleet.assert_ran_in_turn("b");
}

#[test]
fn with_replica_acks_an_unconfirmed_win_does_not_swallow_the_tick() {
    let pair = Pair::start();
    let [a, _] = pair.nodes(Some(1));
    let c = pair.fleet.node_with(Launch { replica_acks: Some(0), ..Launch::default() });
    pair.replication.black_hole();
    a.call(Job::new(HOUR)).assert_store_error("replica");
    assert_eq!(c.call_once_free(Job::new(HOUR)), Answer::Ran);
    pair.fleet.assert_ran_in_turn("c");
}

#[test]
fn with_replica_acks_a_failover_causes_no_overlap() {
    let mut pair = Pair::start();
    let [a, b] = pair.nodes(Some(1));
    let job = Job::new(secs(5));
    let run = a.hold(job);
    pair.replication.cut();
    pair.primary.stop();
    pair.replica.promote();
    assert_eq!(b.call(job), Answer::Running('a'));
    assert_eq!(b.call_while_losing(job), Answer::Ran);
    assert_eq!(run.answer(), Answer::LeaseLost);
    pair.fleet.assert_ran_in_turn("ab");
}

#[test]
fn with_replica_acks_a_holder_stops_before_a_stalled_replicas_copy_of_its_lease_runs_out() {
    let pair = Pair::start();
    let [a, b] = pair.nodes(Some(1));
    let job = Job::new(secs(5));
    let run = a.hold(job);
    assert_shut_out(&b, job, run, job.ttl / 2);

    // The old primary stays up, and goes on granting renewals.
    pair.replication.black_hole();
    pair.replica.promote();
    assert_eq!(b.call_while_losing(job), Answer::Ran);
    assert_eq!(run.answer(), Answer::LeaseLost);
    pair.fleet.assert_ran_in_turn("ab");
}

fn demanding(url: String) -> Elector {
    Elector::builder().url(url).replica_acks(1).build().unwrap()
}

#[tokio::test]
async fn with_replica_acks_a_node_600_ms_away_that_calls_first_swallows_no_tick() {
    let pair = Pair::start();
    let far_link = Relay::to(&pair.primary);
    far_link.delay(millis(300));
    let (far, near) = (demanding(far_link.url()), demanding(pair.primary.url()));
    far.check().await.unwrap();
    let tally = Tally::default();
    // The near node calls before, during and after each step of the far node's call.
    let calls = (0..10).flat_map(|step| {
        let job = elect_runtime::Job::new(format!("job:{step}")).ttl(HOUR);
        let start = millis(170) * step;
        [(&far, start), (&near, start + millis(250) * step)]
            .map(|(node, delay)| tally.call(node, job.clone(), delay, millis(10)))
    });
    join_all(calls).await;
    assert_eq!(tally.assert_each_ran_once(), 10);
}

#[test]
fn a_user_who_may_not_wait_is_told_so_and_swallows_no_tick() {
    let pair = Pair::start();
    pair.primary.run(&["ACL", "SETUSER", "default", "-wait"]);
    let [a, _] = pair.nodes(Some(1));
    let [c] = pair.fleet.nodes();
    a.call(Job::new(HOUR)).assert_store_error("+wait");
    assert_eq!(c.call_once_free(Job::new(HOUR)), Answer::Ran);
}
