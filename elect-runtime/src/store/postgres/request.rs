//! What is asked of a connection, and the SQL for several requests at once.
//!
//! The server spends far longer planning a statement than running it for one more row. So loads
//! that go together are one `SELECT`, and updates one `UPDATE`.

use super::link::Access;
use super::row_id::{Ids, RowId, escape};
use super::table::{NOW, Table, int8, json};
use crate::format::fields::{HEAD, HEAD_1};
use crate::store::contract::{Expiry, Swap};

/// Stands for no expiry in an update, where NULL keeps the one that the row has.
const NEVER: i64 = -1;

pub(super) enum SqlRequest {
    Load {
        id: RowId,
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
    id: RowId,
    /// The escaped name of a row that is to be inserted. `None` for an update.
    new_name: Option<String>,
    /// The version that the row must have. For a text that is no number it is NULL, which equals none.
    expected: Option<i64>,
    version: i64,
    deadline: i64,
    expiry: Expiry,
    head: String,
    history: String,
    awaits_standbys: bool,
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
    let (mut ids, mut changes, mut with_history) = (Vec::new(), Vec::new(), false);
    for request in requests.clone() {
        match request {
            SqlRequest::Table(_, sql) | SqlRequest::Catalog(sql) => return sql.clone(),
            SqlRequest::Load { id, history } => {
                ids.push(*id);
                with_history = *history;
            }
            SqlRequest::Swap(change) => {
                ids.push(change.id);
                changes.push(change);
            }
        }
    }
    // Every node locks rows in the order of the index, so none can deadlock.
    changes.sort_by_key(|change| change.id);
    let mut sql = String::new();
    for neighbours in changes.chunk_by(|one, next| one.is_plain_update() && next.is_plain_update())
    {
        let first = neighbours[0];
        sql += &match &first.new_name {
            Some(name) => first.insert(table, name),
            None => update(table, neighbours),
        };
        if first.may_expire_at_once() {
            sql += &first.delete_if_expired(table);
        }
    }
    if gives_records(requests) { sql + &table.load(&Ids(ids), with_history) } else { sql }
}

impl RowChange {
    pub fn new(swap: &Swap<'_>, version: i64) -> Self {
        let is_in_head = |field: &str| HEAD.contains(&field) || HEAD_1.contains(&field);
        Self {
            id: RowId::of(swap.name),
            new_name: swap.version.is_none().then(|| escape(swap.name).into_owned()),
            expected: swap.version.and_then(|version| version.parse().ok()),
            version,
            deadline: int8(swap.deadline),
            expiry: swap.expiry,
            head: json(swap.changes.iter().filter(|(field, _)| is_in_head(field))),
            history: json(swap.changes.iter().filter(|(field, _)| !is_in_head(field))),
            awaits_standbys: swap.replicas > 0,
        }
    }

    fn is_plain_update(&self) -> bool {
        self.new_name.is_none() && !self.may_expire_at_once()
    }

    fn may_expire_at_once(&self) -> bool {
        matches!(self.expiry, Expiry::At(time) if int8(time) <= self.deadline)
    }

    /// `None` keeps the row's expiry.
    fn expires(&self) -> Option<i64> {
        match self.expiry {
            Expiry::At(time) => Some(int8(time)),
            Expiry::Never => Some(NEVER),
            Expiry::Unchanged => None,
        }
    }

    fn delete_if_expired(&self, table: &Table) -> String {
        format!("DELETE FROM {table} WHERE id = {} AND expires <= {NOW};", self.id)
    }

    fn insert(&self, table: &Table, escaped_name: &str) -> String {
        let Self { id, version, deadline, head, history, .. } = self;
        format!(
            "{} INSERT INTO {table} (id, name, version, expires, head, history) \
             SELECT {id}, '{escaped_name}', {version}, {}, jsonb_strip_nulls($${head}$$), \
             jsonb_strip_nulls($${history}$$) WHERE {NOW} <= {deadline} ON CONFLICT (id) DO NOTHING RETURNING version;",
            self.delete_if_expired(table),
            number(self.expires().filter(|time| *time != NEVER)),
        )
    }
}

/// One statement for any number of rows. Where their values differ, each row takes its own from a list,
/// by its place among the ids. A join with the list would be slower, and could lock rows in any order.
fn update(table: &Table, changes: &[&RowChange]) -> String {
    let ids = Ids(changes.iter().map(|change| change.id).collect());
    let place = format!("array_position({ids}, id)");
    let own_number = |of: fn(&RowChange) -> Option<i64>| {
        let numbers: Vec<_> = changes.iter().map(|change| number(of(change))).collect();
        match common(&numbers) {
            Some(number) => number.clone(),
            None => format!("('{{{}}}'::int8[])[{place}]", numbers.join(",")),
        }
    };
    let merge_into = |column: &str, of: fn(&RowChange) -> &str| {
        let objects: Vec<_> = changes.iter().map(|change| of(change)).collect();
        let own_fields = match common(&objects) {
            Some(&"{}") => return String::new(),
            Some(object) => format!("$${object}$$"),
            // JSON counts from 0 and `array_position` from 1, so a `null` fills the first place.
            None => format!("($$[null,{}]$$::jsonb -> {place})", objects.join(",")),
        };
        let merged = |fields: &str| format!("jsonb_strip_nulls({column} || {fields})");
        if objects.contains(&"{}") {
            // A row with nothing to add keeps its column, which the server would else compress again.
            let merged = merged(&format!("nullif({own_fields}, '{{}}')"));
            return format!(", {column} = coalesce({merged}, {column})");
        }
        format!(", {column} = {}", merged(&own_fields))
    };
    let expires = match &*own_number(RowChange::expires) {
        "NULL" => String::new(),
        time => format!(", expires = nullif(coalesce({time}, expires), {NEVER})"),
    };
    format!(
        "UPDATE {table} SET version = {}{}{}{expires} WHERE {} AND version = {} \
         AND {NOW} <= least({}, expires - 1) RETURNING version;",
        own_number(|change| Some(change.version)),
        merge_into("head", |change| &change.head),
        merge_into("history", |change| &change.history),
        ids.condition(),
        own_number(|change| change.expected),
        own_number(|change| Some(change.deadline)),
    )
}

/// The value that all have, if they have the same.
fn common<T: PartialEq>(values: &[T]) -> Option<&T> {
    values.first().filter(|first| values.iter().all(|value| value == *first))
}

fn number(value: Option<i64>) -> String {
    value.map_or_else(|| "NULL".to_owned(), |value| value.to_string())
}
