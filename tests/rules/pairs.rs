//! Every combination of options, and so every pair, either works or is refused.

use std::cell::Cell;
use std::time::Duration;

use elect_runtime::{Elector, Error, Job, OnLeaseLost};
use tokio::time::{Instant, sleep, sleep_until};

use crate::{SECOND, TTL, fleet};

const PERIOD: Duration = Duration::from_secs(30);

type SetOption = fn(Job) -> Job;
const OPTIONS: [(&str, SetOption); 7] = [
    ("once_per", |job| job.once_per(PERIOD)),
    ("timeout", |job| job.timeout(TTL * 2)),
    ("retry_for", |job| job.retry_for(TTL * 2)),
    ("on_lease_lost", |job| job.on_lease_lost(OnLeaseLost::Finish)),
    ("sticky", Job::sticky),
    ("vote", |job| job.vote(SECOND)),
    ("takeover", Job::takeover),
];

/// The pairs that are at odds among these options.
fn conflicts(names: &[&str]) -> Vec<[&'static str; 2]> {
    let has = |name| names.contains(&name);
    let pairs = [
        (has("sticky") && has("vote"), ["sticky", "vote"]),
        (has("takeover") && has("on_lease_lost"), ["takeover", "on_lease_lost"]),
        (has("retry_for") && !has("once_per"), ["retry_for", "once_per"]),
    ];
    pairs.into_iter().filter_map(|(at_odds, pair)| at_odds.then_some(pair)).collect()
}

#[tokio::test(start_paused = true)]
async fn every_combination_runs_each_tick_once_or_is_refused_with_the_reason() {
    // With a subscriber, the refusals stay off stderr.
    let _quiet = tracing::subscriber::set_default(
        tracing_subscriber::fmt().with_writer(std::io::sink).finish(),
    );
    for chosen in 0..1 << OPTIONS.len() {
        let options = (0..).zip(OPTIONS).filter(|(bit, _)| chosen & (1 << bit) != 0);
        let (names, setters): (Vec<_>, Vec<_>) = options.map(|(_, option)| option).unzip();
        let job = setters.iter().fold(Job::new("job"), |job, set| set(job));
        let [a, b, c] = fleet();

        let conflicts = conflicts(&names);
        if !conflicts.is_empty() {
            let Err(Error::InvalidJob { reason, .. }) = a.run(&job, async {}).await else {
                panic!("{names:?} ran")
            };
            assert!(
                conflicts.iter().any(|pair| pair.iter().all(|name| reason.contains(name))),
                "{reason}"
            );
            continue;
        }

        let (start, finished) = (Instant::now(), Cell::new(0));
        for tick in 0..4 {
            let call = async |node: &Elector, skew: u32| {
                sleep_until(start + PERIOD * tick + SECOND * skew / 2).await;
                let body = async {
                    sleep(TTL + SECOND).await;
                    finished.set(finished.get() + 1);
                };
                node.run(&job, body).await.unwrap();
            };
            tokio::join!(call(&a, tick), call(&b, 1), call(&c, 3 - tick));
            assert_eq!(finished.get(), tick + 1, "{names:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn durations_out_of_range_are_refused() {
    let ([node], job) = (fleet(), || Job::new("job"));
    for (job, option) in [
        (job().ttl(Duration::from_millis(99)), "`ttl`"),
        (job().ttl(Duration::MAX), "`ttl`"),
        (job().once_per(Duration::MAX), "`once_per`"),
        (job().timeout(Duration::ZERO), "`timeout`"),
        (job().retry_for(Duration::ZERO), "`retry_for`"),
        (job().vote(TTL / 2), "`vote`"),
    ] {
        let error = node.run(&job, async {}).await.unwrap_err();
        assert!(
            matches!(error, Error::InvalidJob { .. }) && error.to_string().contains(option),
            "{error}"
        );
    }
}
