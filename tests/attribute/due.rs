//! The options that say when a job is due reach the job, as literals and as expressions.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use elect_runtime::testing::{Guard, isolate_at};
use elect_runtime::{Error, current, single_node};
use tokio::time::sleep;

const HOUR: Duration = Duration::from_secs(3600);

/// This many hours into 2 January 1970, in UTC.
fn hour(hours: u32) -> SystemTime {
    SystemTime::UNIX_EPOCH + (24 + hours) * HOUR
}

fn start_at(hours: u32) -> Guard {
    crate::log::collect();
    isolate_at(hour(hours))
}

#[tokio::test(start_paused = true)]
async fn cron_tz_and_catch_up() {
    #[single_node(key = "due:cron", cron = "0 2 * * *", tz = "Europe/Berlin", catch_up = "2h")]
    async fn job() -> Option<SystemTime> {
        current()?.tick()
    }

    let _guard = start_at(0);
    assert_eq!(job().await, None);
    sleep(2 * HOUR).await;
    assert_eq!(job().await, Some(hour(1)));
    sleep(26 * HOUR).await;
    assert_eq!(job().await, None, "three hours late");
}

#[tokio::test(start_paused = true)]
async fn a_schedule_in_a_parameter_is_checked_at_the_call_and_left_to_the_body() {
    #[single_node(key = "due:expressions", cron = schedule, tz = zone, attempts = count)]
    async fn job(schedule: String, zone: Arc<str>, count: u32) -> Result<Option<String>, Error> {
        Ok(Some(schedule))
    }

    let _guard = start_at(1);
    for (schedule, zone, count, cause) in [
        ("0 2 * *", "UTC", 1, "five fields"),
        ("0 0 9 ? * 6L", "UTC", 1, "or `FRI#L` if Sunday is 1"),
        ("0 2 * * *", "Berlin", 1, "not a time zone"),
        ("0 2 * * *", "UTC", 0, "from 1 to 100, not 0"),
    ] {
        let error = job(schedule.into(), zone.into(), count).await.unwrap_err();
        assert!(matches!(error, Error::InvalidJob { .. }), "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
    let ran = job("0 2 * * *".into(), "Europe/Berlin".into(), 1).await;
    assert_eq!(ran.unwrap().unwrap(), "0 2 * * *");
}

#[tokio::test(start_paused = true)]
async fn attempts_and_backoff() {
    #[single_node(key = "due:attempts", cron = "@daily", attempts = 2, backoff = "90m")]
    async fn job() -> anyhow::Result<()> {
        anyhow::bail!("attempt {}", current().unwrap().attempt())
    }

    let _guard = start_at(0);
    let mut failures = Vec::new();
    for hours in 0..12 {
        failures.extend(job().await.err().map(|error| (hours, error.to_string())));
        sleep(HOUR).await;
    }
    assert_eq!(failures, [(0, "attempt 1".into()), (2, "attempt 2".into())]);
}

#[tokio::test(start_paused = true)]
async fn always_leaves_no_term_to_wait_out() {
    #[single_node(key = "due:always", always, elector = node)]
    async fn job(node: elect_runtime::Elector) -> Option<()> {
        Some(())
    }

    let guard = start_at(0);
    assert!(job(guard.node("a")).await.is_some());
    assert!(job(guard.node("b")).await.is_some());
}

#[tokio::test(start_paused = true)]
async fn once_runs_once() {
    #[single_node(key = "due:once", once, always = false)]
    async fn job() -> anyhow::Result<Option<()>> {
        Ok(Some(()))
    }

    let _guard = start_at(0);
    assert!(job().await.unwrap().is_some());
    sleep(1000 * HOUR).await;
    assert!(job().await.unwrap().is_none());
}
