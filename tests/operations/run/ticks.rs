//! `--cron` under the host's own cron.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use elect_harness::Server;

use super::Folder;
use crate::programs::{elect, run};
use crate::support::edit_state;

const DAY: u64 = 86_400;

/// A daily schedule whose last tick was half a day ago, and its tick of so many days before that one.
fn daily() -> (String, impl Fn(u64) -> String) {
    let hours = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() / 3600 - 12;
    let tick = move |days| UNIX_EPOCH + Duration::from_secs(hours * 3600 - days * DAY);
    (format!("0 {} * * *", hours % 24), move |days| {
        humantime::format_rfc3339(tick(days)).to_string()
    })
}

#[test]
fn one_call_runs_a_backlog_in_order_and_then_the_ordered_reruns() {
    let (server, folder, (cron, tick)) = (Server::start(), Folder::new(), daily());
    let flags = ["--cron", &cron, "--backfill", "30d", "--ttl", "3", "--skip-exit-code", "75"];
    let script = format!(r#"echo "$ELECT_TICK"; [ "$ELECT_TICK" != {} ] || exit 3"#, tick(4));
    let call = || run(&mut folder.shell(&server.url(), &flags, &script));
    assert_eq!(call().code, Some(75));
    edit_state(&server, "job", &[("/plan/schedule/cron/due", &tick(5))]);
    elect(&server.url(), &["trigger", "job", "--tick", &tick(9)]).succeeded();

    let output = call();
    assert_eq!(output.stdout.lines().collect::<Vec<_>>(), [5, 4, 3, 2, 1, 0, 9].map(&tick));
    assert_eq!((output.code, call().code), (Some(3), Some(75)));
}

#[test]
fn a_call_ends_though_each_run_outlasts_the_next_tick() {
    let flags = ["--cron", "* * * * * *", "--backfill", "1h", "--ttl", "1"];
    let (server, folder) = (Server::start(), Folder::new());
    let call = || run(&mut folder.shell(&server.url(), &flags, "echo ran; sleep 1.2")).succeeded();
    while call().stdout.is_empty() {}
}

#[test]
fn a_schedule_with_no_zone_is_refused_where_the_hosts_zone_gives_other_ticks() {
    let folder = Folder::new();
    for (zone, cron, is_refused) in [
        ("Europe/Stockholm", "0 7 * * *", true),
        ("Europe/London", "0 7 * * *", true),
        ("America/New_York", "*/5 * * * MON-FRI", true),
        ("Europe/Stockholm", "* * * JAN-NOV *", true),
        ("Europe/Stockholm", "0 */2 * * *", true),
        ("Asia/Kolkata", "0 * * * *", true),
        ("Europe/Stockholm", "0 * * * *", false),
        ("Europe/Stockholm", "*/5 * * * *", false),
        ("Asia/Kolkata", "*/5 * * * *", false),
        ("Africa/Abidjan", "0 7 * * *", false),
    ] {
        let output =
            run(folder.shell("memory://", &["--cron", cron, "--ttl", "1"], "true").env("TZ", zone));
        assert_eq!(
            output.code,
            Some(if is_refused { 125 } else { 0 }),
            "{zone} {cron}: {output:?}"
        );
        assert_eq!(output.stderr.contains(&format!("`--tz {zone}`")), is_refused, "{output:?}");
    }
}

#[test]
fn a_job_that_already_runs_in_utc_goes_on() {
    let (server, folder, (cron, _)) = (Server::start(), Folder::new(), daily());
    let call = |flags: &[&str]| {
        run(folder.shell(&server.url(), flags, "true").env("TZ", "Europe/Stockholm")).code
    };
    assert_eq!(call(&["--cron", &cron, "--schedule"]), Some(125));
    assert_eq!(call(&["--cron", &cron, "--tz", "UTC"]), Some(0));
    assert_eq!(call(&["--cron", &cron]), Some(0));
    assert_eq!(call(&["--cron", "1 7 * * *"]), Some(125));
}
