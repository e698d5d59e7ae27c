//! What the page and `elect serve` refuse.

use std::io::Write;

use elect_harness::{Server, Setup};
use elect_runtime::JobState;
use tempfile::NamedTempFile;

use super::Site;
use crate::programs::elect;
use crate::support::{hang, job, node, succeed};

/// `me:right` and `me:wrong`.
const RIGHT: (&str, &str) = ("authorization", "Basic bWU6cmlnaHQ=");
const WRONG: (&str, &str) = ("authorization", "Basic bWU6d3Jvbmc=");

pub async fn with_a_job(flags: &[&str]) -> (Server, Site) {
    let server = Server::start();
    succeed(&node(&server.url(), "a"), &job("report")).await;
    let site = Site::serve(&server.url(), flags);
    (server, site)
}

fn pause(site: &Site, headers: &[(&str, &str)]) -> u16 {
    site.send("POST", "/?job=report", headers, "order=pause").status
}

pub async fn is_paused(server: &Server) -> bool {
    node(&server.url(), "a").status("report").await.unwrap().is_paused()
}

pub fn file_with(text: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

#[tokio::test]
async fn orders_are_off_unless_allowed() {
    let (server, site) = with_a_job(&[]).await;
    assert_eq!(pause(&site, &[]), 403);
    assert!(!is_paused(&server).await);
    for path in ["/?job=report", "/?job=report&confirm=forget"] {
        let page = site.get(path);
        page.assert(200, "Read-only");
        assert!(!page.body.contains("<form"));
    }
}

#[tokio::test]
async fn only_a_post_changes_anything() {
    let (server, site) = with_a_job(&["--allow-orders"]).await;
    let before = server.record("elect:report");
    site.get("/?job=report&order=pause").assert(405, "Nothing was changed");
    site.send("PUT", "/?job=report", &[], "order=pause").assert(405, "Nothing was changed");
    site.get("/?job=report&confirm=forget").assert(200, "Forget this job?");
    site.get("/?job=report&confirm=pause").assert(200, "Last runs");
    site.send("POST", "/?job=report", &[], "order=delete").assert(409, "no such order");
    assert_eq!(server.record("elect:report"), before);
    assert_eq!(pause(&site, &[]), 303);
    assert!(is_paused(&server).await);
}

#[tokio::test]
async fn an_order_from_another_site_is_refused() {
    let (server, site) = with_a_job(&["--allow-orders"]).await;
    for header in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://elsewhere.example"),
        ("origin", "null"),
    ] {
        assert_eq!(pause(&site, &[header]), 403, "{header:?}");
    }
    assert!(!is_paused(&server).await);
    assert_eq!(pause(&site, &[("origin", site.address.trim_end_matches('/'))]), 303);
    assert!(is_paused(&server).await);
}

#[tokio::test]
async fn a_wrong_password_sees_and_changes_nothing() {
    let file = file_with("\u{feff}right\r\n");
    let flags = ["--allow-orders", "--password-file", file.path().to_str().unwrap()];
    let (server, site) = with_a_job(&flags).await;
    for login in
        [&[][..], &[WRONG], &[("authorization", "Basic bWU6")], &[("authorization", "right")]]
    {
        assert_eq!(pause(&site, login), 401);
        for path in ["/", "/?job=report", "/health", "/metrics"] {
            let reply = site.send("GET", path, login, "");
            assert!(reply.status == 401 && reply.headers.contains_key("www-authenticate"));
        }
    }
    let probe = site.send("GET", "/live", &[("host", "10.1.2.3:8642")], "");
    assert_eq!((probe.status, probe.body.as_str()), (200, ""));
    assert!(!is_paused(&server).await);
    assert_eq!(pause(&site, &[RIGHT]), 303);
    assert!(is_paused(&server).await);
}

#[tokio::test]
async fn a_foreign_host_is_refused() {
    let (server, site) = with_a_job(&["--allow-orders", "--host", "https://Jobs.example/"]).await;
    let get = |host| site.send("GET", "/", &[("host", host)], "");
    for host in ["elsewhere.example", "localhost.elsewhere.example:80", "192.0.2.1"] {
        get(host).assert(421, "--host");
        assert_eq!(pause(&site, &[("host", host), ("sec-fetch-site", "same-origin")]), 421);
    }
    assert!(!is_paused(&server).await);
    for host in ["localhost:9000", "[::1]:9000", "jobs.example", "JOBS.example.:443"] {
        get(host).assert(200, "All is well");
    }
}

#[test]
fn a_bad_set_up_is_refused_before_it_listens() {
    let serve = |flags: &[&str]| elect("memory://", &[&["serve"], flags].concat());
    let assert_refused = |flags: &[&str], reason: &str| {
        let output = serve(flags);
        assert!(output.code == Some(1) && output.stderr.contains(reason), "{output:?}");
    };
    for address in ["0.0.0.0:0", ":0", "[::]:0"] {
        assert_refused(&["--listen", address], "add --password-file FILE, or --no-login");
    }
    assert_refused(&["--listen", "127.0.0.1"], "write an address such as");
    for (text, reason) in [("\n", "is empty"), ("a\nb\n", "several lines")] {
        assert_refused(&["--password-file", file_with(text).path().to_str().unwrap()], reason);
    }
    let not_a_url = file_with("hooks.example/s3cret");
    assert_refused(&["--notify-file", not_a_url.path().to_str().unwrap()], "has no http://");
    assert_refused(&["--password-file", "/no/such/file"], "cannot read the file");
}

#[tokio::test]
async fn a_request_that_is_too_large_is_refused() {
    let (server, site) = with_a_job(&["--allow-orders"]).await;
    let padded = format!("order=pause&x={}", "x".repeat(4096));
    site.send("POST", "/?job=report", &[], &padded).assert(413, "4 KiB");
    site.get(&format!("/?filter={}", "x".repeat(16 * 1024))).assert(414, "16 KiB");
    assert!(!is_paused(&server).await);
}

#[tokio::test]
async fn a_release_spares_a_later_run_and_a_once_job_needs_force() {
    let (server, site) = with_a_job(&["--allow-orders"]).await;
    let a = node(&server.url(), "a");
    let earlier = succeed(&a, &job("import")).await;
    let _run = hang(&a, &job("import")).await;
    let release = format!("order=release&sure=on&seen={earlier}-0");
    site.send("POST", "/?job=import", &[], &release).assert(409, "Another run has started");
    assert_eq!(a.status("import").await.unwrap().state(), JobState::Running);

    let fence = succeed(&a, &job("migrate").once()).await;
    let forget = format!("order=forget&sure=on&seen={fence}-0");
    site.get("/?job=migrate&confirm=forget").assert(200, r#"name="force" required"#);
    site.send("POST", "/?job=migrate", &[], &forget).assert(409, "would run again");
    assert_eq!(site.send("POST", "/?job=migrate", &[], &(forget + "&force=on")).status, 303);
    assert_eq!(a.status("migrate").await.unwrap().state(), JobState::Unknown);
}

#[test]
fn no_page_has_the_stores_password() {
    let server = Server::start_with(Setup::new().password("right"));
    let site = Site::serve(&format!("redis://:hunter2@{}", server.address()), &["--allow-orders"]);
    let order = site.send("POST", "/?job=a", &[], "order=pause");
    for reply in ["/", "/?job=a", "/health"].map(|path| site.get(path)).into_iter().chain([order]) {
        reply.assert(503, "The store cannot be read");
        assert!(!format!("{reply:?}").contains("hunter2"));
    }
}
