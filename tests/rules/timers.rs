//! A job with only `key`: the timers that call it, and when it is late.

use std::time::Duration;

use elect_runtime::{Health, Job};
use fastrand::Rng;
use tokio::task::JoinHandle;
use tokio::time::{interval, sleep};

use crate::days::Work::{Last, Succeed};
use crate::days::{Days, at};
use crate::{SECOND, TTL, log};

const PERIOD: Duration = Duration::from_secs(60);

fn warnings(key: &str) -> Vec<String> {
    log::lines_with(&["WARN", key])
}

#[derive(Clone, Copy, Debug)]
enum Timer {
    Interval,
    SleepAfterCall,
}

/// Three nodes start 20 s apart, and call every minute. Each run lasts for 3 s.
fn staggered(days: &Days, job: &Job, timer: Timer) -> [(&'static str, JoinHandle<()>); 3] {
    [("a", 7), ("b", 27), ("c", 47)].map(|(name, start)| {
        let (days, job) = (days.clone(), job.clone());
        let calls = async move {
            sleep(SECOND * start).await;
            let (node, mut ticks) = (days.node(name), interval(PERIOD));
            loop {
                match timer {
                    Timer::Interval => _ = ticks.tick().await,
                    Timer::SleepAfterCall => sleep(PERIOD).await,
                }
                days.call(&node, &job, Last(3 * SECOND)).await.unwrap();
            }
        };
        (name, tokio::spawn(calls))
    })
}

#[tokio::test(start_paused = true)]
async fn staggered_timers_run_once_a_period_and_one_takes_over_within_two() {
    for timer in [Timer::Interval, Timer::SleepAfterCall] {
        let days = Days::starting(at(0, 0, 0));
        let nodes = staggered(&days, &Job::new("timers:staggered"), timer);
        for hour in 1..=3 {
            let before = days.runs().len();
            days.until(at(0, hour, 0)).await;
            let runs = days.runs();
            assert!(
                (55..=66).contains(&(runs.len() - before)),
                "{timer:?}: {}",
                runs.len() - before
            );
            nodes.iter().find(|(name, _)| *name == runs.last().unwrap().node).unwrap().1.abort();
        }
        let runs = days.runs();
        assert!(
            runs.windows(2)
                .all(|pair| pair[1].started <= pair[0].started + 2 * PERIOD + 3 * SECOND)
        );
    }
    let warnings = warnings("timers:staggered");
    assert!(warnings.len() <= 6 && warnings[0].contains("every_call"), "{warnings:?}");
}

#[tokio::test(start_paused = true)]
async fn with_every_call_no_timer_yields() {
    let days = Days::starting(at(0, 0, 0));
    staggered(&days, &Job::new("job").every_call(), Timer::Interval);
    days.until(at(0, 1, 0)).await;
    assert_eq!(days.runs().len(), 180);
}

#[tokio::test(start_paused = true)]
async fn calls_with_no_rhythm_all_run_and_make_no_timer_skip() {
    let (days, job, mut rng) = (Days::starting(at(0, 0, 0)), Job::new("job"), Rng::with_seed(1));
    let nodes = ["a", "b", "timer"].map(|name| days.node(name));
    for period in 0..100 {
        let start = at(0, 0, period) + 30 * SECOND;
        days.until(start).await;
        assert!(days.call(&nodes[2], &job, Succeed).await.unwrap());
        days.until(start + Duration::from_millis(rng.u64(20_000..40_000))).await;
        assert!(days.call(&nodes[rng.usize(..2)], &job, Succeed).await.unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn an_hourly_cron_that_calls_the_nodes_in_turn_runs_every_hour() {
    let (days, job) = (Days::starting(at(0, 0, 0)), Job::new("job"));
    let nodes = ["a", "b", "c"].map(|name| days.node(name));
    for (hour, node) in (0..72).zip(nodes.iter().cycle()) {
        days.until(at(0, hour, 17) + SECOND).await;
        assert!(days.call(node, &job, Succeed).await.unwrap(), "{hour}");
    }
}

async fn health(days: &Days) -> Health {
    days.node("operator").status("job").await.unwrap().health(Health::DEFAULT_GRACE)
}

/// Runs the job at 02:00 on these days, and asserts that all was well just before each run from `well` on.
async fn run_on(days: &Days, on: impl Iterator<Item = u64>, well: u64) {
    for day in on {
        days.until(at(day, 2, 0)).await;
        assert!(day < well || health(days).await == Health::Ok, "{day}");
        days.call(&days.node("a"), &Job::new("job"), Succeed).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_daily_job_that_nobody_calls_or_that_hangs_is_late_within_three_days() {
    for hangs in [false, true] {
        let days = Days::starting(at(0, 0, 0));
        run_on(&days, 0..10, 1).await;
        if hangs {
            let (days, job) = (days.clone(), Job::new("job").ttl(at(0, 1, 0)));
            days.until(at(10, 2, 0)).await;
            tokio::spawn(async move { days.call(&days.node("a"), &job, Last(at(9, 0, 0))).await });
        }
        let last = 9 + u64::from(hangs);
        days.until(at(last + 2, 1, 0)).await;
        assert_eq!(health(&days).await, Health::Ok);
        days.until(at(last + 3, 0, 0)).await;
        assert_eq!(health(&days).await, Health::Late);
    }
}

#[tokio::test(start_paused = true)]
async fn a_weekend_is_no_fault_and_an_outage_does_not_become_normal() {
    let days = Days::starting(at(0, 0, 0));
    run_on(&days, (0..40).filter(|day| day % 7 < 5), 1).await;

    let days = Days::starting(at(0, 0, 0));
    run_on(&days, (0..10).chain(20..23), 21).await;
    days.until(at(25, 0, 0)).await;
    assert_eq!(health(&days).await, Health::Late);
    days.node("operator").dismiss("job").await.unwrap();
    assert_eq!(health(&days).await, Health::Ok);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_is_called_now_and_then_is_never_late() {
    let days = Days::starting(at(0, 0, 0));
    run_on(&days, [0, 1, 5, 7, 20, 23, 40, 47, 48, 60, 66, 200].into_iter(), 1).await;
}

#[tokio::test(start_paused = true)]
async fn an_aligned_fleet_never_warns_through_restarts_and_long_runs() {
    let job = || Job::new("timers:aligned");
    let mut rng = Rng::with_seed(1);
    for job in [job(), job().sticky(), job().vote(4 * SECOND), job().takeover()] {
        let days = Days::starting(at(0, 0, 0));
        let mut nodes = ["a", "b", "c"].map(|name| Some(days.node(name)));
        for tick in 0..100 {
            for (node, name) in nodes.iter_mut().zip(["a", "b", "c"]) {
                match rng.u8(..10) {
                    0 => *node = None,
                    1..=3 => *node = Some(days.node(name)),
                    _ => {}
                }
            }
            for node in nodes.iter().flatten() {
                let (days, node, job) = (days.clone(), node.clone(), job.clone());
                let time = PERIOD * tick + TTL * rng.u32(..95) / 100;
                // A run that ends amid a tick's calls makes an early caller lose to a later one.
                let work = Last(SECOND * rng.choice([0, 30, 58, 60, 90]).unwrap());
                tokio::spawn(async move {
                    days.until(time).await;
                    days.call(&node, &job, work).await.unwrap()
                });
            }
        }
        days.until(PERIOD * 105).await;
        assert!(days.runs().len() > 50, "{job:?}");
        assert_eq!(warnings("timers:aligned"), [""; 0], "{job:?}");
    }
}
