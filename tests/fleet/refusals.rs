//! A call that Redis or shutdown turns away uses up nothing, and gives nothing away.

use std::time::Duration;

use elect_harness::{Server, Setup};
use elect_runtime::{Elector, Error, Job, Outcome, SkipReason};

fn elector(url: &str) -> Elector {
    Elector::builder().url(url).build().unwrap()
}

fn daily() -> Job {
    Job::new("daily").ttl(Duration::from_secs(60)).once_per(Duration::from_secs(86_400))
}

#[tokio::test]
async fn a_script_that_fails_after_its_first_write_leaves_no_win() {
    let rights = "~* +eval +evalsha +time +exists +hmget +hset +pexpire";
    let server = Server::start_with(Setup::new().user("jobs", "secret", rights));
    for _ in 0..2 {
        let error = elector(&server.url()).run(&daily(), async {}).await.unwrap_err();
        assert!(error.to_string().contains("ACL"), "{error}");
    }
    server.run(&["ACL", "SETUSER", "jobs", "+persist"]);
    assert_eq!(elector(&server.url()).run(&daily(), async {}).await.unwrap(), Outcome::Ran(()));
}

#[tokio::test]
async fn a_win_that_arrives_after_the_grace_period_is_left_for_another_node() {
    let mut server = Server::start();
    let (leaving, job) = (elector(&server.url()), daily());
    leaving.run(&Job::new("warm-up"), async {}).await.unwrap();

    server.freeze();
    let thaw = async {
        // Long enough for the shutdown below, which has no grace, to have passed.
        tokio::time::sleep(Duration::from_millis(100)).await;
        server.thaw();
    };
    let (outcome, (), ()) =
        tokio::join!(biased; leaving.run(&job, async {}), leaving.shutdown(Duration::ZERO), thaw);
    assert!(
        matches!(outcome, Ok(Outcome::Skipped(skip)) if skip.reason() == SkipReason::ShuttingDown)
    );

    let staying = elector(&server.url());
    let undone = async { while staying.status("daily").await.unwrap().holder().is_some() {} };
    tokio::time::timeout(elect_harness::PATIENCE, undone).await.unwrap();
    assert_eq!(staying.run(&job, async {}).await.unwrap(), Outcome::Ran(()));
}

#[tokio::test]
async fn a_server_that_repeats_the_password_is_not_quoted() {
    let server = Server::start_with(Setup::new().config("rename-command AUTH \"\""));
    let error =
        elector(&format!("redis://:hunter2@{}", server.address())).check().await.unwrap_err();
    assert!(
        matches!(error, Error::Store { .. }) && error.to_string().contains("unknown command"),
        "{error}"
    );
    assert!(!error.to_string().contains("hunter2"), "{error}");
}
