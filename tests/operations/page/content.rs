//! What the pages show.

use std::collections::BTreeSet;

use elect_harness::{Server, wait_until};
use elect_runtime::Run;

use super::Site;
use crate::programs::program;
use crate::staging::{self, Daily, utc};
use crate::support::{HOUR, job, node, succeed};

/// What follows each `before`, up to the next `after`.
fn between<'a>(page: &'a str, before: &str, after: char) -> Vec<&'a str> {
    page.split(before).skip(1).map(|rest| rest.split(after).next().unwrap()).collect()
}

#[test]
fn the_demo_has_a_job_in_every_state_and_a_page_for_each() {
    let site = Site::start(&mut program("examples/demo"));
    let all = [
        "ahead",
        "conflicting",
        "failing",
        "invalid",
        "late",
        "missed",
        "ok",
        "paused",
        "retired",
        "unreadable",
        "waiting",
    ];
    wait_until("every health is on show", || {
        BTreeSet::from_iter(between(&site.get("/").body, "?health=", '"')) == all.into()
    });
    for key in between(&site.get("/").body, "?job=", '"') {
        site.get(&format!("/?job={key}")).assert(200, "All jobs");
    }
    site.get("/health").assert(503, "failing  billing:exchange-rates");
}

#[tokio::test]
async fn users_text_stays_text() {
    let server = Server::start();
    let [key, name, error, checkpoint] =
        ["key", "node", "error", "checkpoint"].map(|it| format!("\"'><x-{it}>\u{202e}"));
    let body = async {
        let run = elect_runtime::current().unwrap();
        run.checkpoint(&checkpoint).unwrap();
        run.set_error(&error);
        anyhow::Result::<()>::Err(anyhow::anyhow!("failed"))
    };
    node(&server.url(), &name).try_run(&job(&key).always(), body).await.unwrap_err();

    let site = Site::serve(&server.url(), &["--allow-orders"]);
    let link = between(&site.get("/").body, "?job=", '"')[0].to_owned();
    let page = site.get(&format!("/?job={link}"));
    for part in ["key", "node", "error", "checkpoint"] {
        page.assert(200, &format!("&quot;'&gt;&lt;x-{part}&gt;"));
    }
    for query in ["", "job=@", "job=@&confirm=forget", "job=@x", "filter=@&health=@"] {
        let page = site.get(&format!("/?{}", query.replace('@', &link)));
        assert!(!page.body.contains("<x-"), "{query}");
        // The filter's field keeps what was typed.
        assert!(query.starts_with("filter") || !page.body.contains('\u{202e}'), "{query}");
        assert!(
            page.headers["content-security-policy"]
                .to_str()
                .unwrap()
                .contains("default-src 'none'")
        );
    }
}

#[tokio::test]
async fn faults_come_first_and_pages_keep_the_filter() {
    let server = Server::start();
    let a = node(&server.url(), "a");
    for number in 0..60 {
        succeed(&a, &job(&format!("sync:{number:02}"))).await;
    }
    succeed(&a, &elect_runtime::Job::from_template("crm:{name}", &[&"Müller & Söhne"])).await;
    Daily::failing("sync:zeta", &server.url()).await;
    let site = Site::serve(&server.url(), &[]);
    let keys = |query: &str| {
        let page = site.get(query);
        between(&page.body, "?job=", '"')
            .iter()
            .map(|link| link.split('&').next().unwrap().replace("%3A", ":"))
            .collect::<Vec<_>>()
    };

    let first = keys("/?filter=SYNC");
    assert_eq!((first.len(), &*first[0], &*first[49]), (50, "sync:zeta", "sync:48"));
    site.get("/?filter=SYNC").assert(200, r#"href="?filter=SYNC&amp;page=2""#);
    site.get("/?filter=SYNC").assert(200, "62 jobs, read ");
    assert!(site.get("/?filter=SYNC&page=2").body.contains("url=?filter=SYNC&amp;page=2"));
    for page in ["2", "999", &usize::MAX.to_string()] {
        assert_eq!(keys(&format!("/?filter=SYNC&page={page}")).len(), 11);
    }
    assert_eq!(keys("/?health=failing"), ["sync:zeta"]);
    assert_eq!(keys("/?filter=m%C3%BCller+%26").len(), 1);
    site.get("/?filter=nothing").assert(200, "No job matches");
}

#[tokio::test]
async fn a_jobs_page_has_its_ticks_in_its_zone_and_marks_runs_by_shape() {
    let server = Server::start();
    let Daily { job, latest } = Daily::new("bill");
    let daily = Daily { job: job.attempts(2), latest };
    let script = |count, _: &Run| match count {
        1 => (5, Some("the bank is slow")),
        4 => (50, None),
        _ => (5, None),
    };
    daily.play(&server.url(), 5, script).await;

    let page = Site::serve(&server.url(), &[]).get("/?job=bill");
    let in_tokyo = utc(daily.latest + HOUR * (24 + 9)).replace('T', " ").replace('Z', "+09:00");
    page.assert(200, &in_tokyo);
    page.assert(200, ":00 (Asia/Tokyo)");
    assert_eq!(between(&page.body, r#"class="mark "#, '"'), ["ending", "retry", "slow"]);
}

#[tokio::test]
async fn empty_and_broken_pages_say_what_is_wrong() {
    let server = Server::start();
    let site = Site::serve(&server.url(), &[]);
    site.get("/").assert(200, "ELECT_NAMESPACE");
    site.get("/?job=typo").assert(404, "There is no such job");
    site.get("/?job=two+words").assert(404, "white space");
    site.get("/healthz").assert(404, "There is no such page");
    site.get("/health?grace=soon").assert(400, "`grace` is not a duration");
    staging::damage(&server.url(), "export").await;
    site.get("/?job=export").assert(200, "unreadable");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_overview_lists_the_nodes() {
    let server = Server::start();
    let a = node(&server.url(), "<web-1>");
    let call =
        async |a: elect_runtime::Elector| a.run(&job("report").once_per(HOUR), async {}).await;
    tokio::spawn(elect_runtime::Scheduler::new(a.clone()).elector(a.clone()).job(call).run());
    crate::support::eventually("the job is known", async || !a.list().await.unwrap().is_empty())
        .await;
    Site::serve(&server.url(), &[]).get("/").assert(200, "<td><bdi>&lt;web-1&gt;</bdi></td>");
}
