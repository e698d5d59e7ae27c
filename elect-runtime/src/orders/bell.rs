//! How the bell is rung, and what a node that reads it must look at.

use crate::record::bell::Bell;
use crate::record::time::Micros;

/// Every node loads the bell in each `ttl`, so it is kept small.
const MOST_KEYS: usize = 100;
const MOST_BYTES: usize = 16 * 1024;

/// What has been ordered between two readings of the bell.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum News<'a> {
    Keys(&'a [String]),
    /// There were more rings than the bell lists, or the store has lost it.
    Unknown,
}

/// The count starts at the store's time, far above that of any bell that this one replaces. So nodes
/// take the loss of a bell for a great many rings that they have missed.
pub(crate) fn new(now: Micros) -> Bell {
    Bell { rings: now, keys: Vec::new() }
}

pub(crate) fn ring(bell: &mut Bell, keys: &[String]) {
    bell.rings = bell.rings.wrapping_add(keys.len() as u64);
    bell.keys.extend_from_slice(keys);
    let mut bytes = 0;
    let kept = bell.keys.iter().rev().take(MOST_KEYS).take_while(|key| {
        bytes += key.len();
        bytes <= MOST_BYTES
    });
    let forgotten = bell.keys.len() - kept.count();
    bell.keys.drain(..forgotten);
}

/// `heard` is the count at the node's last reading.
pub(crate) fn news(bell: &Bell, heard: Option<u64>) -> News<'_> {
    let unheard = heard.and_then(|heard| usize::try_from(bell.rings.checked_sub(heard)?).ok());
    match unheard.and_then(|unheard| bell.keys.len().checked_sub(unheard)) {
        Some(first) => News::Keys(&bell.keys[first..]),
        None => News::Unknown,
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
        let mut bell = new(500);
        assert_eq!(news(&bell, Some(500)), News::Keys(&[]));
        ring(&mut bell, &keys(3, 1));
        assert_eq!(news(&bell, Some(501)), News::Keys(&["1".to_owned(), "2".to_owned()]));
    }

    #[test]
    fn a_first_reading_and_a_bell_that_was_replaced_or_rolled_back_tell_nothing() {
        let mut bell = new(500);
        ring(&mut bell, &keys(3, 1));
        for heard in [None, Some(499), Some(504)] {
            assert_eq!(news(&bell, heard), News::Unknown, "{heard:?}");
        }
    }

    #[test]
    fn the_bell_forgets_its_oldest_keys() {
        for (length, kept) in [(3, 100), (4096, 4)] {
            let (mut bell, keys) = (new(0), keys(150, length));
            ring(&mut bell, &keys);
            assert_eq!(news(&bell, Some(150 - kept as u64)), News::Keys(&keys[150 - kept..]));
            assert_eq!(news(&bell, Some(149 - kept as u64)), News::Unknown);
        }
    }
}
