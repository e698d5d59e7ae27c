//! When a list or a function has a fault.

use super::faults::{Faults, key_of};
use super::list::ListChange;
use super::queue::{Id, Key};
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

    /// An entry has not yet called any job, so no record would show that its work is left undone.
    pub fn reached_no_job(&self, id: Id, why: &str, faults: &mut Faults, now: Micros) {
        faults.raise(
            &self.key,
            id,
            format!("`{}` has not reached its job: {why}", self.name),
            now + PATIENCE,
        );
    }

    /// A function may leave out some of its items, but not all of them.
    pub fn left_out(&self, id: Id, have_all_been_called: bool, faults: &mut Faults, now: Micros) {
        if !self.has_called_a_job {
            let reason =
                format!("`{}` has never called a job: give it `#[single_node]`", self.name);
            faults.raise(
                &self.key,
                WHOLE,
                reason,
                now + if have_all_been_called { 0 } else { PATIENCE },
            );
        }
        self.mend(id, faults);
    }

    pub fn reached_a_job(&mut self, id: Id, faults: &mut Faults) {
        self.mend(id, faults);
        self.has_called_a_job = true;
        self.mend(WHOLE, faults);
    }

    pub fn is_invalid(&self, id: Id, reason: String, faults: &mut Faults, now: Micros) {
        faults.raise(&self.key, id, reason, now);
    }

    pub fn mend(&self, id: Id, faults: &mut Faults) {
        faults.mend(&self.key, id);
    }
}
