//! One process of a fleet. It makes the calls that a test orders, and reports what happens.

mod call;
mod functions;
mod work;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;
use std::{env, io, process, thread};

use elect_harness::fleet::wire::{self, Launch, Order, Report, UrlSource};
use elect_runtime::{Elector, Error};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use call::Call;

#[tokio::main(worker_threads = 2)]
async fn main() -> io::Result<()> {
    let launch: Launch = wire::decode(&env::args().nth(1).expect("a launch argument"));
    set_up(&launch)?;

    let mut terminate = signal(SignalKind::terminate())?;
    let mut shutdown = std::pin::pin!(async {
        terminate.recv().await;
        elect_runtime::shutdown(launch.grace).await;
    });
    let mut orders = read_orders();
    let mut calls = HashMap::new();
    let mut callers = JoinSet::new();
    report(&Report::Ready { node: name(), wall_clock: SystemTime::now() });

    loop {
        let order = tokio::select! {
            order = orders.recv() => order,
            () = &mut shutdown => break,
        };
        match order {
            Some(Order::Call(id, job)) => {
                let call = Arc::new(Call::new(id, job));
                calls.insert(id, Arc::clone(&call));
                callers.spawn(call.make());
            }
            Some(Order::Finish(id)) => calls[&id].finish.notify_one(),
            Some(Order::Drop(id)) => calls[&id].abandon.notify_one(),
            None => process::exit(0),
        }
    }
    callers.join_all().await;
    Ok(())
}

/// Leaves a node with nothing special to the first call, which sets up from the environment.
fn set_up(launch: &Launch) -> Result<(), Error> {
    #[cfg(feature = "tls")]
    prepare_tls(launch);

    let url = launch.url.as_deref();
    let url = url.filter(|_| launch.url_source == UrlSource::Builder);
    if url.is_none() && launch.replica_acks.is_none() && !launch.hold_missing_records {
        return Ok(());
    }
    let mut builder = Elector::builder();
    if let Some(url) = url {
        builder = builder.url(url);
    }
    if let Some(replicas) = launch.replica_acks {
        builder = builder.replica_acks(replicas);
    }
    if launch.hold_missing_records {
        builder = builder.hold_missing_records();
    }
    elect_runtime::init(builder.build()?)
}

#[cfg(feature = "tls")]
fn prepare_tls(launch: &Launch) {
    use rustls::crypto::aws_lc_rs;

    let mut provider = aws_lc_rs::default_provider();
    if launch.url.iter().any(|url| url.starts_with("rediss")) {
        // The first random bytes take much CPU, which on a busy machine outlasts a call's retries.
        provider.secure_random.fill(&mut [0]).expect("entropy");
    }
    if launch.own_tls_provider {
        provider.cipher_suites = vec![aws_lc_rs::cipher_suite::TLS13_CHACHA20_POLY1305_SHA256];
        provider.install_default().expect("the first provider");
    }
}

fn read_orders() -> mpsc::UnboundedReceiver<Order> {
    let (sender, receiver) = mpsc::unbounded_channel();
    thread::spawn(move || {
        let mut lines = io::stdin().lines().map_while(Result::ok);
        lines.try_for_each(|line| sender.send(wire::decode(&line)))
    });
    receiver
}

fn report(report: &Report) {
    wire::send(io::stdout(), report);
}

fn name() -> char {
    let name = env::var("ELECT_NODE_NAME").expect("ELECT_NODE_NAME");
    name.parse().expect("a name of one letter")
}
