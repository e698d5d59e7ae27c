//! The status page, as `elect serve` and the examples serve it.

mod browser;
mod content;
mod load;
mod monitors;
mod proxies;
mod refusals;
mod slips;
mod webdriver;

use std::process::Command;

use elect_harness::{PATIENCE, wait_for};
use ureq::Agent;
use ureq::http::{HeaderMap, Request};

pub use self::refusals::file_with;
use crate::programs::{Running, program};

/// A program that serves the page.
pub struct Site {
    /// As the program printed it.
    pub address: String,
    pub program: Running,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Site {
    pub fn serve(url: &str, flags: &[&str]) -> Self {
        let listen = ["serve", "--listen", "127.0.0.1:0"];
        Self::start(program("elect").env("ELECT_URL", url).args(listen).args(flags))
    }

    pub fn start(command: &mut Command) -> Self {
        let program = Running::start(command);
        let address = wait_for("the page's address is printed", || {
            let printed = program.stdout();
            Some(printed.split_once("The status page is at ")?.1.split_once('\n')?.0.to_owned())
        });
        Self { address, program }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        send(method, &format!("{}{path}", self.address.trim_end_matches('/')), headers, body)
    }
}

fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
    let agent = config.timeout_global(Some(PATIENCE * 2)).build().new_agent();
    let request = Request::builder().method(method).uri(url);
    let request =
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let response = match body {
        "" if method != "POST" => agent.run(request.body(()).unwrap()),
        _ => agent.run(request.body(body).unwrap()),
    };
    let (head, mut body) = response.unwrap().into_parts();
    Reply {
        status: head.status.as_u16(),
        headers: head.headers,
        body: body.read_to_string().unwrap(),
    }
}

impl Reply {
    #[track_caller]
    pub fn assert(&self, status: u16, text: &str) {
        let shown = self.body.rsplit("</style>").next().unwrap();
        assert!(self.status == status && shown.contains(text), "{}: {shown}", self.status);
    }
}
