//! The demo's jobs, and the nodes that call them.

use std::convert::Infallible;
use std::future::pending;
use std::time::{Duration, Instant};

use elect_runtime::{Elector, Job, Scheduler};
use tokio::time::sleep;

use super::past::{DAY, HOUR, MINUTE, finish};

pub const OLD_CLEANUP: &str = "*/5 * * * *";
pub const NEW_CLEANUP: &str = "*/10 * * * *";
pub const RATES_ERROR: &str = "cannot fetch the rates: the bank answered 503 Service Unavailable";
/// The last is about to leave.
pub const TENANTS: [&str; 5] = ["acme", "globex", "Müller & Söhne", "umbrella", "initech"];

/// Short, so that the nodes soon hear of an order.
const TTL: Duration = Duration::from_secs(3);

pub fn invoices() -> Job {
    let nightly = Job::new("billing:invoices").cron("30 2 * * *").tz("America/New_York");
    nightly.backfill(DAY * 30).attempts(2).backoff(MINUTE)
}

pub fn rates() -> Job {
    Job::new("billing:exchange-rates").cron("@hourly").attempts(3).backoff(MINUTE)
}

pub fn prices() -> Job {
    Job::new("billing:prices").cron("@hourly").after(rates().key()).backfill(HOUR * 24)
}

pub fn cleanup(schedule: &str) -> Job {
    Job::new("sessions:cleanup").cron(schedule)
}

pub fn newsletter() -> Job {
    Job::new("mail:newsletter").cron("0 9 * * MON").tz("Europe/Berlin")
}

pub fn reindex() -> Job {
    Job::new("search:reindex").once_per(HOUR * 6)
}

pub fn sync(tenant: &str) -> Job {
    Job::from_template("sync:{tenant}", &[&tenant]).cron("*/15 * * * *").attempts(2).backoff(MINUTE)
}

/// One node's work. The two nodes disagree about when the clean-up is due, and one job has no valid hour.
pub async fn work(node: Elector, cleanup_schedule: &str) -> anyhow::Result<()> {
    let mut scheduler = Scheduler::new(node.clone()).elector(node).refresh(Duration::from_secs(1));
    for job in [invoices(), prices(), cleanup(cleanup_schedule), newsletter(), reindex()] {
        scheduler = scheduler.job(move |node| call(node, job.clone(), None));
    }
    let began = Instant::now();
    let tenants = move |_| async move {
        let has_left = began.elapsed() > Duration::from_secs(1);
        Ok::<_, Infallible>(TENANTS.into_iter().take(TENANTS.len() - usize::from(has_left)))
    };
    let scheduler = scheduler
        .job(|node| call(node, rates(), Some(RATES_ERROR)))
        .job(relay)
        .each(
            |_| async { Ok::<_, Infallible>(["0 25 * * MON"]) },
            |node, typed| call(node, Job::new("reports:weekly").cron(typed), None),
        )
        .each(tenants, |node, tenant| call(node, sync(tenant), None));
    Ok(scheduler.run().await?)
}

async fn call(node: Elector, job: Job, error: Option<&str>) {
    let body = async {
        sleep(Duration::from_millis(fastrand::u64(2000..4000))).await;
        finish(error)
    };
    _ = node.try_run(&job.ttl(TTL), body).await;
}

async fn relay(node: Elector) {
    let body = async {
        elect_runtime::current().expect("a run").checkpoint("offset 48211").expect("a short text");
        pending::<()>().await;
    };
    _ = node.run(&Job::new("outbox:relay").always().ttl(TTL), body).await;
}
