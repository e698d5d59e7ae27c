//! Opens a connection and logs in.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use futures_util::future::{join_all, select_ok};
use redis::io::tcp::socket2::{SockRef, TcpKeepalive};
use redis::{Cmd, Value};
use tokio::net::{TcpStream, lookup_host};

use super::connection::Connection;
use super::errors;
use super::settings::Address;
use super::tls::Connector;
use crate::error::{Cause, StoreError};
use crate::store::login::Login;

/// Sooner than NAT gateways and load balancers forget an idle connection.
const KEEPALIVE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Dialer {
    pub login: Login,
    pub db: u32,
    pub tls: Option<Connector>,
    pub role: Role,
}

/// What the server must be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Any server of data. A replica can still be read.
    Data,
    Primary,
    Sentinel,
}

impl Dialer {
    pub async fn dial(&self, address: Address) -> Result<Connection, StoreError> {
        let (user, password) = self.login.fetch().await?;
        let mut connection = self.open(address).await?;
        connection.has_logged_in = password.is_some();

        let mut greeting = Vec::new();
        if let Some(password) = password {
            greeting.push(command("AUTH", (user, password)));
        }
        if self.db != 0 {
            greeting.push(command("SELECT", self.db));
        }
        // It needs no ACL right, and shows a server that accepts a connection only to close it.
        greeting.push(command("HELLO", 2));
        // In one round trip but as separate requests, so that a refusal is heard before a hang-up.
        let replies = greeting.into_iter().map(async |command| {
            let reply = connection.exchange(redis::pipe().add_command(command)).await;
            reply.map(|mut replies| replies.pop().unwrap_or(Value::Nil)).map_err(hang_up)
        });
        let mut replies = join_all(replies).await;
        let hello = replies.pop();
        for reply in replies {
            errors::parse::<()>(reply?).map_err(before_any_request)?;
        }
        let hello = Hello::read(hello.unwrap_or(Ok(Value::Nil))?)?;
        self.check_role(&hello)?;
        connection.is_standalone = hello.says("mode", "standalone");
        Ok(connection)
    }

    async fn open(&self, address: Address) -> Result<Connection, StoreError> {
        let unreachable = |error: io::Error| StoreError::new(Cause::Unreachable, error);
        match &address {
            Address::Tcp { host, port } => {
                let stream = connect(host, *port).await.map_err(unreachable)?;
                match &self.tls {
                    Some(tls) => Connection::over(tls.secure(host, stream).await?, address).await,
                    None => Connection::over(stream, address).await,
                }
            }
            #[cfg(unix)]
            Address::Socket(path) => {
                let stream = tokio::net::UnixStream::connect(path).await.map_err(unreachable)?;
                Connection::over(stream, address).await
            }
            #[cfg(not(unix))]
            Address::Socket(_) => {
                Err(StoreError::new(Cause::Unsupported, "this system has no Unix sockets"))
            }
        }
    }

    fn check_role(&self, hello: &Hello) -> Result<(), StoreError> {
        let says = |fact, word| hello.says(fact, word);
        let (cause, flaw) = match self.role {
            Role::Data | Role::Primary if says("mode", "sentinel") => {
                (Cause::Unsupported, "the server is a Sentinel: use a redis+sentinel:// URL")
            }
            Role::Sentinel if says("mode", "standalone") || says("mode", "cluster") => {
                (Cause::Unsupported, "the server is not a Sentinel")
            }
            Role::Primary if says("role", "replica") || says("role", "slave") => {
                (Cause::ReadOnly, "the server is a replica")
            }
            _ => return Ok(()),
        };
        Err(StoreError::new(cause, flaw))
    }
}

/// What a server says of itself.
#[derive(Default)]
struct Hello(HashMap<String, Value>);

impl Hello {
    fn read(reply: Value) -> Result<Self, StoreError> {
        match errors::parse(reply) {
            Ok(facts) => Ok(Self(facts)),
            Err(error) if matches!(error.cause, Cause::Login | Cause::Unreachable) => Err(error),
            // Proxies may not know the command.
            Err(_) => Ok(Self::default()),
        }
    }

    fn says(&self, fact: &str, word: &str) -> bool {
        self.0.get(fact).is_some_and(|said| *said == Value::BulkString(word.into()))
    }
}

fn command(name: &str, arguments: impl redis::ToRedisArgs) -> Cmd {
    let mut command = redis::cmd(name);
    command.arg(arguments);
    command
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

/// Nothing is in doubt yet.
fn before_any_request(error: StoreError) -> StoreError {
    if error.cause.leaves_doubt() { StoreError::new(Cause::Unreachable, error) } else { error }
}
