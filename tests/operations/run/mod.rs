//! `elect run`, with real commands.

mod background;
mod backups;
mod calls;
mod crontab;
mod deploys;
mod flags;
mod limit;
mod manual;
mod output;
mod secrets;
mod stopping;
mod terminal;
mod ticks;

use std::fs;
use std::process::Command;

use elect_harness::wait_until;
use serde_json::Value;
use tempfile::TempDir;

use crate::programs::{elect_json, program};

/// The working directory that a test's hosts share.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// `elect run` for the key `job`, up to and with the `--`.
    fn elect_run(&self, url: &str, flags: &[&str]) -> Command {
        let mut command = program("elect");
        command.current_dir(&self.0).env("ELECT_URL", url);
        command.args(["run", "--key", "job"]).args(flags).arg("--");
        command
    }

    fn shell(&self, url: &str, flags: &[&str], script: &str) -> Command {
        let mut command = self.elect_run(url, flags);
        command.args(["sh", "-c", script]);
        command
    }

    /// Empty if there is no such file.
    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).unwrap_or_default()
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.0.path().join(file), text).unwrap();
    }

    #[track_caller]
    fn wait_for_line(&self, file: &str) -> String {
        wait_until(&format!("`{file}` has a line"), || self.read(file).ends_with('\n'));
        self.read(file).trim().to_owned()
    }
}

fn last_run(url: &str) -> Value {
    elect_json(url, &["show", "job"])["runs"][0].take()
}
