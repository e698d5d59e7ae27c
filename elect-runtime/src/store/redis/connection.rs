//! One open connection, which many requests share.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, Pipeline, RedisConnectionInfo, RedisError, Value};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::acks::Acks;
use super::errors::{self, Setback};
use super::url::Endpoint;
use super::vitals::Vitals;
use crate::error::{Cause, StoreError};

/// Just below the shortest time that the engine waits for an answer.
const SUSPECT_AFTER: Duration = Duration::from_millis(20);
const QUEUE_LENGTH: usize = 1024;

/// Commands about one key, which go to whichever server has it.
pub(super) trait KeyRequest: Sync {
    type Answer: Send;

    /// Whether it may change the record.
    const WRITES: bool;

    fn key(&self) -> &str;

    /// `is_asking` says that the key's slot is on its way to this server, which then serves a
    /// command only right after `ASKING`.
    fn send(
        &self,
        connection: &Connection,
        is_asking: bool,
    ) -> impl Future<Output = Result<Self::Answer, Setback>> + Send;
}

pub(super) struct Connection {
    pub address: Endpoint,
    /// Whether the server has been sent the swap's script on this connection.
    pub has_script: AtomicBool,
    pub has_logged_in: bool,
    /// Whether the server has said that it is no part of a cluster.
    pub is_standalone: bool,
    pub vitals: Vitals,
    client: MultiplexedConnection,
    driver: AbortOnDropHandle<()>,
    acks: OnceLock<Acks>,
    in_flight: Arc<AtomicUsize>,
    answers: AtomicU64,
    is_retired: AtomicBool,
}

impl Connection {
    /// Sends nothing yet.
    pub async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        address: Endpoint,
    ) -> Result<Self, StoreError> {
        let no_greeting = RedisConnectionInfo::default().set_skip_set_lib_name();
        let config = AsyncConnectionConfig::new()
            .set_response_timeout(None)
            .set_pipeline_buffer_size(QUEUE_LENGTH);
        let (client, driver) = MultiplexedConnection::new_with_config(&no_greeting, stream, config)
            .await
            .map_err(|error| StoreError::new(Cause::Unreachable, error))?;
        let in_flight = Arc::new(AtomicUsize::new(0));
        let driver = after_ready_tasks(driver, in_flight.clone());
        Ok(Self {
            address,
            has_script: AtomicBool::new(false),
            has_logged_in: false,
            is_standalone: false,
            vitals: Vitals::default(),
            client,
            driver: AbortOnDropHandle::new(tokio::spawn(driver)),
            acks: OnceLock::new(),
            in_flight,
            answers: AtomicU64::new(0),
            is_retired: AtomicBool::new(false),
        })
    }

    /// Whether new requests may use the connection. Requests in flight go on either way.
    pub fn is_usable(&self) -> bool {
        !self.is_retired.load(Relaxed) && !self.driver.is_finished()
    }

    /// One reply for each command, or the first error among them.
    pub async fn send(&self, commands: &Pipeline) -> Result<Vec<Value>, Setback> {
        self.without_errors(self.exchange(commands).await?)
    }

    /// The reply to one command.
    pub async fn query<T: redis::FromRedisValue>(&self, command: Cmd) -> Result<T, StoreError> {
        let reply = self.send(redis::pipe().add_command(command)).await?.pop();
        errors::parse(reply.ok_or_else(errors::unexpected_reply)?)
    }

    /// One reply for each command, which may be an error.
    pub async fn exchange(&self, commands: &Pipeline) -> Result<Vec<Value>, StoreError> {
        let mut client = self.client.clone();
        self.watch(pin!(client.send_packed_commands(commands, 0, commands.len()))).await
    }

    /// As [`send`](Self::send), and also says whether `replicas` replicas have the writes.
    pub async fn send_replicated(
        &self,
        commands: Pipeline,
        replicas: usize,
    ) -> Result<(Vec<Value>, Result<(), StoreError>), Setback> {
        let acks = self.acks.get_or_init(|| Acks::start(self.client.clone()));
        let (replies, confirmation) = self.watch(pin!(acks.send(commands, replicas))).await?;
        Ok((self.without_errors(replies)?, confirmation))
    }

    /// Awaits a request, and retires the connection if it breaks or is silent. The caller pins the
    /// request, or this future would keep room for it twice.
    async fn watch<T>(
        &self,
        request: Pin<&mut impl Future<Output = Result<T, RedisError>>>,
    ) -> Result<T, StoreError> {
        let _pending = Pending::on(self);
        let answer = request.await.map_err(|error| {
            self.retire();
            StoreError::new(Cause::NoAnswer, format!("the connection broke: {error}"))
        })?;
        self.answers.fetch_add(1, Relaxed);
        Ok(answer)
    }

    pub fn without_errors(&self, replies: Vec<Value>) -> Result<Vec<Value>, Setback> {
        let mut failure = replies.iter().find_map(|reply| match reply {
            Value::ServerError(error) => Some(Setback::from(error)),
            _ => None,
        });
        if let Some(Setback::Store(error)) = &mut failure {
            // The same address may now lead to another server, so a refusal is worth a new dial.
            if error.cause != Cause::Record {
                self.retire();
            }
            // The login worked once, so a token has expired. The new dial fetches another.
            if error.cause == Cause::Login && self.has_logged_in {
                error.cause = Cause::Unreachable;
            }
        }
        failure.map_or(Ok(replies), Err)
    }

    fn retire(&self) {
        self.is_retired.store(true, Relaxed);
    }
}

/// Retires the connection if a request is given up on, and nothing was answered in all that time.
struct Pending<'a> {
    connection: &'a Connection,
    sent: Instant,
    answers: u64,
}

impl<'a> Pending<'a> {
    fn on(connection: &'a Connection) -> Self {
        connection.in_flight.fetch_add(1, Relaxed);
        Self { connection, sent: Instant::now(), answers: connection.answers.load(Relaxed) }
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.connection.in_flight.fetch_sub(1, Relaxed);
        let was_silent = self.connection.answers.load(Relaxed) == self.answers;
        if was_silent && self.sent.elapsed() >= SUSPECT_AFTER {
            self.connection.retire();
        }
    }
}

/// Lets requests that are made at one moment share a write to the socket.
///
/// Tokio runs a task that has just been woken before all others, so `driver` would write each request
/// by itself, and both ends would spend most of their time in system calls. Here `driver` first lets
/// the other ready tasks have their turn, unless a lone request would only be delayed by that.
async fn after_ready_tasks(driver: impl Future<Output = ()>, in_flight: Arc<AtomicUsize>) {
    let (mut driver, mut has_waited) = (pin!(driver), false);
    poll_fn(|cx| {
        has_waited = !has_waited && in_flight.load(Relaxed) > 1;
        if has_waited {
            // This puts the task at the end of the runtime's queue.
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        driver.as_mut().poll(cx)
    })
    .await;
}
