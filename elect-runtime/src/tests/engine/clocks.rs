//! The store's clock steps back, and votes take much of a period.

use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::wire::{HOUR, Log, SECOND, Wire, node, runs};
use crate::record::time::micros;
use crate::{Elector, Health, Job, JobState, MemoryStore, Outcome, SkipReason};

#[tokio::test(start_paused = true)]
async fn after_the_clock_steps_back_an_ended_run_is_not_running_and_there_is_a_warning() {
    let (log, _collecting) = Log::collect();
    let (wire, job) = (Wire::to(&MemoryStore::new()), Job::new("job"));
    let (a, b) = (wire.node("a"), wire.node("b"));
    assert!(runs(&a, &job).await);
    sleep(SECOND * 60).await;
    wire.with(|state| state.behind = micros(HOUR));

    assert_eq!(b.status("job").await.unwrap().state(), JobState::TermOpen);
    for _ in 0..3 {
        let Outcome::Skipped(skip) = b.run(&job, async {}).await.unwrap() else { panic!("ran") };
        assert_eq!(skip.reason(), SkipReason::TermOpen);
    }
    assert_eq!(log.count("from 3540s in the future"), 1);

    let fence = async { crate::current().unwrap().fence() };
    let fence = a.run(&job, fence).await.unwrap().ran().expect("the node in office goes on");
    assert!(fence > a.status("job").await.unwrap().runs()[1].fence());
}

#[tokio::test(start_paused = true)]
async fn a_node_whose_clock_runs_fast_does_not_record_an_ending_in_the_future() {
    let (wire, job) = (Wire::to(&MemoryStore::new()), Job::new("job"));
    let a = wire.node("a");
    let body = async {
        sleep(SECOND * 3).await;
        wire.with(|state| state.behind = micros(SECOND / 10));
    };
    a.run(&job, body).await.unwrap();
    assert_eq!(a.status("job").await.unwrap().runs()[0].duration(), SECOND * 29 / 10);
}

#[tokio::test(start_paused = true)]
async fn a_vote_that_takes_most_of_a_period_misses_no_tick() {
    let (store, start) = (MemoryStore::new(), Instant::now());
    let (a, b) = (node(&store, "a"), node(&store, "b"));
    let job = Job::new("job").vote(SECOND * 4).once_per(SECOND * 6);
    for tick in 0..10 {
        sleep_until(start + SECOND * 6 * tick).await;
        let (on_a, on_b) = tokio::join!(runs(&a, &job), runs(&b, &job));
        assert!(on_a != on_b, "tick {tick}");
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_jump_of_a_year_and_back_each_kind_of_job_warns_and_forget_repairs_it() {
    const YEAR: u64 = 365 * 24 * 3_600_000_000;
    let tenant = Job::from_template("sync:{tenant}", &[&"acme"]);
    for job in
        [Job::new("job").cron("@hourly"), Job::new("job").once_per(HOUR), tenant.once_per(HOUR)]
    {
        let (log, _collecting) = Log::collect();
        let wire = Wire::to(&MemoryStore::new());
        let (a, b, key) = (wire.node("a"), wire.node("b"), job.key());
        let call = async |node: &Elector| timeout(SECOND * 3, runs(node, &job)).await == Ok(true);
        wire.with(|state| state.behind = YEAR);
        call(&a).await;
        // As the clock jumps, the record of a key with a placeholder expires.
        wire.with(|state| state.behind = 0);
        call(&a).await;
        wire.with(|state| state.behind = YEAR);

        sleep(HOUR * 2).await;
        assert!(!call(&a).await && !call(&b).await, "{job:?}");
        assert_eq!(log.count("in the future"), 2, "{job:?}");
        assert_eq!(b.status(key).await.unwrap().health(Health::DEFAULT_GRACE), Health::Ahead);
        b.forget(key).await.unwrap();
        let has_run = call(&a).await;
        sleep(HOUR).await;
        assert!(call(&a).await || has_run, "{job:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_force_overrides_a_lease_from_the_future_and_then_no_run_starts_for_ttl() {
    let (_collecting, wire, job) = (Log::collect(), Wire::to(&MemoryStore::new()), Job::new("job"));
    let (a, b) = (wire.node("a"), wire.node("b"));
    let meanwhile = async {
        sleep(SECOND).await;
        assert!(b.force_forget("job").await.unwrap_err().to_string().contains("it is running"));
        wire.with(|state| state.behind = micros(HOUR));
        assert!(b.forget("job").await.unwrap_err().to_string().contains("from the future"));
        b.force_forget("job").await.unwrap();
        b.run(&job, async { Some(Instant::now()) }).await.unwrap().ran().flatten().unwrap()
    };
    let first = async { (a.run(&job, std::future::pending::<()>()).await, Instant::now()) };
    let ((lost, stopped), started) = tokio::join!(first, meanwhile);
    assert!(lost.is_err() && stopped < started);
}
