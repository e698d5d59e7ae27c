//! Ways to measure that several parts share. Memory and threads are read from Linux's `/proc`.

use std::ops::Range;
use std::time::Duration;

use elect_runtime::Elector;
use tokio::task::JoinSet;

pub fn elector(url: &str) -> Elector {
    Elector::builder().url(url).build().unwrap()
}

pub fn percentile(samples: &[Duration], percent: usize) -> Duration {
    *samples.to_vec().select_nth_unstable(samples.len() * percent / 100).1
}

pub fn median(samples: &[Duration]) -> Duration {
    percentile(samples, 50)
}

pub fn ratio_of_medians(samples: &[Duration], others: &[Duration]) -> f64 {
    median(samples).div_duration_f64(median(others))
}

pub fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

pub fn print_header(columns: &[&str]) {
    println!("| | {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len() + 1));
}

pub fn print_row(label: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {label} | {} |", Vec::from_iter(cells).join(" | "));
}

/// A row for the median, and one for the 99th percentile.
pub fn print_latencies(label: &str, columns: &[Vec<Duration>]) {
    for percent in [50, 99] {
        let cell = |samples: &Vec<_>| format!("{:.0} µs", micros(percentile(samples, percent)));
        print_row(&format!("{label}, p{percent}"), columns.iter().map(cell));
    }
}

/// The number after `name`, in a text such as `INFO` gives.
pub fn field(text: &str, name: &str) -> u32 {
    let (_, value) = text.split_once(name).unwrap_or_else(|| panic!("no {name}"));
    value.trim_start().split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap()
}

pub fn resident_bytes() -> f64 {
    f64::from(own("VmRSS:")) * 1024.0
}

pub fn threads() -> u32 {
    own("Threads:")
}

fn own(name: &str) -> u32 {
    field(&std::fs::read_to_string("/proc/self/status").unwrap(), name)
}

/// Calls `work` for each id, from this many tasks. A task's ids are `tasks` apart.
pub async fn in_tasks<F: Future<Output = ()> + Send>(
    tasks: usize,
    ids: Range<u32>,
    work: impl Fn(u32) -> F + Clone + Send + 'static,
) {
    let tasks = (0..tasks).map(|task| {
        let (ids, work) = (ids.clone().skip(task).step_by(tasks), work.clone());
        async move {
            for id in ids {
                work(id).await;
            }
        }
    });
    tasks.collect::<JoinSet<_>>().join_all().await;
}
