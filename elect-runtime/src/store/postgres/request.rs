//! What is asked of a connection, and the SQL for several requests at once.
//!
//! The server spends far longer planning a statement than running it for one more row. So loads
//! that go together are one `SELECT`, and updates one `UPDATE`.

use std::fmt::Write;

use super::link::Access;
use super::table::{NOW, RowKey, Table, int8, json};
use crate::format::fields::{HEAD, HEAD_1};
use crate::store::contract::{Expiry, Swap};

pub(super) enum SqlRequest {
    Load {
        key: RowKey,
        history: bool,
    },
    Swap(RowChange),
    /// Other statements about the table.
    Table(Access, String),
    /// Statements that only read the server's catalogs, and so need no table.
    Catalog(String),
}

/// A swap, with its values written as SQL.
pub(super) struct RowChange {
    key: RowKey,
    expected: Expected,
    version: i64,
    deadline: i64,
    expiry: Expiry,
    head: String,
    history: String,
    awaits_standbys: bool,
}

#[derive(Clone, Copy)]
enum Expected {
    Missing,
    Version(i64),
    /// A version that this store never gives.
    Impossible,
}

impl SqlRequest {
    pub fn access(&self) -> Access {
        match self {
            Self::Load { .. } | Self::Catalog(_) => Access::Read,
            Self::Swap(_) => Access::WriteInOrder,
            Self::Table(access, _) => *access,
        }
    }

    /// Whether the two can share a transaction. A load never waits for a swap's flush.
    pub fn goes_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Load { history, .. }, Self::Load { history: other, .. }) => history == other,
            (Self::Swap(_), Self::Swap(_)) => true,
            _ => false,
        }
    }

    pub fn awaits_standbys(&self) -> bool {
        matches!(self, Self::Swap(change) if change.awaits_standbys)
    }
}

/// Whether [`sql`] ends by giving the row of each record. Only a swap that is refused needs its row,
/// and reading those of several would add a fifth to the server's work.
pub(super) fn gives_records<'a>(requests: impl Iterator<Item = &'a SqlRequest>) -> bool {
    requests.filter(|request| matches!(request, SqlRequest::Swap(_))).count() <= 1
}

/// The statements for requests that go with each other. A swap that is written gives its new version.
pub(super) fn sql<'a>(
    table: &Table,
    requests: impl Iterator<Item = &'a SqlRequest> + Clone,
) -> String {
    let (mut keys, mut changes, mut with_history) = (Vec::new(), Vec::new(), false);
    for request in requests.clone() {
        match request {
            SqlRequest::Table(_, sql) | SqlRequest::Catalog(sql) => return sql.clone(),
            SqlRequest::Load { key, history } => {
                keys.push(key);
                with_history = *history;
            }
            SqlRequest::Swap(change) => {
                keys.push(&change.key);
                changes.push(change);
            }
        }
    }
    // Every node locks rows in the order of the index, so none can deadlock.
    changes.sort_by_key(|change| &change.key.id);
    let mut sql = String::new();
    for neighbours in changes.chunk_by(|one, next| one.is_plain_update() && next.is_plain_update())
    {
        sql += &match neighbours {
            [change] => change.sql(table),
            updates => update_all(table, updates),
        };
    }
    if gives_records(requests) { sql + &table.load(&keys, with_history) } else { sql }
}

impl RowChange {
    pub fn new(key: RowKey, swap: &Swap<'_>, version: i64) -> Self {
        let (head, history): (Vec<_>, Vec<_>) = swap
            .changes
            .iter()
            .partition(|(field, _)| HEAD.contains(field) || HEAD_1.contains(field));
        Self {
            key,
            expected: match swap.version.map(str::parse) {
                None => Expected::Missing,
                Some(Ok(version)) => Expected::Version(version),
                Some(Err(_)) => Expected::Impossible,
            },
            version,
            deadline: int8(swap.deadline),
            expiry: swap.expiry,
            head: json(&head),
            history: json(&history),
            awaits_standbys: swap.replicas > 0,
        }
    }

    fn is_plain_update(&self) -> bool {
        matches!(self.expected, Expected::Version(_)) && !self.may_expire_at_once()
    }

    fn may_expire_at_once(&self) -> bool {
        matches!(self.expiry, Expiry::At(time) if int8(time) <= self.deadline)
    }

    /// The new expiry, or NULL if the swap gives no time.
    fn expires(&self) -> String {
        match self.expiry {
            Expiry::At(time) => int8(time).to_string(),
            Expiry::Never | Expiry::Unchanged => "NULL".to_owned(),
        }
    }

    fn sql(&self, table: &Table) -> String {
        let Self { key, version, deadline, head, history, .. } = self;
        let (id, expires) = (&key.id, self.expires());
        let delete = format!("DELETE FROM {table} WHERE id = {id} AND expires <= {NOW};");
        let mut sql = match self.expected {
            Expected::Missing => format!(
                "{delete} INSERT INTO {table} (id, name, version, expires, head, history) \
                 SELECT {id}, '{}', {version}, {expires}, jsonb_strip_nulls($${head}$$), \
                 jsonb_strip_nulls($${history}$$) WHERE {NOW} <= {deadline} ON CONFLICT (id) DO NOTHING RETURNING version;",
                key.escaped_name,
            ),
            Expected::Version(expected) => {
                let mut changes =
                    format!("version = {version}, head = jsonb_strip_nulls(head || $${head}$$)");
                if self.expiry != Expiry::Unchanged {
                    _ = write!(changes, ", expires = {expires}");
                }
                if history != "{}" {
                    _ = write!(changes, ", history = jsonb_strip_nulls(history || $${history}$$)");
                }
                format!(
                    "UPDATE {table} SET {changes} WHERE id = {id} AND version = {expected} \
                     AND {NOW} <= least({deadline}, expires - 1) RETURNING version;"
                )
            }
            Expected::Impossible => String::new(),
        };
        if self.may_expire_at_once() {
            sql += &delete;
        }
        sql
    }
}

/// Each row finds its values by its place in `ids`. A join with a list of values would take the server
/// a third longer, as it must also lock the rows first to keep them in order.
fn update_all(table: &Table, updates: &[&RowChange]) -> String {
    const PLACE: &str = "array_position(ids, id)";
    let number = |of: fn(&RowChange) -> String| {
        let list: Vec<_> = updates.iter().map(|change| of(change)).collect();
        format!("('{{{}}}'::int8[])[{PLACE}]", list.join(","))
    };
    let merged = |column: &str, of: fn(&RowChange) -> &str| {
        let list: Vec<_> = updates.iter().map(|change| of(change)).collect();
        let fields = format!("nullif($$[{}]$$::jsonb -> ({PLACE} - 1), '{{}}')", list.join(","));
        format!(", {column} = coalesce(jsonb_strip_nulls({column} || {fields}), {column})")
    };
    let mut changes = number(|it| it.version.to_string()) + &merged("head", |it| &it.head);
    if updates.iter().any(|change| change.history != "{}") {
        changes += &merged("history", |it| &it.history);
    }
    if updates.iter().any(|change| change.expiry != Expiry::Unchanged) {
        // In the list, NULL keeps the row's expiry, and -1 removes it.
        let expires =
            number(|it| if it.expiry == Expiry::Never { "-1".into() } else { it.expires() });
        _ = write!(changes, ", expires = nullif(coalesce({expires}, expires), -1)");
    }
    let ids: Vec<_> = updates.iter().map(|change| &*change.key.id).collect();
    format!(
        "UPDATE {table} SET version = {changes} FROM (SELECT ARRAY[{}]::bytea[] AS ids) AS batch \
         WHERE id = ANY (ids) AND version = {} AND {NOW} <= least({}, expires - 1) RETURNING version;",
        ids.join(","),
        number(|it| if let Expected::Version(it) = it.expected {
            it.to_string()
        } else {
            "NULL".into()
        }),
        number(|it| it.deadline.to_string()),
    )
}
