//! Opens a connection and logs in.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, select_ok};
use redis::io::tcp::socket2::{SockRef, TcpKeepalive};
use redis::{Cmd, Value};
use tokio::net::{TcpStream, lookup_host};

use super::connection::Connection;
use super::errors;
#[cfg(feature = "tls")]
use super::tls::Connector;
use super::url::{Deployment, Endpoint, RedisSettings};
use crate::error::{Cause, StoreError};

/// Sooner than NAT gateways and load balancers forget an idle connection.
const KEEPALIVE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Dialer {
    pub settings: Arc<RedisSettings>,
    #[cfg(feature = "tls")]
    tls: Option<Connector>,
    role: ServerRole,
}

/// What the server must be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ServerRole {
    /// Any server of data. A replica can still be read.
    Data,
    Primary,
    Sentinel,
}

impl Dialer {
    /// Refuses settings that this build cannot serve, or whose TLS files cannot be used.
    pub fn new(settings: RedisSettings) -> Result<Self, String> {
        let lacks = |it| format!("the Redis URL needs the cargo feature `{it}` of elect-runtime");
        if settings.tls.is_some() && cfg!(not(feature = "tls")) {
            return Err(lacks("tls"));
        }
        if matches!(settings.deployment, Deployment::Cluster(_)) && cfg!(not(feature = "cluster")) {
            return Err(lacks("cluster"));
        }
        Ok(Self {
            #[cfg(feature = "tls")]
            tls: settings.tls.clone().map(Connector::new).transpose()?,
            settings: Arc::new(settings),
            role: ServerRole::Data,
        })
    }

    pub fn to(&self, role: ServerRole) -> Arc<Self> {
        Arc::new(Self { role, ..self.clone() })
    }

    pub async fn dial(&self, address: Endpoint) -> Result<Connection, StoreError> {
        let (login, db) = match self.role {
            ServerRole::Sentinel => (&self.settings.sentinel_login, 0),
            ServerRole::Data | ServerRole::Primary => (&self.settings.login, self.settings.db),
        };
        let (user, password) = login.fetch().await?;
        let mut connection = self.open(address).await?;
        connection.has_logged_in = password.is_some();

        let mut greeting = redis::pipe();
        if let Some(password) = password {
            greeting.cmd("AUTH").arg(user).arg(password);
        }
        if db != 0 {
            greeting.cmd("SELECT").arg(db);
        }
        // `HELLO` needs no ACL right, and shows a server that accepts a connection only to close it.
        greeting.cmd("HELLO").arg(2);
        // In one round trip but as separate requests, so that a refusal is heard before a hang-up.
        let replies = greeting.cmd_iter().map(|command| greet(&connection, command.clone()));
        let mut replies = join_all(replies).await;
        let hello = replies.pop().unwrap_or(Ok(Value::Nil));
        for reply in replies {
            errors::parse::<()>(reply?).map_err(before_any_request)?;
        }
        let facts: HashMap<String, Value> = match errors::parse(hello?) {
            Err(error) if matches!(error.cause, Cause::Login | Cause::Unreachable) => Err(error)?,
            // Proxies may not know `HELLO`.
            facts => facts.unwrap_or_default(),
        };
        let says =
            |fact: &str, word: &str| facts.get(fact) == Some(&Value::BulkString(word.into()));
        self.check_role(says)?;
        connection.is_standalone = says("mode", "standalone");
        Ok(connection)
    }

    async fn open(&self, address: Endpoint) -> Result<Connection, StoreError> {
        let unreachable = |error: io::Error| StoreError::new(Cause::Unreachable, error);
        match &address {
            Endpoint::Tcp { host, port } => {
                let stream = connect(host, *port).await.map_err(unreachable)?;
                #[cfg(feature = "tls")]
                if let Some(tls) = &self.tls {
                    return Connection::over(tls.secure(host, stream).await?, address).await;
                }
                Connection::over(stream, address).await
            }
            #[cfg(unix)]
            Endpoint::Socket(path) => {
                let stream = tokio::net::UnixStream::connect(path).await.map_err(unreachable)?;
                Connection::over(stream, address).await
            }
            #[cfg(not(unix))]
            Endpoint::Socket(_) => {
                Err(StoreError::new(Cause::Unsupported, "this system has no Unix sockets"))
            }
        }
    }

    fn check_role(&self, says: impl Fn(&str, &str) -> bool) -> Result<(), StoreError> {
        let (cause, flaw) = match self.role {
            ServerRole::Data | ServerRole::Primary if says("mode", "sentinel") => {
                (Cause::Unsupported, "the server is a Sentinel: use a redis+sentinel:// URL")
            }
            ServerRole::Sentinel if says("mode", "standalone") || says("mode", "cluster") => {
                (Cause::Unsupported, "the server is not a Sentinel")
            }
            ServerRole::Primary if says("role", "replica") || says("role", "slave") => {
                (Cause::ReadOnly, "the server is a replica")
            }
            _ => return Ok(()),
        };
        Err(StoreError::new(cause, flaw))
    }
}

async fn greet(connection: &Connection, command: Cmd) -> Result<Value, StoreError> {
    let mut replies =
        connection.exchange(redis::pipe().add_command(command)).await.map_err(hang_up)?;
    Ok(replies.pop().unwrap_or(Value::Nil))
}

/// Tries all of a host's addresses at once, as some may lead nowhere.
async fn connect(host: &str, port: u16) -> io::Result<TcpStream> {
    let addresses = lookup_host((host, port)).await?;
    let tries: Vec<_> = addresses.map(|address| Box::pin(TcpStream::connect(address))).collect();
    if tries.is_empty() {
        return Err(io::Error::other("the host has no address"));
    }
    let (stream, _) = select_ok(tries).await?;
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    Ok(stream)
}

fn hang_up(StoreError { reason, .. }: StoreError) -> StoreError {
    // With TLS 1.3, a client hears what the server makes of its certificate only at the first read.
    if reason.contains("Certificate") || reason.contains("UnknownCA") {
        let reason = format!("the server wants a client certificate that it trusts ({reason})");
        return StoreError::new(Cause::Certificate, reason);
    }
    let hint = "the server may be at its maxclients, or want TLS or a client certificate";
    StoreError::new(Cause::Unreachable, format!("{reason}, before any answer: {hint}"))
}

/// No swap has been sent yet, so the error must not say that one may have been written.
fn before_any_request(error: StoreError) -> StoreError {
    if error.cause.leaves_doubt() { StoreError::new(Cause::Unreachable, error) } else { error }
}
