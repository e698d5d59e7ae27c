//! `elect crontab`, with real hosts and commands.

mod changes;
mod check;
mod fleet;
mod load;

use std::process::Command;

use elect_harness::{Clock, Server, Signal, wait_until};
use serde_json::Value;

use super::Folder;
use crate::clock::time;
use crate::programs::{Output, Running, elect_json, program, run};

/// Hosts that share a folder, and a store whose clock starts at 01:10 on Thursday, 1 January 2026.
struct Site {
    folder: Folder,
    server: Server,
    clock: Clock,
}

impl Site {
    fn new() -> Self {
        let (mut server, clock) = (Server::start(), Clock::at(time(1, 10)));
        server.restart_on(&clock);
        Self { folder: Folder::new(), server, clock }
    }

    /// Commands run in the folder. The last line's short `ttl` has the hosts soon see the clock jump.
    fn write(&self, file: &str, lines: &str) {
        let home = self.folder.0.path().display();
        self.folder.write(
            file,
            &format!("HOME={home}\n{lines}\n# elect: --key clock --ttl 1\n0 0 1 7 * true\n"),
        );
    }

    fn host(&self, file: &str) -> Running {
        let mut command = elect_crontab(&self.folder);
        Running::start(command.env("ELECT_URL", self.server.url()).arg(file))
    }

    fn jobs(&self) -> Vec<Value> {
        let jobs = elect_json(&self.server.url(), &["list"]).as_array().unwrap().clone();
        jobs.into_iter().filter(|job| job["key"] != "clock").collect()
    }

    /// Waits until a job whose key starts with `prefix` has this value, and gives that job.
    #[track_caller]
    fn wait_for(&self, prefix: &str, pointer: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        elect_harness::wait_for(&format!("`{prefix}` has {value} at {pointer}"), || {
            let mut jobs = self.jobs().into_iter();
            jobs.find(|job| {
                job["key"].as_str().unwrap().starts_with(prefix)
                    && job.pointer(pointer) == Some(&value)
            })
        })
    }

    #[track_caller]
    fn wait_for_jobs(&self, count: usize) {
        wait_until("each line has a record", || self.jobs().len() == count);
    }
}

fn elect_crontab(folder: &Folder) -> Command {
    let mut command = program("elect");
    command.current_dir(&folder.0).arg("crontab");
    command
}

fn check(file: impl AsRef<[u8]>) -> Output {
    let folder = Folder::new();
    std::fs::write(folder.0.path().join("crontab"), file).unwrap();
    run(elect_crontab(&folder).args(["--check", "--json", "crontab"]))
}

/// Gives all that the hosts have printed.
fn stop(hosts: impl IntoIterator<Item = Running>) -> String {
    let outputs = hosts.into_iter().map(|mut host| {
        host.process.signal(Signal::TERM);
        host.finish().succeeded()
    });
    outputs.flat_map(|output| [output.stdout, output.stderr]).collect()
}
