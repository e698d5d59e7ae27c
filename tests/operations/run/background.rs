//! A run is the command and all that it starts, except its daemons.

use std::fs;
use std::process::Command;

use elect_harness::{Server, Signal, wait_until};

use super::{Folder, last_run};
use crate::programs::{Running, elect_json, program, run};

const WAIT_FOR_GO: &str = "for i in $(seq 900); do [ -e go ] && break; sleep 0.05; done";

#[test]
fn a_run_lasts_until_its_work_in_the_background_has_ended() {
    for script in ["seq 30 > >(sh upload)", "seq 30 | timeout 120 sh upload &"] {
        let (server, folder) = (Server::start(), Folder::new());
        folder.write("upload", &format!("{WAIT_FOR_GO}; wc -l >uploaded"));
        let host =
            Running::start(folder.elect_run(&server.url(), &[]).args(["bash", "-c", script]));
        wait_until("it says for what it waits", || host.stderr().contains("`job` waits for `"));
        assert!(last_run(&server.url())["ending"].is_null());

        folder.write("go", "");
        host.finish().succeeded();
        assert_eq!(folder.read("uploaded"), "30\n");
        assert_eq!(last_run(&server.url())["ending"], "finished");
    }
}

#[test]
fn what_is_left_when_the_next_run_is_due_is_stopped_and_the_run_has_failed() {
    for flags in [&["--once-per", "3"][..], &["--cron", "*/3 * * * * *", "--schedule"]] {
        let (server, folder) = (Server::start(), Folder::new());
        let flags = [flags, &["--ttl", "3"]].concat();
        let _host =
            Running::start(&mut folder.shell(&server.url(), &flags, "sleep 120 & echo $! >>left"));
        let left = folder.wait_for_line("left").lines().next().unwrap().to_owned();
        let first_run = || {
            elect_json(&server.url(), &["show", "job"])["runs"]
                .as_array()
                .unwrap()
                .last()
                .unwrap()
                .clone()
        };
        wait_until("the run has failed", || first_run()["ending"] == "failed");
        let error = format!(
            "`sh` left `sleep` (process {left}) running, which was stopped as the next run was due"
        );
        assert_eq!(first_run()["error"], error);
        assert!(!fs::exists(format!("/proc/{left}")).unwrap());
    }
}

#[test]
fn a_signal_while_the_run_waits_cancels_it() {
    let (server, folder) = (Server::start(), Folder::new());
    let mut host = Running::start(&mut folder.shell(&server.url(), &[], "timeout 120 sleep 120 &"));
    wait_until("it waits", || host.stderr().contains("waits for `timeout`"));
    host.process.signal(Signal::TERM);
    assert_eq!(host.finish().code, Some(143));
    assert_eq!(last_run(&server.url())["ending"], "cancelled");
}

#[test]
fn a_daemon_that_keeps_standard_error_neither_delays_the_run_nor_dies_of_it() {
    let folder = Folder::new();
    folder
        .write("daemon", &format!("{WAIT_FOR_GO}; echo late >&2; echo later >&2; echo >survived"));
    // The shell reads standard output to its end.
    let caller = r#"out=$("$0" run --url memory:// --key job -- sh -c 'setsid sh daemon >/dev/null &' 2>errors)"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", caller]).arg(program("elect").get_program()).current_dir(&folder.0);
    run(&mut shell).succeeded();
    assert_eq!(folder.read("survived"), "");
    folder.write("go", "");
    folder.wait_for_line("survived");
    wait_until("its lines are passed on", || folder.read("errors").ends_with("late\nlater\n"));
}

/// `elect` inherits these daemons, as it does when it is process 1.
#[test]
fn daemons_leave_no_zombies() {
    let folder = Folder::new();
    folder.write("daemon", &format!("echo $$ >>daemons; {WAIT_FOR_GO}"));
    let flags = ["--once-per", "1", "--ttl", "1", "--schedule"];
    let host =
        Running::start(&mut folder.shell("memory://", &flags, "setsid sh daemon 2>/dev/null &"));
    wait_until("three runs", || folder.read("daemons").lines().count() >= 3);
    let daemons = folder.read("daemons");
    let status = |id: &str| fs::read_to_string(format!("/proc/{id}/status"));
    let parent = format!("PPid:\t{}\n", host.process.id());
    wait_until("it has inherited one", || {
        status(daemons.lines().next().unwrap()).unwrap().contains(&parent)
    });
    folder.write("go", "");
    wait_until("they are reaped", || daemons.lines().all(|id| status(id).is_err()));
}
