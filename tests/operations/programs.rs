//! Runs the programs that `tests/run` builds.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use elect_harness::{Process, wait_for};
use serde_json::Value;
use tempfile::NamedTempFile;

/// A program that has ended.
#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A program whose output can be read while it runs.
pub struct Running {
    pub process: Process,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// The program at this path under the build directory, with none of the library's variables.
pub fn program(path: &str) -> Command {
    let path = Path::new(env!("CARGO_BIN_EXE_node")).with_file_name(path);
    assert!(path.is_file(), "tests/run builds {}", path.display());
    let mut command = Command::new(path);
    clear_variables(&mut command);
    command
}

pub fn clear_variables(command: &mut Command) {
    for variable in ["ELECT_URL", "ELECT_REDIS_URL", "ELECT_NAMESPACE", "ELECT_NODE_NAME"] {
        command.env_remove(variable);
    }
    command.env("TZ", "UTC");
}

pub fn elect(url: &str, arguments: &[&str]) -> Output {
    run(program("elect").env("ELECT_URL", url).args(arguments))
}

/// The JSON of a command that must succeed.
#[track_caller]
pub fn elect_json(url: &str, arguments: &[&str]) -> Value {
    elect(url, &[arguments, &["--json"]].concat()).succeeded().json()
}

pub fn run(command: &mut Command) -> Output {
    Running::start(command).finish()
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command
            .stdin(Stdio::null())
            .stdout(File::create(&stdout).unwrap())
            .stderr(File::create(&stderr).unwrap());
        Self { process: Process::spawn(command), stdout, stderr }
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    pub fn finish(mut self) -> Output {
        Output {
            code: wait_for("the program ends", || self.process.exit_status()).code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Output {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Checks for exit code 1, with nothing but one line of error that has `cause`.
    #[track_caller]
    pub fn assert_failed_with(&self, cause: &str) {
        assert_eq!((self.code, self.stdout.as_str()), (Some(1), ""), "{self:?}");
        assert_eq!(self.stderr.lines().count(), 1, "{self:?}");
        assert!(self.stderr.contains(cause), "{self:?}");
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn lines_with(&self, text: &str) -> Vec<&str> {
        let lines = self.stdout.lines();
        lines.filter(|line| line.contains(text)).collect()
    }

    /// The cells of each line of a table.
    pub fn rows(&self) -> Vec<Vec<&str>> {
        let lines = self.stdout.lines();
        lines
            .map(|line| line.split("  ").map(str::trim))
            .map(|cells| cells.filter(|cell| !cell.is_empty()).collect())
            .collect()
    }
}
