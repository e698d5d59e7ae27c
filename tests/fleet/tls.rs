//! `rediss://`, with a private CA.

use elect_harness::fleet::{Answer, Job, Launch};
use elect_harness::{Certificates, Sentinels, Server, Setup};

use crate::support::{HOUR, assert_elects, assert_elects_at, assert_refused, fleet_at};

fn tls() -> Setup {
    Setup::new().tls(&Certificates::generate())
}

fn mutual_tls() -> Setup {
    let setup = Setup::new().password("secret");
    setup.mutual_tls(&Certificates::generate())
}

fn with_own_provider() -> Launch {
    Launch { own_tls_provider: true, ..Launch::default() }
}

#[test]
fn a_private_ca_works_in_an_application_with_no_rustls_provider() {
    let server = Server::start_with(tls());
    assert_elects_at(server.url());
}

#[test]
fn a_private_ca_works_in_an_application_with_its_own_rustls_provider() {
    let server = Server::start_with(tls());
    let fleet = fleet_at(server.url());
    let nodes = [(); 2].map(|()| fleet.node_with(with_own_provider()));
    assert_elects(&fleet, &nodes);
}

#[test]
fn the_applications_rustls_provider_is_the_one_in_use() {
    let without_its_cipher =
        tls().config("tls-protocols TLSv1.3").config("tls-ciphersuites TLS_AES_128_GCM_SHA256");
    let server = Server::start_with(without_its_cipher);
    let fleet = fleet_at(server.url());
    let (a, [b]) = (fleet.node_with(with_own_provider()), fleet.nodes());
    a.call(Job::new(HOUR)).assert_store_error("HandshakeFailure");
    assert_eq!(b.call(Job::new(HOUR)), Answer::Ran);
    fleet.assert_ran_in_turn("b");
}

#[test]
fn a_client_certificate_works() {
    let server = Server::start_with(mutual_tls());
    assert_elects_at(server.url());
}

#[test]
fn a_server_that_another_ca_signed_is_refused() {
    let server = Server::start_with(tls());
    let other = Certificates::generate();
    let ca = other.path("ca.crt");
    let url = format!("rediss://{}?ca={}", server.address(), ca.display());
    assert_refused(url, "certificate");
}

#[test]
fn a_node_without_the_client_certificate_runs_nothing() {
    let server = Server::start_with(mutual_tls());
    let url = server.url();
    let (without_it, _) = url.split_once("&cert=").unwrap();
    assert_refused(without_it.to_owned(), &server.address().to_string());
}

#[test]
fn sentinel_works_with_client_certificates() {
    let sentinels = Sentinels::start_with(mutual_tls());
    assert_elects_at(sentinels.url());
}

#[cfg(feature = "cluster")]
#[test]
fn cluster_works_with_client_certificates() {
    let cluster = elect_harness::Cluster::start_with(mutual_tls());
    assert_elects_at(cluster.url());
}
