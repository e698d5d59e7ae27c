//! Times and spans, and how a record spells them.

use std::time::{Duration, SystemTime};

use serde::de::{Deserialize, Deserializer, Error};
use serde::ser::Serializer;

/// A span of time, or an instant on the store's clock since the Unix epoch.
pub(crate) type Micros = u64;

pub(crate) const SECOND: Micros = 1_000_000;
pub(crate) const MINUTE: Micros = 60 * SECOND;
pub(crate) const HOUR: Micros = 60 * MINUTE;
pub(crate) const DAY: Micros = 24 * HOUR;
pub(crate) const YEAR: Micros = 366 * DAY;
/// The end of the year 9999, which is the last time that can be spelt.
pub(crate) const NEVER: Micros = 253_402_300_799 * SECOND;

pub(crate) fn micros(duration: Duration) -> Micros {
    duration.as_micros().try_into().unwrap_or(Micros::MAX)
}

pub(crate) fn system_time(store_time: Micros) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(store_time)
}

pub(crate) fn store_time(time: SystemTime) -> Micros {
    micros(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

/// Such as `2026-03-01T02:00:00Z`.
pub(crate) fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time.min(system_time(NEVER))).to_string()
}

/// The same for a time on the store's clock.
pub(crate) fn date(time: Micros) -> String {
    timestamp(system_time(time))
}

/// Stores a time, or an optional one, as `2026-03-01T02:00:00.000250Z`.
pub(crate) mod as_date {
    use super::{Deserialize, Deserializer, Error, Micros, NEVER, SECOND, Serializer};

    pub fn serialize<T, S: Serializer>(time: &T, to: S) -> Result<S::Ok, S::Error>
    where
        T: Copy + Into<Option<Micros>>,
    {
        let micros = (*time).into().unwrap_or(0).min(NEVER);
        let time = super::system_time(micros);
        to.collect_str(&match micros % SECOND {
            0 => humantime::format_rfc3339_seconds(time),
            _ => humantime::format_rfc3339_micros(time),
        })
    }

    pub fn deserialize<'a, T: From<Micros>, D: Deserializer<'a>>(from: D) -> Result<T, D::Error> {
        let time = humantime::parse_rfc3339(<&str>::deserialize(from)?).map_err(Error::custom)?;
        Ok(super::store_time(time).into())
    }
}

/// Stores a span, or an optional one, as `1h 30m`.
pub(crate) mod as_span {
    use super::{Deserialize, Deserializer, Duration, Error, Micros, NEVER, Serializer};

    pub fn serialize<T, S: Serializer>(span: &T, to: S) -> Result<S::Ok, S::Error>
    where
        T: Copy + Into<Option<Micros>>,
    {
        let span = Duration::from_micros((*span).into().unwrap_or(0));
        to.collect_str(&humantime::format_duration(span))
    }

    pub fn deserialize<'a, T: From<Micros>, D: Deserializer<'a>>(from: D) -> Result<T, D::Error> {
        let span = humantime::parse_duration(<&str>::deserialize(from)?).map_err(Error::custom)?;
        // Capped, so that sums of a damaged record's numbers cannot overflow.
        Ok(super::micros(span).min(NEVER).into())
    }
}

/// A record leaves out the facts that have their default.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
