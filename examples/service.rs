//! A web service with a background job. On SIGTERM or Ctrl-C the job stops between two batches and
//! releases its lease, so that another node need not wait for it to run out.
//!
//!     cargo run --example service --features axum

mod setup;

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use elect_runtime::{Elector, single_node};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{interval, sleep};

#[single_node(key = "example:reindex")]
async fn reindex() {
    let run = elect_runtime::current().expect("inside a job");
    for batch in 1..=100 {
        println!("reindexed batch {batch}");
        tokio::select! {
            () = sleep(Duration::from_secs(1)) => {}
            () = run.stopping() => return println!("stopped after batch {batch}"),
        }
    }
}

async fn holder(State(elector): State<Elector>) -> Result<String, StatusCode> {
    let status = elector.status("example:reindex").await;
    Ok(match status.or(Err(StatusCode::BAD_GATEWAY))?.holder() {
        Some(node) => format!("{node} holds the job\n"),
        None => "nobody holds the job\n".to_owned(),
    })
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let elector = setup::node().build()?;
    elector.check().await?;
    elect_runtime::init(elector.clone())?;

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let shutdown = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        // Keep the grace period below the time that your platform allows before SIGKILL.
        elect_runtime::shutdown(Duration::from_secs(20)).await;
    };

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("listening on http://{}", listener.local_addr()?);

    tokio::spawn(async {
        let mut timer = interval(Duration::from_secs(1));
        loop {
            timer.tick().await;
            reindex().await;
        }
    });

    let app = Router::new().route("/", get(holder)).with_state(elector);
    axum::serve(listener, app).with_graceful_shutdown(shutdown).await?;
    println!("shut down");
    Ok(())
}
