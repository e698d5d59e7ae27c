use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use elect_runtime::{Elector, Error, Job, MemoryStore, init};

use crate::{fleet, runs};

#[test]
fn a_bad_setting_is_refused_by_name() {
    let builder = || Elector::builder().store(MemoryStore::new());
    for (builder, named) in [
        (builder().namespace(""), "namespace is empty"),
        (builder().namespace("my app"), "white space"),
        (builder().node_name("web\u{1b}[2J"), r"web\u{1b}[2J"),
        (builder().retention(Duration::ZERO), "`retention`"),
        (builder().replica_acks(1), "`replica_acks`"),
    ] {
        let error = builder.build().unwrap_err();
        assert!(
            matches!(error, Error::Config { .. }) && error.to_string().contains(named),
            "{error}"
        );
    }
}

#[test]
fn debug_output_has_no_password() {
    let builder = Elector::builder().url("redis://jobs:hunter2@localhost");
    let shown = format!("{builder:?}") + &format!("{:?}", builder.build().unwrap());
    assert!(shown.contains("localhost:6379") && !shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_second_init_is_refused() {
    let [first, second] = fleet();
    init(first).unwrap();
    assert!(init(second).unwrap_err().to_string().contains("already set up"));
}

#[test]
fn a_call_outside_tokio_is_an_error() {
    let ([node], job) = (fleet(), Job::new("job"));
    let polled = pin!(node.run(&job, async {})).poll(&mut Context::from_waker(Waker::noop()));
    assert!(matches!(polled, Poll::Ready(Err(error)) if error.to_string().contains("Tokio")));
}

#[tokio::test]
async fn namespaces_keep_fleets_apart() {
    let store = MemoryStore::new();
    for namespace in ["staging", "production"] {
        let node = Elector::builder().store(store.clone()).namespace(namespace).build().unwrap();
        assert!(runs(&node, &Job::new("job")).await);
    }
}

#[tokio::test]
async fn a_template_passed_as_a_key_is_refused() {
    let [node] = fleet();
    let error = node.run(&Job::new("sync:{tenant}"), async {}).await.unwrap_err();
    assert!(error.to_string().contains("Job::from_template"), "{error}");
}
