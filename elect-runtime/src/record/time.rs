use std::time::{Duration, SystemTime};

/// A span of time, or an instant on the store's clock since the Unix epoch.
pub(crate) type Micros = u64;

pub(crate) const SECOND: Micros = 1_000_000;
pub(crate) const HOUR: Micros = 60 * 60 * SECOND;
pub(crate) const YEAR: Micros = 366 * 24 * HOUR;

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
    // A damaged record may hold any number, and the format ends with the year 9999.
    let last = SystemTime::UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_seconds(time.min(last)).to_string()
}

/// The same for a time on the store's clock.
pub(crate) fn date(time: Micros) -> String {
    timestamp(system_time(time))
}
