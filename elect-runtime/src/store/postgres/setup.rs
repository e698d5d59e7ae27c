//! Makes the table at the first write, and refuses one of a later format.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;
use tokio_postgres::error::SqlState;

use super::failure::{Failure, printable};
use super::link::{Access, Answer, Link};
use super::table::{COMMENT, FORMAT, Table, text};
use crate::error::Cause;
use crate::{lock, telemetry};

/// Nodes that race to create a table fail in many ways, so they take turns. The key spells `elect`.
const TAKE_TURNS: &str =
    "SELECT set_config('lock_timeout', '0', true); SELECT pg_advisory_xact_lock(435610280820);";

/// A restore drops the table and soon makes it again. If a node made it first and wrote one row,
/// the restore could fail to load any.
pub(super) const WAIT_FOR_RESTORE: Duration = Duration::from_secs(300);

/// What a store has seen of its table, on any connection.
#[derive(Default)]
pub(super) struct Sightings(Mutex<Sighting>);

#[derive(Default, Clone, Copy)]
enum Sighting {
    #[default]
    Never,
    Present,
    GoneSince(Instant),
}

impl Sightings {
    pub fn saw_table(&self) {
        *lock(&self.0) = Sighting::Present;
    }

    /// Notes that the table is missing, and gives for how long, if it was ever there.
    pub fn missed_table(&self, now: Instant) -> Option<Duration> {
        let mut sighting = lock(&self.0);
        let since = match *sighting {
            Sighting::Never => return None,
            Sighting::Present => now,
            Sighting::GoneSince(since) => since,
        };
        *sighting = Sighting::GoneSince(since);
        Some(now - since)
    }
}

/// Notes in the link whether the table exists. The answer's one row is that of [`Table::look_up`].
pub(super) async fn look_up(link: &mut Link, table: &Table) -> Result<Answer, Failure> {
    let answer = link.transact(Access::Read, &table.look_up(), None).await?;
    let comment = column(&answer, 1).strip_prefix(COMMENT);
    if let Some(format) = comment.and_then(|format| format.parse::<u32>().ok())
        && format > FORMAT
    {
        let reason = format!(
            "the table {table} has format {format}, and this release reads {FORMAT}: upgrade"
        );
        return Err(Failure::new(Cause::Unsupported, reason));
    }
    link.has_table = !column(&answer, 0).is_empty();
    Ok(answer)
}

/// For a link that has not found the table. A write makes it. A read gets an answer with no rows.
pub(super) async fn find_or_make(
    link: &mut Link,
    table: &Table,
    sightings: &Sightings,
    access: Access,
) -> Result<Option<Answer>, Failure> {
    // Not `CREATE TABLE IF NOT EXISTS`, which needs the right to create even if the table exists.
    let answer = look_up(link, table).await?;
    if link.has_table {
        return Ok(None);
    }
    let gone_for = sightings.missed_table(Instant::now());
    if let Some(left) = gone_for.and_then(|gone_for| WAIT_FOR_RESTORE.checked_sub(gone_for)) {
        let reason = format!(
            "the table {table} is gone: in case it is being restored, this node makes a new one \
             only in {} s, or after a restart",
            left.as_secs()
        );
        return Err(Failure { ends_link: false, ..Failure::new(Cause::Unreachable, reason) });
    }
    if access == Access::Read {
        return Ok(Some(Answer { rows: Vec::new(), ..answer }));
    }
    create(link, table, &printable(column(&answer, 2))).await?;
    if gone_for.is_some() {
        telemetry::warning(format_args!("the table {table} was gone, and starts again empty"));
    }
    link.has_table = true;
    Ok(None)
}

fn column(answer: &Answer, index: usize) -> &str {
    answer.rows.first().map_or("", |row| text(row, index))
}

async fn create(link: &mut Link, table: &Table, role: &str) -> Result<(), Failure> {
    let create = table.create();
    let Err(mut failure) =
        link.transact(Access::Write, &[TAKE_TURNS, &create].concat(), None).await
    else {
        return Ok(());
    };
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
