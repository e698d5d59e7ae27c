//! `schedule`, the loop that calls a job.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use elect_runtime::testing::Force;
use elect_runtime::{Ending, Error, Job, schedule};
use tokio::time::{sleep, timeout};

use crate::days::Work::{Fail, Last, Panic, Succeed};
use crate::days::{Days, at, nightly};
use crate::{SECOND, TTL, log};

fn every_minute(key: &'static str) -> Job {
    Job::new(key).cron("* * * * *")
}

fn start_seconds(days: &Days) -> Vec<u64> {
    days.runs().iter().map(|run| run.started.as_secs()).collect()
}

/// The seconds at which `schedule` begins a pass in the first `length` of time.
async fn passes<F: Future>(days: &Days, length: Duration, pass: impl Fn() -> F) -> Vec<u64> {
    let (start, seconds) = (days.now(), RefCell::new(Vec::new()));
    let scheduled = schedule(|| {
        seconds.borrow_mut().push(days.now().abs_diff(start).as_secs());
        pass()
    });
    timeout(length, scheduled).await.unwrap_err();
    seconds.into_inner()
}

#[tokio::test(start_paused = true)]
async fn it_calls_at_once_then_every_ttl_and_at_the_tick() {
    let days = Days::starting(at(0, 2, 0).saturating_sub(35 * SECOND));
    let (node, job) = (days.guard.elector(), nightly("job"));
    let seconds = passes(&days, 50 * SECOND, || days.call(&node, &job, Succeed)).await;
    assert_eq!(seconds, [0, 10, 20, 30, 35, 35, 45], "the pass after a run learns the next tick");
    assert!(days.runs()[0].started.abs_diff(at(0, 2, 0)) < SECOND / 100);
}

#[tokio::test(start_paused = true)]
async fn it_starts_no_period_early() {
    let days = Days::starting(at(0, 0, 0));
    for name in ["a", "b"] {
        days.schedule(&days.node(name), &Job::new("job").once_per(105 * SECOND), Succeed);
        sleep(3 * SECOND).await;
    }
    days.until(320 * SECOND).await;
    assert_eq!(start_seconds(&days), [0, 105, 210, 315]);
}

#[tokio::test(start_paused = true)]
async fn it_wakes_for_the_earliest_of_many_jobs_and_sees_a_new_one() {
    let days = Days::starting(at(0, 0, 0));
    let node = days.guard.elector();
    let jobs = [("a", 47), ("b", 33), ("new", 1000)]
        .map(|(key, seconds)| Job::new(key).once_per(SECOND * seconds));
    passes(&days, 97 * SECOND, async || {
        for job in &jobs[..if days.now() < 70 * SECOND { 2 } else { 3 }] {
            days.call(&node, job, Succeed).await.unwrap();
        }
    })
    .await;
    assert_eq!(start_seconds(&days), [0, 0, 33, 47, 66, 76, 94]);
}

#[tokio::test(start_paused = true)]
async fn it_sees_a_trigger_within_ttl() {
    let days = Days::starting(at(0, 15, 0));
    let node = days.node("a");
    days.schedule(&node, &nightly("job"), Succeed);
    sleep(SECOND).await;
    days.node("operator").trigger("job").await.unwrap();
    sleep(TTL).await;
    assert_eq!(days.runners(), "a");
}

#[tokio::test(start_paused = true)]
async fn slow_passes_with_no_run_take_a_tenth_of_the_time_at_most() {
    let days = Days::starting(at(0, 15, 0));
    let node = days.guard.elector();
    let seconds = passes(&days, 130 * SECOND, async || {
        for tenant in 0..20 {
            sleep(SECOND / 5).await;
            let job = Job::from_template("sync:{tenant}", &[&tenant]).cron("@daily");
            days.call(&node, &job, Succeed).await.unwrap();
        }
    })
    .await;
    assert_eq!(seconds, [0, 40, 80, 120]);
}

#[tokio::test(start_paused = true)]
async fn looking_at_another_nodes_run_does_not_make_such_passes_more_frequent() {
    let days = Days::starting(at(0, 0, 0));
    let tenant = |number: u32| Job::from_template("sync:{tenant}", &[&number]).cron("@daily");
    let node = days.guard.elector();
    days.schedule(&days.node("busy"), &tenant(0), Last(at(0, 1, 0)));
    sleep(2 * TTL).await;
    let seconds = passes(&days, 20 * SECOND, async || {
        for number in 0..20 {
            sleep(SECOND / 25).await;
            days.call(&node, &tenant(number), Succeed).await.unwrap();
        }
    })
    .await;
    assert_eq!(seconds, [0, 8, 16]);
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_an_error_that_cancels_no_other_run_of_the_pass() {
    let days = Days::starting(at(0, 2, 0));
    let (node, jobs) = (days.guard.elector(), ["sound", "broken"].map(nightly));
    let errors = RefCell::new(Vec::new());
    passes(&days, TTL, async || {
        let sound = days.call(&node, &jobs[0], Last(SECOND));
        let (_, broken) = tokio::join!(sound, days.call(&node, &jobs[1], Panic));
        errors.borrow_mut().extend(broken.err().map(|error| error.downcast::<Error>().unwrap()));
    })
    .await;
    assert!(matches!(errors.borrow()[..], [Error::Panicked { .. }]), "{errors:?}");
    assert_eq!(node.status("sound").await.unwrap().runs()[0].ending(), Some(Ending::Finished));
}

#[tokio::test(start_paused = true)]
async fn it_warns_once_if_an_always_job_shares_it_with_another_key() {
    let days = Days::starting(at(0, 15, 0));
    let node = days.guard.elector();
    let relay = |key| Job::new(key).always();
    for (jobs, key, warnings) in [
        ([relay("relay:first"), nightly("job")], "relay:first", 1),
        ([nightly("job"), relay("relay:second")], "relay:second", 1),
        ([relay("relay:alone"), relay("relay:alone")], "relay:alone", 0),
    ] {
        passes(&days, 3 * TTL, async || {
            for job in &jobs {
                days.call(&node, job, Succeed).await.unwrap();
            }
        })
        .await;
        assert_eq!(log::lines_with(&["WARN", key, "of its own"]).len(), warnings, "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn it_outlives_errors_and_panics() {
    for work in [Fail, Panic] {
        let days = Days::starting(at(0, 0, 0));
        let task = days.schedule(&days.node("a"), &every_minute("job"), work);
        sleep(at(0, 0, 4) + TTL).await;
        assert_eq!((days.runs().len(), task.is_finished()), (5, false));
        task.abort();
    }
}

#[tokio::test(start_paused = true)]
async fn it_outlives_an_outage_and_then_runs_the_missed_tick() {
    let days = Days::starting(at(0, 1, 55));
    days.schedule(&days.guard.elector(), &nightly("job"), Succeed);
    sleep(SECOND).await;
    days.guard.force(Force::Outage);
    days.until(at(0, 2, 10)).await;
    days.guard.reset();
    sleep(TTL + SECOND).await;
    assert_eq!(days.runs().iter().map(|run| run.tick).collect::<Vec<_>>(), [Some(at(0, 2, 0))]);
}

#[tokio::test(start_paused = true)]
async fn it_returns_ok_as_soon_as_shutdown_begins() {
    let days = Days::starting(at(0, 15, 0));
    let node = days.node("a");
    let task = days.schedule(&node, &nightly("job"), Succeed);
    sleep(SECOND).await;
    node.shutdown(TTL).await;
    task.await.unwrap().unwrap();
    assert_eq!(days.now(), at(0, 15, 0) + SECOND);
}

#[tokio::test(start_paused = true)]
async fn it_refuses_a_job_that_is_invalid_or_has_no_schedule_and_does_not_run_it() {
    let days = Days::starting(at(0, 0, 0));
    for (job, advice) in [
        (Job::new("job").cron("0 2 *"), "five fields"),
        (Job::new("job"), "`once_per`"),
        (Job::new("job").once(), "`once_per`"),
    ] {
        let error = days.schedule(&days.node("a"), &job, Succeed).await.unwrap().unwrap_err();
        assert!(matches!(error, Error::InvalidJob { .. }), "{error}");
        assert!(error.to_string().contains(advice), "{error}");
    }
    assert_eq!(days.runners(), "");
}

#[tokio::test(start_paused = true)]
async fn calls_inside_a_body_neither_steer_nor_end_it() {
    let days = Days::starting(at(0, 2, 0));
    let (node, job, inner_runs) = (days.guard.elector(), nightly("job"), Cell::new(0));
    let body = async || {
        for inner in [Job::new("plain"), Job::new("often").once_per(SECOND).ttl(SECOND)] {
            node.run(&inner, async { inner_runs.set(inner_runs.get() + 1) }).await.unwrap();
        }
    };
    assert_eq!(passes(&days, 25 * SECOND, || node.run(&job, body())).await, [0, 0, 10, 20]);
    assert_eq!(inner_runs.get(), 2);
}

#[tokio::test(start_paused = true)]
async fn with_no_job_in_sight_it_goes_at_the_pace_of_the_default_ttl() {
    let days = Days::starting(at(0, 0, 0));
    assert_eq!(passes(&days, 25 * SECOND, async || {}).await, [0, 10, 20]);

    let spawning = || {
        let days = days.clone();
        tokio::spawn(async move {
            days.call(&days.guard.elector(), &every_minute("job").ttl(SECOND), Succeed).await
        })
    };
    assert_eq!(passes(&days, 45 * SECOND, spawning).await, [0, 10, 20, 30, 40]);
    assert_eq!(days.ticks_and_starts(), [(60 * SECOND, 65 * SECOND)]);
}

#[tokio::test(start_paused = true)]
async fn a_tenant_that_always_panics_does_not_keep_the_later_ones_from_their_tick() {
    let days = Days::starting(at(0, 0, 0));
    let node = days.guard.elector();
    passes(&days, at(0, 0, 2) + 3 * TTL, async || {
        for (tenant, work) in [("first", Panic), ("second", Panic), ("third", Succeed)] {
            days.call(&node, &every_minute(tenant), work).await.unwrap();
        }
    })
    .await;
    let minutes: Vec<_> = days.runs().iter().map(|run| run.tick.unwrap().as_secs() / 60).collect();
    assert_eq!(minutes, [0, 0, 0, 1, 1, 1, 2, 2, 2]);
}

#[tokio::test(start_paused = true)]
async fn an_annotated_function_uses_the_elector_whose_schedule_calls_it() {
    #[elect_runtime::single_node(key = "job", once_per = "1h")]
    async fn job() {}

    let days = Days::starting(at(0, 0, 0));
    let node = days.node("own");
    timeout(SECOND, node.schedule(job)).await.unwrap_err();
    assert_eq!(node.status("job").await.unwrap().runs()[0].node(), node.node());
}
