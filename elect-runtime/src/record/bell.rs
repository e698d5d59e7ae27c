//! The bell: one record in each namespace that lists the keys of the latest orders. A scheduler reads
//! it in place of the records of all its jobs.

use serde::{Deserialize, Serialize};

use super::time::Micros;

/// It has a space, which no job's key can have.
pub(crate) const KEY: &str = "all schedulers";
/// Every node loads the bell in each `ttl`, so it is kept small.
const MOST_KEYS: usize = 100;
const MOST_BYTES: usize = 16 * 1024;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Bell {
    /// Rises by one for each key that is rung.
    pub rings: u64,
    /// The keys of the latest rings, oldest first.
    keys: Vec<String>,
}

impl Bell {
    /// The count starts at the store's time, far above that of any bell that this one replaces. So
    /// nodes take the loss of a bell for a great many rings that they have missed.
    pub fn new(now: Micros) -> Self {
        Self { rings: now, keys: Vec::new() }
    }

    pub fn ring(&mut self, keys: &[String]) {
        self.rings = self.rings.wrapping_add(keys.len() as u64);
        self.keys.extend_from_slice(keys);
        let mut bytes = 0;
        let kept = self.keys.iter().rev().take(MOST_KEYS).take_while(|key| {
            bytes += key.len();
            bytes <= MOST_BYTES
        });
        let forgotten = self.keys.len() - kept.count();
        self.keys.drain(..forgotten);
    }

    /// The keys rung since the count was `heard`, or `None` if the bell does not have them all.
    pub fn news(&self, heard: Option<u64>) -> Option<&[String]> {
        let unheard = usize::try_from(self.rings.checked_sub(heard?)?).ok()?;
        self.keys.get(self.keys.len().checked_sub(unheard)?..)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(count: usize, length: usize) -> Vec<String> {
        (0..count).map(|number| format!("{number:0length$}")).collect()
    }

    #[test]
    fn a_reader_gets_the_keys_rung_since_its_last_reading() {
        let mut bell = Bell::new(500);
        assert_eq!(bell.news(Some(500)), Some(&[][..]));
        bell.ring(&keys(3, 1));
        assert_eq!(bell.news(Some(501)), Some(&["1".to_owned(), "2".to_owned()][..]));
    }

    #[test]
    fn a_first_reading_and_a_bell_that_was_replaced_or_rolled_back_tell_nothing() {
        let mut bell = Bell::new(500);
        bell.ring(&keys(3, 1));
        for heard in [None, Some(499), Some(504)] {
            assert_eq!(bell.news(heard), None, "{heard:?}");
        }
    }

    #[test]
    fn the_bell_forgets_its_oldest_keys() {
        for (length, kept) in [(3, 100), (4096, 4)] {
            let (mut bell, keys) = (Bell::new(0), keys(150, length));
            bell.ring(&keys);
            assert_eq!(bell.news(Some(150 - kept as u64)), Some(&keys[150 - kept..]));
            assert_eq!(bell.news(Some(149 - kept as u64)), None);
        }
    }
}
