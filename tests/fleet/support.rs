//! Steps that many tests share.

use std::thread::sleep;
use std::time::{Duration, Instant};

use elect_harness::Server;
use elect_harness::fleet::{Answer, Call, Fleet, Function, Job, Node};

/// Long enough that a busy machine does not cost a lease, and short enough to wait out.
pub const TTL: Duration = secs(2);

/// A `ttl` that no test can wait out. What happens under it did not wait for a lease or a term.
pub const HOUR: Duration = secs(3600);

/// The record of the node's literal key.
pub const RECORD: &str = "elect:job";

/// The ACL rules of the release `ec3d2b2`, which are the least that elections need.
pub const MINIMAL_ACL: &str =
    "~elect:* +eval +evalsha +time +exists +hmget +hset +pexpire +persist";

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub const fn millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub fn fleet_at(url: String) -> Fleet {
    Fleet::new(env!("CARGO_BIN_EXE_node"), url)
}

pub fn start() -> (Server, Fleet) {
    let server = Server::start();
    let fleet = fleet_at(server.url());
    (server, fleet)
}

pub fn sleep_until(moment: Instant) {
    sleep(moment.saturating_duration_since(Instant::now()));
}

/// Has each node call, spread evenly over `spread`. Checks that exactly one call runs the job and
/// that the others lose, and returns the winner.
#[track_caller]
pub fn tick<'a>(nodes: impl IntoIterator<Item = &'a Node>, job: Job, spread: Duration) -> char {
    let nodes: Vec<_> = nodes.into_iter().collect();
    let gap = spread / u32::try_from(nodes.len() - 1).unwrap().max(1);
    let start = Instant::now();
    let calls: Vec<_> = (0..)
        .zip(nodes)
        .map(|(place, node)| {
            sleep_until(start + gap * place);
            node.begin(job)
        })
        .collect();
    sole_winner(&calls)
}

/// Waits for the calls. Checks that exactly one ran the job and that the others lost.
#[track_caller]
pub fn sole_winner(calls: &[Call]) -> char {
    let answers: Vec<_> = calls.iter().map(|call| call.answer()).collect();
    let ran: Vec<_> = calls.iter().filter(|call| call.run().is_some()).collect();
    assert_eq!(ran.len(), 1, "runs for one tick, with answers {answers:?}");
    assert_eq!(ran[0].answer(), Answer::Ran);
    let losers = answers.iter().filter_map(Answer::lost_to);
    assert_eq!(losers.count(), calls.len() - 1, "{answers:?}");
    ran[0].node().name()
}

/// Has `rival` call over and over for `span`, and checks that each call loses to `run`.
#[track_caller]
pub fn assert_shut_out(rival: &Node, job: Job, run: Call, span: Duration) {
    let end = Instant::now() + span;
    loop {
        let is_last = Instant::now() > end;
        assert_eq!(rival.call(job), Answer::Running(run.node().name()));
        if is_last {
            return;
        }
        sleep(millis(200));
    }
}

/// Checks that `run` keeps its lease for another `ttl`, which takes renewals, and then that it
/// finishes and hands over to `rival`.
#[track_caller]
pub fn assert_survives(run: Call, rival: &Node, job: Job) {
    assert_shut_out(rival, job, run, job.ttl);
    assert_eq!(run.finish(), Answer::Ran);
    assert_eq!(rival.call(job), Answer::Ran);
}

/// Takes two new nodes through every operation: a win, a loss, renewals and both kinds of release,
/// on both kinds of key.
#[track_caller]
pub fn assert_elects(fleet: &Fleet, [a, b]: &[Node; 2]) {
    let lasting = Job::new(HOUR).with(Function::Numbered(1));
    a.hold(lasting).drop_future();
    assert_eq!(b.call_once_free(lasting), Answer::TermOpen('a'));

    let job = Job::new(secs(3));
    assert_survives(a.hold(job), b, job);
    fleet.assert_ran_in_turn("aab");
}

/// [`assert_elects`] for nodes that have nothing but `ELECT_REDIS_URL`.
#[track_caller]
pub fn assert_elects_at(url: String) {
    let fleet = fleet_at(url);
    assert_elects(&fleet, &fleet.nodes());
}

/// Checks that a node with this URL runs no body, and returns the store error, which has `cause`.
#[track_caller]
pub fn assert_refused(url: String, cause: &str) -> String {
    let fleet = fleet_at(url);
    let [a] = fleet.nodes();
    let message = a.call(Job::new(HOUR)).assert_store_error(cause);
    assert_eq!(fleet.runners(), "");
    message + &fleet.stderr()
}
