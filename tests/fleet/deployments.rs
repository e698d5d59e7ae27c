//! One server, reached in each way that a URL can say.

use elect_harness::fleet::wire::UrlSource;
use elect_harness::fleet::{Answer, Job, Launch};
use elect_harness::{Server, Setup};
use elect_runtime::Elector;

use crate::support::{
    HOUR, MINIMAL_ACL, RECORD, assert_elects, assert_elects_at, assert_refused, fleet_at, start,
};

const PASSWORD: &str = "p@ss/w:rd#1%&";

fn with_acl(rules: &str) -> Server {
    Server::start_with(Setup::new().user("app", PASSWORD, rules))
}

#[test]
fn a_standalone_server_works_from_the_environment() {
    let server = Server::start();
    assert_elects_at(server.url());
}

#[test]
fn a_standalone_server_works_from_the_builder() {
    let (_server, fleet) = start();
    let nodes = [(); 2]
        .map(|()| fleet.node_with(Launch { url_source: UrlSource::Builder, ..Launch::default() }));
    assert_elects(&fleet, &nodes);
}

#[test]
fn a_valkey_url_with_stray_white_space_works() {
    let server = Server::start();
    assert_elects_at(format!(" valkey://{}\n", server.address()));
}

#[test]
fn a_unix_socket_works_with_a_user_and_a_database() {
    let server = with_acl(&format!("{MINIMAL_ACL} +select"));
    assert_elects_at(server.unix_url() + "&db=2");
    assert!(server.info("keyspace").contains("db2:keys=2"));
}

#[test]
fn a_password_works() {
    let server = Server::start_with(Setup::new().password(PASSWORD));
    assert_elects_at(server.url());
}

#[test]
fn a_wrong_or_missing_password_is_named_and_never_printed() {
    let server = Server::start_with(Setup::new().password(PASSWORD));
    let address = server.address();
    let printed = assert_refused(format!("redis://:hunter2@{address}"), "uthentication");
    assert!(!printed.contains("hunter2"), "{printed}");
    assert_refused(format!("redis://{address}"), "uthentication");
}

#[test]
fn the_minimal_acl_line_is_enough() {
    let server = with_acl(MINIMAL_ACL);
    assert_elects_at(server.url());
}

#[test]
fn with_a_replica_the_documented_rights_and_the_older_ones_all_elect() {
    let documented = elect_harness::documented_rights();
    for rights in [documented, MINIMAL_ACL, &format!("{MINIMAL_ACL} +info")] {
        let server = with_acl(rights);
        let _replica = server.start_replica();
        assert_elects_at(server.url());
        let refusals: Vec<redis::Value> = server.query(&["ACL", "LOG"]);
        assert_eq!(refusals.is_empty(), rights == documented, "{refusals:?}");
    }
}

#[test]
fn the_minimal_acl_line_with_select_is_enough_for_a_database() {
    let server = with_acl(&format!("{MINIMAL_ACL} +select"));
    assert_elects_at(server.url() + "/3");
    assert!(server.info("keyspace").contains("db3:keys=2"));
}

#[test]
fn the_minimal_acl_line_with_wait_is_enough_for_replica_acks() {
    let server = with_acl(&format!("{MINIMAL_ACL} +wait"));
    let replica = server.start_replica();
    let fleet = fleet_at(server.url());
    let nodes =
        [(); 2].map(|()| fleet.node_with(Launch { replica_acks: Some(1), ..Launch::default() }));
    assert_elects(&fleet, &nodes);
    assert!(replica.query::<bool>(&["EXISTS", RECORD]));
}

#[tokio::test]
async fn check_names_each_command_that_is_missing_from_the_minimal_acl_line() {
    let server = with_acl(MINIMAL_ACL);
    let check = || async { Elector::builder().url(server.url()).build()?.check().await };
    check().await.unwrap();
    for command in MINIMAL_ACL.split(" +").skip(1) {
        server.run(&["ACL", "SETUSER", "app", &format!("-{command}")]);
        let message = check().await.expect_err(command).to_string();
        assert!(message.to_lowercase().contains(command), "{message}");
        server.run(&["ACL", "SETUSER", "app", &format!("+{command}")]);
    }
}

#[test]
fn fleets_in_different_namespaces_do_not_meet() {
    let (server, fleet) = start();
    let [a] = fleet.nodes();
    let b = fleet.node_with(Launch {
        variables: vec![("ELECT_NAMESPACE".into(), "staging".into())],
        ..Launch::default()
    });
    assert_eq!(a.call(Job::new(HOUR)), Answer::Ran);
    assert_eq!(b.call(Job::new(HOUR)), Answer::Ran);
    assert_eq!(server.query::<u32>(&["EXISTS", RECORD, "staging:job"]), 2);
}
