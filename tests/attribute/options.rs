//! Each option reaches the job, as seen by what it does.

use std::sync::Arc;
use std::time::Duration;

use elect_runtime::testing::{Force, Guard};
use elect_runtime::{Elector, Error, MemoryStore, single_node};
use tokio::time::{Instant, sleep, timeout};

use crate::isolate;

const SECOND: Duration = Duration::from_secs(1);
const MILLISECOND: Duration = Duration::from_millis(1);

/// Asserts that the term which was just won lasts `ttl`.
async fn assert_term(guard: &Guard, key: &'static str, ttl: Duration) {
    let rival = guard.node("rival");
    sleep(ttl.saturating_sub(MILLISECOND)).await;
    assert!(!rival.elect(key, SECOND).await.unwrap().won(), "{key} ended early");
    sleep(2 * MILLISECOND).await;
    assert!(rival.elect(key, SECOND).await.unwrap().won(), "{key} ended late");
}

#[tokio::test(start_paused = true)]
async fn ttl_in_every_form() {
    macro_rules! check {
        ($guard:ident, $key:literal, $millis:literal $(, $($option:tt)*)?) => {{
            #[single_node(key = $key, $($($option)*)?)]
            async fn job() {}

            job().await;
            assert_term(&$guard, $key, $millis * MILLISECOND).await;
        }};
    }

    let guard = isolate();
    check!(guard, "ttl:default", 10_000);
    check!(guard, "ttl:seconds", 3000, ttl = 3);
    check!(guard, "ttl:typed", 1_000_000, ttl = 1_000_u64,);
    check!(guard, "ttl:fraction", 100, ttl = 0.1);
    check!(guard, "ttl:string", 500, ttl = "500ms");
    check!(guard, "ttl:parts", 5_400_000, ttl = "1h30m");
    check!(guard, "ttl:words", 90_000, r#ttl = r"1.5 minutes");
    check!(guard, "ttl:constant", 1000, ttl = SECOND);
    check!(guard, "ttl:expression", 7000, ttl = 7 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_duration_may_use_a_parameter_that_the_body_takes() {
    #[single_node(key = "ttl:parameter", ttl = settings[0])]
    async fn job(settings: Vec<Duration>) -> Result<(), Error> {
        drop(settings);
        Ok(())
    }

    let guard = isolate();
    job(vec![2 * SECOND]).await.unwrap();
    assert_term(&guard, "ttl:parameter", 2 * SECOND).await;
    assert!(matches!(job(vec![MILLISECOND]).await, Err(Error::InvalidJob { .. })));
}

#[tokio::test(start_paused = true)]
async fn once_per() {
    #[single_node(key = "options:once-per", once_per = "1h")]
    async fn job() -> Option<()> {
        Some(())
    }

    let _guard = isolate();
    assert!(job().await.is_some());
    sleep(1800 * SECOND).await;
    assert!(job().await.is_none());
    sleep(1800 * SECOND).await;
    assert!(job().await.is_some());
}

#[tokio::test(start_paused = true)]
async fn timeout_cancels_the_body() {
    #[single_node(key = "options:timeout", timeout = "5m")]
    async fn job() -> Result<(), Error> {
        std::future::pending().await
    }

    let _guard = isolate();
    let start = Instant::now();
    assert!(matches!(job().await, Err(Error::TimedOut { .. })));
    assert_eq!(start.elapsed().as_secs(), 300);
}

#[tokio::test(start_paused = true)]
async fn retry_for_is_measured_against_ttl() {
    #[single_node(key = "options:retry-for", retry_for = "2m", ttl = ttl)]
    async fn job(ttl: Duration) -> Result<(), Error> {
        Ok(())
    }

    let _guard = isolate();
    job(120 * SECOND).await.unwrap();
    let error = job(119 * SECOND).await.unwrap_err();
    assert!(error.to_string().contains("`retry_for` is 120s"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn on_lease_lost() {
    #[single_node(key = "options:finish", on_lease_lost = "finish")]
    async fn finish(finished: &mut bool) {
        sleep(SECOND).await;
        *finished = true;
    }

    #[single_node(key = "options:cancel", on_lease_lost = "cancel")]
    async fn cancel(finished: &mut bool) {
        sleep(SECOND).await;
        *finished = true;
    }

    let guard = isolate();
    guard.force(Force::LeaseLost);
    let mut finished = [false; 2];
    finish(&mut finished[0]).await;
    cancel(&mut finished[1]).await;
    assert_eq!(finished, [true, false]);
}

#[tokio::test(start_paused = true)]
async fn sticky_keeps_the_job_on_the_slower_node() {
    macro_rules! second_tick {
        ($key:literal, $($option:tt)*) => {{
            #[single_node(key = $key, elector = node, $($option)*)]
            async fn job(node: &Elector, delay: Duration) -> Option<Duration> {
                Some(delay)
            }

            let guard = isolate();
            let tick = async |node, delay| {
                sleep(delay).await;
                job(node, delay).await
            };
            let (slow, fast) = (guard.node("slow"), guard.node("fast"));
            tick(&slow, SECOND).await;
            sleep(60 * SECOND).await;
            tokio::join!(tick(&slow, SECOND), tick(&fast, Duration::ZERO))
        }};
    }

    assert_eq!(second_tick!("sticky:bare", sticky), (Some(SECOND), None));
    assert_eq!(second_tick!("sticky:true", sticky = true), (Some(SECOND), None));
    assert_eq!(second_tick!("sticky:false", sticky = false), (None, Some(Duration::ZERO)));
}

#[tokio::test(start_paused = true)]
async fn vote_waits_for_its_window() {
    #[single_node(key = "options:vote", vote = "3s")]
    async fn job() -> Option<Instant> {
        Some(Instant::now())
    }

    let _guard = isolate();
    let start = Instant::now();
    assert_eq!((job().await.unwrap() - start).as_secs(), 3);
}

#[tokio::test(start_paused = true)]
async fn takeover_finishes_an_abandoned_run() {
    #[single_node(key = "options:takeover", takeover, elector = node)]
    async fn job(node: Elector) -> Option<()> {
        sleep(5 * SECOND).await;
        Some(())
    }

    let guard = isolate();
    let abandoned = timeout(2 * SECOND, job(guard.node("a")));
    let standby = async {
        sleep(SECOND).await;
        job(guard.node("b")).await
    };
    assert!(matches!(tokio::join!(abandoned, standby), (Err(_), Some(()))));
}

struct Service {
    elector: Elector,
    shared: Arc<Elector>,
    runs: u8,
}

impl Service {
    #[single_node(key = "elector:reference", elector = &self.elector)]
    async fn reference(&mut self) {
        self.runs += 1;
    }

    #[single_node(key = "elector:field", elector = self.elector)]
    async fn field(&mut self) {
        self.runs += 1;
    }

    #[single_node(key = "elector:temporary", elector = self.shared.clone())]
    async fn temporary(&mut self) {
        self.runs += 1;
    }

    #[single_node(key = "elector:moved", elector = self.shared)]
    async fn moved(self) -> Option<Self> {
        Some(self)
    }
}

#[tokio::test(start_paused = true)]
async fn elector_replaces_the_process_wide_one() {
    let guard = isolate();
    guard.force(Force::Loss);
    let elector = Elector::builder().store(MemoryStore::new()).build().unwrap();
    let mut service = Service { shared: Arc::new(elector.clone()), elector, runs: 0 };
    service.reference().await;
    service.field().await;
    service.temporary().await;
    assert_eq!(service.moved().await.unwrap().runs, 3);
}
