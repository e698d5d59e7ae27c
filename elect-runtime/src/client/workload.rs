//! Whether a node has the CPU to renew one more run.
//!
//! The queue of renewals shows an overload only a third of `ttl` after the runs began, and by then a
//! burst may have won far too many. So the node also reckons ahead, from what a request costs it.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use crate::lock;
use crate::rules::ttl;

/// The share of one core that renewals may spend in the client. Sockets and timers triple that to two
/// thirds, and a lease has room for each round of renewals to take twice as long.
const MOST_CPU: f64 = 0.22;
/// On a shared machine the estimate swings by a half. So up to this many renewals a second, it refuses no
/// run, and the queue alone decides.
const ORDINARY_LOAD: f64 = 12_000.0;
/// How far one request moves the estimate, so that a few that were interrupted do not spoil it.
const STEP: u32 = 64;

#[derive(Default)]
pub(crate) struct Workload(Mutex<Totals>);

#[derive(Default)]
struct Totals {
    runs: usize,
    renewals_per_second: f64,
    /// About the median time for which a load and a swap keep their thread busy.
    cost: Duration,
}

/// One run's part of the workload, until this is dropped.
pub(crate) struct Burden {
    workload: Arc<Workload>,
    renewals_per_second: f64,
}

impl Workload {
    pub fn add_run(self: &Arc<Self>, ttl: Duration) -> Burden {
        let renewals_per_second = ttl::between_renewals(ttl).as_secs_f64().recip();
        let mut totals = lock(&self.0);
        totals.runs += 1;
        totals.renewals_per_second += renewals_per_second;
        Burden { workload: self.clone(), renewals_per_second }
    }

    pub fn runs(&self) -> usize {
        lock(&self.0).runs
    }

    pub(super) fn is_full(&self) -> bool {
        let Totals { renewals_per_second: load, cost, .. } = *lock(&self.0);
        load > ORDINARY_LOAD && load * cost.as_secs_f64() > MOST_CPU
    }

    /// Also gives the time that was spent on the request, without its waits. A node that is far from
    /// full has no use for that, and gives `None`.
    pub(super) async fn time<F: Future>(
        &self,
        mut request: Pin<&mut F>,
    ) -> (F::Output, Option<Duration>) {
        let is_loaded = lock(&self.0).renewals_per_second > ORDINARY_LOAD / 2.0;
        let mut busy = is_loaded.then_some(Duration::ZERO);
        let polled = poll_fn(|cx| {
            let (began, poll) = (busy.map(|_| Instant::now()), request.as_mut().poll(cx));
            busy = busy.zip(began).map(|(busy, began)| busy + began.elapsed());
            poll
        });
        (polled.await, busy)
    }

    pub(super) fn note_cost(&self, took: Duration) {
        let cost = &mut lock(&self.0).cost;
        let step = *cost / STEP + Duration::from_nanos(1);
        *cost = took.clamp(cost.saturating_sub(step), *cost + step);
    }
}

impl Drop for Burden {
    fn drop(&mut self) {
        let mut totals = lock(&self.workload.0);
        totals.runs -= 1;
        totals.renewals_per_second -= self.renewals_per_second;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_full_at_a_number_of_runs_that_follows_the_usual_cost_of_a_request() {
        for (micros, most) in [(5, 44_000), (10, 22_000), (500, 12_000)] {
            let workload = Arc::new(Workload::default());
            for request in 1..=2000 {
                let was_interrupted = request % 100 == 50;
                let cost = Duration::from_micros(if was_interrupted { 50_000 } else { micros });
                workload.note_cost(cost);
            }
            let add_run =
                || (!workload.is_full()).then(|| workload.add_run(Duration::from_secs(3)));
            let runs: Vec<_> = std::iter::from_fn(add_run).take(100_000).collect();
            assert!(runs.len().abs_diff(most) <= 1, "{} runs at {micros} µs", runs.len());
            drop(runs);
            assert!(!workload.is_full());
        }
    }
}
