//! The flags are the attribute's options.

use elect_harness::Server;

use super::Folder;
use crate::programs::{elect, run};

#[test]
fn a_bad_flag_is_refused_as_in_the_attribute_and_nothing_runs() {
    let (server, folder) = (Server::start(), Folder::new());
    for (flags, reason) in [
        (&["--ttl", "0.01"][..], "`ttl` is too short: write at least \"100ms\""),
        (&["--ttl=-5"], "`ttl` cannot be negative"),
        (&["--timeout", "5M"], "`M` is ambiguous"),
        (&["--timeout", "1e99"], "`timeout` is too long"),
        (&["--once_per", "soon"], "\"soon\" is not a duration"),
        (&["--cron", "0 25 * * *"], "hour (0-23)"),
        (&["--cron", "@daily", "--tz", "Berlin"], "is not a time zone"),
        (&["--cron", "rate(5 minutes)"], "write `--once-per 5m` in place of `--cron`"),
        (&["--cron", "0 2 * * * Asia/Tokyo"], "`--tz Asia/Tokyo`"),
        (&["--cron", "H/15 * * * *"], "`--spread 15m`"),
        (&["--cron", "@daily", "--attempts", "0"], "from 1 to 100"),
        (&["--cron", "@daily", "--catch-up", "1h", "--backfill", "1d"], "remove one of the two"),
        (&["--spread", "1m"], "`spread` needs `cron`"),
        (&["--backoff", "1m"], "`backoff` needs `attempts`"),
        (&["--retry-for", "1m"], "`retry_for` is 60s"),
        (&["--always", "--once"], "both say when a job is due"),
        (&["--always", "--takeover"], "remove `takeover`"),
        (&["--sticky", "--vote", "1", "--once-per", "1h", "--schedule"], "`vote` spreads it"),
        (&["--schedule"], "give it `cron`, `once_per` or `always`"),
        (&["--sticky"], "add `--schedule`"),
        (&["--on-lease-lost", "finish"], "always stopped when its lease is lost"),
        (&["--map-err", "Into::into"], "for Rust functions"),
        (&["--crate"], "for Rust functions"),
        (&["--grace", "5"], "remove `--grace`"),
        (&["--once-per", "1h", "--schedule", "--grace=-5"], "`grace` cannot be negative"),
        (&["--always", "--schedule", "--skip-exit-code", "3"], "remove `--skip-exit-code`"),
        (&["--json"], "remove `--json`"),
        (&["--namespace", "redis://:secret@host"], "looks like a URL with a password"),
    ] {
        let output = run(&mut folder.shell(&server.url(), flags, "echo ran"));
        assert_eq!((output.code, &*output.stdout), (Some(125), ""), "{flags:?}: {output:?}");
        assert_eq!(output.stderr.lines().count(), 1, "{flags:?}: {output:?}");
        assert!(output.stderr.contains(reason), "{flags:?}: {output:?}");
    }
    let spaced = elect(&server.url(), &["run", "--key", "nightly backup", "--", "echo", "ran"]);
    assert_eq!((spaced.code, &*spaced.stdout), (Some(125), ""), "{spaced:?}");
    assert_eq!(server.query::<u32>(&["DBSIZE"]), 0);
}

#[test]
fn the_store_can_be_asked_for_replicas() {
    let (server, folder) = (Server::start(), Folder::new());
    let flags = ["--replica-acks", "1", "--ttl", "1"];
    let output = run(&mut folder.shell(&server.url(), &flags, "echo ran"));
    assert_eq!((output.code, &*output.stdout), (Some(125), ""), "{output:?}");
    assert!(output.stderr.contains("replica"), "{output:?}");
}

#[test]
fn a_mistyped_flag_gives_125_and_not_a_code_that_the_command_could_have() {
    for (arguments, code) in [
        (&["run", "--key", "job", "--atempts", "3", "--", "true"][..], 125),
        (&["run", "--key", "job", "--attempts", "many", "--", "true"], 125),
        (&["run", "--key", "job", "--skip-exit-code", "256", "--", "true"], 125),
        (&["--namspace", "a", "run", "--key", "job", "--", "true"], 125),
        (&["run", "--", "true"], 125),
        (&["run", "--help"], 0),
        (&["show", "run", "--jsno"], 2),
    ] {
        let output = elect("memory://", arguments);
        assert_eq!((output.code, output.stderr.is_empty()), (Some(code), code == 0), "{output:?}");
    }
}

#[test]
fn skip_exit_code_tells_whether_this_host_ran_the_command() {
    let (server, folder) = (Server::start(), Folder::new());
    let flags = ["--ttl", "1h", "--skip-exit-code", "75"];
    let call = || run(&mut folder.shell(&server.url(), &flags, "true")).code;
    assert_eq!([call(), call()], [Some(0), Some(75)]);
}
