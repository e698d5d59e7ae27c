//! When a list or a function has a fault.

use super::entry::Entry;
use super::faults::{Faults, key_of};
use super::list::ListChange;
use super::queue::{Id, Key};
use crate::error::Error;
use crate::record::time::{MINUTE, Micros};

/// A list or a function that fails for less time, as when a database restarts, is no fault.
const PATIENCE: Micros = MINUTE;
const FAILURES_IN_A_ROW: u32 = 3;
/// For a fault that is about no single entry.
const WHOLE: Id = Id::place(0);

/// How the readings of one list have gone.
pub(super) struct ListWatch {
    failing: Key,
    pub emptied: Key,
    failures: u32,
    failing_since: Option<Micros>,
}

impl ListWatch {
    pub fn new(reader: &str, group: usize) -> Self {
        let [failing, emptied] =
            ["failing", "empty"].map(|fault| key_of(reader, &format!(":{group}:{fault}")));
        Self { failing, emptied, failures: 0, failing_since: None }
    }

    pub fn failed(&mut self, error: &str, faults: &mut Faults, now: Micros) {
        let since = *self.failing_since.get_or_insert(now);
        self.failures += 1;
        if self.failures >= FAILURES_IN_A_ROW {
            let reason = format!("the list cannot be read: {error}");
            faults.raise(&self.failing, WHOLE, reason, since + PATIENCE);
        }
    }

    /// Gives whether the list's keys may be retired, if that has changed.
    pub fn read(&mut self, change: &ListChange, faults: &mut Faults, now: Micros) -> Option<bool> {
        (self.failures, self.failing_since) = (0, None);
        faults.mend(&self.failing, WHOLE);
        if !change.is_empty {
            faults.mend(&self.emptied, WHOLE);
            return Some(true);
        }
        // A query on the wrong database gives no rows, and must not retire every tenant in silence.
        let had = Some(change.removed.len()).filter(|had| *had > 0)?;
        let reason = format!(
            "the list had {had} items, and has become empty. They are not retired until this is dismissed"
        );
        faults.raise(&self.emptied, WHOLE, reason, now);
        Some(false)
    }
}

/// What one function has done: that of a `job`, or the one for all the items of an `each`.
pub(super) struct FunctionWatch {
    pub name: &'static str,
    key: Key,
    has_called_a_job: bool,
}

impl FunctionWatch {
    /// The `number` tells apart closures, which have one name.
    pub fn new(name: &'static str, number: usize) -> Self {
        Self { name, key: key_of(name, &format!(":{number}")), has_called_a_job: false }
    }

    pub fn shares(&self, key: &str) -> Error {
        Error::invalid_job(format!(
            "`{}` has the key `{key}`, as another entry has: give each its own",
            self.name
        ))
    }

    pub fn call_began<F>(&self, id: Id, entry: &Entry<F>, faults: &mut Faults, now: Micros) {
        if !entry.has_reached_a_job && !entry.has_failed() {
            self.complain(
                id,
                Some(Complaint::Failed("its call has not ended".into())),
                faults,
                now,
            );
        }
    }

    pub fn reached_a_job(&mut self, id: Id, faults: &mut Faults) {
        self.has_called_a_job = true;
        faults.mend(&self.key, id);
        faults.mend(&self.key, WHOLE);
    }

    /// Replaces what is wrong with one entry.
    pub fn complain(&self, id: Id, complaint: Option<Complaint>, faults: &mut Faults, now: Micros) {
        let Self { name, key, has_called_a_job } = self;
        match complaint {
            Some(Complaint::Invalid(reason)) => return faults.raise(key, id, reason, now),
            Some(Complaint::Failed(why)) => {
                return faults.raise(
                    key,
                    id,
                    format!("`{name}` has not reached its job: {why}"),
                    now + PATIENCE,
                );
            }
            Some(Complaint::LeftOut { are_all_called }) if !has_called_a_job => {
                let reason = format!("`{name}` has never called a job: give it `#[single_node]`");
                faults.raise(key, WHOLE, reason, if are_all_called { now } else { now + PATIENCE });
            }
            _ => {}
        }
        faults.mend(key, id);
    }
}

/// What is wrong with an entry, where no job's record can show it.
pub(super) enum Complaint {
    Invalid(String),
    /// It has never got as far as a job.
    Failed(String),
    /// It has returned with no job called. A function may do that for some items, but not for all.
    LeftOut {
        are_all_called: bool,
    },
}
