//! What viewers cost the store, mostly on a paused clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use axum::body::Body;
use axum::http::Request;
use elect_harness::Server;
use elect_runtime::store::{Page, Snapshot, StoreError, Swap, Swapped};
use elect_runtime::web::StatusPage;
use elect_runtime::{Elector, Job, MemoryStore, Store};
use futures_util::future::join_all;
use futures_util::stream;
use tokio::time::{Instant, sleep, timeout};
use tower::ServiceExt;

use crate::clock::{MINUTE, SECOND};
use crate::support::{TTL, job, node, succeed};

#[derive(Debug, Clone, Default)]
struct Counted {
    store: MemoryStore,
    list_takes: Duration,
    hangs: Arc<AtomicBool>,
    loads: Arc<AtomicU64>,
    lists: Arc<AtomicU64>,
}

impl Counted {
    async fn reach(&self) {
        while self.hangs.load(SeqCst) {
            sleep(SECOND / 10).await;
        }
    }
}

impl Store for Counted {
    async fn load(&self, name: &str, history: bool) -> Result<Snapshot, StoreError> {
        self.loads.fetch_add(1, SeqCst);
        self.reach().await;
        self.store.load(name, history).await
    }

    async fn swap(&self, swap: &Swap<'_>) -> Result<Swapped, StoreError> {
        self.store.swap(swap).await
    }

    async fn list(&self, prefix: &str, cursor: Option<&str>) -> Result<Page, StoreError> {
        self.lists.fetch_add(1, SeqCst);
        sleep(self.list_takes).await;
        self.reach().await;
        self.store.list(prefix, cursor).await
    }
}

async fn start(list_takes: Duration) -> (Counted, Elector, StatusPage) {
    let store = Counted { list_takes, ..Counted::default() };
    let node = Elector::builder().store(store.clone()).build().unwrap();
    succeed(&node, &job("report")).await;
    store.loads.store(0, SeqCst);
    (store, node.clone(), StatusPage::new(node).allow_orders())
}

async fn get(page: &StatusPage, path: impl AsRef<str>) -> String {
    let request = Request::get(path.as_ref()).body(Body::empty()).unwrap();
    page.clone().oneshot(request).await.unwrap().into_body()
}

#[tokio::test(start_paused = true)]
async fn a_crowd_costs_what_one_viewer_does() {
    let (store, _, page) = start(SECOND / 10).await;
    let paths = ["/", "/?filter=r", "/health", "/?job=report"].iter().cycle().take(1000);
    for round in 1..=2 {
        let pages = join_all(paths.clone().map(|path| get(&page, path))).await;
        assert!(
            pages.iter().all(|page| page.contains("All is well") || page.contains("Last runs"))
        );
        assert_eq!([&store.lists, &store.loads].map(|count| count.load(SeqCst)), [round; 2]);
        sleep(SECOND * 3).await;
    }
}

#[tokio::test(start_paused = true)]
async fn viewers_of_many_jobs_are_paced() {
    let (store, _, page) = start(Duration::ZERO).await;
    let began = Instant::now();
    join_all((0..500).map(|number| get(&page, format!("/?job=sync:{number}")))).await;
    // Those who wait share a look, every 3 s, at whether the store still answers.
    assert!(store.loads.load(SeqCst) == 500 + 3 && began.elapsed() >= SECOND * 499 / 50);
}

#[tokio::test]
async fn a_crowd_costs_the_node_that_serves_it_no_lease() {
    let server = Server::start();
    let node = node(&server.url(), "a");
    let page = StatusPage::new(node.clone());
    // At 50 a second, these outlast the lease.
    let paths = (0..250).flat_map(|number| [format!("/?job=sync:{number}"), "/health".into()]);
    let crowd = join_all(paths.map(|path| get(&page, path)));
    let outcome = node.run(&Job::new("import").ttl(TTL), crowd).await;
    assert_eq!(outcome.unwrap().ran().unwrap().len(), 500);
}

#[tokio::test(start_paused = true)]
async fn viewers_who_give_up_do_not_restart_a_list() {
    let (store, _, page) = start(SECOND * 2).await;
    for _ in 0..10 {
        timeout(SECOND / 10, get(&page, "/")).await.unwrap_err();
    }
    assert!(get(&page, "/").await.contains("All is well"));
    assert_eq!(store.lists.load(SeqCst), 1);
}

#[tokio::test(start_paused = true)]
async fn a_slow_list_is_shown_with_its_age_while_the_next_is_read() {
    let (store, node, page) = start(SECOND * 2).await;
    assert!(get(&page, "/").await.contains("1 job, read 2s ago"));
    succeed(&node, &job("new")).await;
    sleep(SECOND * 15).await;
    assert!(get(&page, "/health").await.contains("1 job"));

    sleep(SECOND * 6).await;
    assert!(get(&page, "/").await.contains("1 job, read 23s ago"));
    sleep(SECOND * 2).await;
    assert!(get(&page, "/health").await.contains("2 jobs"));
    assert_eq!(store.lists.load(SeqCst), 2);

    sleep(MINUTE * 6).await;
    let lists = store.lists.load(SeqCst);
    sleep(MINUTE * 60).await;
    assert_eq!(store.lists.load(SeqCst), lists, "nobody looks");
    assert!(get(&page, "/").await.contains("2 jobs, read 2s ago"));
}

#[tokio::test(start_paused = true)]
async fn a_scrape_does_not_wait_for_a_slow_list() {
    let (_, _, page) = start(SECOND * 5 / 2).await;
    get(&page, "/metrics").await;
    for _ in 0..30 {
        sleep(MINUTE).await;
        let scrape = timeout(SECOND / 10, get(&page, "/metrics")).await.unwrap();
        assert!(scrape.contains("\nelect_fleet_up 1\n"), "{scrape}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_dies_after_a_slow_list_is_noticed_within_ten_seconds() {
    let (store, _, page) = start(SECOND * 5 / 2).await;
    assert!(get(&page, "/health").await.contains("All is well"));
    store.hangs.store(true, SeqCst);
    let died = Instant::now();
    while get(&page, "/health").await.contains("All is well") {
        sleep(SECOND).await;
    }
    assert!(died.elapsed() < SECOND * 10, "{:?}", died.elapsed());
    assert!(get(&page, "/").await.contains("The store cannot be read"));
    assert!(get(&page, "/metrics").await.ends_with("\nelect_fleet_up 0\n"));
}

#[tokio::test(start_paused = true)]
async fn all_who_wait_for_a_store_that_hangs_get_its_error() {
    let (store, _, page) = start(Duration::ZERO).await;
    store.hangs.store(true, SeqCst);
    for shown in join_all((0..5).map(|number| get(&page, format!("/?job=sync:{number}")))).await {
        assert!(shown.contains("<h1>The store cannot be read") && shown.contains("<script"));
    }
    store.hangs.store(false, SeqCst);
    assert!(get(&page, "/?job=report").await.contains("Last runs"));
}

#[tokio::test(start_paused = true)]
async fn an_order_shows_at_once_even_in_a_slow_list() {
    let (_, _, page) = start(SECOND * 2).await;
    let is_shown = async || {
        let (list, job) = (get(&page, "/").await, get(&page, "/?job=report").await);
        [list.contains("?health=paused"), job.contains("Resume")]
    };
    assert_eq!(is_shown().await, [false; 2]);
    let order = Request::post("/?job=report").body(Body::from("order=pause")).unwrap();
    assert_eq!(page.clone().oneshot(order).await.unwrap().status(), 303);
    assert_eq!(is_shown().await, [true; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_never_ends_is_given_up() {
    let (_, _, page) = start(Duration::ZERO).await;
    let began = Instant::now();
    let endless = Body::from_stream(stream::pending::<std::io::Result<String>>());
    let response = page.oneshot(Request::post("/?job=report").body(endless).unwrap()).await;
    assert_eq!((response.unwrap().status().as_u16(), began.elapsed()), (503, SECOND * 20));
}
