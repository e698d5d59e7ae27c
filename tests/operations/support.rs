//! Steps that many tests share.

use std::future::pending;
use std::io;
use std::process::{self, Command};
use std::time::Duration;

use elect_harness::fleet::Fleet;
use elect_harness::{PATIENCE, Server};
use elect_runtime::{Elector, Error, Job, Outcome};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::programs::{self, Output};

/// Long enough that a busy machine does not cost a lease, and short enough to wait out.
pub const TTL: Duration = Duration::from_secs(3);
/// A `ttl` that no test can wait out.
pub const HOUR: Duration = Duration::from_secs(3600);
pub const MINIMAL_ACL: &str =
    "~elect:* +eval +evalsha +time +exists +hmget +hset +pexpire +persist";

/// Makes two tests of each function, which is given the URL of a new server.
macro_rules! on_every_store {
    (async $($test:ident,)+) => {
        on_every_store!(@each tokio::test, [async], [.await], $($test)+);
    };
    ($($test:ident,)+) => {
        on_every_store!(@each test, [], [], $($test)+);
    };
    (@each $attribute:meta, $async:tt, $await:tt, $($test:ident)+) => {
        mod on_redis {
            $($crate::support::on_every_store!(@one Server, $attribute, $async, $await, $test);)+
        }
        mod on_postgres {
            $($crate::support::on_every_store!(@one Postgres, $attribute, $async, $await, $test);)+
        }
    };
    (@one $server:ident, $attribute:meta, [$($async:tt)*], [$($await:tt)*], $test:ident) => {
        #[$attribute]
        $($async)* fn $test() {
            let server = elect_harness::$server::start();
            super::$test(&server.url())$($await)*;
        }
    };
}
pub(crate) use on_every_store;

pub fn start_fleet() -> (Server, Fleet) {
    let server = Server::start();
    let fleet = Fleet::new(env!("CARGO_BIN_EXE_node"), server.url());
    (server, fleet)
}

pub fn node(url: &str, name: &str) -> Elector {
    let builder = Elector::builder().url(url).namespace("elect");
    builder.node_name(name).build().unwrap()
}

pub fn job(key: &str) -> Job {
    Job::new(key.to_owned()).ttl(HOUR)
}

/// Makes a run that finishes, and returns its fence.
pub async fn succeed(node: &Elector, job: &Job) -> u64 {
    let body = async { elect_runtime::current().unwrap().fence() };
    node.run(job, body).await.unwrap().ran().expect("a win")
}

pub async fn fail(node: &Elector, job: &Job) {
    let body = async { Err::<(), _>(io::Error::other("the body failed")) };
    let error = node.try_run(job, body).await.unwrap_err();
    assert_eq!(error.to_string(), "the body failed");
}

/// Starts a run that never ends by itself, and waits until its body has begun.
pub async fn hang(node: &Elector, job: &Job) -> JoinHandle<Result<Outcome<()>, Error>> {
    let (node, job) = (node.clone(), job.clone());
    let (started, has_started) = oneshot::channel();
    let body = async {
        started.send(()).unwrap();
        pending::<()>().await;
    };
    let call = tokio::spawn(async move { node.run(&job, body).await });
    has_started.await.expect("a win");
    call
}

pub async fn eventually(what: &str, condition: impl AsyncFn() -> bool) {
    let poll = async {
        while !condition().await {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, poll).await.expect(what);
}

/// One text field of each object in a JSON array, with `null` for a null.
pub fn column<'a>(array: &'a Value, pointer: &str) -> Vec<&'a str> {
    let objects = array.as_array().expect("an array").iter();
    objects
        .map(|object| object.pointer(pointer).and_then(Value::as_str))
        .map(|text| text.unwrap_or("null"))
        .collect()
}

/// Runs `scene` in a process of its own, as it sets up what a process has only one of, and returns
/// what it printed. `test` is the calling test's path.
pub fn in_own_process(test: &str, scene: impl Future<Output = ()>) -> Output {
    const ROLE: &str = "ELECT_TEST_SCENE";
    const START: &str = "--- scene\n";
    if std::env::var_os(ROLE).is_some() {
        print!("{START}");
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().start_paused(true).build().unwrap();
        runtime.block_on(scene);
        process::exit(0);
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--nocapture"]).env(ROLE, "1");
    programs::clear_variables(&mut command);
    let mut output = programs::run(&mut command).succeeded();
    let (_, printed) = output.stdout.split_once(START).expect("a test of that name");
    output.stdout = printed.to_owned();
    output
}

/// Sets facts in the JSON of a job's record. Each is named by its path.
pub fn edit_state(server: &elect_harness::Server, key: &str, facts: &[(&str, &str)]) {
    let name = format!("elect:{key}");
    let mut state: serde_json::Value = server.record(&name)["state"].parse().unwrap();
    for (path, text) in facts {
        *state.pointer_mut(path).unwrap() = (*text).into();
    }
    server.run(&["HSET", &name, "state", &state.to_string()]);
}
