//! A record is a row of one table, and a swap is a conditional `UPDATE`.

mod dial;
mod encryption;
mod examine;
mod exchange;
mod failure;
mod link;
mod policies;
mod pool;
mod pools;
mod request;
mod settings;
mod setup;
mod standbys;
mod sweep;
mod table;
#[cfg(test)]
mod tests;
mod url;
mod verifier;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use self::examine::{CHECKS, Facts};
use self::exchange::Reply;
use self::link::{Access, Answer};
use self::policies::Command;
use self::pool::Pool;
use self::pools::Pools;
use self::request::{Change, Request};
use self::settings::Settings;
use self::sweep::Sweeps;
use self::table::Key;
use super::capabilities::Capabilities;
use super::contract::{Page, Snapshot, Store, Swap, Swapped};
use super::login::{Callback, Credentials, Password};
use super::server::{BoxFuture, Finding, Level, Server};
use crate::error::{Cause, Error, StoreError};
use crate::telemetry;

/// Keeps records in a PostgreSQL table, which it makes at its first write. Needs the feature `postgres`.
///
/// It opens at most four connections for each tokio runtime that uses it. Clones share them.
///
/// ```
/// use elect_runtime::{Elector, PostgresStore};
///
/// let store = PostgresStore::new("postgres://jobs:s3cret@db.example.com/app?sslmode=require")?;
/// let elector = Elector::builder().store(store).build()?;
/// # Ok::<(), elect_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct PostgresStore(Arc<Shared>);

struct Shared {
    settings: Arc<Settings>,
    pools: Pools,
    sweeps: Sweeps,
}

impl PostgresStore {
    /// Takes a `postgres://` or `postgresql://` URL, with libpq's meanings. It connects on first use.
    ///
    /// # Errors
    ///
    /// [`Error::Config`] if the URL is not valid, or a certificate file that it names cannot be used.
    pub fn new(url: &str) -> Result<Self, Error> {
        let settings = Settings::parse(url).map_err(Error::config)?;
        settings.encryption.connector().map_err(Error::config)?;
        if let Some(warning) = settings.warning() {
            telemetry::warning(format_args!("{warning}"));
        }
        Ok(Self::from_settings(settings))
    }

    /// Calls `fetch` for each new connection, in place of the URL's password.
    ///
    /// ```
    /// use elect_runtime::{Credentials, PostgresStore};
    ///
    /// let store = PostgresStore::new("postgres://jobs@localhost/app")?
    ///     .credentials(|| async { std::env::var("DATABASE_TOKEN").map(Credentials::password) });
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

    fn with_callback(&self, callback: Callback) -> Self {
        let mut settings = Settings::clone(&self.0.settings);
        settings.login.password = Password::Callback(callback);
        Self::from_settings(settings)
    }

    fn from_settings(settings: Settings) -> Self {
        let settings = Arc::new(settings);
        let pools = Pools::new(settings.clone());
        Self(Arc::new(Shared { settings, pools, sweeps: Sweeps::default() }))
    }

    fn table(&self) -> &table::Table {
        &self.0.settings.table
    }

    async fn send(&self, request: Request) -> Result<Arc<Reply>, StoreError> {
        self.0.pools.send(request).await
    }

    /// For an answer that lacks something. Fails if that is because the role has no policy.
    async fn require_policy(&self, answer: &Answer, command: Command) -> Result<(), StoreError> {
        if !answer.has_row_security {
            return Ok(());
        }
        let reply = self.send(Request::Catalog(policies::query(self.table()))).await?;
        policies::refusal(self.table(), &reply.answer.rows, command).map_or(Ok(()), |refusal| {
            Err(StoreError::new(Cause::Permission, format!("{}: {refusal}", self.label())))
        })
    }

    /// The answer to a swap that was not written.
    async fn refuse(
        &self,
        swap: &Swap<'_>,
        key: &Key,
        mut reply: Arc<Reply>,
    ) -> Result<Swapped, StoreError> {
        if !reply.gives_records {
            reply = self.send(Request::Load { key: key.clone(), history: false }).await?;
        }
        let answer = &reply.answer;
        let row = key.find(&answer.rows);
        let found = table::snapshot(row, answer.now)?;
        if found.version.as_deref() != swap.version {
            return Ok(Swapped::Conflict(found));
        }
        if answer.now > swap.deadline {
            return Ok(Swapped::Late(found));
        }
        // The row is as the swap expected, so a policy may have kept it from being changed.
        let command = match (row, swap.version) {
            (None, _) => Command::Select,
            (Some(_), Some(_)) => Command::Update,
            (Some(_expired), None) => Command::Delete,
        };
        self.require_policy(answer, command).await?;
        Ok(Swapped::Conflict(found))
    }

    async fn findings(&self, replicas: usize) -> Vec<Finding> {
        let problem = match self.send(Request::Catalog(Facts::query(self.table()))).await {
            Ok(reply) => match Facts::read(&reply.answer.rows) {
                Some(facts) => return facts.judge(&self.0.settings.to_string(), replicas),
                None => format!("{} does not say", self.label()),
            },
            Err(error) => error.reason,
        };
        CHECKS.map(|check| Finding::new(check, Level::Unknown, &problem)).into()
    }
}

impl Store for PostgresStore {
    fn capabilities(&self) -> Capabilities {
        Capabilities::of_server(self.clone())
    }

    fn with_login(&self, login: Callback) -> Option<Self> {
        Some(self.with_callback(login))
    }

    async fn connect(&self, _name: &str) -> Result<(), StoreError> {
        self.0.pools.connect().await
    }

    async fn load(&self, name: &str, history: bool) -> Result<Snapshot, StoreError> {
        let key = Key::new(name);
        let Reply { answer, .. } = &*self.send(Request::Load { key: key.clone(), history }).await?;
        let row = key.find(&answer.rows);
        if row.is_none() {
            self.require_policy(answer, Command::Select).await?;
        }
        table::snapshot(row, answer.now)
    }

    async fn swap(&self, swap: &Swap<'_>) -> Result<Swapped, StoreError> {
        // A counter would start again after a sweep, and go back in a failover.
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        let (key, version) = (Key::new(swap.name), (high ^ low).cast_signed());
        let reply = self.send(Request::Swap(Change::new(key.clone(), swap, version))).await?;
        let (Reply { answer, standbys, .. }, version) = (&*reply, version.to_string());
        if !answer.rows.iter().any(|row| table::version(row) == version) {
            return Box::pin(self.refuse(swap, &key, reply)).await;
        }

        if self.0.sweeps.is_due(swap.version.is_none(), Instant::now()) {
            let pool = Pool::clone(&*self.0.pools.current()?);
            tokio::spawn(sweep::sweep(pool, self.table().sweep()));
        }
        let standbys = standbys.as_ref().filter(|_| swap.replicas > 0);
        match standbys.and_then(|standbys| standbys.doubt(answer.now, swap.replicas)) {
            Some(doubt) => {
                Err(StoreError::new(Cause::Replicas, format!("{} {doubt}", self.label())))
            }
            None => Ok(Swapped::Written { now: answer.now, version }),
        }
    }

    async fn list(&self, prefix: &str, cursor: Option<&str>) -> Result<Page, StoreError> {
        let request = Request::Table(Access::Read, self.table().list(prefix, cursor));
        let Reply { answer, .. } = &*self.send(request).await?;
        if answer.rows.is_empty() {
            self.require_policy(answer, Command::Select).await?;
        }
        Ok(table::page(&answer.rows, answer.now))
    }
}

impl Server for PostgresStore {
    fn label(&self) -> String {
        format!("PostgreSQL at {}", self.0.settings)
    }

    fn max_in_flight(&self) -> usize {
        pool::BATCH
    }

    fn connect_timeout(&self) -> Duration {
        let Settings { connect_timeout, hosts, .. } = &*self.0.settings;
        let head_starts: Duration = hosts.iter().map(|_| dial::HEAD_START).sum();
        connect_timeout.map_or(Duration::ZERO, |limit| limit + head_starts)
    }

    fn renew_from_this_runtime(&self) {
        self.0.pools.renew_from_this_runtime();
    }

    fn trial_names<'a>(
        &'a self,
        prefix: &'a str,
    ) -> BoxFuture<'a, Result<Vec<String>, StoreError>> {
        Box::pin(async move { Ok(vec![prefix.to_owned()]) })
    }

    fn examine(&self, replicas: usize) -> BoxFuture<'_, Vec<Finding>> {
        Box::pin(async move {
            let mut findings = self.findings(replicas).await;
            let warning = self.0.settings.warning();
            findings.extend(warning.map(|warning| Finding::new("table", Level::Risk, warning)));
            findings
        })
    }

    fn remedy(&self, cause: Cause, _namespace: &str) -> Option<String> {
        Some(match cause {
            Cause::Permission => format!(
                "the role needs {} With row security, it needs a policy too",
                self.table().grant("<role>")
            ),
            Cause::Login => "check the URL's user and password, and pg_hba.conf".into(),
            Cause::Certificate => "check the URL's `sslmode`, `sslrootcert` and `sslcert`".into(),
            Cause::ReadOnly => "point the URL at the primary, or list every host in it".into(),
            Cause::Full => "free disk space or memory".into(),
            Cause::Unreachable | Cause::NoAnswer => {
                "check the URL, the network, and that PostgreSQL and any synchronous standby are up"
                    .into()
            }
            _ => return None,
        })
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = self.0.settings.to_string();
        f.debug_struct("PostgresStore")
            .field("hosts", &hosts)
            .field("table", self.table())
            .finish_non_exhaustive()
    }
}
