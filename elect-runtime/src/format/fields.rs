//! A record as a store sees it: named pieces of text.

use std::borrow::Cow;
use std::sync::LazyLock;

/// How many earlier wins a record keeps.
pub(crate) const HISTORY: usize = 20;

/// The field that every record has, with the format's version. The first swap always sets it.
pub(crate) const FORMAT: &str = "v";

/// What an election reads.
pub(crate) const HEAD: [&str; 4] = [FORMAT, "fence", "state", "checkpoint"];

/// What a list shows of the history.
pub(crate) const SUCCESS: &str = "success";

/// A failed command's output, which is loaded with the history.
pub(crate) const OUTPUT: &str = "output";

/// The rest of the history.
pub(crate) static RING: LazyLock<Vec<String>> =
    LazyLock::new(|| (0..HISTORY).map(|slot| format!("past:{slot}")).collect());

/// What an election read in format 1. On Redis, the values of the first twelve were the version.
pub(crate) const HEAD_1: [&str; 21] = [
    FORMAT, "fence", "hold", "vote", "win", "lease", "due", "period", "state", "plan", "orders",
    "stamp", "archived", "node", "attempt", "at", "term", "kind", "name", "note", "extras",
];

/// What format 1 had beside [`SUCCESS`], and beside [`RING`].
pub(crate) const SUCCESS_NOTE_1: &str = "success_note";
pub(crate) static NOTES_1: LazyLock<Vec<String>> =
    LazyLock::new(|| (0..=HISTORY).map(|slot| format!("note:{slot}")).collect());

/// The fields of one record. Names are short and ASCII, and values are text with no NUL.
///
/// A field is cleared by setting it to the empty text. A store may then keep it, or remove it.
///
/// ```
/// use elect_runtime::store::Fields;
///
/// let mut stored = Fields::from_iter([("a", "1"), ("b", "2")]);
/// stored.merge(&Fields::from_iter([("b", "3")]));
/// assert_eq!(stored.iter().collect::<Vec<_>>(), [("a", "1"), ("b", "3")]);
/// ```
#[derive(Debug, Clone, Default)]
pub struct Fields(Vec<(Cow<'static, str>, String)>);

impl Fields {
    /// The value of a field.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find_map(|(known, value)| (known == name).then_some(value))
    }

    /// Each name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_ref(), value.as_str()))
    }

    /// Sets each field of `changes`, and keeps the others.
    pub fn merge(&mut self, changes: &Self) {
        for (name, value) in &changes.0 {
            match self.0.iter_mut().find(|(known, _)| known == name) {
                Some((_, stored)) => stored.clone_from(value),
                None => self.0.push((name.clone(), value.clone())),
            }
        }
    }
}

/// The names must differ.
impl<N: Into<Cow<'static, str>>, V: Into<String>> FromIterator<(N, V)> for Fields {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(fields: I) -> Self {
        Self(fields.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}
