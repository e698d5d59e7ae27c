//! `elect serve`: the status page on a port of its own.

mod guard;
mod notify;

use std::future::ready;
use std::io::{self, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use futures_util::FutureExt;
use http::{Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tower::Service;

use self::guard::{Doorkeeper, read_secret};
use self::notify::Webhook;
use super::jobs::Grace;
use super::output::CliResult;
use crate::Elector;
use crate::scheduler::signal::stop_signal;
use crate::web::StatusPage;
use crate::web::reads::Reads;
use crate::web::response::text;

const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD_BYTES: usize = 64 * 1024;
const HEAD_TIME: Duration = Duration::from_secs(10);
/// Longer than the page's own time limit, so this only cuts off a client that stops reading.
const CONNECTION_TIME: Duration = Duration::from_secs(60);

#[derive(Args)]
pub(super) struct ServeFlags {
    /// A port, or an address and a port. Any but loopback needs --password-file or --no-login
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8642")]
    listen: String,
    /// Let viewers pause, trigger, release and forget jobs
    #[arg(long)]
    allow_orders: bool,
    /// Ask for the password in this file, with any user name. There is no TLS: add it in a proxy
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Ask for no password, even on an address that other hosts can reach
    #[arg(long, conflicts_with = "password_file")]
    no_login: bool,
    /// Also answer to this host name, such as a proxy's. May be repeated
    #[arg(long = "host", value_name = "NAME", value_parser = guard::host_name)]
    hosts: Vec<String>,
    /// POST JSON with `text` and `changes` to the URL in this file when a job gains or loses a fault, or
    /// the store goes or comes back
    #[arg(long, value_name = "FILE")]
    notify_file: Option<PathBuf>,
    #[command(flatten)]
    grace: Grace,
}

/// Serves until SIGTERM or Ctrl-C. A store that is down is something to show, and no reason to stop.
pub(super) async fn run(elector: Elector, flags: ServeFlags) -> CliResult {
    let (name, address) = resolve(&flags.listen)?;
    let password = flags.password_file.map(|it| read_secret("--password-file", &it)).transpose()?;
    let url = flags.notify_file.map(|it| read_secret("--notify-file", &it)).transpose()?;
    let webhook = url.as_deref().map(Webhook::new).transpose()?;
    guard::check_exposure(address, password.is_some() || flags.no_login)?;
    let guard = Arc::new(Doorkeeper::new(name, flags.hosts, password));
    let mut page = StatusPage::new(elector).grace(flags.grace.or_default());
    if flags.allow_orders {
        page = page.allow_orders();
    }

    let listener = TcpListener::bind(address).await;
    let listener = listener.map_err(|error| format!("cannot listen on {address}: {error}"))?;
    // The first process of a container ignores SIGTERM unless it listens for it.
    let stop = stop_signal()?;
    _ = writeln!(io::stdout(), "The status page is at http://{}/", listener.local_addr()?);
    if webhook.is_some() {
        _ = writeln!(io::stdout(), "Each fault and its end are posted to the webhook.");
    }
    match webhook {
        Some(webhook) => tokio::spawn(notify::watch(page.reads(), webhook)),
        None => tokio::spawn(keep_reading(page.reads())),
    };
    tokio::spawn(accept(listener, guard, page));
    stop.await;
    Ok(ExitCode::SUCCESS)
}

/// A long list is read ahead while someone asks for it. So not even a first scrape has to wait.
async fn keep_reading(reads: Arc<Reads>) {
    loop {
        _ = reads.list().await;
        sleep(Duration::from_secs(60)).await;
    }
}

async fn accept(listener: TcpListener, guard: Arc<Doorkeeper>, page: StatusPage) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Such as too many open files, which passes.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let answer = answer(stream, Arc::clone(&guard), page.clone());
        tokio::spawn(async move {
            _ = timeout(CONNECTION_TIME, answer).await;
            drop(place);
        });
    }
}

/// Answers one request. A connection that fails is the client's to report.
async fn answer(stream: TcpStream, guard: Arc<Doorkeeper>, page: StatusPage) {
    let Ok(own_address) = stream.local_addr() else { return };
    let service = service_fn(|mut request: Request<Incoming>| {
        // Kubernetes asks by the pod's address, and with no login.
        let alive = (request.uri().path() == "/live").then(|| text(StatusCode::OK, ""));
        guard.vouch(request.headers_mut());
        match alive.or_else(|| guard.refusal(request.headers(), own_address.ip())) {
            Some(response) => ready(Ok(response)).left_future(),
            None => page.clone().call(request).right_future(),
        }
    });
    _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIME)
        .max_buf_size(MAX_HEAD_BYTES)
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), service)
        .await;
}

/// The host as it was written, and its address. `8080` is on loopback, and `:8080` on every interface.
fn resolve(listen: &str) -> Result<(String, SocketAddr), String> {
    let whole = match listen.rsplit_once(':') {
        None => format!("127.0.0.1:{listen}"),
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(_) => listen.to_owned(),
    };
    let refusal = |reason: String| {
        format!("cannot listen on `{listen}` ({reason}): write an address such as 127.0.0.1:8642")
    };
    let addresses = whole.to_socket_addrs().map_err(|error| refusal(error.to_string()))?;
    let address = addresses.min_by_key(SocketAddr::is_ipv6);
    let address = address.ok_or_else(|| refusal("the name has no address".into()))?;
    Ok((guard::host_name(&whole).map_err(refusal)?, address))
}
