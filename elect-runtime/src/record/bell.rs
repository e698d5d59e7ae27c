//! The bell: one record in each namespace with the latest orders and the roster. A scheduler reads it
//! in place of the records of all its jobs.

use serde::{Deserialize, Serialize};

use super::roster::Member;
use super::time::Micros;

/// It has a space, which no job's key can have.
pub(crate) const KEY: &str = "all schedulers";
/// After more orders than this between two renewals, a scheduler reads all of its records.
const MOST_RINGS: usize = 10_000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Bell {
    /// Rises by one for each key that is rung.
    pub rings: u64,
    /// The [`tone`] of each ring that some scheduler has not heard, oldest first.
    tones: Vec<u32>,
    /// In the order of their seats.
    pub roster: Vec<Member>,
}

/// A number for a key, which every build works out alike. Two keys with one tone only cost a needless reading.
pub(crate) fn tone(key: &str) -> u32 {
    let [a, b, c, d, ..] = sha1_smol::Sha1::from(key).digest().bytes();
    u32::from_be_bytes([a, b, c, d])
}

impl Bell {
    /// The count starts at the store's time, far above that of any bell that this one replaces. So
    /// nodes take the loss of a bell for a great many rings that they have missed.
    pub fn new(now: Micros) -> Self {
        Self { rings: now, tones: Vec::new(), roster: Vec::new() }
    }

    pub fn ring(&mut self, keys: &[String]) {
        self.rings = self.rings.wrapping_add(keys.len() as u64);
        self.tones.extend(keys.iter().map(|key| tone(key)));
        self.tones.drain(..self.tones.len().saturating_sub(MOST_RINGS));
    }

    /// Puts a scheduler on the roster. Gives the tones since the count that it had `heard`, or `None` if
    /// the bell does not have them all.
    pub fn renew(&mut self, member: &Member, now: Micros) -> Option<Vec<u32>> {
        let unheard = |heard| usize::try_from(self.rings.wrapping_sub(heard)).unwrap_or(usize::MAX);
        let news = self
            .tones
            .len()
            .checked_sub(unheard(member.heard))
            .map(|old| self.tones[old..].to_vec());
        self.roster.retain(|other| other.seat != member.seat && other.until > now);
        // The member's own count is the one before this renewal, whose answer may yet be lost.
        let needed =
            self.roster.iter().chain([member]).map(|it| unheard(it.heard)).max().unwrap_or(0);
        self.tones.drain(..self.tones.len().saturating_sub(needed));
        let place = self.roster.partition_point(|other| other.seat < member.seat);
        self.roster.insert(place, Member { heard: self.rings, ..member.clone() });
        news
    }
}
