//! Deletes expired rows now and then. They already count as missing, so this only saves space.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::link::Access;
use super::pool::Pool;
use super::request::Request;
use super::table::SWEEP_SIZE;
use crate::lock;

/// A sweep reads the whole table, as an index on expiry would slow every renewal.
const INTERVAL: Duration = Duration::from_secs(300);
const PATIENCE: Duration = Duration::from_secs(10);

/// When the last sweep began, and how many rows this process has added since.
#[derive(Default)]
pub(super) struct Sweeps(Mutex<Option<(Instant, usize)>>);

impl Sweeps {
    /// Counts a write, and says whether a sweep is to follow it.
    pub fn is_due(&self, adds_row: bool, now: Instant) -> bool {
        let mut last = lock(&self.0);
        if let Some((began, added)) = &mut *last {
            *added += usize::from(adds_row);
            if now < *began + INTERVAL && *added < SWEEP_SIZE {
                return false;
            }
        }
        *last = Some((now, 0));
        true
    }
}

pub(super) async fn sweep(pool: Pool, sql: String) {
    loop {
        let request = Request::Table(Access::Write, sql.clone());
        match timeout(PATIENCE, pool.send(request)).await {
            Ok(Ok(reply)) if reply.answer.rows.len() == SWEEP_SIZE => {}
            Ok(Err(error)) if error.cause.is_lasting() => {
                return crate::telemetry::warning(format_args!(
                    "cannot delete expired rows: {error}"
                ));
            }
            // Elections report an outage, and the next sweep makes up for this one.
            _ => return,
        }
    }
}
