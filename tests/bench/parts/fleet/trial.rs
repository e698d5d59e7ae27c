//! Takes workers through one tick.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use std::{env, thread};

use elect_harness::Process;
use elect_harness::fleet::Ticks;

use super::worker;

/// An idle PostgreSQL session reports its last transactions up to 10 s late.
const SETTLING: Duration = Duration::from_secs(11);
const IDLING: Duration = Duration::from_secs(20);
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

pub enum Program {
    Elect,
    Peer { node: PathBuf, script: PathBuf },
}

pub struct Trial {
    pub start_up: Duration,
    /// Requests a second while nothing is due, if they were counted.
    pub idle_rate: f64,
    /// The requests that the tick added to those.
    pub tick_requests: f64,
    pub until_all_ran: Duration,
    pub bytes_for_a_tenant: f64,
}

impl Trial {
    /// With a `limit` above 0, each run takes 10 ms. `requests` gives how many the store has had so far.
    pub fn run(
        program: &Program,
        [count, limit]: [usize; 2],
        url: &str,
        tenants: u32,
        set_up: Duration,
        requests: Option<&dyn Fn() -> u32>,
    ) -> Self {
        let quiet = if requests.is_some() { SETTLING + IDLING } else { Duration::ZERO };
        let second = (UNIX_EPOCH.elapsed().unwrap() + set_up + quiet).as_secs() + 3;
        // pg-boss is up to 30 s late for a tick on the full minute, whatever its precision.
        let tick = Duration::from_secs(second + u64::from(second.is_multiple_of(60)));
        let cron = Ticks::daily_at(UNIX_EPOCH + tick).expression();
        let began = Instant::now();
        let workers =
            Workers::start(program, count, &[url, &tenants.to_string(), &cron, &limit.to_string()]);
        let bytes = (0..count).map(|_| workers.next::<1>("ready").1[0]).max().unwrap();
        let start_up = began.elapsed();
        assert!(start_up < set_up, "the workers took {start_up:?} to start");

        let idle_rate = requests.map_or(f64::NAN, |requests| {
            thread::sleep((set_up + SETTLING).saturating_sub(began.elapsed()));
            let before = requests();
            thread::sleep(IDLING);
            f64::from(requests() - before) / IDLING.as_secs_f64()
        });
        let before = (Instant::now(), requests.map(|requests| requests()));
        let last_run = workers.wait_for_runs(tenants.into());
        let tick_requests = requests.zip(before.1).map_or(f64::NAN, |(requests, earlier)| {
            thread::sleep(SETTLING);
            f64::from(requests() - earlier) - idle_rate * before.0.elapsed().as_secs_f64()
        });
        Self {
            start_up,
            idle_rate,
            tick_requests,
            until_all_ran: last_run.duration_since(UNIX_EPOCH + tick).expect("no run is early"),
            bytes_for_a_tenant: f64::from(u32::try_from(bytes / u64::from(tenants)).unwrap()),
        }
    }
}

struct Workers {
    processes: Vec<Process>,
    /// Each line that a worker prints, with the worker's number.
    lines: Receiver<(usize, String)>,
}

impl Workers {
    fn start(program: &Program, count: usize, arguments: &[&str]) -> Self {
        let (sender, lines) = channel();
        let start = |index: usize| {
            let mut command = match program {
                Program::Elect => Command::new(env::current_exe().unwrap()),
                Program::Peer { node, .. } => Command::new(node),
            };
            match program {
                Program::Elect => command.env(worker::IS_WORKER, "1"),
                Program::Peer { script, .. } => command.arg(script),
            };
            command.args(arguments).arg(index.to_string()).stdout(Stdio::piped());
            let mut process = Process::spawn(&mut command);
            let (output, sender) = (BufReader::new(process.take_stdout()), sender.clone());
            thread::spawn(move || {
                output.lines().map_while(Result::ok).try_for_each(|line| sender.send((index, line)))
            });
            process
        };
        Self { processes: (0..count).map(start).collect(), lines }
    }

    /// The next line, which must be this word and some numbers.
    fn next<const COUNT: usize>(&self, word: &str) -> (usize, [u64; COUNT]) {
        let (index, line) = self.lines.recv_timeout(LONGEST_SILENCE).expect("a worker reports");
        let numbers = line.strip_prefix(word).unwrap_or_else(|| panic!("a worker said {line:?}"));
        let numbers: Vec<u64> = numbers.split_whitespace().map(|it| it.parse().unwrap()).collect();
        (index, numbers.try_into().unwrap())
    }

    /// Gives the time of the last run.
    fn wait_for_runs(&self, tenants: u64) -> SystemTime {
        let mut reports = vec![[0; 3]; self.processes.len()];
        loop {
            let (index, report) = self.next("ran");
            reports[index] = report;
            let [runs, ids, times] =
                [0, 1, 2].map(|column| reports.iter().map(move |report| report[column]));
            if runs.sum::<u64>() >= tenants {
                assert_eq!(ids.sum::<u64>(), (0..tenants).sum::<u64>(), "each tenant ran once");
                return UNIX_EPOCH + Duration::from_micros(times.max().unwrap());
            }
        }
    }
}
