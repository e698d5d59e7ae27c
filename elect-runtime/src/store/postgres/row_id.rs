//! How SQL names the rows of records.

use std::borrow::Cow;
use std::fmt::{self, Display};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use sha2::{Digest, Sha256};

pub(super) const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b'\'').add(b'\\').add(b'"');

/// A row's `id` in hex: the SHA-256 of its escaped name. SQL gets the id as a literal, because the
/// server is slow to hash a name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RowId([u8; 64]);

/// Shown as an array in one literal, which the server reads faster than a literal for each id.
pub(super) struct Ids(pub Vec<RowId>);

impl RowId {
    pub fn of(name: &str) -> Self {
        let mut id = Self([0; 64]);
        // The hash's 32 bytes always make 64 digits, so there is no error to handle.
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
