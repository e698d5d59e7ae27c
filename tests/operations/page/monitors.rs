//! `/metrics`, and the manual's settings for Prometheus, as `promtool` judges them.

use std::fs::File;
use std::process::Command;
use std::time::SystemTime;

use elect_harness::Server;
use elect_runtime::Job;

use super::{Site, file_with};
use crate::staging::{self, succeeds};
use crate::support::{HOUR, fail, node};

#[track_caller]
fn promtool_accepts(kind: &str, text: &str) {
    let (file, mut promtool) = (file_with(text), Command::new("promtool"));
    promtool.args(["check", kind]).args((kind != "metrics").then(|| file.path()));
    let output =
        promtool.stdin(File::open(&file).unwrap()).output().expect("tests/run installs it");
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
async fn the_metrics_sum_up_each_template_and_have_what_the_manuals_rules_use() {
    let mut server = Server::start();
    let began = SystemTime::now() - HOUR * 3;
    for tenant in ["acme", "globex"] {
        let sync = Job::from_template("sync:{tenant}", &[&tenant]).once_per(HOUR);
        staging::at(began, &server.url()).play(&sync, began, succeeds).await;
    }
    fail(&node(&server.url(), "a"), &Job::new(r#"a"b\c"#)).await;

    let site = Site::serve(&server.url(), &[]);
    let scrape = site.get("/metrics").body;
    promtool_accepts("metrics", &scrape);
    let value = |series: &str| -> u64 {
        let value =
            scrape.lines().find_map(|it| it.strip_prefix("elect_fleet_")?.strip_prefix(series));
        value.expect(series).trim().parse().unwrap()
    };
    let jobs = ["late", "failing", "ok"].map(|it| value(&format!("jobs{{health=\"{it}\"}}")));
    assert_eq!((value("up"), jobs), (1, [2, 1, 0]));
    assert_eq!(value(r#"faults{template="a\"b\\c"}"#), 1);
    assert_eq!(value(r#"faults{template="sync:{tenant}"}"#), 2);
    assert!(value(r#"lateness_seconds{template="sync:{tenant}"}"#).abs_diff(7200) < 300);
    let success = value(r#"last_success_timestamp_seconds{template="sync:{tenant}"}"#);
    assert!(
        success.abs_diff(began.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs()) < 300
    );

    let manual = include_str!("../../../docs/operations.md");
    let rules = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    promtool_accepts("rules", rules);
    let words = rules.split(|c: char| !c.is_alphanumeric() && c != '_');
    for metric in words.filter(|word| word.starts_with("elect_")) {
        assert!(scrape.contains(&format!("# TYPE {metric} ")), "{metric}");
    }

    server.stop();
    elect_harness::wait_until("it is down", || site.get("/metrics").body.ends_with("_up 0\n"));
}
