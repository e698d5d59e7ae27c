//! After any orders, deploys and runs, the next run that a status has is the one that then starts.

use std::time::Duration;

use tokio::time::sleep;

use super::simulation::warnings;
use super::{pick, seeds};
use crate::record::time::{HOUR, Micros, micros, store_time, system_time};
use crate::testing::{Guard, isolate_at};
use crate::{Elector, Error, Job, current};

const MINUTE: Duration = Duration::from_secs(60);
const START: Micros = 20_000 * 24 * HOUR;

/// A run's start, tick and attempt.
type Started = (Micros, Option<Micros>, u32);

fn random_job(rng: &mut fastrand::Rng) -> Job {
    let cron = pick(rng, &["0 * * * *", "@hourly", "20 */3 * * *", "0 2 * * *"]);
    let cron = Job::new("job").cron(cron).tz(pick(rng, &["UTC", "Asia/Kolkata"]));
    let job = match rng.u8(..7) {
        0 => return Job::new("job").always(),
        1 => Job::new("job").once_per(MINUTE * pick(rng, &[70, 600])),
        2 => cron.catch_up(MINUTE * 10),
        3 => cron.backfill(MINUTE * pick(rng, &[90, 3000])),
        4 => cron.spread(MINUTE * 20),
        _ => cron,
    };
    match rng.u8(..3) {
        0 => job.takeover(),
        1 => job.attempts(rng.u32(2..4)).backoff(MINUTE * pick(rng, &[1, 45, 200])),
        _ => job,
    }
}

/// Has a new node's `schedule` call the job until a run starts, or for `limit`. The run ends in one
/// of several ways.
async fn next_start(fleet: &Guard, job: &Job, limit: Duration, ending: u8) -> Option<Started> {
    let (node, (sender, mut receiver)) = (fleet.node("a"), tokio::sync::mpsc::unbounded_channel());
    // Fewer idle passes than with the default.
    let job = job.clone().ttl(MINUTE * 30);
    let body = async || {
        let run = current().unwrap();
        let now = store_time(node.status("job").await.unwrap().runs()[0].started());
        sender.send((now, run.tick().map(store_time), run.attempt())).unwrap();
        run.stopping().await;
        match ending {
            0 | 1 => return Ok(()),
            2 => run.hand_over(),
            3 => run.retry_after(MINUTE * 100),
            4 => std::future::pending().await,
            _ => {}
        }
        Err(None::<Error>)
    };
    let stop = async {
        let started = tokio::time::timeout(limit, receiver.recv()).await.ok().flatten();
        node.shutdown(Duration::from_secs(1)).await;
        started
    };
    tokio::join!(node.schedule(|| node.try_run(&job, body())), stop).1
}

async fn give_an_order(operator: &Elector, rng: &mut fastrand::Rng) {
    _ = match rng.u8(..8) {
        0 => operator.pause("job").await,
        1..=3 => operator.resume("job").await,
        4 => operator.trigger("job").await,
        5 => operator.trigger_missed("job").await.map(drop),
        6 => operator.dismiss("job").await,
        _ => Ok(()),
    };
}

#[tokio::test(start_paused = true)]
async fn the_next_run_of_a_status_is_the_one_that_an_election_starts() {
    let (_, _listening) = warnings::listen();
    let mut compared = 0;
    for seed in seeds(60) {
        let (rng, fleet) = (&mut fastrand::Rng::with_seed(seed), isolate_at(system_time(START)));
        let (operator, mut job) = (fleet.node("operator"), random_job(rng));
        for step in 0..12 {
            if step == 0 || rng.u8(..4) == 0 {
                // A record shows a deploy once a node of it has called.
                job = random_job(rng);
                next_start(&fleet, &job, Duration::from_millis(5), rng.u8(..7)).await;
            }
            sleep(MINUTE * pick(rng, &[0, 7, 70, 400]) + Duration::from_secs(1)).await;
            give_an_order(&operator, rng).await;

            let outlook = operator.status("job").await.unwrap().outlook;
            let expected =
                outlook.next.map(|it| (it.not_before.max(outlook.now), it.tick, it.attempt));
            let limit = expected
                .map_or(MINUTE * 200, |(start, ..)| Duration::from_micros(start - outlook.now));
            let started = next_start(&fleet, &job, limit + MINUTE, rng.u8(..7)).await;
            let case = format!("seed {seed}, step {step}: {job:?} {outlook:?}");
            let what = |run: Option<Started>| run.map(|(_, tick, attempt)| (tick, attempt));
            assert_eq!(what(started), what(expected), "{case}");
            if let Some(((started, ..), (expected, ..))) = started.zip(expected) {
                assert!(
                    (expected..expected + micros(MINUTE) / 60).contains(&started),
                    "{started}, {case}"
                );
                compared += 1;
            }
        }
    }
    assert!(compared > 0);
}
