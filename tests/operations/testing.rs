//! The `testing` module, as a user's tests use it.

use std::sync::Barrier;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use elect_runtime::testing::{self, Force};
use elect_runtime::{Ending, Error, Job, Outcome, SkipReason, single_node};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::support::{HOUR, hang};

#[single_node(key = "invoices", once_per = "1h")]
async fn invoice(bodies: &AtomicU32) -> Result<Outcome<()>, Error> {
    bodies.fetch_add(1, SeqCst);
    sleep(Duration::from_millis(1)).await;
    Ok(Outcome::Ran(()))
}

#[test]
fn two_parallel_tests_with_one_key_both_run_their_body() {
    #[single_node(key = "shared")]
    async fn meet(barrier: &Barrier) -> Option<()> {
        barrier.wait();
        Some(())
    }

    // The runtime is the one that `#[tokio::test]` makes.
    #[tokio::main(flavor = "current_thread")]
    async fn one_test(barrier: &Barrier) -> bool {
        let _elect = testing::isolate();
        barrier.wait();
        let ran = meet(barrier).await.is_some();
        if !ran {
            barrier.wait();
        }
        ran
    }

    let barrier = Barrier::new(2);
    let ran = thread::scope(|scope| {
        let tests = [(); 2].map(|()| scope.spawn(|| one_test(&barrier)));
        tests.map(|test| test.join().unwrap())
    });
    assert_eq!(ran, [true, true]);
}

/// Makes a test of `$body` for each kind of runtime.
macro_rules! on_every_runtime {
    ($name:ident, $body:expr) => {
        mod $name {
            use super::*;

            #[tokio::test]
            async fn on_the_real_clock() {
                $body;
            }

            #[tokio::test(start_paused = true)]
            async fn on_a_paused_clock() {
                $body;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn in_a_spawned_task_of_a_multi_thread_test() {
                tokio::spawn(async { $body }).await.unwrap();
            }
        }
    };
}

on_every_runtime!(a_forced_win_runs_a_job_that_is_not_due, {
    let (elect, bodies) = (testing::isolate(), AtomicU32::new(0));
    assert_eq!(invoice(&bodies).await.unwrap().ran(), Some(()));
    assert_eq!(invoice(&bodies).await.unwrap().ran(), None);
    elect.force(Force::Win);
    assert_eq!(invoice(&bodies).await.unwrap().ran(), Some(()));
    elect.reset();
    assert_eq!(invoice(&bodies).await.unwrap().ran(), None);
    assert_eq!(bodies.into_inner(), 2);
});

on_every_runtime!(a_forced_loss_skips_the_body, {
    let (elect, bodies) = (testing::isolate(), AtomicU32::new(0));
    elect.force(Force::Loss);
    let Outcome::Skipped(skip) = invoice(&bodies).await.unwrap() else {
        panic!("the job ran");
    };
    assert_eq!(skip.holder().unwrap().name(), "rival");
    elect.reset();
    assert_eq!(invoice(&bodies).await.unwrap().ran(), Some(()));
    assert_eq!(bodies.into_inner(), 1);
});

on_every_runtime!(a_forced_outage_is_an_error_and_skips_the_body, {
    let (elect, bodies) = (testing::isolate(), AtomicU32::new(0));
    elect.force(Force::Outage);
    assert!(matches!(invoice(&bodies).await, Err(Error::Store { .. })));
    assert!(elect.elector().check().await.is_err());
    elect.reset();
    assert_eq!(invoice(&bodies).await.unwrap().ran(), Some(()));
    assert_eq!(bodies.into_inner(), 1);
});

on_every_runtime!(a_forced_lease_loss_cancels_present_and_later_runs, {
    let (elect, bodies) = (testing::isolate(), AtomicU32::new(0));
    let running = hang(&elect.elector(), &Job::new("long").ttl(HOUR)).await;
    elect.force(Force::LeaseLost);
    let (present, later) = (running.await.unwrap(), invoice(&bodies).await);
    assert!(matches!(present, Err(Error::LeaseLost { .. })));
    assert!(matches!(later, Err(Error::LeaseLost { .. })));
    assert_eq!(bodies.into_inner(), 1);
    let status = elect.elector().status("long").await.unwrap();
    assert_eq!(status.runs()[0].ending(), Some(Ending::LeaseLost));
});

#[tokio::test(start_paused = true)]
async fn an_outage_costs_a_run_its_lease_as_that_runs_out() {
    let elect = testing::isolate();
    let running = hang(&elect.elector(), &Job::new("long").ttl(HOUR)).await;
    let start = Instant::now();
    elect.force(Force::Outage);
    let outcome = running.await.unwrap();
    assert!(matches!(outcome, Err(Error::LeaseLost { .. })));
    assert!((HOUR / 2..HOUR).contains(&start.elapsed()));
}

#[tokio::test(start_paused = true)]
async fn other_nodes_share_the_store_and_its_paused_clock() {
    let (elect, bodies) = (testing::isolate(), AtomicU32::new(0));
    let job = Job::new("invoices").once_per(HOUR);
    elect.node("b").run(&job, async {}).await.unwrap();
    let Outcome::Skipped(skip) = invoice(&bodies).await.unwrap() else {
        panic!("the job ran twice in its period");
    };
    assert_eq!(skip.reason(), SkipReason::NotDue);
    sleep(HOUR).await;
    assert_eq!(invoice(&bodies).await.unwrap().ran(), Some(()));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn tasks_on_other_threads_meet_in_the_tests_store() {
    static BODIES: AtomicU32 = AtomicU32::new(0);
    let _elect = testing::isolate();
    let calls: JoinSet<_> = (0..8).map(|_| invoice(&BODIES)).collect();
    assert!(calls.join_all().await.iter().all(Result::is_ok));
    assert_eq!(BODIES.load(SeqCst), 1);
}

#[tokio::test]
async fn a_shutdown_ends_with_its_guard() {
    let bodies = AtomicU32::new(0);
    let _outer = testing::isolate();
    let inner = testing::isolate();
    elect_runtime::shutdown(Duration::ZERO).await;
    assert_eq!(invoice(&bodies).await.unwrap().ran(), None);
    drop(inner);
    assert_eq!(invoice(&bodies).await.unwrap().ran(), Some(()));
}
