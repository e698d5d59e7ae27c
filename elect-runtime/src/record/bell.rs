//! The bell: one record in each namespace that lists the keys of the latest orders. A scheduler reads
//! it in place of the records of all its jobs.

use crate::error::StoreError;
use crate::format::fields::{FORMAT, Fields};

/// It has a space, which no job's key can have.
pub(crate) const KEY: &str = "scheduler bell";

/// The bell borrows two fields of a job's record, as stores load and version only those. With no
/// `fence`, every release takes it for a blank record and leaves it out of `list`.
const RINGS: &str = "stamp";
const KEYS: &str = "note";
const VERSION: &str = "1";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Bell {
    /// Rises by one for each key that is rung.
    pub rings: u64,
    /// The keys of the latest rings, oldest first.
    pub keys: Vec<String>,
}

impl Bell {
    pub fn read(fields: &Fields) -> Result<Self, StoreError> {
        if fields.get(FORMAT) != Some(VERSION) {
            return Err(StoreError::foreign_record());
        }
        let rings = fields.get(RINGS).and_then(|text| text.parse().ok());
        let keys = fields.get(KEYS).unwrap_or_default().split_whitespace();
        Ok(Self {
            rings: rings.ok_or_else(StoreError::damaged_record)?,
            keys: keys.map(str::to_owned).collect(),
        })
    }

    pub fn fields(&self) -> Fields {
        Fields::from_iter([
            (FORMAT, VERSION.to_owned()),
            (RINGS, self.rings.to_string()),
            (KEYS, self.keys.join(" ")),
        ])
    }
}
