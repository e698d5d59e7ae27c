//! Records in Redis: one hash for each job.

mod acks;
#[cfg(feature = "cluster")]
mod cluster;
mod connection;
mod dial;
mod errors;
mod examine;
mod link;
mod list;
mod load;
mod names;
mod router;
mod sentinel;
mod swap;
#[cfg(test)]
mod tests;
#[cfg(feature = "tls")]
mod tls;
pub(crate) mod url;
mod vitals;

use std::collections::HashMap;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex};

use futures_util::future::try_join_all;
use tokio::time::Instant;

use self::acks::Confirm;
use self::connection::KeyRequest;
use self::dial::Dialer;
use self::load::{Depth, Load};
use self::router::Router;
use self::vitals::{Moment, NotePromotion};
use super::contract::{Page, Snapshot, Store, Swap, Swapped};
use super::login::{Callback, Credentials, Password};
use super::per_runtime::PerRuntime;
use super::server::{BoxFuture, Capabilities, Finding, Server, StoreFuture};
use crate::error::{Cause, Error, StoreError};
use crate::record::time::Micros;
use crate::{lock, telemetry};

/// Without these no election works. `examine.rs` has the others.
const RIGHTS: &str = "+eval +evalsha +time +exists +hmget +hset +pexpire +persist";
const MAX_IN_FLIGHT: usize = 256;

/// A Redis or Valkey deployment. Clones share their connections.
///
/// | Deployment | URL |
/// |---|---|
/// | One server | `redis://[[user]:password@]host[:port][/db]` |
/// | Unix socket | `unix:///path[?db=0&user=name&pass=password]` |
/// | TLS (feature `tls`) | `rediss://host[?ca=ca.pem&cert=client.pem&key=client.key&tls_server_name=name]` |
/// | Sentinel | `redis+sentinel://host1,host2/service[/db][?sentinel_user=name&sentinel_pass=password]` |
/// | Cluster (feature `cluster`) | `redis+cluster://host1,host2` |
///
/// Each takes `?password_file=PATH` in place of a password. Files are read for each new connection.
///
/// ```
/// use elect_runtime::{Elector, RedisStore};
///
/// let store = RedisStore::new("redis://localhost:6379")?;
/// let billing = Elector::builder().store(store.clone()).namespace("billing").build()?;
/// let search = Elector::builder().store(store).namespace("search").build()?;
/// # Ok::<(), elect_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct RedisStore {
    dialer: Arc<Dialer>,
    routers: Arc<PerRuntime<Router>>,
    /// For `WAIT`, which blocks its connection.
    waiting_routers: Arc<PerRuntime<Router>>,
    promotions: Arc<Mutex<HashMap<u64, Option<Moment>>>>,
    /// When each root of names is next scanned.
    scans: Arc<Mutex<HashMap<String, Instant>>>,
}

// A panic leaves nothing half changed, but the compiler cannot see that through a callback.
impl UnwindSafe for RedisStore {}
impl RefUnwindSafe for RedisStore {}

impl RedisStore {
    /// Checks the URL. It connects when it is first used.
    ///
    /// # Errors
    ///
    /// [`Error::Config`] if the URL is not valid, needs a cargo feature that is off, or names a
    /// certificate that cannot be read.
    pub fn new(url: &str) -> Result<Self, Error> {
        Self::open(url, false)
    }

    /// Calls `fetch` for each new connection's login, in place of the URL's password. Use it for
    /// tokens that expire. It may be called on any runtime, and has 5 s to answer.
    ///
    /// Sentinels keep the login that the URL gives them.
    ///
    /// ```
    /// use elect_runtime::{Credentials, RedisStore};
    ///
    /// let store = RedisStore::new("redis://localhost")?.credentials(|| async {
    ///     std::env::var("REDIS_TOKEN").map(|token| Credentials::password(token).user("jobs"))
    /// });
    /// # Ok::<(), elect_runtime::Error>(())
    /// ```
    #[must_use]
    pub fn credentials<F, E>(self, fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Credentials, E>> + Send + 'static,
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        self.with_callback(Callback::new(fetch))
    }

    /// `expects_callback` lets the URL name a user and no password.
    pub(crate) fn open(url: &str, expects_callback: bool) -> Result<Self, Error> {
        let settings = url::parse(url, expects_callback).map_err(Error::config)?;
        let store = Self::from_dialer(Dialer::new(settings).map_err(Error::config)?);
        if store.dialer.settings.tls.as_ref().is_some_and(|tls| tls.is_insecure) {
            telemetry::warning(format_args!(
                "the certificate of {} is not verified, as its URL asks: whoever is in between can read the password",
                store.label()
            ));
        }
        Ok(store)
    }

    fn with_callback(&self, callback: Callback) -> Self {
        let mut dialer = Dialer::clone(&self.dialer);
        Arc::make_mut(&mut dialer.settings).login.password = Password::Callback(callback);
        Self::from_dialer(dialer)
    }

    fn from_dialer(dialer: Dialer) -> Self {
        Self {
            dialer: Arc::new(dialer),
            routers: Arc::new(PerRuntime::new()),
            waiting_routers: Arc::new(PerRuntime::new()),
            promotions: Arc::default(),
            scans: Arc::default(),
        }
    }

    fn router(&self) -> Result<Arc<Router>, StoreError> {
        self.routers.get(|| Router::new(&self.dialer))
    }

    async fn send<R: KeyRequest>(&self, request: &R) -> Result<R::Answer, StoreError> {
        self.router()?.send(request).await.map_err(|error| match error.cause {
            Cause::Record => {
                let key = request.key().escape_debug();
                StoreError::new(Cause::Record, format!("{error} (key `{key}`)"))
            }
            _ => self.locate(&error),
        })
    }

    /// When this promotion was first noticed, by any node if the store can say, and else by this one.
    async fn promoted(&self, name: &str, promotion: u64, now: Micros) -> Option<Micros> {
        let known = lock(&self.promotions).get(&promotion).copied();
        if let Some(known) = known {
            return Some(known?.time(now));
        }
        let key = NotePromotion::key_for(names::root(name)?);
        // In case no answer comes, as when the key is on a shard that is down.
        let if_dropped =
            Defer(|| _ = lock(&self.promotions).entry(promotion).or_insert(Some(Moment::ago(0))));
        let first = match self.send(&NotePromotion { key, promotion, now }).await {
            // Each new process would hold its jobs, for as long as this server is the primary.
            Err(error) if error.cause == Cause::Permission => None,
            first => Some(first.unwrap_or(now).min(now)),
        };
        lock(&self.promotions).insert(promotion, first.map(|first| Moment::ago(now - first)));
        drop(if_dropped);
        first
    }

    /// The waits are random, so that the first node's scan spares the others theirs.
    fn scan_now_and_then(&self, name: &str) {
        let Some(root) = names::root(name) else { return };
        let (now, mut scans) = (Instant::now(), lock(&self.scans));
        let due = scans.get(root).copied();
        if due.is_none_or(|due| due <= now) {
            let wait = list::BETWEEN_SCANS.mul_f64(0.5 + fastrand::f64());
            scans.insert(root.to_owned(), now + wait);
            if let Some(router) = due.and_then(|_| self.router().ok()) {
                let root = root.to_owned();
                tokio::spawn(async move { list::scan_in_background(&router, &root).await });
            }
        }
    }

    fn locate(&self, error: &StoreError) -> StoreError {
        errors::at(self.label(), error)
    }
}

/// Calls its function when it is dropped.
struct Defer<F: FnMut()>(F);

impl<F: FnMut()> Drop for Defer<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RedisStore").field(&self.dialer.settings.deployment.to_string()).finish()
    }
}

impl Store for RedisStore {
    fn capabilities(&self) -> Capabilities {
        Capabilities::of_server(self.clone())
    }

    fn with_login(&self, login: Callback) -> Option<Self> {
        Some(self.with_callback(login))
    }

    async fn load(&self, name: &str, history: bool) -> Result<Snapshot, StoreError> {
        let depth = if history { Depth::History } else { Depth::Head };
        let mut found = self.send(&Load { name, depth }).await?;
        if let Some(promotion) = found.server.promotion {
            found.server.promoted = Box::pin(self.promoted(name, promotion, found.now)).await;
        }
        Ok(found)
    }

    async fn swap(&self, swap: &Swap<'_>) -> Result<Swapped, StoreError> {
        self.scan_now_and_then(swap.name);
        self.send(swap).await
    }

    async fn list(&self, prefix: &str, cursor: Option<&str>) -> Result<Page, StoreError> {
        let page = list::page(&*self.router()?, prefix, cursor, list::SET_IS_TRUSTED).await;
        page.map_err(|error| self.locate(&error))
    }

    async fn connect(&self, name: &str) -> Result<(), StoreError> {
        self.router()?.connect(name).await.map_err(|error| self.locate(&error))
    }
}

impl Server for RedisStore {
    fn label(&self) -> String {
        format!("Redis at {}", self.dialer.settings.deployment)
    }

    fn max_in_flight(&self) -> usize {
        MAX_IN_FLIGHT
    }

    fn trial_names<'a>(&'a self, prefix: &'a str) -> StoreFuture<'a, Vec<String>> {
        Box::pin(async move {
            let names = self.router()?.trial_names(prefix).await;
            let names = names.map_err(|error| self.locate(&error))?;
            // Without the right to delete, a trial election would leave records that never go.
            try_join_all(names.iter().map(async |name| self.send(&swap::sweep(name)).await))
                .await?;
            Ok(names)
        })
    }

    fn examine(&self, _replicas: usize) -> BoxFuture<'_, Vec<Finding>> {
        Box::pin(examine::findings(self.router()))
    }

    fn missing_rights<'a>(&'a self, namespace: &'a str) -> BoxFuture<'a, Option<Finding>> {
        Box::pin(async move { examine::missing_rights(&*self.router().ok()?, namespace).await })
    }

    fn confirm<'a>(
        &'a self,
        name: &'a str,
        version: &'a str,
        replicas: usize,
    ) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            let Ok(router) = self.waiting_routers.get(|| Router::new(&self.dialer)) else {
                return false;
            };
            router.send(&Confirm { name, version, replicas }).await.unwrap_or(false)
        })
    }

    fn remedy(&self, cause: Cause, namespace: &str) -> Option<String> {
        Some(match cause {
            Cause::Permission => {
                format!("grant ~{namespace}:* {RIGHTS} {}", examine::further_rights())
            }
            Cause::Login => "check the URL's user and password".into(),
            Cause::ReadOnly => "point the URL at a primary that takes writes".into(),
            Cause::Full => "free memory or disk space, or raise maxmemory".into(),
            Cause::Replicas => "add replicas, or lower `replica_acks`".into(),
            Cause::Unreachable | Cause::NoAnswer => {
                "check the URL, the network, and that Redis is up".into()
            }
            _ => return None,
        })
    }
}
