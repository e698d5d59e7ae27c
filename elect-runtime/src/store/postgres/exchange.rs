//! All that is said on one connection to serve a batch of requests. Mostly that is one message, but
//! the first write also makes the table.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;
use tokio_postgres::error::SqlState;

use super::failure::{SqlFailure, printable};
use super::link::{Access, SqlAnswer, SqlLink};
use super::request::{self, SqlRequest};
use super::standbys::Standbys;
use super::table::{COMMENT, FORMAT, Table, text};
use crate::error::Cause;
use crate::{lock, telemetry};

/// Nodes that race to create a table fail in many ways, so they take turns. The key spells `elect`.
const TAKE_TURNS: &str =
    "SELECT set_config('lock_timeout', '0', true); SELECT pg_advisory_xact_lock(435610280820);";

/// A restore drops the table and soon makes it again. If a node made it first and wrote one row,
/// the restore could fail to load any.
pub(super) const WAIT_FOR_RESTORE: Duration = Duration::from_secs(300);

/// What every request of the batch is told.
pub(super) struct Reply {
    pub answer: SqlAnswer,
    /// Whether a record that has no row in the answer is missing.
    pub gives_records: bool,
    /// Read after the commit, if a swap needs replicas.
    pub standbys: Option<Standbys>,
}

/// Serves requests that [go with each other](SqlRequest::goes_with), in one transaction.
pub(super) async fn exchange(
    link: &mut SqlLink,
    table: &Table,
    sightings: &Sightings,
    requests: &[&SqlRequest],
) -> Result<Reply, SqlFailure> {
    // Requests that go together are all of one kind.
    let (access, needs_table) =
        (requests[0].access(), !matches!(requests[0], SqlRequest::Catalog(_)));
    if needs_table {
        if !link.has_table {
            let found = Box::pin(find_or_make(link, table, sightings, access)).await;
            if let Some(answer) = found.map_err(SqlFailure::before_request)? {
                return Ok(Reply { answer, gives_records: true, standbys: None });
            }
        }
        sightings.saw_table();
    }
    let sql = request::sql(table, requests.iter().copied());
    let answer = link.transact(access, &sql, needs_table.then_some(table)).await?;
    let awaits_standbys = requests.iter().any(|request| request.awaits_standbys());
    let standbys = if awaits_standbys { Some(read_standbys(link).await?) } else { None };
    Ok(Reply { answer, gives_records: request::gives_records(requests.iter().copied()), standbys })
}

/// Emptying `synchronous_standby_names` ends a commit's wait without a word, and a session learns
/// of that only between messages. So this is a message of its own, after the commit.
async fn read_standbys(link: &mut SqlLink) -> Result<Standbys, SqlFailure> {
    // The write is committed, so no failure here may pass for one that had no effect.
    let unknown = |why: &str| {
        SqlFailure::new(
            Cause::Replicas,
            format!("cannot tell which standbys have the write: {why}"),
        )
    };
    let answer = link.transact(Access::Read, Standbys::QUERY, None).await;
    let answer = answer.map_err(|failure| unknown(&failure.reason))?;
    Standbys::read(&answer.rows).ok_or_else(|| unknown("the server does not say"))
}

/// What a store has seen of its table, on any connection.
#[derive(Default)]
pub(super) struct Sightings(Mutex<TablePresence>);

#[derive(Default, Clone, Copy)]
enum TablePresence {
    #[default]
    Never,
    Present,
    GoneSince(Instant),
}

impl Sightings {
    pub fn saw_table(&self) {
        *lock(&self.0) = TablePresence::Present;
    }

    fn has_ever_seen_table(&self) -> bool {
        !matches!(*lock(&self.0), TablePresence::Never)
    }

    /// Notes that the table has gone, and gives for how long.
    pub fn missed_table(&self, now: Instant) -> Duration {
        let mut sighting = lock(&self.0);
        let since = if let TablePresence::GoneSince(since) = *sighting { since } else { now };
        *sighting = TablePresence::GoneSince(since);
        now - since
    }
}

/// Notes in the link whether the table exists, and refuses one of a later format. The answer's one
/// row is that of [`Table::look_up`].
pub(super) async fn look_up(link: &mut SqlLink, table: &Table) -> Result<SqlAnswer, SqlFailure> {
    let answer = link.transact(Access::Read, &table.look_up(), None).await?;
    let comment = column(&answer, 1).strip_prefix(COMMENT);
    if let Some(format) = comment.and_then(|format| format.parse::<u32>().ok())
        && format > FORMAT
    {
        let reason = format!(
            "the table {table} has format {format}, and this release reads {FORMAT}: upgrade"
        );
        return Err(SqlFailure::new(Cause::Unsupported, reason));
    }
    link.has_table = !column(&answer, 0).is_empty();
    Ok(answer)
}

/// For a link that has not found the table. A write makes it. A read gets an answer with no rows.
async fn find_or_make(
    link: &mut SqlLink,
    table: &Table,
    sightings: &Sightings,
    access: Access,
) -> Result<Option<SqlAnswer>, SqlFailure> {
    // Asked first, as another connection may make the table while the look-up's answer is on its way.
    let was_there = sightings.has_ever_seen_table();
    // Not `CREATE TABLE IF NOT EXISTS`, which needs the right to create even if the table exists.
    let answer = look_up(link, table).await?;
    if link.has_table {
        return Ok(None);
    }
    let gone_for = was_there.then(|| sightings.missed_table(Instant::now()));
    if let Some(left) = gone_for.and_then(|gone_for| WAIT_FOR_RESTORE.checked_sub(gone_for)) {
        let reason = format!(
            "the table {table} is gone: in case it is being restored, this node makes a new one \
             only in {} s, or after a restart",
            left.as_secs()
        );
        return Err(SqlFailure { ends_link: false, ..SqlFailure::new(Cause::Unreachable, reason) });
    }
    if access == Access::Read {
        return Ok(Some(SqlAnswer { rows: Vec::new(), ..answer }));
    }
    create(link, table, &printable(column(&answer, 2))).await?;
    if gone_for.is_some() {
        telemetry::warning(format_args!("the table {table} was gone, and starts again empty"));
    }
    link.has_table = true;
    Ok(None)
}

fn column(answer: &SqlAnswer, index: usize) -> &str {
    answer.rows.first().map_or("", |row| text(row, index))
}

async fn create(link: &mut SqlLink, table: &Table, role: &str) -> Result<(), SqlFailure> {
    let create = table.create();
    let created = link.transact(Access::Write, &[TAKE_TURNS, &create].concat(), None).await;
    let Err(mut failure) = created else { return Ok(()) };
    match failure.code {
        Some(SqlState::DUPLICATE_TABLE) => return Ok(()),
        Some(SqlState::INSUFFICIENT_PRIVILEGE) => {
            failure.reason = format!(
                "the table is missing, and this role cannot make it: {}. Run this as one that can: {create} {}",
                failure.reason,
                table.grant(role),
            );
        }
        _ => {}
    }
    Err(failure)
}
