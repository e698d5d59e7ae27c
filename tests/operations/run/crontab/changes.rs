//! A file that changes under running hosts.

use std::fs;
use std::os::unix::fs::symlink;

use elect_harness::wait_until;

use super::{Site, stop};
use crate::clock::time;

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
    crate::programs::elect(&site.server.url(), &["trigger", "long"]).succeeded();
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
    assert_eq!(site.wait_for("echo-", "/runs/1/ending", "finished")["key"], key);
}
