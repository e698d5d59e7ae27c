//! A body calls a job with its own key.

use tokio::time::{Instant, timeout};

use super::wire::{HOUR, Log, node, runs};
use crate::{Error, Job, MemoryStore, Outcome};

#[tokio::test(start_paused = true)]
async fn the_inner_call_skips_at_once() {
    let plain = Job::new("job");
    for job in [
        plain.clone(),
        plain.clone().takeover(),
        plain.clone().always(),
        plain.once_per(HOUR).takeover(),
    ] {
        let (store, began) = (MemoryStore::new(), Instant::now());
        let (a, b) = (node(&store, "a"), node(&store, "b"));
        let body = async {
            let (same_node, same_job) = (a.clone(), job.clone());
            let spawned = tokio::spawn(async move { runs(&same_node, &same_job).await });
            let through_another_job = a.run(&Job::new("other"), runs(&b, &job)).await.unwrap();
            vec![runs(&a, &job).await, spawned.await.unwrap(), through_another_job.ran().unwrap()]
        };
        let outcome = timeout(HOUR, a.run(&job, body)).await.expect("no deadlock");
        assert_eq!((outcome, began.elapsed().as_millis()), (Ok(Outcome::Ran(vec![false; 3])), 0));
    }
}

#[tokio::test(start_paused = true)]
async fn under_once_it_is_an_error_since_a_skip_would_mean_success() {
    let _collecting = Log::collect();
    let (a, job) = (node(&MemoryStore::new(), "a"), Job::new("job").once());
    let outcome = timeout(HOUR, a.try_run(&job, a.run(&job, async {}))).await.expect("no deadlock");
    assert!(matches!(outcome, Err(Error::InvalidJob { .. })));
}
