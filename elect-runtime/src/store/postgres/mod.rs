//! A record is a row of one table, and a swap is a conditional `UPDATE`.

mod dial;
mod encryption;
mod examine;
mod exchange;
mod failure;
mod link;
mod pool;
mod pools;
mod request;
mod row_id;
mod settings;
mod standbys;
mod table;
#[cfg(test)]
mod tests;
mod url;
mod verifier;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use self::exchange::Reply;
use self::link::{Access, SqlAnswer};
use self::pools::Pools;
use self::request::{RowChange, SqlRequest};
use self::row_id::RowId;
use self::settings::PostgresSettings;
use self::table::text;
use super::contract::{Page, Snapshot, Store, Swap, Swapped};
use super::login::{Callback, Credentials, Password};
use super::server::{BoxFuture, Capabilities, Finding, Server, StoreFuture};
use crate::error::{Cause, Error, StoreError};

/// A command's name, and its letter in `pg_policy`.
type PolicyCommand = (&'static str, &'static str);
const SELECT: PolicyCommand = ("SELECT", "r");
const UPDATE: PolicyCommand = ("UPDATE", "w");
const DELETE: PolicyCommand = ("DELETE", "d");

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
pub struct PostgresStore(Arc<Pools>);

impl PostgresStore {
    /// Takes a `postgres://` or `postgresql://` URL, with libpq's meanings. It connects on first use.
    ///
    /// # Errors
    ///
    /// [`Error::Config`] if the URL is not valid, or a certificate file that it names cannot be used.
    pub fn new(url: &str) -> Result<Self, Error> {
        let settings = PostgresSettings::parse(url).map_err(Error::config)?;
        settings.encryption.connector().map_err(Error::config)?;
        Ok(Self(Pools::new(settings)))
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
        let mut settings = PostgresSettings::clone(&self.0.settings);
        settings.login.password = Password::Callback(callback);
        Self(Pools::new(settings))
    }

    fn table(&self) -> &table::Table {
        &self.0.settings.table
    }

    /// Row security with no policy hides every row, and the server calls that no error. So when an
    /// answer lacks a row, this fails if the role has no policy for `command`.
    async fn require_policy(
        &self,
        answer: &SqlAnswer,
        command: PolicyCommand,
    ) -> Result<(), StoreError> {
        if !answer.has_row_security {
            return Ok(());
        }
        let (table, (name, letter)) = (self.table(), command);
        // Role 0 is `PUBLIC`.
        let sql = format!(
            "SELECT polcmd FROM pg_policy WHERE polrelid = '{table}'::regclass AND polpermissive \
             AND EXISTS (SELECT 1 FROM unnest(polroles) AS it (role_id) \
             WHERE role_id = 0 OR pg_has_role(role_id, 'USAGE'));"
        );
        let policies = self.0.send(SqlRequest::Catalog(sql)).await?;
        if policies.answer.rows.iter().any(|policy| ["*", letter].contains(&text(policy, 0))) {
            return Ok(());
        }
        let reason = format!(
            "{}: row security is on, and no policy lets this role {name} the table's rows: \
             CREATE POLICY elect ON {table} TO <role> USING (true);",
            self.label()
        );
        Err(StoreError::new(Cause::Permission, reason))
    }

    /// The answer to a swap that was not written.
    async fn refuse(&self, swap: &Swap<'_>, mut reply: Arc<Reply>) -> Result<Swapped, StoreError> {
        if !reply.gives_records {
            reply =
                self.0.send(SqlRequest::Load { id: RowId::of(swap.name), history: false }).await?;
        }
        let answer = &reply.answer;
        let row = table::find(&answer.rows, swap.name);
        let found = table::snapshot(row, answer.now)?;
        if found.version.as_deref() != swap.version {
            return Ok(Swapped::Conflict(found));
        }
        if answer.now > swap.deadline {
            return Ok(Swapped::Late(found));
        }
        // The row is as the swap expected, so a policy may have kept it from being changed.
        let command = match (row, swap.version) {
            (None, _) => SELECT,
            (Some(_), Some(_)) => UPDATE,
            (Some(_expired), None) => DELETE,
        };
        self.require_policy(answer, command).await?;
        Ok(Swapped::Conflict(found))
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
        self.0.connect().await
    }

    async fn load(&self, name: &str, history: bool) -> Result<Snapshot, StoreError> {
        let Reply { answer, .. } =
            &*self.0.send(SqlRequest::Load { id: RowId::of(name), history }).await?;
        let row = table::find(&answer.rows, name);
        if row.is_none() {
            self.require_policy(answer, SELECT).await?;
        }
        table::snapshot(row, answer.now)
    }

    async fn swap(&self, swap: &Swap<'_>) -> Result<Swapped, StoreError> {
        // A counter would start again after a sweep, and go back in a failover.
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        let version = (high ^ low).cast_signed();
        let reply = self.0.send(SqlRequest::Swap(RowChange::new(swap, version))).await?;
        let (Reply { answer, standbys, .. }, version) = (&*reply, version.to_string());
        if !answer.rows.iter().any(|row| table::version(row) == version) {
            return Box::pin(self.refuse(swap, reply)).await;
        }

        self.0.sweep_if_due(swap.version.is_none())?;
        let standbys = standbys.as_ref().filter(|_| swap.replicas > 0);
        match standbys.and_then(|standbys| standbys.doubt(answer.now, swap.replicas)) {
            Some(doubt) => {
                Err(StoreError::new(Cause::Replicas, format!("{} {doubt}", self.label())))
            }
            None => Ok(Swapped::Written { now: answer.now, version }),
        }
    }

    async fn list(&self, prefix: &str, cursor: Option<&str>) -> Result<Page, StoreError> {
        let request = SqlRequest::Table(Access::Read, self.table().list(prefix, cursor));
        let Reply { answer, .. } = &*self.0.send(request).await?;
        if answer.rows.is_empty() {
            self.require_policy(answer, SELECT).await?;
        }
        Ok(table::page(&answer.rows, answer.now))
    }
}

impl Server for PostgresStore {
    fn label(&self) -> String {
        self.0.settings.label()
    }

    fn max_in_flight(&self) -> usize {
        pool::BATCH
    }

    fn connect_timeout(&self) -> Duration {
        let PostgresSettings { connect_timeout, hosts, .. } = &*self.0.settings;
        let head_starts: Duration = hosts.iter().map(|_| dial::HEAD_START).sum();
        connect_timeout.map_or(Duration::ZERO, |limit| limit + head_starts)
    }

    fn renew_from_this_runtime(&self) {
        self.0.renew_from_this_runtime();
    }

    fn trial_names<'a>(&'a self, prefix: &'a str) -> StoreFuture<'a, Vec<String>> {
        Box::pin(async move { Ok(vec![prefix.to_owned()]) })
    }

    fn examine(&self, replicas: usize) -> BoxFuture<'_, Vec<Finding>> {
        Box::pin(examine::findings(&self.0, replicas))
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
