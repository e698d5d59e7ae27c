//! Who runs the command, what it is given, and what comes back.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use elect_harness::{Process, Server, Signal, wait_until};

use super::{Folder, last_run};
use crate::programs::{Running, elect, elect_json, run};
use crate::support::on_every_store;

on_every_store!(
    of_five_crontabs_one_runs_the_command_and_four_print_nothing,
    the_exit_code_and_the_history_say_why_a_run_failed,
    a_failed_try_is_repeated_with_the_same_tick,
);

const MEMORY: &str = "memory://";

fn of_five_crontabs_one_runs_the_command_and_four_print_nothing(url: &str) {
    let folder = Folder::new();
    let script = r#"echo "$ELECT_KEY $ELECT_FENCE $ELECT_ATTEMPT ${ELECT_TICK-no tick}""#;
    let hosts = ["a", "b", "c", "d", "e"].map(|name| {
        let mut host = folder.shell(url, &["--ttl", "1h"], script);
        (name, Running::start(host.env("ELECT_NODE_NAME", name).env("ELECT_TICK", "of a caller")))
    });
    let printed = hosts.into_iter().map(|(name, host)| {
        let output = host.finish().succeeded();
        (name, output.stdout + &output.stderr)
    });
    let printed: Vec<_> = printed.filter(|(_, text)| !text.is_empty()).collect();

    let run = last_run(url);
    let [(winner, text)] = &printed[..] else { panic!("{printed:?}") };
    assert_eq!(*text, format!("job {} 1 no tick\n", run["fence"]));
    assert_eq!(
        (run["node"]["name"].as_str(), run["ending"].as_str()),
        (Some(*winner), Some("finished"))
    );
}

fn the_exit_code_and_the_history_say_why_a_run_failed(url: &str) {
    let folder = Folder::new();
    folder.write("notes.txt", "not a program");
    let denied = "`./notes.txt` cannot be run: Permission denied (os error 13)";
    let quoted = "`mysqldump …` was not found: for a line of shell, write `-- sh -c '…'`";
    for (command, code, error, is_printed) in [
        (&["sh", "-c", "exit 3"][..], 3, "`sh` exited with 3", false),
        (&["sh", "-c", "kill -s KILL $$"], 137, "`sh` was ended by SIGKILL", false),
        (&["no-such-program"], 127, "`no-such-program` was not found", true),
        (&["mysqldump -psecret"], 127, quoted, true),
        (&["./notes.txt"], 126, denied, true),
    ] {
        let output = run(folder.elect_run(url, &["--always"]).args(command));
        let printed = if is_printed { format!("elect: {error}\n") } else { String::new() };
        assert_eq!((output.code, output.stderr), (Some(code), printed));
        let run = last_run(url);
        assert_eq!((run["ending"].as_str(), run["error"].as_str()), (Some("failed"), Some(error)));
    }

    let output =
        run(folder.elect_run(url, &["--always", "--timeout", "0.3"]).args(["sleep", "600"]));
    assert_eq!((output.code, &*output.stderr), (Some(124), "elect: `job` timed out after 300ms\n"));
    assert_eq!(last_run(url)["ending"], "timed_out");
}

#[test]
fn a_store_that_is_down_gives_125_and_runs_nothing() {
    let mut server = Server::start();
    server.stop();
    let output =
        run(&mut Folder::new().shell(&server.url(), &["--retry-for", "100ms"], "echo ran"));
    assert_eq!((output.code, &*output.stdout), (Some(125), ""));
    assert!(output.stderr.starts_with("elect: `job` did not run: store error"), "{output:?}");
}

fn a_failed_try_is_repeated_with_the_same_tick(url: &str) {
    let folder = Folder::new();
    let flags = [
        "--cron",
        "*/10 * * * * *",
        "--ttl",
        "3",
        "--attempts",
        "2",
        "--backoff",
        "100ms",
        "--schedule",
    ];
    let script = r#"echo "$ELECT_TICK $ELECT_ATTEMPT" >>tries; [ "$ELECT_ATTEMPT" = 2 ]"#;
    let mut host = Running::start(&mut folder.shell(url, &flags, script));
    wait_until("the second try", || folder.read("tries").contains(" 2\n"));
    wait_until("its end is stored", || last_run(url)["ending"] == "finished");
    host.process.signal(Signal::TERM);
    let output = host.finish().succeeded();
    assert!(output.stderr.contains("`sh` exited with 1"), "{output:?}");

    let tries = folder.read("tries");
    let (tick, _) = tries.split_once(' ').unwrap();
    assert!(tick.ends_with("0Z") && humantime::parse_rfc3339(tick).is_ok(), "{tick}");
    assert!(tries.starts_with(&format!("{tick} 1\n{tick} 2\n")), "{tries}");
}

#[test]
fn arguments_reach_the_command_as_they_are() {
    let arguments: [&[u8]; 8] = [
        b"a b",
        b"$HOME",
        b"--ttl",
        b"--",
        b"",
        b"--help",
        b"\xff\xfe",
        b"redis://user:secret@host",
    ];
    let mut command = Folder::new().elect_run(MEMORY, &[]);
    command.current_dir("/").args(["printf", "[%s]"]).args(arguments.map(OsStr::from_bytes));
    let expected = arguments.map(|argument| [b"[", argument, b"]"].concat()).concat();
    assert_eq!(command.output().unwrap().stdout, expected);
}

#[test]
fn the_command_reads_a_pipe_and_leads_its_own_group() {
    let folder = Folder::new();
    let mut command = folder.shell(MEMORY, &[], "kill -s 0 -- -$$ && tr a-z A-Z");
    let mut host =
        Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()));
    host.take_stdin().write_all(b"piped\n").unwrap();
    let mut printed = String::new();
    host.take_stdout().read_to_string(&mut printed).unwrap();
    assert_eq!(printed, "PIPED\n");
}

#[test]
fn once_runs_until_it_has_succeeded_and_orders_apply_to_a_command() {
    let (server, folder) = (Server::start(), Folder::new());
    let url = &server.url();
    let migrate = |script| run(&mut folder.shell(url, &["--once", "--ttl", "3"], script));
    assert_eq!(migrate("exit 1").code, Some(1));
    assert_eq!(migrate("echo $ELECT_ATTEMPT").succeeded().stdout, "2\n");
    assert_eq!(migrate("echo again").succeeded().stdout, "");

    elect(url, &["trigger", "job"]).succeeded();
    assert_eq!(migrate("echo again").succeeded().stdout, "again\n");
    assert_eq!(elect_json(url, &["list"])[0]["key"], "job");
    assert_eq!(server.record("elect:job").get("kept_until"), None);
}
