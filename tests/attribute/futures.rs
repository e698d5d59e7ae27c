//! The future that an annotated function returns: `Send`, its size, and what it drops when.

use std::cell::Cell;
use std::hint::black_box;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use elect_runtime::{Elector, Job, Outcome, SkipReason, single_node};
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use crate::isolate;

#[tokio::test(start_paused = true)]
async fn a_send_body_gives_a_send_future() {
    async fn look_up_ttl() -> Duration {
        yield_now().await;
        Duration::from_secs(1)
    }

    // `Cell` is not `Sync`, so no reference to it may be held across an await.
    #[single_node(key = "futures:send:{id}", ttl = look_up_ttl().await)]
    async fn job(id: u8, count: Cell<u8>) -> Option<Cell<u8>> {
        yield_now().await;
        count.set(count.get() + 1);
        Some(count)
    }

    let _guard = isolate();
    assert_eq!(tokio::spawn(job(0, Cell::new(1))).await.unwrap(), Some(Cell::new(2)));
}

#[tokio::test(start_paused = true)]
async fn a_body_need_not_be_send() {
    #[single_node(key = "futures:local")]
    async fn job(value: Rc<u8>) -> Option<Rc<u8>> {
        yield_now().await;
        Some(value)
    }

    let _guard = isolate();
    assert_eq!(job(Rc::new(1)).await, Some(Rc::new(1)));
}

#[test]
fn the_future_does_not_grow_with_the_body() {
    #[single_node(key = "futures:size")]
    async fn job<const BYTES: usize>() {
        let buffer = [0_u8; BYTES];
        yield_now().await;
        black_box(&buffer);
    }

    let small = size_of_val(&job::<1>());
    assert_eq!(size_of_val(&job::<10_000>()), small);
    assert!(small < 4096, "{small} bytes");
}

/// Records whether the job's lease is still held at the moment it is dropped.
struct Probe {
    name: &'static str,
    key: &'static str,
    rival: Elector,
    dropped_under_lease: Arc<Mutex<Vec<&'static str>>>,
}

impl Drop for Probe {
    fn drop(&mut self) {
        // A store in memory answers at once, so one poll completes the call.
        let job = Job::new(self.key);
        let call = std::pin::pin!(self.rival.run(&job, async {}));
        let answer = call.poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
        if matches!(answer, std::task::Poll::Ready(Ok(Outcome::Skipped(skip))) if skip.reason() == SkipReason::Running)
        {
            self.dropped_under_lease.lock().unwrap().push(self.name);
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum End {
    Return,
    Panic,
    Timeout,
    Drop,
}

#[tokio::test(start_paused = true)]
async fn locals_then_arguments_are_dropped_before_the_release() {
    const KEY: &str = "futures:drop";

    #[single_node(key = "futures:drop", timeout = "5s")]
    async fn job(argument: Probe, end: End) {
        let _local = Probe {
            name: "local",
            key: argument.key,
            rival: argument.rival.clone(),
            dropped_under_lease: argument.dropped_under_lease.clone(),
        };
        match end {
            End::Return => yield_now().await,
            End::Panic => panic!("the job panics on purpose"),
            End::Timeout | End::Drop => std::future::pending().await,
        }
    }

    for end in [End::Return, End::Panic, End::Timeout, End::Drop] {
        let guard = isolate();
        let dropped_under_lease = Arc::new(Mutex::new(Vec::new()));
        let probe = |name| Probe {
            name,
            key: KEY,
            rival: guard.node("rival"),
            dropped_under_lease: dropped_under_lease.clone(),
        };

        let patience = Duration::from_secs(if matches!(end, End::Drop) { 1 } else { 9 });
        let call = tokio::spawn(timeout(patience, job(probe("argument"), end))).await;
        assert_eq!(call.is_err(), matches!(end, End::Panic));
        sleep(Duration::from_millis(10)).await;
        drop(probe("after the release"));
        assert_eq!(*dropped_under_lease.lock().unwrap(), ["local", "argument"], "{end:?}");
    }
}
