//! A log sink may block. The thread that renews every lease must not, so it leaves its events to another.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use crate::lock;

/// Beyond this many, events are counted and not kept.
const MOST_WAITING: usize = 10_000;

type Deferred = Box<dyn FnOnce() + Send>;

struct Backlog {
    events: VecDeque<Deferred>,
    lost: u64,
    has_writer: bool,
}

static BACKLOG: Mutex<Backlog> =
    Mutex::new(Backlog { events: VecDeque::new(), lost: 0, has_writer: false });

thread_local! {
    /// What to call with the number of lost events, on a thread that must not block.
    static DEFERS: Cell<Option<fn(u64)>> = const { Cell::new(None) };
}

/// From now on this thread's events are written by a blocking thread of its runtime.
pub(super) fn begin(report_lost: fn(u64)) {
    DEFERS.set(Some(report_lost));
}

/// Writes an event now, or soon if this thread must not block.
pub(crate) fn emit(event: impl FnOnce() + Send + 'static) {
    let Some(report_lost) = DEFERS.get() else { return event() };
    let mut backlog = lock(&BACKLOG);
    if backlog.events.len() >= MOST_WAITING {
        backlog.lost += 1;
        return;
    }
    backlog.events.push_back(Box::new(event));
    if !std::mem::replace(&mut backlog.has_writer, true) {
        tokio::task::spawn_blocking(move || write_backlog(report_lost));
    }
}

fn write_backlog(report_lost: fn(u64)) {
    loop {
        let mut backlog = lock(&BACKLOG);
        let event: Deferred = match backlog.events.pop_front() {
            Some(event) => event,
            None if backlog.lost > 0 => {
                let lost = std::mem::take(&mut backlog.lost);
                Box::new(move || report_lost(lost))
            }
            None => {
                backlog.has_writer = false;
                return;
            }
        };
        drop(backlog);
        // A sink that panics on one event may still take the next.
        _ = catch_unwind(AssertUnwindSafe(event));
    }
}
