//! One connection. It has no task: the request in progress drives it, and dropping it hangs up.

use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_postgres::{AsyncMessage, Client, Connection, Error, SimpleQueryMessage, SimpleQueryRow};

use super::failure::SqlFailure;
use super::table::{NOW, Table, text};
use crate::error::Cause;

/// Under a stricter default, a lost race would be an error. A pooler that splits reads from writes
/// also takes this as the start of a write, and so goes to the primary.
const BEGIN: &str = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;";
/// The wait for a lock is shorter than any caller's, so that the caller learns why it failed, and no
/// abandoned request stays behind on the server. `PgDog` refuses `SET LOCAL` among other statements.
const LOCK_SETTING: &str = "set_config('lock_timeout', '200', true)";
const WRITE_SETTINGS: &str = "set_config('statement_timeout', '5000', true), \
                     set_config('synchronous_commit', 'on', true), \
                     set_config('client_min_messages', 'warning', true)";
/// These two kinds of scan would visit rows in the order of the disk, which each update changes.
const SCAN_SETTINGS: &str =
    "set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true)";

/// What some statements gave, with the state of the server at the end of their transaction.
pub(super) struct SqlAnswer {
    pub rows: Vec<SimpleQueryRow>,
    pub now: u64,
    /// Whether row security may have hidden rows of the table.
    pub has_row_security: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
    /// Writes rows that are named by their ids, and locks them in the order of those.
    WriteInOrder,
}

impl Access {
    /// The statement that sets up a transaction, until its end.
    pub fn settings(self) -> String {
        match self {
            Self::Read => format!("SELECT {LOCK_SETTING};"),
            Self::Write => format!("SELECT {LOCK_SETTING}, {WRITE_SETTINGS};"),
            Self::WriteInOrder => {
                format!("SELECT {LOCK_SETTING}, {WRITE_SETTINGS}, {SCAN_SETTINGS};")
            }
        }
    }
}

pub(super) struct SqlLink {
    pub address: String,
    /// Whether the table was there at the last look.
    pub has_table: bool,
    client: Client,
    events: BoxStream<'static, Result<AsyncMessage, Error>>,
}

impl SqlLink {
    pub fn new<S, T>(address: String, (client, mut connection): (Client, Connection<S, T>)) -> Self
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
        T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let events = stream::poll_fn(move |context| connection.poll_message(context)).boxed();
        Self { address, has_table: false, client, events }
    }

    /// Whether the server is not known to have hung up.
    pub fn is_open(&mut self) -> bool {
        while let Some(event) = self.events.next().now_or_never() {
            if !matches!(event, Some(Ok(_))) {
                return false;
            }
        }
        true
    }

    /// Sends statements as one message, which the server runs and commits with no more help from
    /// us. `table` is the one that they use, if any.
    pub async fn transact(
        &mut self,
        access: Access,
        sql: &str,
        table: Option<&Table>,
    ) -> Result<SqlAnswer, SqlFailure> {
        let settings = access.settings();
        let row_security = table.map(|table| format!(", row_security_active('{table}'::text)"));
        let state = format!(
            "SELECT {NOW}, current_setting('transaction_read_only'){}",
            row_security.unwrap_or_default()
        );
        let sql = [BEGIN, &settings, sql, &state].concat();
        let rows = self.send(&sql).await?.into_iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row),
            _ => None,
        });
        // The first row is that of the settings.
        let mut rows: Vec<_> = rows.skip(1).collect();
        let garbled = || SqlFailure::new(Cause::Other, "the server did not give its time");
        let server = rows.pop().ok_or_else(garbled)?;
        let now = text(&server, 0).parse().map_err(|_| garbled())?;
        // A standby answers reads, so a node that only loses would never leave it.
        if text(&server, 1) == "on" {
            return Err(SqlFailure::read_only());
        }
        Ok(SqlAnswer { rows, now, has_row_security: text(&server, 2) == "t" })
    }

    async fn send(&mut self, sql: &str) -> Result<Vec<SimpleQueryMessage>, SqlFailure> {
        let mut answer = std::pin::pin!(self.client.simple_query(sql));
        loop {
            let event = tokio::select! {
                biased;
                answer = &mut answer => return Ok(answer?),
                event = self.events.next() => event,
            };
            let failure = match event {
                // Someone cancelled the wait for a standby. The commit then reports success.
                Some(Ok(AsyncMessage::Notice(notice)))
                    if notice.routine() == Some("SyncRepWaitForLSN") =>
                {
                    let reason = "the wait for a synchronous standby was cancelled";
                    return Err(SqlFailure::new(Cause::Replicas, reason));
                }
                Some(Ok(_)) => continue,
                Some(Err(error)) => error.into(),
                None => SqlFailure::new(Cause::NoAnswer, "connection closed"),
            };
            // The server may have said why before it hung up.
            let last_words = answer.now_or_never().and_then(Result::err).map(SqlFailure::from);
            return Err(SqlFailure { ends_link: true, ..last_words.unwrap_or(failure) });
        }
    }
}
