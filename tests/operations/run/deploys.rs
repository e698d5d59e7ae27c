//! SIGTERM under `--schedule`.

use std::thread::sleep;
use std::time::Duration;

use elect_harness::{Server, Signal};

use super::{Folder, last_run};
use crate::programs::Running;

const SCRIPT: &str =
    "trap 'echo >signalled; exit 0' TERM; echo >started; until [ -e go ]; do sleep 0.05; done";

fn start_and_terminate(url: &str, flags: &[&str]) -> (Folder, Running) {
    let folder = Folder::new();
    let mut host =
        Running::start(&mut folder.shell(url, &[flags, &["--schedule"]].concat(), SCRIPT));
    folder.wait_for_line("started");
    host.process.signal(Signal::TERM);
    (folder, host)
}

#[test]
fn a_run_that_ends_in_its_grace_is_not_signalled() {
    let server = Server::start();
    let (folder, host) = start_and_terminate(&server.url(), &["--once-per", "1h", "--grace", "1h"]);
    sleep(Duration::from_secs(1));
    folder.write("go", "");
    host.finish().succeeded();
    assert_eq!(folder.read("signalled"), "");
    assert_eq!(last_run(&server.url())["ending"], "finished");
}

#[test]
fn a_run_that_is_signalled_is_cancelled_even_if_it_exits_with_0() {
    for (flags, grace_ms) in [
        (&["--once-per", "1h"][..], 5000),
        (&["--once-per", "1h", "--grace", "0"], 0),
        (&["--always"], 0),
    ] {
        let server = Server::start();
        let (folder, host) = start_and_terminate(&server.url(), flags);
        host.finish().succeeded();
        assert_eq!(folder.read("signalled"), "\n");
        let run = last_run(&server.url());
        assert_eq!(run["ending"], "cancelled");
        assert!(run["duration_ms"].as_u64().unwrap() >= grace_ms, "{run}");
    }
}
