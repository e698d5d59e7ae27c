//! How SQL names the rows of records.

use std::borrow::Cow;
use std::fmt::{self, Display};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use sha2::{Digest, Sha256};

pub(super) const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b'\'').add(b'\\').add(b'"');

/// A record's name, in each form that SQL needs.
pub(super) struct RowKey {
    /// As the column `name` has it.
    pub escaped_name: String,
    pub id: RowId,
}

/// The column `id` in hex, which is shown as a literal. The server is slower to work it out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RowId([u8; 64]);

/// Shown as an array in one literal, which the server reads faster than a literal for each id.
pub(super) struct Ids(pub Vec<RowId>);

impl RowKey {
    pub fn new(name: &str) -> Self {
        Self { escaped_name: escape(name).into_owned(), id: RowId::of(name) }
    }
}

impl RowId {
    pub fn of(name: &str) -> Self {
        let mut id = Self([0; 64]);
        // The lengths fit, so this cannot fail.
        _ = hex::encode_to_slice(Sha256::digest(&*escape(name)), &mut id.0);
        id
    }

    fn hex(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl Ids {
    /// Holds for these rows and no others.
    pub fn condition(&self) -> String {
        match &*self.0 {
            [id] => format!("id = {id}"),
            _ => format!("id = ANY ({self})"),
        }
    }
}

impl Display for RowId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, r"E'\\x{}'", self.hex())
    }
}

impl Display for Ids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ids: Vec<_> = self.0.iter().map(RowId::hex).collect();
        write!(f, r"$${{\\x{}}}$$::bytea[]", ids.join(r",\\x"))
    }
}

pub(super) fn escape(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, ESCAPED).into()
}
