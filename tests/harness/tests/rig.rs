//! The fault tests prove nothing unless the faults are real.

use std::env;
use std::io::{BufRead, BufReader, pipe};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::time::Duration;

use elect_harness::{Certificates, Cluster, Process, Relay, Sentinels, Server, Setup, wait_until};
use redis::{Connection, RedisResult};

fn connect(url: &str) -> RedisResult<Connection> {
    redis::Client::open(url)?.get_connection()
}

fn increment(connection: &mut Connection) -> RedisResult<u32> {
    redis::cmd("INCR").arg("n").query(connection)
}

fn assert_no_reply(connection: &mut Connection) {
    let patience = Duration::from_millis(200);
    connection.set_read_timeout(Some(patience)).unwrap();
    assert!(increment(connection).unwrap_err().is_timeout());
}

fn count(server: &Server) -> Option<u32> {
    server.query(&["GET", "n"])
}

#[test]
fn a_restart_keeps_the_data_only_of_a_persistent_server() {
    for (setup, kept) in [(Setup::new(), None), (Setup::new().persistent(), Some(1))] {
        let mut server = Server::start_with(setup);
        increment(&mut connect(&server.url()).unwrap()).unwrap();
        server.stop();
        assert!(connect(&server.url()).is_err());
        server.restart();
        assert_eq!(count(&server), kept);
    }
}

#[test]
fn urls_carry_the_credentials() {
    let password = "p@ss/w:rd #1";
    let user = Setup::new().user("app", "p@ss/w:rd#1", "~n +incr");
    for setup in [Setup::new().password(password), user] {
        let server = Server::start_with(setup);
        assert_eq!(increment(&mut connect(&server.url()).unwrap()), Ok(1));
        assert_eq!(increment(&mut connect(&server.unix_url()).unwrap()), Ok(2));
        let mut stranger = connect(&format!("redis://{}", server.address())).unwrap();
        assert!(increment(&mut stranger).is_err());
    }
}

#[test]
fn a_frozen_server_runs_a_request_late() {
    let mut server = Server::start();
    let mut connection = connect(&server.url()).unwrap();
    server.freeze();
    assert_no_reply(&mut connection);
    server.thaw();
    wait_until("the request has run", || count(&server) == Some(1));
}

#[test]
fn a_relay_loses_what_it_is_told_to() {
    let server = Server::start();
    let relay = Relay::to(&server);

    relay.lose_reply(|request| request.is("INCR"));
    assert_no_reply(&mut connect(&relay.url()).unwrap());
    wait_until("the request has run", || count(&server) == Some(1));

    let mut connection = connect(&relay.url()).unwrap();
    relay.black_hole();
    assert_no_reply(&mut connection);
    relay.heal();
    assert_no_reply(&mut connection);

    let mut connection = connect(&relay.url()).unwrap();
    assert_eq!(increment(&mut connection), Ok(2));
    relay.cut();
    assert!(increment(&mut connection).is_err());

    let passed = relay.requests().iter().filter(|it| it.is("INCR")).count();
    assert_eq!((passed, relay.connections(), relay.lost_replies()), (2, 3, 1));
}

#[test]
fn sentinels_promote_the_replica() {
    let setup = Setup::new().password("a").sentinel_password("b");
    let mut sentinels = Sentinels::start_with(setup.mutual_tls(&Certificates::generate()));
    sentinels.primary().stop();
    sentinels.fail_over();
    assert_eq!(sentinels.primary().query::<u32>(&["INCR", "n"]), 1);
}

#[test]
fn a_cluster_moves_a_key_and_promotes_a_replica() {
    let setup = Setup::new().password("a");
    let mut cluster = Cluster::start_with(setup.mutual_tls(&Certificates::generate()));
    let first = cluster.owner("n").address();
    cluster.owner("n").run(&["INCR", "n"]);

    cluster.begin_migration("n");
    let redirect = cluster.owner("n").try_query::<()>(&["GET", "n"]);
    assert_eq!(redirect.unwrap_err().code(), Some("ASK"));
    cluster.finish_migration("n");
    assert_ne!(cluster.owner("n").address(), first);

    cluster.add_replica("n");
    cluster.owner("n").stop();
    cluster.fail_over("n");
    assert_eq!(count(cluster.owner("n")), Some(1));
}

#[test]
fn a_killed_test_process_leaves_no_server() {
    const NAME: &str = "a_killed_test_process_leaves_no_server";
    if env::var_os("BE_THE_VICTIM").is_some() {
        let mut server = Server::start();
        server.freeze();
        eprintln!("{}", server.address());
        return wait_until("this process is killed", || false);
    }
    let scratch = tempfile::tempdir().unwrap();
    let (reader, writer) = pipe().unwrap();
    let mut victim = Process::spawn(
        Command::new(env::current_exe().unwrap())
            .args([NAME, "--exact", "--nocapture"])
            .env("BE_THE_VICTIM", "1")
            .env("TMPDIR", scratch.path())
            .stdout(Stdio::null())
            .stderr(writer),
    );
    let address = BufReader::new(reader).lines().next().unwrap().unwrap();
    let is_taken = || TcpListener::bind(&address).is_err();
    assert!(is_taken());
    victim.kill();
    wait_until("the server is gone", || !is_taken());
}
