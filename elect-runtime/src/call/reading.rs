use tokio::time::Instant;

use crate::error::StoreError;
use crate::record::codec;
use crate::record::record::Record;
use crate::record::time::{Micros, micros};
use crate::rules::claim::Start;
use crate::store::{Expiry, Snapshot};
use crate::timing::pace::Wake;

/// A record as the store gave it. The store's clock read `now` at some moment between `asked` and
/// `arrived`, which is all that ties it to this node's.
#[derive(Debug)]
pub(crate) struct Reading {
    /// Boxed, as a reading is passed through many futures.
    pub record: Box<Record>,
    pub version: Option<String>,
    pub now: Micros,
    pub asked: Instant,
    pub arrived: Instant,
    /// Known only if this node's own swap gave the reading.
    pub expiry: Option<Expiry>,
}

impl Reading {
    pub fn new(
        name: &str,
        snapshot: Snapshot,
        history: bool,
        asked: Instant,
    ) -> Result<Self, StoreError> {
        let Snapshot { now, version, fields } = snapshot;
        let record = match version {
            None => Box::default(),
            Some(_) => codec::read(&fields, history).map(Box::new).map_err(|error| {
                StoreError::new(
                    error.cause,
                    format_args!("{error} (key `{}`)", name.escape_debug()),
                )
            })?,
        };
        Ok(Self { record, version, now, asked, arrived: Instant::now(), expiry: None })
    }

    /// The earliest that the store's clock can read at `moment`.
    pub fn earliest(&self, moment: Instant) -> Micros {
        self.shifted(self.arrived, moment)
    }

    /// The latest that the store's clock can read at `moment`.
    pub fn latest(&self, moment: Instant) -> Micros {
        self.shifted(self.asked, moment)
    }

    pub fn start(&self, began: Instant) -> Start {
        Start { earliest: self.earliest(began), latest: self.latest(began) }
    }

    /// A moment by which the store's clock has reached `time`.
    pub fn moment(&self, time: Micros) -> Instant {
        const A_YEAR: Micros = 366 * 24 * 60 * 60 * 1_000_000;
        self.arrived + std::time::Duration::from_micros(time.saturating_sub(self.now).min(A_YEAR))
    }

    pub fn wake(&self, time: Micros) -> Wake {
        Wake { at: self.moment(time), store_time: Some(time) }
    }

    fn shifted(&self, from: Instant, to: Instant) -> Micros {
        // One of the two differences is zero.
        (self.now + micros(to - from)).saturating_sub(micros(from - to))
    }
}
