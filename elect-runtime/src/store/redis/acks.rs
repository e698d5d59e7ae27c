//! Writes that count only once replicas have them.
//!
//! `WAIT` covers every earlier write on its connection, and blocks that connection. So the writes
//! that arrive during one `WAIT` are sent together, with one `WAIT` after them.

use std::io;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{Pipeline, RedisError, Value};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::connection::{Connection, KeyRequest};
use super::errors::{self, Setback};
use crate::error::{Cause, StoreError};

/// A write may wait through the `WAIT` before it and then its own, and a call waits 1 s at most.
const WAIT_LIMIT: Duration = Duration::from_millis(400);

/// A write's replies, and whether enough replicas confirmed it.
type Acked = Result<(Vec<Value>, Result<(), StoreError>), RedisError>;

/// Asks whether replicas have a record that another connection has written. As `WAIT` covers only its
/// own connection, this first writes the same version again.
pub(super) struct Confirm<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub replicas: usize,
}

const REWRITE: &str = "if redis.call('HMGET', KEYS[1], 'version')[1] ~= ARGV[1] then return 0 end \
    redis.call('HSET', KEYS[1], 'version', ARGV[1]) return 1";

impl KeyRequest for Confirm<'_> {
    type Answer = bool;
    const WRITES: bool = false;

    fn key(&self) -> &str {
        self.name
    }

    async fn send(&self, connection: &Connection, is_asking: bool) -> Result<bool, Setback> {
        let mut commands = redis::pipe();
        if is_asking {
            commands.cmd("ASKING");
        }
        commands.cmd("EVAL").arg((REWRITE, 1, self.name, self.version));
        let (replies, confirmation) = connection.send_replicated(commands, self.replicas).await?;
        Ok(replies.last() == Some(&Value::Int(1)) && confirmation.is_ok())
    }
}

pub(super) struct Acks {
    queue: mpsc::UnboundedSender<QueuedWrite>,
    _sender: AbortOnDropHandle<()>,
}

struct QueuedWrite {
    commands: Pipeline,
    replicas: usize,
    answer: oneshot::Sender<Acked>,
}

impl Acks {
    pub fn start(mut client: MultiplexedConnection) -> Self {
        let (queue, mut arrivals) = mpsc::unbounded_channel::<QueuedWrite>();
        let sender = tokio::spawn(async move {
            let mut batch = Vec::new();
            while arrivals.recv_many(&mut batch, usize::MAX).await > 0 {
                batch.retain(|write| !write.answer.is_closed());
                send_batch(&mut client, std::mem::take(&mut batch)).await;
            }
        });
        Self { queue, _sender: AbortOnDropHandle::new(sender) }
    }

    pub async fn send(&self, commands: Pipeline, replicas: usize) -> Acked {
        let (answer, answered) = oneshot::channel();
        _ = self.queue.send(QueuedWrite { commands, replicas, answer });
        answered.await.unwrap_or_else(|_| Err(io::Error::from(io::ErrorKind::BrokenPipe).into()))
    }
}

async fn send_batch(client: &mut MultiplexedConnection, batch: Vec<QueuedWrite>) {
    let Some(replicas) = batch.iter().map(|write| write.replicas).max() else {
        return;
    };
    let mut commands = redis::pipe();
    for command in batch.iter().flat_map(|write| write.commands.cmd_iter()) {
        commands.add_command(command.clone());
    }
    commands.cmd("WAIT").arg(replicas).arg(WAIT_LIMIT.as_millis());

    match client.send_packed_commands(&commands, 0, commands.len()).await {
        Ok(mut replies) => {
            let acks = errors::parse(replies.pop().unwrap_or(Value::Nil));
            let mut replies = replies.into_iter();
            for write in batch {
                let own = replies.by_ref().take(write.commands.len()).collect();
                _ = write.answer.send(Ok((own, confirmation(&acks, write.replicas))));
            }
        }
        Err(error) => {
            for write in batch {
                _ = write.answer.send(Err(error.clone()));
            }
        }
    }
}

/// Whatever kept `WAIT` from counting, the primary has the write.
fn confirmation(acks: &Result<usize, StoreError>, needed: usize) -> Result<(), StoreError> {
    let reason = match acks {
        Ok(acks) if *acks >= needed => return Ok(()),
        Ok(acks) => format!(
            "{acks} of the {needed} replica(s) that `replica_acks` needs confirmed the write"
        ),
        Err(error) => format!("`replica_acks` cannot wait for replicas: {error}"),
    };
    Err(StoreError::new(Cause::Replicas, reason))
}
