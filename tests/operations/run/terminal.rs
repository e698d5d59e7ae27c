//! At a terminal, which `script` provides.

use std::io::Write;
use std::process::{ChildStdin, Command, Stdio};

use elect_harness::{Process, Server};

use super::{Folder, last_run};
use crate::programs::{clear_variables, program};

struct Session {
    folder: Folder,
    keyboard: ChildStdin,
    _terminal: Process,
}

impl Session {
    /// A script that runs `command` under `elect run`, and then reads a line itself.
    fn start(url: &str, command: &str) -> Self {
        let caller = r#"
            trap : INT
            "$ELECT" run --key job --ttl 1h -- sh command; echo $? >code
            read -r line; echo "$line" >afterwards"#;
        Self::with_caller(url, caller, command)
    }

    fn with_caller(url: &str, caller: &str, command: &str) -> Self {
        let folder = Folder::new();
        folder.write("command", command);
        // A suite that a shell script starts with `&` ignores SIGINT, and its children would too.
        let mut script = Command::new("env");
        script.args(["--default-signal=INT", "script"]);
        clear_variables(&mut script);
        script.args(["-qc", caller, "/dev/null"]).current_dir(&folder.0).env("SHELL", "/bin/bash");
        script.env("ELECT", program("elect").get_program()).env("ELECT_URL", url);
        let mut terminal = Process::spawn(script.stdin(Stdio::piped()).stdout(Stdio::null()));
        Self { folder, keyboard: terminal.take_stdin(), _terminal: terminal }
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    fn assert_ends_with(&mut self, code: &str) {
        assert_eq!(self.folder.wait_for_line("code"), code);
        self.press("back at the caller\n");
        assert_eq!(self.folder.wait_for_line("afterwards"), "back at the caller");
    }
}

const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";

#[test]
fn the_command_reads_the_terminal_and_gives_it_back() {
    let command = r#"[ -t 0 ] && read -r a && echo "$a" >first && read -r b && echo "$b" >second"#;
    let mut session = Session::start("memory://", command);
    session.press("one\n");
    assert_eq!(session.folder.wait_for_line("first"), "one");
    session.press(CTRL_Z);
    session.press("two\n");
    assert_eq!(session.folder.wait_for_line("second"), "two");
    session.assert_ends_with("0");
}

#[test]
fn ctrl_c_reaches_the_command_whether_or_not_it_has_read_the_terminal() {
    for (reads, typed) in [("", ""), ("read -r line;", "a line\n")] {
        let server = Server::start();
        let mut session =
            Session::start(&server.url(), &format!("{reads} echo >started; exec sleep 120"));
        session.press(typed);
        session.folder.wait_for_line("started");
        session.press(CTRL_C);
        session.assert_ends_with("130");
        assert_eq!(last_run(&server.url())["error"], "`sh` was stopped with SIGINT");
    }
}

#[test]
fn ctrl_c_ends_a_script_that_calls_elect_in_a_loop() {
    // With a pipe for its input, the command is not lent the terminal.
    for pipe in ["", ": |"] {
        let looping = format!(
            r#"for i in 1 2; do {pipe} "$ELECT" run --key job -- sh command; echo $i >>went_on; done"#
        );
        let caller = format!("trap : INT; bash -c '{looping}'; echo $? >code");
        let mut session =
            Session::with_caller("memory://", &caller, "echo >started; exec sleep 120");
        session.folder.wait_for_line("started");
        session.press(CTRL_C);
        assert_eq!(session.folder.wait_for_line("code"), "130");
        assert_eq!(session.folder.read("went_on"), "");
    }
}

#[test]
fn openssl_reads_a_password_and_standard_error_is_still_the_terminal() {
    let command = "[ -t 2 ] && echo ledger >plain && echo >started &&
        openssl enc -aes-256-cbc -pbkdf2 -in plain -out sealed &&
        openssl enc -d -aes-256-cbc -pbkdf2 -in sealed -out opened -k sesame";
    let mut session = Session::start("memory://", command);
    session.folder.wait_for_line("started");
    session.press("sesame\nsesame\n");
    session.assert_ends_with("0");
    assert_eq!(session.folder.read("opened"), "ledger\n");
}

#[test]
fn in_a_pipeline_the_command_gets_the_terminal_only_when_it_reads() {
    let caller = r#""$ELECT" run --key job -- sh command | {
        read -r started; read -r line </dev/tty; echo "$line" >pager; cat >rest; }"#;
    let command = "echo; until [ -e pager ]; do sleep 0.05; done; head -n 1";
    let mut session = Session::with_caller("memory://", caller, command);
    session.press("one\ntwo\n");
    assert_eq!(session.folder.wait_for_line("pager"), "one");
    assert_eq!(session.folder.wait_for_line("rest"), "two");
}
