//! An operator's night, in a real browser.

use elect_harness::{Postgres, Server};
use elect_runtime::JobState;

use super::Site;
use super::webdriver::{Browser, ENTER};
use crate::clock::call;
use crate::programs::program;
use crate::staging::Daily;
use crate::support::{hang, job, node, succeed};

/// A browser would rewrite it in a path, and run it if it were not escaped.
const KEY: &str = "bill/../?a=1&b#%41+<img/src=x>";
pub const NOTICE: &str = "//p[@id='notice']";
pub const BANNER: &str = "//section[@id='banner']";
pub const FILTER: &str = "//input[@name='filter']";
pub const SURE: &str = "//input[@name='sure']";

pub fn button(label: &str) -> String {
    format!("(//button|//a)[normalize-space()='{label}']")
}

async fn mend_the_fleet(browser: &Browser, address: &str, url: &str) {
    let a = node(url, "a");
    Daily::failing("rates", url).await;
    let bill = Daily::with_two_days_missing(KEY, url).await;
    let _run = hang(&a, &job("stuck")).await;
    let status = async |key| a.status(key).await.unwrap();

    browser.open(address);
    browser.see(BANNER, "2 jobs need attention");
    browser.see("//tbody/tr[1]", "failing");
    browser.click("//tbody/tr[1]//a");
    browser.see("//h1", "rates");
    browser.see("(//samp)[1]", "the bank said <b>no</b>");

    browser.press(&button("Pause"), ENTER);
    browser.see(NOTICE, "Paused rates.");
    assert!(status("rates").await.is_paused());
    browser.click(&button("Resume"));
    browser.see(NOTICE, "Resumed rates.");
    assert!(!status("rates").await.is_paused());
    browser.reload();
    assert!(browser.evaluate("document.getElementById('notice')").is_null());

    browser.click(&button("All jobs"));
    browser.press(FILTER, format!("BILL{ENTER}"));
    browser.see("//tbody[count(tr)=1]", KEY);
    browser.press("//tbody//a", ENTER);
    browser.see("//h1", KEY);
    browser.press("//input[@id='tick']", format!("last night{ENTER}"));
    browser.see(NOTICE, "Nothing was changed.");
    assert_eq!(browser.evaluate("document.getElementById('tick').value"), "last night");
    browser.click("//div[@class='reruns']/button[2]");
    browser.see(NOTICE, "Triggered the tick");
    assert_eq!(call(&a, &bill.job).await, Ok(Some(bill.tick(2))));

    browser.click(&button("All jobs"));
    browser.see("//tbody[count(tr)=1]", KEY);
    browser.see("//a[@aria-current]/b", "1");
    browser.click(&button("elect"));
    browser.click(&button("stuck"));
    browser.see("//h1", "stuck");
    assert!(!browser.has(&button("Forget…")));
    browser.click(&button("Release…"));
    browser.see("//h1", "Release this run?");
    assert_eq!(status("stuck").await.state(), JobState::Running);
    browser.click(SURE);
    browser.click(&button("Release the run"));
    browser.see(NOTICE, "Released stuck");
    assert_eq!(status("stuck").await.state(), JobState::Releasing);

    browser.click(&button("All jobs"));
    browser.click(&button("rates"));
    browser.click(&button("Forget…"));
    browser.click(SURE);
    browser.click(&button("Forget the job"));
    browser.see(NOTICE, "Forgot rates.");
    browser.see(BANNER, "1 job needs attention");
}

#[tokio::test]
async fn elect_serve_takes_orders_and_keeps_itself_up_to_date() {
    let server = Server::start();
    let (browser, site) = (Browser::start(true), Site::serve(&server.url(), &["--allow-orders"]));
    mend_the_fleet(&browser, &site.address, &server.url()).await;

    browser.open(&format!("{}?filter=bill", site.address));
    browser.press(FILTER, "half");
    succeed(&node(&server.url(), "a"), &job("bill:new")).await;
    browser.see("//tbody[count(tr)=2]", "bill:new");
    assert!(browser.evaluate("document.activeElement.value").as_str().unwrap().contains("half"));
    assert!(!browser.log().contains("Content Security Policy"));

    drop(site);
    browser.see("//p[@id='offline']", "This page is out of date.");
}

#[tokio::test]
async fn the_same_night_can_be_mended_from_a_phone() {
    let server = Server::start();
    let site = Site::serve(&server.url(), &["--allow-orders"]);
    mend_the_fleet(&Browser::phone(390), &site.address, &server.url()).await;
}

#[tokio::test]
async fn the_page_works_under_a_prefix_behind_a_login_and_without_scripts() {
    let server = Postgres::start();
    let variables = [("ELECT_URL", &*server.url()), ("ADMIN_PASSWORD", "secret")];
    let site = Site::start(program("examples/admin").envs(variables));
    assert!(site.address.ends_with("/admin/jobs"));
    assert_eq!(["", "/", "/health"].map(|path| site.get(path).status), [401; 3]);

    let (browser, address) = (Browser::start(false), site.address.replace("//", "//me:secret@"));
    mend_the_fleet(&browser, &address, &server.url()).await;
    browser.open(&format!("{address}/"));
    browser.click(&button("stuck"));
    browser.see("//h1", "stuck");
    browser.open(&format!("{address}/no/such/page"));
    browser.click(&button("elect"));
    browser.see(BANNER, "1 job needs attention");
}
