//! Compares 100,000 jobs with 10,000.

use std::time::Duration;

use elect_harness::{Server, Setup};

use crate::figure::Figure;
use crate::measure::median;

/// The trials of one round. A shared machine's speed changes from second to second, so a long trial is
/// compared with the mean of the short ones around it.
pub const ROUND: [u32; 5] = [10_000, 10_000, 100_000, 10_000, 10_000];

/// Redis rewrites its log at 64 MB, on a core of its own. Only the long trial would pay for that.
pub fn server() -> Server {
    Server::start_with(Setup::new().config("auto-aof-rewrite-percentage 0"))
}

/// `times` has the trials of each round. The ratio is that of the median round.
pub fn figures(what: &str, times: &[Duration]) -> [Figure; 3] {
    let (short, long): (Vec<_>, Vec<_>) =
        times.as_chunks().0.iter().map(|&[a, b, long, c, d]| ((a + b + c + d) / 4, long)).unzip();
    let mut ratios: Vec<_> = long.iter().zip(&short).map(|(a, b)| a.div_duration_f64(*b)).collect();
    ratios.sort_by(f64::total_cmp);
    [
        Figure::new(format!("Seconds {what}, for 10,000"), median(&short).as_secs_f64()),
        Figure::new("The same for 100,000", median(&long).as_secs_f64()),
        Figure::new(format!("Median of {ratios:.1?}"), ratios[ratios.len() / 2]).at_most(12.0),
    ]
}

/// `run` gives its time, and how many of the jobs ran.
pub async fn compare<F: Future<Output = (Duration, usize)>>(
    rounds: usize,
    run: impl Fn(u32) -> F,
) -> Vec<Figure> {
    let (mut times, mut lost) = (Vec::new(), 0);
    for count in ROUND.repeat(rounds) {
        let (took, ran) = run(count).await;
        times.push(took);
        lost += ran.abs_diff(count as usize);
    }
    let lost = Figure::count("Jobs that did not run", lost).exactly(0);
    figures("to run all", &times).into_iter().chain([lost]).collect()
}
