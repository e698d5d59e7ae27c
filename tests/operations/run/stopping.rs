//! All of a run is dead before another host starts. A file lock that the command's processes
//! share tells whether any of them is alive.

use std::fs::File;
use std::process::Command;

use elect_harness::{Postgres, Relay, Server, Signal, Upstream, wait_until};

use super::{Folder, last_run};
use crate::programs::{Output, Running, elect, program, run};
use crate::support::on_every_store;

on_every_store!(
    the_group_dies_when_elect_is_killed,
    the_group_dies_when_elect_is_frozen,
    the_group_dies_when_an_operator_releases_the_run,
);

/// A tenth of `ttl` is the time that a busy machine has in which to kill the group.
const ALWAYS: [&str; 3] = ["--always", "--ttl", "8"];

/// A shell that notes SIGTERM and goes on, and children of it that ignore SIGTERM. `timeout` puts its
/// own in another process group.
const STUBBORN: &str = "
    exec 9>lock; flock 9
    timeout 120 sh -c \"trap '' TERM; echo >worker; sleep 120\" &
    until [ -e worker ]; do sleep 0.05; done
    trap '' TERM; sleep 120 &
    trap 'echo TERM >signals' TERM
    echo $PPID >watchdog
    while kill -s 0 $!; do wait; done";

struct Scene {
    folder: Folder,
    holder: Running,
}

impl Scene {
    fn begin(url: &str, flags: &[&str]) -> Self {
        let folder = Folder::new();
        let holder = Running::start(&mut folder.shell(url, flags, STUBBORN));
        folder.wait_for_line("watchdog");
        assert!(!group_is_dead(&folder));
        Self { folder, holder }
    }

    fn start_rival(&self, url: &str) -> Running {
        let script =
            "flock -n lock echo alone >>rival || echo beside the holder >>rival; sleep 120";
        Running::start(&mut self.folder.shell(
            url,
            &[&ALWAYS[..], &["--schedule"]].concat(),
            script,
        ))
    }

    /// Does `fault` while a rival waits, and checks that the rival starts only after the group's end.
    fn assert_rival_starts_alone(&mut self, url: &str, fault: impl FnOnce(&mut Self)) {
        let _rival = self.start_rival(url);
        fault(self);
        assert_eq!(self.folder.wait_for_line("rival"), "alone");
    }

    fn signal_watchdog(&self, signal: &str) {
        let kill = format!("kill -s {signal} {}", self.folder.read("watchdog"));
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
}

fn group_is_dead(folder: &Folder) -> bool {
    File::open(folder.0.path().join("lock")).unwrap().try_lock().is_ok()
}

#[track_caller]
fn assert_lost_its_lease(output: &Output) {
    assert_eq!(output.code, Some(125), "{output:?}");
    assert!(output.stderr.contains("`job` lost its lease"), "{output:?}");
}

fn the_group_dies_when_its_host_is_cut_off(server: &impl Upstream, url: &str) {
    let relay = Relay::to(server);
    let mut scene = Scene::begin(&relay.url(), &ALWAYS);
    scene.assert_rival_starts_alone(url, |_| relay.black_hole());
    assert_lost_its_lease(&scene.holder.finish());
}

#[test]
fn the_group_dies_when_its_host_is_cut_off_from_redis() {
    let server = Server::start();
    the_group_dies_when_its_host_is_cut_off(&server, &server.url());
}

#[test]
fn the_group_dies_when_its_host_is_cut_off_from_postgres() {
    let server = Postgres::start();
    the_group_dies_when_its_host_is_cut_off(&server, &server.url());
}

fn the_group_dies_when_elect_is_killed(url: &str) {
    let mut scene = Scene::begin(url, &ALWAYS);
    scene.assert_rival_starts_alone(url, |scene| scene.holder.process.kill());
    assert_eq!(scene.folder.read("signals"), "TERM\n");
}

fn the_group_dies_when_elect_is_frozen(url: &str) {
    let mut scene = Scene::begin(url, &ALWAYS);
    scene.assert_rival_starts_alone(url, |scene| scene.holder.process.freeze());
    scene.holder.process.thaw();
    assert_lost_its_lease(&scene.holder.finish());
}

fn the_group_dies_when_an_operator_releases_the_run(url: &str) {
    let mut scene = Scene::begin(url, &ALWAYS);
    scene.assert_rival_starts_alone(url, |_| drop(elect(url, &["release", "job"]).succeeded()));
    assert_eq!(scene.folder.read("signals"), "TERM\n");
    assert_lost_its_lease(&scene.holder.finish());
}

#[test]
fn the_group_dies_when_the_watchdog_is_killed() {
    let server = Server::start();
    let mut scene = Scene::begin(&server.url(), &ALWAYS);
    scene.assert_rival_starts_alone(&server.url(), |scene| scene.signal_watchdog("KILL"));
    let output = scene.holder.finish();
    assert!(output.code == Some(125) && output.stderr.contains("watchdog"), "{output:?}");
}

#[test]
fn the_group_dies_when_the_watchdog_is_frozen_and_the_lease_is_lost() {
    let server = Server::start();
    let relay = Relay::to(&server);
    let mut scene = Scene::begin(&relay.url(), &ALWAYS);
    scene.assert_rival_starts_alone(&server.url(), |scene| {
        // Once there has been a renewal, `elect` has long heard which group the command has.
        let started = relay.round_trips();
        wait_until("a renewal", || relay.round_trips() > started);
        scene.signal_watchdog("STOP");
        relay.cut();
    });
    assert_lost_its_lease(&scene.holder.finish());
}

#[test]
fn a_run_outlasts_its_ttl_and_at_its_timeout_gets_sigterm_and_then_sigkill() {
    let server = Server::start();
    let mut scene = Scene::begin(&server.url(), &[&ALWAYS[..], &["--timeout", "5"]].concat());
    scene.assert_rival_starts_alone(&server.url(), |_| {});
    assert_eq!(scene.folder.read("signals"), "TERM\n");
    assert_eq!(scene.holder.finish().code, Some(124));
}

#[test]
fn a_command_that_exits_with_0_when_it_is_stopped_has_not_succeeded() {
    let (server, folder) = (Server::start(), Folder::new());
    let script = "trap 'echo >stopped; exit 0' TERM; sleep 120 & echo >started; wait";
    // A longer `ttl`, as SIGKILL follows SIGTERM by a tenth of it.
    let mut host = Running::start(&mut folder.shell(&server.url(), &["--ttl", "10"], script));
    folder.wait_for_line("started");
    host.process.freeze();
    folder.wait_for_line("stopped");
    host.process.thaw();
    assert_lost_its_lease(&host.finish());
    assert_eq!(last_run(&server.url())["ending"], "lease_lost");
}

#[test]
fn what_a_command_leaves_running_is_stopped_if_it_fails_or_has_always() {
    for (flags, ending, code) in [(&ALWAYS[..], "", 0), (&ALWAYS[1..], "exit 3", 3)] {
        let folder = Folder::new();
        let script = format!(
            "exec 9>lock; flock 9; trap '' TERM; timeout 120 sleep 120 & sleep 120 & {ending}"
        );
        assert_eq!(run(&mut folder.shell("memory://", flags, &script)).code, Some(code));
        assert!(group_is_dead(&folder));
    }
}

#[test]
fn a_signal_is_passed_on_and_the_lease_is_held_until_the_command_has_ended() {
    let (server, folder) = (Server::start(), Folder::new());
    let url = &server.url();
    let script = "
        trap 'echo >reloaded' USR1
        trap 'echo >told; until [ -e done ]; do sleep 0.1; done; exit 7' TERM
        echo >started; while :; do sleep 0.1; done";
    let mut host = Running::start(&mut folder.shell(url, &["--ttl", "1h"], script));
    for (ready, signal) in [("started", Signal::USR1), ("reloaded", Signal::TERM)] {
        folder.wait_for_line(ready);
        host.process.signal(signal);
    }
    folder.wait_for_line("told");
    assert_eq!(last_run(url)["ending"], serde_json::Value::Null);

    folder.write("done", "");
    assert_eq!(host.finish().code, Some(7));
    assert_eq!(last_run(url)["ending"], "cancelled");
}

#[test]
fn a_signal_ends_a_wait_for_another_host() {
    let server = Server::start();
    let scene = Scene::begin(&server.url(), &["--once", "--ttl", "3"]);
    let relay = Relay::to(&server);
    let mut waiter = Running::start(&mut scene.folder.shell(
        &relay.url(),
        &["--once", "--ttl", "3"],
        "echo ran",
    ));
    wait_until("it has asked", || relay.round_trips() > 0);
    waiter.process.signal(Signal::TERM);
    let output = waiter.finish();
    assert_eq!((output.code, &*output.stdout), (Some(143), ""));
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    let folder = Folder::new();
    let mut nohup = Command::new("nohup");
    nohup.arg(program("elect").get_program()).current_dir(&folder.0);
    nohup.args(["run", "--url", "memory://", "--key", "job", "--", "sh", "-c"]);
    let script = "trap 'exit 0' TERM; echo >started; while :; do sleep 0.1; done";
    let mut host = Running::start(nohup.arg(script));
    folder.wait_for_line("started");
    host.process.signal(Signal::HUP);
    std::thread::sleep(std::time::Duration::from_millis(300));
    host.process.signal(Signal::TERM);
    assert_eq!(host.finish().code, Some(143));
}
