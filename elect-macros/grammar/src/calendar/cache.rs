//! Remembers what each text was read as, within a bound.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

/// No valid schedule is this long, and refusing one that is takes no time.
const MAX_SOURCE_BYTES: usize = 1024;

/// The text that a calendar is read from.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum CalendarText {
    Written { expression: Box<str>, zone: Option<Box<str>> },
    Stored(Box<str>),
}

impl CalendarText {
    fn bytes(&self) -> usize {
        match self {
            Self::Written { expression, zone } => {
                expression.len() + zone.as_deref().map_or(0, str::len)
            }
            Self::Stored(text) => text.len(),
        }
    }
}

pub(super) struct Cache<T> {
    entries: LazyLock<Mutex<HashMap<CalendarText, T>>>,
    capacity: usize,
}

impl<T: Clone> Cache<T> {
    pub const fn new(capacity: usize) -> Self {
        Self { entries: LazyLock::new(Mutex::default), capacity }
    }

    /// `make` may be slow, so it runs with no lock held. Racing callers all get the same value.
    pub fn get_or_make(&self, source: CalendarText, make: impl FnOnce() -> T) -> T {
        if source.bytes() > MAX_SOURCE_BYTES {
            return make();
        }
        let lock = || self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = lock().get(&source) {
            return known.clone();
        }

        let value = make();
        let mut entries = lock();
        if entries.len() >= self.capacity {
            // Drops an arbitrary quarter. Emptying it would have every job parsed again at once.
            let mut keep = [false, true, true, true].into_iter().cycle();
            entries.retain(|_, _| keep.next() == Some(true));
        }
        entries.entry(source).or_insert(value).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::{Cache, CalendarText};

    #[test]
    fn a_full_cache_keeps_most_of_its_entries_and_grows_no_more() {
        let cache = Cache::new(100);
        for n in 0..1000 {
            assert_eq!(cache.get_or_make(CalendarText::Stored(n.to_string().into()), || n), n);
            let kept = cache.entries.lock().unwrap().len();
            assert!((n.min(75)..=100).contains(&kept), "{kept} kept of {n}");
        }
    }

    #[test]
    fn a_long_text_is_not_kept() {
        let cache = Cache::new(100);
        cache.get_or_make(CalendarText::Stored("*".repeat(2000).into()), || ());
        assert!(cache.entries.lock().unwrap().is_empty());
    }
}
