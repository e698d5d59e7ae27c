//! Finds the server that takes writes, and logs in.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::encryption::Encryption;
use super::exchange::look_up;
use super::failure::SqlFailure;
use super::link::SqlLink;
use super::settings::{Host, PostgresSettings};
use crate::error::{Cause, StoreError};
use crate::store::files::read_aside;

/// How long a silent host delays the next. A lease could not outlive a whole `connect_timeout`.
pub(super) const HEAD_START: Duration = Duration::from_millis(250);

pub(super) async fn dial(
    settings: &PostgresSettings,
    limit: Duration,
) -> Result<SqlLink, StoreError> {
    let mut config = settings.config.clone();
    let (user, password) = settings.login.fetch().await?;
    if let Some(user) = user {
        config.user(user);
    }
    if let Some(password) = password {
        config.password(password);
    }
    let encryption = settings.encryption.clone();
    let tls = read_aside(move || encryption.connector()).await?;
    let dial = Dial { settings, config, tls, limit };
    first_to_succeed(settings.hosts.iter().map(|host| dial.host(host)).collect()).await
}

struct Dial<'a> {
    settings: &'a PostgresSettings,
    config: Config,
    tls: MakeRustlsConnect,
    limit: Duration,
}

impl Dial<'_> {
    async fn host(&self, host: &Host) -> Result<SqlLink, StoreError> {
        let silent =
            || SqlFailure::new(Cause::Unreachable, format!("no answer in {:?}", self.limit));
        timeout(self.limit, self.any_address(host)).await.unwrap_or_else(|_| Err(silent().at(host)))
    }

    async fn any_address(&self, host: &Host) -> Result<SqlLink, StoreError> {
        if let Some(path) = host.socket() {
            return self.server(host, || open_socket(&path), SslMode::Disable, None).await;
        }
        let found = lookup_host((host.address.as_deref().unwrap_or(&host.name), host.port)).await;
        let Encryption { first_try, second_try, .. } = self.settings.encryption;
        let addresses = found.map_err(|error| SqlFailure::from(error).at(host))?;
        let tries =
            addresses.map(|to| self.server(host, move || open_tcp(to), first_try, second_try));
        first_to_succeed(tries.collect()).await
    }

    async fn server<S, F>(
        &self,
        host: &Host,
        open: impl Fn() -> F,
        first_try: SslMode,
        second_try: Option<SslMode>,
    ) -> Result<SqlLink, StoreError>
    where
        F: Future<Output = io::Result<S>>,
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let encryption = &self.settings.encryption;
        let name = encryption.server_name.as_ref().unwrap_or(&host.name);
        let log_in = |socket: S, mode| async move {
            let Ok(tls) = MakeTlsConnect::<S>::make_tls_connect(&mut self.tls.clone(), name);
            let mut config = self.config.clone();
            config.ssl_mode(mode).ssl_negotiation(encryption.negotiation);
            Ok(SqlLink::new(host.to_string(), config.connect_raw(socket, tls).await?))
        };
        let ready = async {
            let mut link = match (log_in(open().await?, first_try).await, second_try) {
                (Err(first), Some(mode)) if may_depend_on_tls(&first) => {
                    log_in(open().await?, mode).await.map_err(|second| first.and(&second))?
                }
                (outcome, _) => outcome?,
            };
            look_up(&mut link, &self.settings.table).await?;
            Ok(link)
        };
        ready.await.map_err(|failure: SqlFailure| failure.before_request().at(host))
    }
}

async fn open_tcp(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true).map(|()| stream)
}

#[cfg(unix)]
async fn open_socket(path: &str) -> io::Result<tokio::net::UnixStream> {
    tokio::net::UnixStream::connect(path).await
}

#[cfg(not(unix))]
async fn open_socket(_path: &str) -> io::Result<TcpStream> {
    Err(io::Error::other("this system has no Unix sockets"))
}

/// A handshake failed, or `pg_hba.conf` has no line for this kind of connection.
fn may_depend_on_tls(failure: &SqlFailure) -> bool {
    match &failure.code {
        // Plain text is no answer to a certificate that psql would have used.
        None if failure.is_unverifiable => false,
        None => matches!(failure.cause, Cause::Certificate | Cause::Unsupported),
        Some(code) => *code == SqlState::INVALID_AUTHORIZATION_SPECIFICATION,
    }
}

/// Starts each try when the one before has failed or has had its head start. As in libpq, a refused
/// login is final, but the second host's refusal counts only once the first host has failed too.
async fn first_to_succeed<T>(
    tries: Vec<impl Future<Output = Result<T, StoreError>>>,
) -> Result<T, StoreError> {
    let mut errors = vec![None::<StoreError>; tries.len()];
    let (mut tries, mut running) = (tries.into_iter().enumerate(), FuturesUnordered::new());
    let is_refusal = |error: &&StoreError| error.cause.is_lasting();
    loop {
        if let Some(refusal) = errors.iter().map_while(Option::as_ref).find(is_refusal) {
            return Err(refusal.clone());
        }
        if !errors.iter().flatten().any(|error| is_refusal(&error)) {
            running.extend(tries.next().map(|(place, it)| it.map(move |outcome| (place, outcome))));
        }
        tokio::select! {
            outcome = running.next() => match outcome {
                Some((place, Err(error))) => errors[place] = Some(error),
                Some((_, success)) => return success,
                None => break,
            },
            () = sleep(HEAD_START), if tries.len() > 0 => {}
        }
    }
    let mut errors: Vec<_> = errors.into_iter().flatten().collect();
    errors.dedup();
    let cause = errors
        .iter()
        .map(StoreError::cause)
        .reduce(|one, other| if one == other { one } else { Cause::Unreachable });
    let reasons: Vec<_> = errors.into_iter().map(|error| error.reason).collect();
    Err(StoreError::new(cause.unwrap_or(Cause::Unreachable), reasons.join("; ")))
}
