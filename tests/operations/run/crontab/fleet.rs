//! What the lines of a file do.

use elect_harness::wait_until;

use super::{Site, stop};
use crate::clock::time;
use crate::programs::{Running, elect, run};

const ORDINARY: &str = r#"MAILTO=ops@example.com
GREETING = " hello $USER "
LOGNAME=other
0	2  * * *	env | grep -v '^ELECT_[KFAT]\|^PWD' | sort >>variables
0 2 * * * echo "100\% in $(pwd)" >>percent; echo out; echo err >&2
0 2 * * * cat >>input%Joe,%%50\% off
@hourly cat >>nickname; echo $ELECT_TICK >>nickname
0 2 13 * THU echo either >>days
0 2 */2 * FRI echo both >>days
SHELL='/bin/bash'
CRON_TZ=Europe/Berlin
0 3 * * * echo $0 $ELECT_TICK >>shell
@reboot echo started >>reboot"#;

#[test]
fn three_hosts_run_each_line_once_as_cron_would() {
    let site = Site::new();
    site.write("crontab", ORDINARY);
    let hosts = [(); 3].map(|()| site.host("crontab"));
    site.wait_for_jobs(7);
    wait_until("each host has started", || site.folder.read("reboot") == "started\n".repeat(3));
    site.clock.set(time(2, 0));
    let has_run =
        |job: &&serde_json::Value| job["last_success"]["tick_ms"] == 1_767_232_800_000_u64;
    wait_until("six lines have run", || site.jobs().iter().filter(has_run).count() == 6);
    let printed = stop(hosts);

    let (home, read) = (site.folder.0.path().display(), |file| site.folder.read(file));
    let user = run(std::process::Command::new("id").arg("-un")).stdout;
    assert_eq!(
        read("variables"),
        format!(
            "GREETING= hello $USER \nHOME={home}\nLOGNAME={user}MAILTO=ops@example.com\n\
             PATH=/usr/bin:/bin\nSHELL=/bin/sh\n"
        )
    );
    assert_eq!(read("percent"), format!("100% in {home}\n"));
    assert_eq!(read("input"), "Joe,\n\n50% off\n");
    assert_eq!(read("nickname"), "2026-01-01T02:00:00Z\n");
    assert_eq!(read("days"), "either\n");
    assert_eq!(read("shell"), "/bin/bash 2026-01-01T02:00:00Z\n");
    for end in [": out", ": err"] {
        let is_its = |line: &&str| line.starts_with("echo-") && line.ends_with(end);
        assert_eq!(printed.lines().filter(is_its).count(), 1, "{printed}");
    }
    assert_eq!(printed.matches("`elect serve --notify-file`").count(), 3, "{printed}");
}

#[test]
fn no_line_waits_for_a_slot() {
    let site = Site::new();
    let line = "0 2 * * * echo >>started; until [ -e go ]; do sleep 1; done\n";
    site.write("crontab", &line.repeat(12));
    let host = site.host("crontab");
    site.wait_for_jobs(12);
    site.clock.set(time(2, 0));
    wait_until("all run at once", || site.folder.read("started").len() == 12);
    site.folder.write("go", "");
    stop([host]);
}

#[test]
fn a_bad_line_is_invalid_until_it_is_mended_and_the_others_run() {
    let site = Site::new();
    site.write("crontab", "0 25 * * * date >>bad\nA='b\n0 2 * * * echo ran >>good");
    let host = site.host("crontab");
    let bad = site.wait_for("date-", "/health", "invalid");
    assert!(bad["diagnosis"].as_str().unwrap().contains("line 2: the hour (0-23)"), "{bad}");
    site.wait_for("line-3", "/health", "invalid");
    site.wait_for_jobs(3);
    site.clock.set(time(2, 0));
    assert_eq!(site.folder.wait_for_line("good"), "ran");

    site.write("crontab", "0 23 * * * date >>bad\n0 2 * * * echo ran >>good");
    site.wait_for(bad["key"].as_str().unwrap(), "/health", "ok");
    wait_until("all is well", || elect(&site.server.url(), &["health"]).code == Some(0));
    let printed = stop([host]);
    assert!(printed.contains("line 2: the hour (0-23)"), "{printed}");
    assert_eq!(site.folder.read("bad"), "");
}

#[test]
fn a_system_crontab_is_told_so_and_has_no_run() {
    let site = Site::new();
    site.write("crontab", "0 2 * * *\troot\tcd / && true\n@daily nobody true");
    let host = site.host("crontab");
    for user in ["root-", "nobody-"] {
        let job = site.wait_for(user, "/health", "invalid");
        assert!(job["diagnosis"].as_str().unwrap().contains("a system crontab"), "{job}");
        assert!(job["schedule"].is_null(), "{job}");
    }
    assert!(stop([host]).contains("line 2: this is a system crontab"));
}

#[test]
fn a_password_is_in_no_key_record_or_message() {
    let site = Site::new();
    let lines = "PIN=hunter2\nBAD='hunter2\nexport PIN=hunter2\n0 2 * * * false hunter2\n\
                 0 2 * * * PIN=a/hunter2 no-such-program hunter2%hunter2\n\
                 0 2 * * mysql hunter2\n0 2 * mysql hunter2 app\n@daly mysql hunter2\n\
                 0 2 * * * root mysql hunter2\n@reboot false hunter2";
    site.write("crontab", lines);
    let host = site.host("crontab");
    site.wait_for_jobs(8);
    site.clock.set(time(2, 0));
    site.wait_for("false-", "/runs/0/ending", "failed");
    site.wait_for("no-such-program-", "/runs/0/ending", "failed");

    let printed = stop([host]);
    assert_eq!(printed.matches("` failed: `/bin/sh` exited with").count(), 3, "{printed}");
    let names = site.server.records();
    let records: Vec<_> = names.iter().map(|name| site.server.record(name)).collect();
    let everything = format!("{printed} {names:?} {records:?} {:?}", super::check(lines));
    assert!(!everything.contains("hunter2"), "{everything}");
}

#[test]
fn two_programs_under_one_key_are_conflicting_and_their_arguments_do_not_show() {
    let site = Site::new();
    site.write("crontab", "# elect: --key job\n0 2 * * * /bin/echo hunter2");
    let flags = ["--cron", "0 2 * * *", "--ttl", "1", "--schedule"];
    let mut other = site.folder.elect_run(&site.server.url(), &flags);
    let hosts = [site.host("crontab"), Running::start(other.args(["/bin/true", "hunter2"]))];
    let health = elect_harness::wait_for("the conflict shows", || {
        elect(&site.server.url(), &["trigger", "job"]);
        let health = elect(&site.server.url(), &["health", "--grace", "1s"]).stdout;
        health.contains("conflicting").then_some(health)
    });
    assert!(health.contains("echo") && health.contains("true"), "{health}");
    assert!(!health.contains("hunter2"), "{health}");
    stop(hosts);
}
