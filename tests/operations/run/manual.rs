//! The systemd unit and the Kubernetes manifest of `docs/commands.md`, as they are written.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use elect_harness::{Server, Signal, wait_until};

use super::Folder;
use crate::programs::{Running, clear_variables, elect, elect_json, program, run};

/// The page's code block in this language. Its programs and files are moved into `folder`.
fn block(language: &str, folder: &Folder) -> String {
    let page = include_str!("../../../docs/commands.md");
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    let path = folder.0.path();
    std::os::unix::fs::symlink(program("elect").get_program(), path.join("elect")).unwrap();
    folder.write("backup", "#!/bin/sh\ntrap 'exit 0' TERM; echo >started; sleep 120 & wait\n");
    fs::set_permissions(path.join("backup"), fs::Permissions::from_mode(0o755)).unwrap();
    let here = format!("{}/", path.display());
    rest.split("```").next().unwrap().replace("/usr/local/bin/", &here).replace("/etc/", &here)
}

/// A server whose password has to be percent-encoded, and its URL.
fn guarded_server() -> (Server, String) {
    let server = Server::start();
    server.run(&["ACL", "SETUSER", "backup", "on", ">p@ss/word", "~*", "+@all"]);
    let url = server.url().replace("://", "://backup:p%40ss%2Fword@");
    (server, url)
}

fn run_through_sigterm(server: &Server, folder: &Folder, command: &mut Command) {
    let path = format!("{}:{}", folder.0.path().display(), std::env::var("PATH").unwrap());
    let mut host = Running::start(command.current_dir(&folder.0).env("PATH", path));
    wait_until("the job has a record", || {
        elect(&server.url(), &["trigger", "backup"]).code == Some(0)
    });
    folder.wait_for_line("started");
    host.process.signal(Signal::TERM);
    let output = host.finish().succeeded();
    assert!(!format!("{output:?}").contains("word"), "{output:?}");
    assert_eq!(elect_json(&server.url(), &["show", "backup"])["runs"][0]["ending"], "cancelled");
}

#[test]
fn the_unit_is_valid_and_its_command_stops_cleanly_in_mid_run() {
    let (folder, (server, url)) = (Folder::new(), guarded_server());
    let unit = block("ini", &folder);
    folder.write("backup.service", &unit);
    folder.write("elect.env", &format!("ELECT_URL={url}\n"));
    let verified = run(Command::new("systemd-analyze")
        .arg("verify")
        .arg(folder.0.path().join("backup.service")))
    .succeeded();
    assert!(!verified.stderr.contains("backup.service"), "{verified:?}");

    let setting = |name| unit.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    let line = format!("set -a; . {}; exec {}", setting("EnvironmentFile="), setting("ExecStart="));
    let mut shell = Command::new("sh");
    clear_variables(&mut shell);
    run_through_sigterm(&server, &folder, shell.args(["-c", &line]));
}

#[test]
fn the_command_of_the_manifest_stops_cleanly_in_mid_run() {
    let (folder, (server, url)) = (Folder::new(), guarded_server());
    let manifest = block("yaml", &folder);
    let list = manifest.split_once("command: [").unwrap().1.split_once(']').unwrap().0;
    let words: Vec<_> = list.split(", ").map(|word| word.trim_matches('"')).collect();
    let mut command = Command::new(words[0]);
    clear_variables(&mut command);
    run_through_sigterm(&server, &folder, command.args(&words[1..]).env("ELECT_URL", url));
}
