//! Each runtime has its own pool, unless the server has no connection to spare.
//!
//! A run that starts on the role's last connection could never be renewed. So once a pool is
//! refused its first connection, all runtimes use the pool of the thread that renews leases.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::exchange::Reply;
use super::failure::is_over_limit;
use super::pool::Pool;
use super::request::Request;
use super::settings::Settings;
use super::setup::Sightings;
use crate::error::{Cause, StoreError};
use crate::lock;
use crate::store::per_runtime::PerRuntime;

/// After this long, a runtime tries again for a connection of its own.
const SHARE_FOR: Duration = Duration::from_secs(60);
/// The server counts a connection until its process has ended.
const TIME_TO_HANG_UP: Duration = Duration::from_millis(50);

pub(super) struct Pools {
    settings: Arc<Settings>,
    pub sightings: Arc<Sightings>,
    own: PerRuntime<Pool>,
    for_renewals: OnceLock<Arc<Pool>>,
    shared_until: Mutex<Option<Instant>>,
}

impl Pools {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            settings,
            sightings: Arc::default(),
            own: PerRuntime::new(),
            for_renewals: OnceLock::new(),
            shared_until: Mutex::default(),
        }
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

    pub async fn send(&self, request: Request) -> Result<Arc<Reply>, StoreError> {
        let pool = self.current()?;
        let reply = pool.send(request).await.inspect_err(|error| _ = self.make_room(error))?;
        if self.shared().is_some_and(|shared| !Arc::ptr_eq(&shared, &pool)) {
            // Renewals were refused while this connection was busy. They get it before a run starts.
            pool.close_idle();
            self.connect().await.map_err(|error| StoreError::new(Cause::NoAnswer, error))?;
        }
        Ok(reply)
    }

    pub fn current(&self) -> Result<Arc<Pool>, StoreError> {
        self.shared().map_or_else(|| self.own(), Ok)
    }

    /// The pool for renewals, while all runtimes use it.
    fn shared(&self) -> Option<Arc<Pool>> {
        lock(&self.shared_until).filter(|until| Instant::now() < *until)?;
        self.for_renewals.get().cloned()
    }

    fn own(&self) -> Result<Arc<Pool>, StoreError> {
        self.own.get(|| Pool::new(self.settings.clone(), self.sightings.clone()))
    }

    /// If the error is a limit on connections, leaves them to renewals, and says so.
    fn make_room(&self, error: &StoreError) -> bool {
        let Some(for_renewals) = self.for_renewals.get().filter(|_| is_over_limit(error)) else {
            return false;
        };
        *lock(&self.shared_until) = Some(Instant::now() + SHARE_FOR);
        for pool in self.own.all().iter().filter(|pool| !Arc::ptr_eq(pool, for_renewals)) {
            pool.close_idle();
        }
        true
    }
}
