//! What the checker lets pass after a fault, and how often it did.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use crate::lock;

/// Each is a row in the manual.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Excuse {
    LateEnding,
    ForgottenRun,
    UnnoticedLoss,
    ForgottenTicks,
    ForgottenList,
    LostWarning,
}

const EXCUSES: [(Excuse, &str); 6] = [
    (Excuse::LateEnding, "Late ending"),
    (Excuse::ForgottenRun, "Forgotten run"),
    (Excuse::UnnoticedLoss, "Unnoticed loss"),
    (Excuse::ForgottenTicks, "Forgotten ticks"),
    (Excuse::ForgottenList, "Forgotten list"),
    (Excuse::LostWarning, "Lost warning"),
];

pub struct Tally {
    events: Mutex<BTreeMap<&'static str, usize>>,
    excuses: Mutex<BTreeMap<Excuse, usize>>,
}

impl Tally {
    pub fn new() -> Self {
        Self { events: Mutex::default(), excuses: Mutex::default() }
    }

    pub fn saw(&self, event: &'static str, times: usize) {
        *lock(&self.events).entry(event).or_default() += times;
    }

    /// Gives `applies`. Ask only once a check has failed, so that the count is of real uses.
    pub fn excuse(&self, excuse: Excuse, applies: bool) -> bool {
        *lock(&self.excuses).entry(excuse).or_default() += usize::from(applies);
        applies
    }

    pub fn has_seen_everything(&self) -> bool {
        lock(&self.events).values().all(|times| *times > 0)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Seen")?;
        for (event, times) in &*lock(&self.events) {
            writeln!(f, "{times:>10}  {event}")?;
        }
        writeln!(f, "Excused")?;
        let uses = lock(&self.excuses);
        EXCUSES.iter().try_for_each(|(excuse, name)| {
            writeln!(f, "{:>10}  {name}", uses.get(excuse).unwrap_or(&0))
        })
    }
}

#[test]
fn each_excuse_is_a_row_in_the_manual() {
    let pages = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs")).unwrap();
    let manual: String =
        pages.filter_map(|page| std::fs::read_to_string(page.unwrap().path()).ok()).collect();
    for (_, name) in EXCUSES {
        assert!(manual.contains(&format!("\n| {name} |")), "no row for `{name}`");
    }
}
