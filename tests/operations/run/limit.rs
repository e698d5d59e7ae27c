//! `--limit` and `--after`, with hosts that die.

use std::fs;
use std::process::Command;
use std::time::SystemTime;

use elect_harness::fleet::Ticks;
use elect_harness::wait_until;

use super::Folder;
use crate::programs::{Running, elect_json, program};
use crate::support::on_every_store;

on_every_store!(
    a_killed_hosts_permit_goes_to_another_only_when_its_command_is_dead,
    a_command_waits_for_the_job_that_it_comes_after_through_a_crash,
);

fn host(folder: &Folder, url: &str, flags: &[&str], script: &str) -> Running {
    let mut command: Command = program("elect");
    command.current_dir(&folder.0).env("ELECT_URL", url).args(["run", "--ttl", "5s"]);
    Running::start(command.args(flags).args(["--", "sh", "-c", script]))
}

fn wait_until_waiting(url: &str, key: &str) {
    let is_it = |job: &serde_json::Value| job["key"] == key && job["health"] == "waiting";
    wait_until("the job waits", || {
        elect_json(url, &["list"]).as_array().unwrap().iter().any(is_it)
    });
}

fn a_killed_hosts_permit_goes_to_another_only_when_its_command_is_dead(url: &str) {
    let folder = Folder::new();
    let start = |key, script| {
        host(
            &folder,
            url,
            &["--key", key, "--once-per", "1h", "--limit", "1", "--limit-key", "vendor"],
            script,
        )
    };
    let mut first = start("first", "exec flock vendor sh -c 'touch started; sleep 600'");
    wait_until("the first has started", || fs::exists(folder.0.path().join("started")).unwrap());
    let second = start("second", "flock --nonblock vendor true");
    wait_until_waiting(url, "second");
    first.process.kill();
    second.finish().succeeded();
}

fn a_command_waits_for_the_job_that_it_comes_after_through_a_crash(url: &str) {
    let (folder, cron) = (
        Folder::new(),
        Ticks::daily_at(SystemTime::now() + std::time::Duration::from_secs(10)).expression(),
    );
    let start = |flags: &[&str], script| {
        host(
            &folder,
            url,
            &[&["--cron", &cron, "--tz", "UTC", "--schedule"], flags].concat(),
            script,
        )
    };
    let export =
        |script| start(&["--key", "export", "--attempts", "2", "--backoff", "100ms"], script);
    let mut first = export("touch started; sleep 600");
    let _report =
        start(&["--key", "report", "--after", "export"], "cat exported > read; mv read reported");
    wait_until("the export has started", || fs::exists(folder.0.path().join("started")).unwrap());
    wait_until_waiting(url, "report");
    first.process.kill();
    let _second = export("echo rows > exported");
    wait_until("the report has run", || fs::exists(folder.0.path().join("reported")).unwrap());
    assert_eq!(fs::read_to_string(folder.0.path().join("reported")).unwrap(), "rows\n");
}
