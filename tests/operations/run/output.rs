//! Standard error passes through, and a failed run keeps the end of it.

use std::fs::{self, File};
use std::io::Read;
use std::process::Stdio;

use elect_harness::{Process, Server, wait_for, wait_until};

use super::{Folder, last_run};
use crate::page::Site;
use crate::programs::{elect, elect_json, run};
use crate::support::on_every_store;

on_every_store!(a_failed_run_keeps_its_standard_error_with_no_secret_in_it,);

const AGAIN: [&str; 3] = ["--always", "--ttl", "3"];

fn a_failed_run_keeps_its_standard_error_with_no_secret_in_it(url: &str) {
    let folder = Folder::new();
    let script = r#"printf '<b>\033\0 %s %s\nno such ledger\n\n' "$DB_PASSWORD" "$1" >&2; exit 3"#;
    let mut command = folder.shell(url, &AGAIN, script);
    let output = run(command.args(["--token", "sesame"]).env("DB_PASSWORD", "hunter2"));
    assert_eq!(
        (output.code, &*output.stderr),
        (Some(3), "<b>\x1b\0 hunter2 sesame\nno such ledger\n\n")
    );
    run(&mut folder.shell(url, &AGAIN, "echo only a warning >&2")).succeeded();

    let runs = &elect_json(url, &["show", "job"])["runs"];
    assert!(runs[0]["output"].is_null());
    assert_eq!(runs[1]["error"], "`sh` exited with 3: no such ledger");
    assert_eq!(runs[1]["output"], "<b>\x1b\0 *** ***\nno such ledger\n\n");
    let shown = elect(url, &["show", "job"]).succeeded().stdout;
    assert!(shown.contains("\n  <b>\\u{1b}\\0 *** ***\n  no such ledger\n"), "{shown}");
    Site::serve(url, &[]).get("/?job=job").assert(200, "&lt;b&gt;\\u{1b}\\0 *** ***");
}

#[test]
fn the_last_4_kib_are_in_a_field_of_their_own_until_the_job_is_forgotten() {
    let (server, folder) = (Server::start(), Folder::new());
    // The cut falls inside the secret.
    let script = r#"{ seq 9000; echo "$API_KEY"; yes é | head -n 1363; } >&2; exit 1"#;
    run(folder.shell(&server.url(), &AGAIN, script).env("API_KEY", "hunter2-hunter2"));
    let kept = last_run(&server.url())["output"].as_str().unwrap().to_owned();
    assert_eq!(kept, format!("00\n***\n{}", "é\n".repeat(1363)));
    let record = server.record("elect:job");
    assert!(record["state"].len() < 1000 && record["output"].len() > 4096, "{record:?}");

    elect(&server.url(), &["forget", "job"]).succeeded();
    assert!(!format!("{:?}", server.record("elect:job")).contains('é'));
}

#[test]
fn a_run_that_times_out_keeps_its_output_and_no_output_keeps_none() {
    let (server, folder) = (Server::start(), Folder::new());
    let url = &server.url();
    let output = run(&mut folder.shell(
        url,
        &[&AGAIN[..], &["--no-output"]].concat(),
        "echo private >&2; exit 1",
    ));
    assert_eq!(output.stderr, "private\n");
    assert!(!format!("{:?}", server.record("elect:job")).contains("private"));

    run(&mut folder.shell(
        url,
        &[&AGAIN[..], &["--timeout", "3"]].concat(),
        "echo locked >&2; sleep 120",
    ));
    let run = last_run(url);
    assert_eq!(
        (run["ending"].as_str(), run["output"].as_str()),
        (Some("timed_out"), Some("locked\n"))
    );
}

#[test]
fn much_output_that_is_no_text_passes_through_unchanged_and_in_bounded_memory() {
    let (server, folder) = (Server::start(), Folder::new());
    let script =
        "head -c 64000000 /dev/urandom | tee sent >&2; grep VmHWM /proc/$PPID/status >memory";
    let received = File::create(folder.0.path().join("received")).unwrap();
    let mut host = Process::spawn(folder.shell(&server.url(), &[], script).stderr(received));
    assert!(wait_for("it ends", || host.exit_status()).success());
    let [sent, received] =
        ["sent", "received"].map(|it| fs::read(folder.0.path().join(it)).unwrap());
    assert!(sent.len() == 64_000_000 && sent == received);
    let kilobytes: u32 = folder.read("memory").split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(kilobytes < 40_000, "{kilobytes}");
}

#[test]
fn a_reader_that_stalls_does_not_keep_the_command_from_being_stopped() {
    let (server, folder) = (Server::start(), Folder::new());
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut command = folder.shell(&server.url(), &["--timeout", "2"], "echo $$ >id; exec yes >&2");
    let mut host = Process::spawn(command.stdin(Stdio::null()).stderr(writer));
    drop(command);
    let id = folder.wait_for_line("id");
    wait_until("the run has ended", || last_run(&server.url())["ending"] == "timed_out");
    assert!(!fs::exists(format!("/proc/{id}")).unwrap());
    reader.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(wait_for("it ends", || host.exit_status()).code(), Some(124));
}
