//! A file that changes under running hosts.

use std::fs;
use std::os::unix::fs::symlink;
use std::thread::sleep;
use std::time::Duration;

use elect_harness::wait_until;

use super::{Site, stop};
use crate::clock::time;
use crate::programs::{elect, elect_json};
use crate::support::column;

#[test]
fn each_kind_of_change_is_followed_and_disturbs_no_other_line() {
    let site = Site::new();
    let path = |file| site.folder.0.path().join(file);
    // The long run's lease outlasts the jumps of the clock.
    let kept = "* * * * * echo $ELECT_TICK >>ticks\n# elect: --key long --ttl 1h\n\
                0 0 1 7 * echo >>started; until [ -e go ]; do sleep 1; done";
    site.write("crontab", kept);
    let hosts = [(); 2].map(|()| site.host("crontab"));
    site.wait_for_jobs(2);
    elect(&site.server.url(), &["trigger", "long"]).succeeded();
    site.folder.wait_for_line("started");
    let tick = |minute| {
        site.clock.set(time(1, minute));
        let tick = format!("2026-01-01T01:{minute}:00Z\n");
        wait_until("the tick has run", || site.folder.read("ticks").ends_with(&tick));
        site.wait_for("echo-", "/runs/0/ending", "finished");
    };

    site.write("crontab", &format!("@daily added\n{kept}"));
    tick(11);
    site.wait_for("added-", "/health", "ok");

    // A new variable changes every line below it.
    site.write("new", &format!("A=b\n@daily edited\n{kept}"));
    fs::rename(path("new"), path("crontab")).unwrap();
    tick(12);
    site.wait_for("edited-", "/health", "ok");
    site.wait_for("added-", "/health", "retired");

    fs::remove_file(path("crontab")).unwrap();
    wait_until("it is missed", || {
        hosts.iter().all(|it| it.stderr().contains("no file at crontab"))
    });
    tick(13);
    assert_eq!(site.jobs().iter().filter(|job| job["retired"] == true).count(), 1);

    site.write("target", kept.lines().next().unwrap());
    symlink("target", path("crontab")).unwrap();
    site.wait_for("edited-", "/health", "retired");
    tick(14);

    site.folder.write("go", "");
    site.wait_for("long", "/runs/0/ending", "finished");
    site.wait_for("long", "/health", "retired");
    stop(hosts);
    assert_eq!(site.folder.read("started"), "\n");
    let ticks = site.folder.read("ticks");
    let minutes: Vec<_> =
        ticks.lines().map(|tick| &tick[14..16]).filter(|it| *it != "10").collect();
    assert_eq!(minutes[..4], ["11", "12", "13", "14"], "{ticks}");
    assert!(minutes.is_sorted_by(|a, b| a < b), "{ticks}");
}

#[test]
fn a_new_time_that_reaches_the_hosts_one_by_one_keeps_the_key_and_runs_once() {
    let site = Site::new();
    let files = ["a", "b", "c"];
    let write = |file, time: &str, more: &str| {
        site.write(file, &format!("{time} * * * echo $ELECT_TICK >>ticks\n{more}"));
    };
    let hosts = files.map(|file| {
        write(file, "0 3", "");
        site.host(file)
    });
    let key = site.wait_for("echo-", "/health", "ok")["key"].take();

    // The new time has passed, and stands for today's 03:00. So it runs at once, and 03:00 does not.
    for (file, minute) in files.into_iter().zip([15, 20, 25]) {
        write(file, "0 1", &format!("@yearly host-{file}"));
        site.wait_for(&format!("host-{file}"), "/health", "ok");
        site.clock.set(time(1, minute));
        site.wait_for("echo-", "/runs/0/ending", "finished");
    }
    site.wait_for("echo-", "/due_ms", 1_767_315_600_000_u64);
    site.clock.set(time(25, 0));
    wait_until("the next night's tick", || site.folder.read("ticks").contains("01-02T"));
    stop(hosts);
    assert_eq!(site.folder.read("ticks"), "2026-01-01T01:00:00Z\n2026-01-02T01:00:00Z\n");
    let job = elect_json(&site.server.url(), &["show", key.as_str().unwrap()]);
    assert_eq!(column(&job["runs"], "/ending"), ["finished"; 2], "{job}");
}

#[test]
fn an_edited_command_starts_when_no_host_has_the_old_one() {
    let site = Site::new();
    let write =
        |file, word| site.write(file, &format!("* * * * * echo {word} $ELECT_TICK >>ticks"));
    let hosts = ["a", "b"].map(|file| {
        write(file, "old");
        site.host(file)
    });
    wait_until("the roster has both with the same jobs", || {
        let nodes = elect_json(&site.server.url(), &["nodes"]);
        nodes[0]["entries"] == 2
            && nodes[0]["digest"] != "00000000"
            && nodes[0]["digest"] == nodes[1]["digest"]
    });
    write("a", "new");
    wait_until("the host has the edit", || hosts[0].stderr().contains("1 new line will start"));
    sleep(Duration::from_secs(2));
    // A job with no record owes nothing.
    assert_eq!(site.jobs().len(), 1);
    site.wait_for("echo-", "/retired", false);

    write("b", "new");
    site.wait_for("echo-", "/retired", true);
    site.wait_for_jobs(2);
    site.clock.set(time(1, 30));
    wait_until("the edit runs", || site.folder.read("ticks").contains("new 2026-01-01T01:30"));
    stop(hosts);
    assert_eq!(site.folder.read("ticks").matches("01:30:00").count(), 1);
}
