//! Large files.

use std::thread::sleep;
use std::time::{Duration, Instant};

use elect_harness::wait_until;

use super::{Folder, Site, check, elect_crontab, stop};
use crate::programs::run;

#[test]
fn a_file_past_a_limit_is_refused() {
    run(elect_crontab(&Folder::new()).args(["--check", "/dev/zero"]))
        .assert_failed_with("over 1 MiB");
    check("x\n".repeat(10_001)).assert_failed_with("over 10000 jobs");
    check(format!("A={}", "a".repeat(40_000))).assert_failed_with("over 32768 bytes");
    run(elect_crontab(&Folder::new()).arg("missing")).assert_failed_with("no file at missing");
}

/// The store's commands, and the host's processor time in hundredths of a second, in five idle seconds.
#[cfg(target_os = "linux")]
fn idle_cost(lines: usize) -> [u64; 2] {
    let site = Site::new();
    let lines: Vec<_> = (0..lines).map(|number| format!("0 2 * * * true {number}")).collect();
    site.write("crontab", &lines.join("\n"));
    let host = site.host("crontab");
    let totals = || {
        let commands = site.server.commands_processed();
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", host.process.id())).unwrap();
        let times = stat.split(' ').skip(13).take(2).map(|it| it.parse::<u64>().unwrap());
        [commands, times.sum::<u64>()]
    };
    // In steps, as a busy machine may take longer over all of them than one wait allows.
    for step in 1..=5 {
        let records = || site.server.query::<usize>(&["DBSIZE"]);
        wait_until("the lines have records", || records() > lines.len() * step / 5);
    }
    sleep(Duration::from_secs(2));
    let (before, began) = (totals(), Instant::now());
    sleep(Duration::from_secs(5));
    let (after, seconds) = (totals(), began.elapsed().as_secs());
    stop([host]);
    [0, 1].map(|place| (after[place] - before[place]) * 5 / seconds)
}

#[cfg(target_os = "linux")]
#[test]
fn five_thousand_idle_lines_cost_no_more_than_five() {
    let (few, many) = (idle_cost(5), idle_cost(5000));
    println!("{few:?} for 5, and {many:?} for 5,000");
    assert!(many[0] <= 2 * few[0] && many[1] <= 2 * few[1] + 5, "{few:?} {many:?}");
}
