//! The signals that `elect` catches and passes on to the command.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{broadcast, watch};

/// These also end `elect`, once the command has ended.
const STOPPING: [SignalKind; 4] =
    [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup(), SignalKind::quit()];
const OTHERS: [SignalKind; 2] = [SignalKind::user_defined1(), SignalKind::user_defined2()];

#[derive(Clone)]
pub(super) struct Signals {
    arrivals: broadcast::Sender<i32>,
    stopped_by: watch::Sender<Option<i32>>,
    /// Set by the handler itself, as the process may be about to end before any task has run.
    interrupted: Arc<AtomicBool>,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let signals = Self {
            arrivals: broadcast::Sender::new(16),
            stopped_by: watch::Sender::new(None),
            interrupted: Arc::default(),
        };
        let ignored = ignored_at_start().unwrap_or(0);
        for kind in STOPPING.into_iter().chain(OTHERS) {
            let number = kind.as_raw_value();
            if ignored & (1 << (number - 1)) != 0 {
                continue;
            }
            if kind == SignalKind::interrupt() {
                signal_hook::flag::register(number, signals.interrupted.clone())?;
            }
            let (mut stream, signals) = (signal(kind)?, signals.clone());
            tokio::spawn(async move {
                while stream.recv().await.is_some() {
                    if STOPPING.contains(&kind) {
                        signals.stopped_by.send_replace(Some(number));
                    }
                    // With no command running, nobody listens.
                    _ = signals.arrivals.send(number);
                }
            });
        }
        Ok(signals)
    }

    pub fn subscribe(&self) -> broadcast::Receiver<i32> {
        self.arrivals.subscribe()
    }

    pub fn stopped_by(&self) -> Option<i32> {
        let interrupt = self.was_interrupted().then_some(SignalKind::interrupt().as_raw_value());
        interrupt.or(*self.stopped_by.borrow())
    }

    pub fn was_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }

    pub async fn stopping(&self) {
        _ = self.stopped_by.subscribe().wait_for(Option::is_some).await;
    }
}

/// A bit for each signal that is to stay ignored, as under `nohup`. `None` where there is no `/proc`.
fn ignored_at_start() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}
