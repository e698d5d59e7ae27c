//! `Scheduler` in real processes, which are signalled and killed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::process::Command;
use std::time::{Instant, SystemTime};

use elect_harness::fleet::Ticks;
use elect_harness::{Process, Server, Signal, wait_for, wait_until};
use tempfile::TempDir;

use crate::support::{secs, sleep_until};

/// Nodes that append to one journal. Their runs wait until the test lets them go.
struct Tenants {
    url: String,
    namespace: String,
    count: usize,
    folder: TempDir,
}

/// A line of the journal.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Line {
    tenant: usize,
    node: String,
    attempt: usize,
}

impl Tenants {
    fn new(url: String, count: usize) -> Self {
        Self { url, namespace: "elect".to_owned(), count, folder: TempDir::new().unwrap() }
    }

    /// Gives nodes that are ready well before their tenants' one tick, and when that is. If a busy
    /// machine starts them too slowly, they are replaced by others that have twice the time.
    fn before_a_tick<const NODES: usize>(
        url: &str,
        count: usize,
        names: [&str; NODES],
    ) -> (Self, [Process; NODES], Instant) {
        let start = |lead| {
            let mut tenants = Self::new(url.into(), count);
            tenants.namespace = format!("lead{lead}");
            let (tick, ticks) =
                (Instant::now() + secs(lead), Ticks::daily_at(SystemTime::now() + secs(lead)));
            let nodes = names.map(|name| tenants.node(name, Some(ticks)));
            tenants.let_runs_go();
            tenants.wait_for(NODES, "ready");
            (Instant::now() + secs(8) < tick).then_some((tenants, nodes, tick))
        };
        [25, 50, 100].into_iter().find_map(start).expect("the nodes are ready before their tick")
    }

    fn node(&self, name: &str, ticks: Option<Ticks>) -> Process {
        let append =
            |file| File::options().create(true).append(true).open(self.folder.path().join(file));
        Process::spawn(
            Command::new(env!("CARGO_BIN_EXE_tenants_node"))
                .arg(self.count.to_string())
                .arg(self.folder.path().join("gate"))
                .args(ticks.map(Ticks::expression))
                .env_clear()
                .envs([("ELECT_URL", self.url.as_str()), ("ELECT_NODE_NAME", name)])
                .env("ELECT_NAMESPACE", &self.namespace)
                .stdout(append("journal").unwrap())
                .stderr(append("errors").unwrap()),
        )
    }

    fn let_runs_go(&self) {
        fs::write(self.folder.path().join("gate"), "").unwrap();
    }

    fn lines(&self, word: &str) -> Vec<Line> {
        let journal = fs::read_to_string(self.folder.path().join("journal")).unwrap();
        let whole_lines = journal.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let read = |line: &str| {
            let words: Vec<_> = line.strip_prefix(word)?.split_whitespace().collect();
            let [tenant, attempt] = [words[1], words[2]].map(|number| number.parse().unwrap());
            Some(Line { tenant, node: words[0].to_owned(), attempt })
        };
        whole_lines.filter_map(read).collect()
    }

    #[track_caller]
    fn wait_for(&self, count: usize, word: &str) {
        wait_until(&format!("{count} have {word}"), || self.lines(word).len() >= count);
    }

    fn started(&self, is_wanted: impl Fn(&Line) -> bool) -> BTreeSet<usize> {
        self.lines("started").into_iter().filter(is_wanted).map(|line| line.tenant).collect()
    }

    #[track_caller]
    fn assert_each_finishes_once(&self) {
        self.wait_for(self.count, "finished");
        let mut finished: Vec<_> = self.lines("finished").iter().map(|line| line.tenant).collect();
        finished.sort_unstable();
        assert_eq!(finished, (0..self.count).collect::<Vec<_>>());
    }
}

impl Drop for Tenants {
    /// Prints always, as `cargo test` shows the output of only the tests that fail.
    fn drop(&mut self) {
        let errors = fs::read_to_string(self.folder.path().join("errors")).unwrap_or_default();
        println!("The nodes logged:\n{errors}");
    }
}

fn assert_exits_well(node: &mut Process) {
    assert!(wait_for("the node exits", || node.exit_status()).success());
}

fn one_node_is_killed_and_one_terminated(url: String) {
    let tenants = Tenants::new(url, 1200);
    let [_a, _b, mut killed, mut stopped] =
        ["a", "b", "killed", "stopped"].map(|name| tenants.node(name, None));
    tenants.wait_for(40, "started");
    killed.kill();
    stopped.signal(Signal::TERM);
    tenants.wait_for(10, "stopping");
    tenants.let_runs_go();

    assert_exits_well(&mut stopped);
    // In two steps, as a busy machine can take longer over 1,200 runs than one wait lasts.
    tenants.wait_for(600, "finished");
    tenants.assert_each_finishes_once();
    let by = |node: &str| tenants.started(|line| line.node == node);
    assert_eq!(tenants.started(|line| line.attempt > 1), by("killed"));
    assert_eq!((by("killed").len(), by("stopped").len()), (10, 10));
    assert_eq!(tenants.lines("started").len(), 1210);
    assert!(by("a").len().min(by("b").len()) > 100, "one node did nearly all the rest");
}

#[test]
fn on_redis_only_a_killed_nodes_runs_are_repeated_and_the_others_share_the_rest() {
    let server = Server::start();
    one_node_is_killed_and_one_terminated(server.url());
}

#[cfg(feature = "postgres")]
#[test]
fn on_postgres_only_a_killed_nodes_runs_are_repeated_and_the_others_share_the_rest() {
    let server = elect_harness::Postgres::start();
    one_node_is_killed_and_one_terminated(server.url());
}

#[test]
fn after_ctrl_c_nothing_new_is_claimed_and_runs_finish() {
    let server = Server::start();
    let tenants = Tenants::new(server.url(), 50);
    let mut node = tenants.node("a", None);
    tenants.wait_for(10, "started");
    node.signal(Signal::INT);
    tenants.wait_for(10, "stopping");
    tenants.let_runs_go();
    assert_exits_well(&mut node);
    assert_eq!((tenants.lines("started").len(), tenants.lines("finished").len()), (10, 10));
}

#[test]
fn when_redis_is_down_over_the_tick_and_comes_back_empty_each_tenant_runs_once() {
    let mut server = Server::start();
    let (tenants, _nodes, tick) = Tenants::before_a_tick(&server.url(), 1000, ["a", "b"]);
    server.stop();
    // A new job would not owe a tick of this age.
    sleep_until(tick + secs(4));
    assert_eq!(tenants.lines("started"), []);
    server.restart();
    // A hold for each slot's worth of tenants would take 150 s.
    tenants.assert_each_finishes_once();
}

fn one_node_is_killed_and_one_frozen_before_the_tick(url: &str) {
    let names = ["a", "b", "c", "killed", "frozen"];
    let (tenants, mut nodes, tick) = Tenants::before_a_tick(url, 60, names);
    sleep_until(tick.checked_sub(secs(3)).unwrap());
    nodes[3].kill();
    nodes[4].signal(Signal::STOP);
    tenants.assert_each_finishes_once();
}

#[test]
fn on_redis_others_start_the_entries_of_a_killed_and_of_a_frozen_node() {
    let server = Server::start();
    one_node_is_killed_and_one_frozen_before_the_tick(&server.url());
}

#[cfg(feature = "postgres")]
#[test]
fn on_postgres_others_start_the_entries_of_a_killed_and_of_a_frozen_node() {
    let server = elect_harness::Postgres::start();
    one_node_is_killed_and_one_frozen_before_the_tick(&server.url());
}

#[cfg(feature = "postgres")]
#[test]
fn thirty_idle_nodes_hold_two_connections_each() {
    let server = elect_harness::Postgres::start_with(&["max_connections = 100"]);
    let tenants = Tenants::new(server.url(), 200);
    let _nodes: Vec<_> = (0..30).map(|number| tenants.node(&format!("n{number}"), None)).collect();
    tenants.let_runs_go();
    tenants.wait_for(200, "finished");
    let sessions = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'jobs'";
    std::thread::sleep(secs(30));
    wait_until("the spare connections are closed", || {
        server.sql(sessions).parse::<usize>().unwrap() <= 2 * 30
    });
}
