//! The page on a phone: no slip costs anything, and nothing that it shows misleads.

use std::time::SystemTime;

use elect_harness::{Server, wait_until};
use elect_runtime::Job;

use super::Site;
use super::browser::{BANNER, NOTICE, SURE, button};
use super::webdriver::{Browser, ENTER};
use crate::clock::call;
use crate::programs::program;
use crate::staging::{self, Daily, utc};
use crate::support::{HOUR, job, node, succeed};

fn start() -> (Server, Site, Browser) {
    let server = Server::start();
    let site = Site::serve(&server.url(), &["--allow-orders"]);
    (server, site, Browser::phone(390))
}

fn in_tokyo(time: SystemTime) -> String {
    utc(time + HOUR * 9).replace('T', " ").replace('Z', "+09:00")
}

#[tokio::test]
async fn nothing_is_deleted_or_repeated_by_one_slip_or_from_a_stale_page() {
    let (server, site, browser) = start();
    let (a, bill) =
        (node(&server.url(), "a"), Daily::with_two_days_missing("bill", &server.url()).await);
    let open = || browser.open(&format!("{}?job=bill", site.address));

    open();
    browser.see(BANNER, &format!("2 ticks were missed, from {}", in_tokyo(bill.tick(3))));
    browser.click(&button("Forget…"));
    browser.click(&button("Forget the job"));
    browser.see("//h1", "Forget this job?");
    for order in ["forget", "trigger", &format!("trigger-tick&tick={}", utc(bill.tick(1)))] {
        site.send("POST", "/?job=bill", &[], &format!("order={order}")).assert(200, "I mean it");
    }
    assert_eq!(a.status("bill").await.unwrap().runs().len(), 5);

    open();
    browser.press("//input[@id='tick']", format!("{}{ENTER}", utc(bill.tick(1))));
    let question = "//div[contains(@class,'question')]";
    browser.see(question, &format!("{}. It has already succeeded", in_tokyo(bill.tick(1))));
    assert!(call(&a, &bill.job).await.is_err());
    browser.click(SURE);
    browser.click(&button("Run the tick"));
    browser.see(NOTICE, "Triggered the tick");
    assert_eq!(call(&a, &bill.job).await, Ok(Some(bill.tick(1))));

    browser.click(&button("Trigger…"));
    browser.see(question, &format!("{}. It has already succeeded", in_tokyo(bill.latest)));
    // Someone else is quicker.
    a.trigger("bill").await.unwrap();
    assert_eq!(call(&a, &bill.job).await, Ok(Some(bill.latest)));
    browser.click(SURE);
    browser.click(&button("Run the job"));
    browser.see(NOTICE, "Another run has started since you were asked");
    assert!(!a.status("bill").await.unwrap().is_triggered());

    browser.see(&button("Rerun all"), "Rerun all");
    browser.click(&button("Dismiss"));
    browser.see(NOTICE, "Dismissed");
    assert!(!browser.has(&button("Rerun all")) && !browser.has(&button("Dismiss")));
}

#[tokio::test]
async fn a_pause_hides_no_failure_a_notice_goes_and_a_selection_hides_no_outage() {
    let (mut server, site, browser) = start();
    Daily::failing("rates", &server.url()).await;
    let a = node(&server.url(), "a");
    browser.open(&format!("{}?job=rates", site.address));
    browser.see(BANNER, "Mend the cause. Rerun with elect trigger rates --missed");
    browser.click(&button("Pause"));
    browser.see(NOTICE, "Paused rates.");
    browser.see(BANNER, "the bank said <b>no</b>");
    browser.see(&button("Dismiss"), "Dismiss");
    site.get("/").assert(200, "No faults, and 1 job paused");
    site.get("/").assert(200, "the bank said");
    a.resume("rates").await.unwrap();
    browser.see(BANNER, "failing");
    assert!(!browser.has(NOTICE));

    a.dismiss("rates").await.unwrap();
    browser.see(BANNER, "All is well");
    browser.evaluate("getSelection().selectAllChildren(document.querySelector('h1'))");
    server.freeze();
    browser.see(BANNER, "The store cannot be read");
    server.thaw();
    browser.see(BANNER, "All is well");
}

#[tokio::test]
async fn a_late_job_still_shows_its_failure_and_users_text_is_as_typed() {
    let (server, site, browser) = start();
    let (key, error) = ("`a`b`", "no column `total` here");
    let past = staging::at(SystemTime::now() - HOUR * 3, &server.url());
    past.play(&job(key).once_per(HOUR), SystemTime::UNIX_EPOCH, |_, _| (1, Some(error))).await;
    succeed(&node(&server.url(), "a"), &Job::from_template("crm:{name}", &[&"Müller & Söhne"]))
        .await;

    browser.open(&site.address);
    browser.click(&button(key));
    browser.see(BANNER, "no node has started it");
    browser.see(BANNER, error);
    browser.see(&button("Dismiss"), "Dismiss");
    browser.click(&button("Pause"));
    browser.see(NOTICE, &format!("Paused {key}."));
    browser.click(&button("All jobs"));
    browser.click(&button("crm:Müller & Söhne"));
    browser.see("//h1", "crm:Müller & Söhne");
    browser.see("//h1/following-sibling::p", "Key crm:Müller%20&%20Söhne");
}

/// Each date, chip or button that is broken in two, or sticks out of its card or the screen.
const MISFITS: &str = "[...document.querySelectorAll('time, .whole, .chip, button')].filter(it => {
    const edge = Math.min(320, it.closest('.card, .banner')?.getBoundingClientRect().right ?? 320);
    return it.getClientRects().length > 1 || it.getBoundingClientRect().right > edge;
}).map(it => it.textContent).join()";

#[test]
fn every_page_of_the_demo_fits_a_small_phone() {
    let (site, browser) = (Site::start(&mut program("examples/demo")), Browser::phone(320));
    wait_until("a tenant is retired", || site.get("/").body.contains("?health=retired"));
    let keys = [
        "billing:invoices",
        "billing:exchange-rates",
        "db:backup",
        "mail:newsletter",
        "reports:weekly",
    ];
    let jobs = keys.into_iter().chain(["sync:initech"]).map(|key| format!("job={key}"));
    for query in std::iter::once("health=retired".to_owned()).chain(jobs) {
        browser.open(&format!("{}?{query}", site.address));
        assert_eq!(browser.evaluate(MISFITS), "", "{query}");
    }
    browser.see(BANNER, "retired");
    assert!(!browser.has("//h3[.='Next ticks']"));
    browser.open(&format!("{}?job=reports:weekly", site.address));
    browser.see(BANNER, "invalid");
    browser.click(&button("Dismiss"));
    browser.see(NOTICE, "Accepted that reports:weekly is invalid");
}
