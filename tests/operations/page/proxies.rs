//! `elect serve` behind real proxies, as they are set up by default.

use std::fs;
use std::net::TcpStream;
use std::process::{Command, Stdio};

use elect_harness::{Certificates, Port, Process, wait_until};
use tempfile::TempDir;

use super::browser::{NOTICE, button};
use super::refusals::{is_paused, with_a_job};
use super::webdriver::Browser;
use super::{Site, send};
use crate::support::{fail, job, node};

/// `flags` end with the one that takes the file of `config`.
fn start(name: &str, flags: &[&str], config: &str, port: &Port) -> (Process, TempDir) {
    let home = TempDir::new().unwrap();
    fs::write(home.path().join("config"), config).unwrap();
    let mut command = Command::new(name);
    command.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin").current_dir(&home);
    let mut proxy = Process::spawn(command.args(flags).arg("config").stdout(Stdio::null()));
    wait_until("the proxy listens", || {
        assert_eq!(proxy.exit_status(), None, "{name} did not start");
        TcpStream::connect(port.address()).is_ok()
    });
    (proxy, home)
}

fn upstream(site: &Site) -> &str {
    site.address.trim_start_matches("http://").trim_end_matches('/')
}

#[tokio::test]
async fn orders_work_behind_nginx_with_and_without_tls_but_not_from_another_site() {
    let (server, site) = with_a_job(&["--allow-orders", "--host", "jobs.test"]).await;
    let (plain, tls, certificates) = (Port::reserve(), Port::reserve(), Certificates::generate());
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}}
         http {{ access_log off; {}
           server {{ listen {}; listen {} ssl; ssl_certificate {}; ssl_certificate_key {};
             location / {{ proxy_pass http://{}; }} }} }}",
        temporary.map(|kind| format!("{kind}_temp_path temporary;")).concat(),
        plain.address(),
        tls.address(),
        certificates.path("server.crt").display(),
        certificates.path("server.key").display(),
        upstream(&site),
    );
    let _nginx = start("nginx", &["-p", ".", "-e", "stderr", "-c"], &config, &plain);

    let browser = Browser::start(true);
    let visit = |scheme, host, port: &Port, label| {
        browser.open(&format!("{scheme}://{host}:{}/?job=report", port.address().port()));
        browser.click(&button(label));
    };
    visit("http", "elsewhere.test", &plain, "Pause");
    browser.see("//h1", "The order was refused");
    assert!(!is_paused(&server).await);
    visit("http", "jobs.test", &plain, "Pause");
    browser.see(NOTICE, "Paused report.");
    visit("https", "jobs.test", &tls, "Resume");
    browser.see(NOTICE, "Resumed report.");

    let other_port = [("origin", "https://jobs.test:444"), ("sec-fetch-site", "same-site")];
    assert_eq!(site.send("POST", "/?job=report", &other_port, "order=pause").status, 403);
}

#[tokio::test]
async fn haproxy_checks_health_with_no_host() {
    let (server, site) = with_a_job(&[]).await;
    let port = Port::reserve();
    let config = format!(
        "defaults\n mode http\n timeout connect 30s\n timeout client 30s\n timeout server 30s
         listen page\n bind {}\n stats enable\n stats uri /stats\n option httpchk /health
         server elect {} check\n",
        port.address(),
        upstream(&site),
    );
    let _haproxy = start("haproxy", &["-db", "-f"], &config, &port);
    let stats = || send("GET", &format!("http://{}/stats;csv", port.address()), &[], "").body;
    wait_until("the check passes", || stats().contains("L7OK,200"));
    fail(&node(&server.url(), "a"), &job("import")).await;
    wait_until("the check fails", || stats().contains("L7STS,503"));
}
