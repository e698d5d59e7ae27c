//! The table's format, and the SQL that reads and writes it.
//!
//! Nothing is prepared, which a pooler would mix up, and nothing is bound, which takes several
//! messages and so lets a frozen client keep a lock. Text is percent-encoded instead, and then needs
//! no quoting in SQL or in JSON, and fits a database of any encoding.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use percent_encoding::{AsciiSet, percent_decode_str, utf8_percent_encode};
use tokio_postgres::SimpleQueryRow as Row;

use super::row_id::{ESCAPED, Ids, RowId, escape};
use crate::error::StoreError;
use crate::format::fields::{Fields, SUCCESS, SUCCESS_NOTE_1};
use crate::store::contract::{Page, Snapshot};

/// The table's comment is this and [`FORMAT`].
pub(super) const COMMENT: &str = "elect format ";
pub(super) const FORMAT: u32 = 1;
pub(super) const SWEEP_SIZE: usize = 1000;
const PAGE_SIZE: usize = 500;

/// Not `now()`, which is stale after a wait for a lock. With an operator or an untyped `'epoch'`, the
/// server would search for the function at each request.
pub(super) const NOW: &str = "int8(float8mul(date_part('epoch'::text, clock_timestamp()), '1e6'))";
/// JSON goes between `$$` and `$$`.
const ESCAPED_IN_JSON: &AsciiSet = &ESCAPED.add(b'$');
const ESCAPED_IN_VALUES: &AsciiSet = &ESCAPED_IN_JSON.remove(b'"');

/// Always with its schema: roles with different search paths would hold separate elections.
#[derive(Debug, Clone)]
pub(super) struct Table {
    schema: String,
    name: String,
}

impl Table {
    pub fn new(schema: &str, name: &str) -> Option<Self> {
        let is_plain = |part: &str| {
            let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
            (1..=63).contains(&part.len()) && part.bytes().all(is_allowed)
        };
        (is_plain(schema) && is_plain(name))
            .then(|| Self { schema: schema.into(), name: name.into() })
    }

    /// Gives the table's id if it exists, its comment, and the role. This needs no right at all.
    pub fn look_up(&self) -> String {
        let Self { schema, name } = self;
        format!(
            "SELECT it.oid, obj_description(it.oid, 'pg_class'), quote_ident(current_user) \
             FROM (SELECT 1) one LEFT JOIN pg_class it ON relname = '{name}' \
             AND relnamespace = to_regnamespace('\"{schema}\"');"
        )
    }

    /// With no other index, free room on each page and history kept in the row, an update reuses
    /// the space of the last one and needs no vacuum.
    pub fn create(&self) -> String {
        format!(
            "CREATE TABLE {self} (id bytea PRIMARY KEY, name text NOT NULL, version int8 NOT NULL, \
             expires int8, head jsonb NOT NULL, history jsonb NOT NULL) WITH (fillfactor = 50); \
             ALTER TABLE {self} ALTER head SET STORAGE MAIN, ALTER history SET STORAGE MAIN; \
             COMMENT ON TABLE {self} IS '{COMMENT}{FORMAT}';"
        )
    }

    pub fn grant(&self, role: &str) -> String {
        format!(
            "GRANT USAGE ON SCHEMA \"{}\" TO {role}; \
             GRANT SELECT, INSERT, UPDATE, DELETE ON {self} TO {role};",
            self.schema
        )
    }

    /// Gives a row for [`snapshot`] for each of the records that has one.
    pub fn load(&self, ids: &Ids, history: bool) -> String {
        let fields = if history { "history || head" } else { "head" };
        format!("SELECT version, expires, {fields}, name FROM {self} WHERE {};", ids.condition())
    }

    /// Gives rows for [`page`]. The cursor is the last name of the page before.
    pub fn list(&self, prefix: &str, cursor: Option<&str>) -> String {
        let summary = [SUCCESS, SUCCESS_NOTE_1]
            .map(|field| format!("'{field}', history -> '{field}'"))
            .join(", ");
        let after = cursor.map_or("''".to_owned(), |name| RowId::of(name).to_string());
        format!(
            "SELECT version, expires, jsonb_strip_nulls(jsonb_build_object({summary})) || head, \
             name FROM {self} WHERE id > {after} AND starts_with(name, '{}') \
             ORDER BY id LIMIT {PAGE_SIZE};",
            escape(prefix)
        )
    }

    /// Deletes expired rows, and gives one for each. Without `FOR UPDATE` it could take one just renewed.
    pub fn sweep(&self) -> String {
        format!(
            "DELETE FROM {self} WHERE id = ANY (ARRAY(SELECT id FROM {self} \
             WHERE expires <= (SELECT {NOW}) LIMIT {SWEEP_SIZE} FOR UPDATE SKIP LOCKED)) RETURNING 1;"
        )
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\".\"{}\"", self.schema, self.name)
    }
}

/// A column's text. It is empty if the column is NULL or missing.
pub(super) fn text(row: &Row, column: usize) -> &str {
    row.try_get(column).ok().flatten().unwrap_or_default()
}

/// The record's row, among those of [`Table::load`].
pub(super) fn find<'a>(rows: &'a [Row], name: &str) -> Option<&'a Row> {
    let name = escape(name);
    rows.iter().find(|row| text(row, 3) == name)
}

/// The version, even of a row that has expired.
pub(super) fn version(row: &Row) -> &str {
    text(row, 0)
}

pub(super) fn snapshot(row: Option<&Row>, now: u64) -> Result<Snapshot, StoreError> {
    let has_expired = |row| text(row, 1).parse().is_ok_and(|expires: i64| expires <= int8(now));
    let Some(row) = row.filter(|row| !has_expired(row)) else {
        return Ok(Snapshot::missing(now));
    };
    let fields: BTreeMap<&str, &str> = serde_json::from_str(text(row, 2))
        .map_err(|_| StoreError::damaged_record("its columns hold more than plain text"))?;
    let fields = fields
        .into_iter()
        .map(|(field, value)| (unescape(field.into()), unescape(value.replace('\'', "\""))));
    Ok(Snapshot::new(now, version(row), fields.collect::<Fields>()))
}

pub(super) fn page(rows: &[Row], now: u64) -> Page {
    let name = |row| unescape(text(row, 3).into());
    let records = rows.iter().map(|row| (name(row), snapshot(Some(row), now)));
    let records =
        records.filter(|(_, record)| !matches!(record, Ok(Snapshot { version: None, .. })));
    Page { records: records.collect(), next: rows.get(PAGE_SIZE - 1).map(name) }
}

pub(super) fn int8(time: u64) -> i64 {
    time.try_into().unwrap_or(i64::MAX)
}

/// An object for a literal in SQL. An empty field is `null`, so that `jsonb_strip_nulls` removes it.
///
/// A value's `"` is stored as `'`, which a person can still read. It cannot be `\"`: nodes that write
/// format 1 would call the record damaged, and advise deleting it.
pub(super) fn json<'a>(fields: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let pair = |(field, value)| {
        let field = Cow::from(utf8_percent_encode(field, ESCAPED_IN_JSON));
        match &*Cow::from(utf8_percent_encode(value, ESCAPED_IN_VALUES)) {
            "" => ["\"", &field, "\":null"].concat(),
            value => ["\"", &field, "\":\"", &value.replace('"', "'"), "\""].concat(),
        }
    };
    ["{", &fields.map(pair).collect::<Vec<_>>().join(","), "}"].concat()
}

fn unescape(text: String) -> String {
    if text.contains('%') {
        percent_decode_str(&text).decode_utf8_lossy().into_owned()
    } else {
        text
    }
}
