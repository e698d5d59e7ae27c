//! Renewals have a connection of their own, which the server may have no room for.

use std::time::Instant;

use elect_harness::{Server, Setup, wait_until};
use elect_runtime::{Cause, Error, Job, Outcome};
use redis::Commands;

use crate::support::{RECORD, secs};
use crate::tally::elector;

#[tokio::test]
async fn check_fails_when_only_one_connection_can_be_opened() {
    let server = Server::start_with(Setup::new().config("maxclients 1"));
    let error = elector(&server.url()).check().await.unwrap_err();
    assert!(matches!(error, Error::Store { cause: Cause::Unreachable, .. }), "{error:?}");
    assert!(error.to_string().contains("maxclients"), "{error}");
}

#[tokio::test]
async fn the_renewal_connection_is_open_long_before_the_first_renewal() {
    let server = Server::start();
    let ttl = secs(30);
    let (job, first_renewal) = (Job::new("job").ttl(ttl), Instant::now() + ttl / 3);
    let body = async {
        let mut admin = server.admin();
        // Only the end of the lease changes, and dates sort as text.
        let mut lease = || admin.hget::<_, _, String>(RECORD, "state").unwrap();
        let first = lease();
        wait_until("a connection has greeted the server, and has sent nothing since", || {
            server.query::<String>(&["CLIENT", "LIST"]).contains("cmd=hello")
        });
        server.run(&["CONFIG", "SET", "maxclients", "1"]);
        assert!(Instant::now() < first_renewal, "the connection was opened only for a renewal");
        wait_until("the lease is renewed", || lease() > first);
    };
    assert_eq!(elector(&server.url()).run(&job, body).await, Ok(Outcome::Ran(())));
}
