//! Each runtime has its own pool, unless the server has no connection to spare.
//!
//! A run that starts on the role's last connection could never be renewed. So once a pool is
//! refused its first connection, all runtimes use the pool of the thread that renews leases.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::exchange::{Reply, Sightings};
use super::failure::is_over_limit;
use super::link::Access;
use super::pool::Pool;
use super::request::SqlRequest;
use super::settings::PostgresSettings;
use super::table::SWEEP_SIZE;
use crate::error::{Cause, StoreError};
use crate::store::per_runtime::PerRuntime;
use crate::{lock, telemetry};

/// After this long, a runtime tries again for a connection of its own.
const SHARE_FOR: Duration = Duration::from_secs(60);
/// The server counts a connection until its process has ended.
const TIME_TO_HANG_UP: Duration = Duration::from_millis(50);
/// A sweep reads the whole table, as an index on expiry would slow every renewal.
const SWEEP_INTERVAL: Duration = Duration::from_secs(300);
const SWEEP_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Pools {
    pub settings: Arc<PostgresSettings>,
    pub sightings: Arc<Sightings>,
    own: PerRuntime<Pool>,
    for_renewals: OnceLock<Arc<Pool>>,
    shared_until: Mutex<Option<std::time::Instant>>,
    /// When the last sweep began, and how many rows this process has added since.
    last_sweep: Mutex<Option<(Instant, usize)>>,
}

impl Pools {
    pub fn new(settings: PostgresSettings) -> Arc<Self> {
        Arc::new(Self {
            settings: Arc::new(settings),
            sightings: Arc::default(),
            own: PerRuntime::new(),
            for_renewals: OnceLock::new(),
            shared_until: Mutex::default(),
            last_sweep: Mutex::default(),
        })
    }

    pub fn renew_from_this_runtime(&self) {
        if let Ok(pool) = self.own() {
            _ = self.for_renewals.set(pool);
        }
    }

    pub async fn connect(&self) -> Result<(), StoreError> {
        match self.current()?.connect().await {
            Err(error) if self.make_room(&error) => {
                sleep(TIME_TO_HANG_UP).await;
                self.current()?.connect().await
            }
            connected => connected,
        }
    }

    pub async fn send(&self, request: SqlRequest) -> Result<Arc<Reply>, StoreError> {
        let pool = self.current()?;
        let reply = pool.send(request).await.inspect_err(|error| _ = self.make_room(error))?;
        if self.shared().is_some_and(|shared| !Arc::ptr_eq(&shared, &pool)) {
            // Renewals were refused a connection while this request had the last one. Hand that
            // connection over before the caller starts a run.
            pool.close_idle();
            self.connect().await.map_err(|error| StoreError::new(Cause::NoAnswer, error))?;
        }
        Ok(reply)
    }

    /// Counts a write, and now and then starts a [`sweep`].
    pub fn sweep_if_due(&self, adds_row: bool) -> Result<(), StoreError> {
        let (mut last, now) = (lock(&self.last_sweep), Instant::now());
        if let Some((began, added)) = &mut *last {
            *added += usize::from(adds_row);
            if now < *began + SWEEP_INTERVAL && *added < SWEEP_SIZE {
                return Ok(());
            }
        }
        *last = Some((now, 0));
        drop(last);
        tokio::spawn(sweep(self.current()?, self.settings.table.sweep()));
        Ok(())
    }

    pub fn current(&self) -> Result<Arc<Pool>, StoreError> {
        self.shared().map_or_else(|| self.own(), Ok)
    }

    /// The pool for renewals, while all runtimes use it.
    fn shared(&self) -> Option<Arc<Pool>> {
        lock(&self.shared_until).filter(|until| std::time::Instant::now() < *until)?;
        self.for_renewals.get().cloned()
    }

    fn own(&self) -> Result<Arc<Pool>, StoreError> {
        self.own.get(|| Pool::new(self.settings.clone(), self.sightings.clone()))
    }

    /// If the error is a limit on connections, closes the idle ones of every pool but that for
    /// renewals, and gives true.
    fn make_room(&self, error: &StoreError) -> bool {
        let Some(for_renewals) = self.for_renewals.get().filter(|_| is_over_limit(error)) else {
            return false;
        };
        *lock(&self.shared_until) = Some(std::time::Instant::now() + SHARE_FOR);
        for pool in self.own.all().iter().filter(|pool| !Arc::ptr_eq(pool, for_renewals)) {
            pool.close_idle();
        }
        true
    }
}

/// Deletes expired rows. They already count as missing, so this only saves space.
pub(super) async fn sweep(pool: Arc<Pool>, sql: String) {
    loop {
        let request = SqlRequest::Table(Access::Write, sql.clone());
        match timeout(SWEEP_PATIENCE, pool.send(request)).await {
            Ok(Ok(reply)) if reply.answer.rows.len() == SWEEP_SIZE => {}
            Ok(Err(error)) if error.cause.is_lasting() => {
                return telemetry::warning(format_args!("cannot delete expired rows: {error}"));
            }
            // Elections report an outage, and the next sweep makes up for this one.
            _ => return,
        }
    }
}
