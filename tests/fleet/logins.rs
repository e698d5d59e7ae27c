//! Passwords that change while a node runs.

use std::panic::resume_unwind;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, future, io, thread};

use elect_harness::fleet::{Answer, Job};
use elect_harness::{Sentinels, Server, Setup};
use elect_runtime::{Builder, Cause, Credentials, Elector, Error, Outcome, RedisStore};
use tempfile::NamedTempFile;

use crate::support::{HOUR, MINIMAL_ACL, assert_refused, assert_survives, fleet_at, secs};

fn start() -> Server {
    Server::start_with(Setup::new().user("app", "first", MINIMAL_ACL))
}

fn change_password(server: &Server, password: &str) {
    server.run(&["ACL", "SETUSER", "app", "resetpass", &format!(">{password}")]);
    assert!(server.query::<u32>(&["CLIENT", "KILL", "USER", "app"]) > 0);
}

fn file_with(password: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, format!("{password}\n")).unwrap();
    file
}

fn url_with_file(server: &Server, file: &NamedTempFile) -> String {
    format!("redis://app@{}?password_file={}", server.address(), file.path().display())
}

fn builder(server: &Server) -> Builder {
    Elector::builder().url(format!("redis://app@{}", server.address()))
}

#[test]
fn with_password_file_a_run_and_later_calls_survive_a_new_password() {
    let (server, file) = (start(), file_with("first"));
    let fleet = fleet_at(url_with_file(&server, &file));
    let [a, b] = fleet.nodes();
    let job = Job::new(secs(4));
    let run = a.hold(job);

    // The file lags behind the server, as a mounted secret does.
    change_password(&server, "second");
    a.call(job).assert_store_error("wrong password");
    fs::write(&file, "second").unwrap();
    assert_survives(run, &b, job);
    assert_eq!(a.call_while_losing(job), Answer::Ran);
    fleet.assert_ran_in_turn("aba");
}

#[test]
fn a_password_file_that_is_wrong_or_missing_is_named_and_never_printed() {
    let (server, file) = (start(), file_with("hunter2"));
    let url = url_with_file(&server, &file);
    let printed = assert_refused(url.clone(), "wrong password");
    let debug = format!("{:?}", Elector::builder().url(&url).build().unwrap());
    assert!(!(printed + &debug).contains("hunter2"));
    drop(file);
    assert_refused(url, "cannot read the URL's `password_file`");
}

#[test]
fn sentinels_take_their_own_password_from_a_file() {
    let sentinels = Sentinels::start_with(Setup::new().sentinel_password("watch"));
    let file = file_with("watch");
    let from_file = format!("sentinel_password_file={}", file.path().display());
    let fleet = fleet_at(sentinels.url().replace("sentinel_pass=watch", &from_file));
    let [a] = fleet.nodes();
    assert_eq!(a.call(Job::new(HOUR)), Answer::Ran);
}

#[tokio::test]
async fn with_a_callback_a_run_and_later_calls_survive_a_new_token() {
    let (server, token) = (start(), Arc::new(Mutex::new("first")));
    let current = token.clone();
    let fetch =
        move || future::ready(io::Result::Ok(Credentials::password(*current.lock().unwrap())));
    let node = builder(&server).credentials(fetch).build().unwrap();
    let job = |key| elect_runtime::Job::new(key).ttl(secs(3));

    let body = async {
        *token.lock().unwrap() = "second";
        change_password(&server, "second");
        tokio::time::sleep(secs(4)).await;
    };
    assert_eq!(node.run(&job("long"), body).await, Ok(Outcome::Ran(())));
    assert_eq!(node.run(&job("later"), async {}).await, Ok(Outcome::Ran(())));
}

/// `slow` is stuck in its dial for 12 s, which is twice the lease of a run beside it.
async fn assert_costs_no_other_run_its_lease(server: &Server, slow: Elector) {
    let fetch = || future::ready(io::Result::Ok(Credentials::password("first")));
    let quick = builder(server).credentials(fetch).build().unwrap();
    let job = |key| elect_runtime::Job::new(key).ttl(secs(6));
    let body = async {
        let job = job("other");
        tokio::join!(slow.run(&job, async {}), tokio::time::sleep(secs(8))).0.unwrap_err();
    };
    assert_eq!(quick.run(&job("long"), body).await, Ok(Outcome::Ran(())));
}

#[tokio::test]
async fn a_callback_that_blocks_costs_no_other_run_its_lease() {
    let server = start();
    let fetch = || async {
        thread::sleep(secs(12));
        io::Result::Ok(Credentials::password("first"))
    };
    let slow = builder(&server).credentials(fetch).build().unwrap();
    assert_costs_no_other_run_its_lease(&server, slow).await;
}

/// Puts a pipe in the file's place. Its readers wait for 12 s, as on a mount that hangs.
fn make_hang(file: PathBuf) {
    fs::remove_file(&file).unwrap();
    assert!(Command::new("mkfifo").arg(&file).status().unwrap().success());
    thread::spawn(move || {
        // A pipe opens only once it has a reader.
        let _writer = fs::File::create(&file).unwrap();
        thread::sleep(secs(12));
        _ = fs::remove_file(file);
    });
}

#[tokio::test]
async fn a_password_file_that_hangs_costs_no_other_run_its_lease() {
    let (server, file) = (start(), file_with("first"));
    let slow = Elector::builder().url(url_with_file(&server, &file)).build().unwrap();
    make_hang(file.path().into());
    assert_costs_no_other_run_its_lease(&server, slow).await;
}

#[cfg(feature = "postgres")]
#[tokio::test]
async fn a_certificate_file_that_hangs_costs_no_other_run_its_lease() {
    for (scheme, query) in [("rediss", "ca"), ("postgres", "sslmode=verify-ca&sslrootcert")] {
        let (server, certificates) = (start(), elect_harness::Certificates::generate());
        let roots = certificates.path("ca.crt");
        // No dial gets past the file, so the server need not speak TLS or PostgreSQL.
        let url = format!("{scheme}://app:first@{}?{query}={}", server.address(), roots.display());
        let slow = Elector::builder().url(url).build().unwrap();
        make_hang(roots);
        assert_costs_no_other_run_its_lease(&server, slow).await;
    }
}

#[tokio::test]
async fn a_stores_callback_can_name_the_user_and_its_token_is_never_shown() {
    let server = start();
    let node = |token: &'static str| {
        let fetch = move || async move { io::Result::Ok(Credentials::password(token).user("app")) };
        let store = RedisStore::new(&format!("redis://{}", server.address())).unwrap();
        Elector::builder().store(store.credentials(fetch)).build().unwrap()
    };
    node("first").check().await.unwrap();

    let refused = node("hunter2");
    let error = refused.check().await.unwrap_err();
    assert!(matches!(error, Error::Store { cause: Cause::Login, .. }), "{error:?}");
    assert!(!format!("{error} {error:?} {refused:?}").contains("hunter2"));
}

#[tokio::test]
async fn a_callback_that_fails_hangs_or_panics_gives_a_clear_error() {
    let server = start();
    let assert_fails = async |builder: Builder, words| {
        let job = elect_runtime::Job::new("job");
        let error = builder.build().unwrap().run(&job, async {}).await.unwrap_err();
        assert!(error.to_string().contains(&format!("credentials callback {words}")), "{error}");
    };
    // Unlike `panic!`, this prints no backtrace, which can take a busy machine over 5 s.
    let panics = || -> future::Ready<io::Result<Credentials>> { resume_unwind(Box::new(())) };
    tokio::join!(
        assert_fails(builder(&server).credentials(|| async { Err("sealed") }), "failed: sealed"),
        assert_fails(
            builder(&server).credentials(future::pending::<io::Result<_>>),
            "gave no answer"
        ),
        assert_fails(builder(&server).credentials(panics), "panicked"),
    );
}

#[test]
fn a_callback_is_refused_where_it_would_not_be_used() {
    let fetch = || async { io::Result::Ok(Credentials::password("token")) };
    let with_store = Elector::builder().store(elect_runtime::MemoryStore::new());
    for builder in [with_store, Elector::builder().url("memory://")] {
        let error = builder.credentials(fetch).build().unwrap_err();
        assert!(matches!(&error, Error::Config { reason, .. } if reason.contains("`credentials`")));
    }
}
