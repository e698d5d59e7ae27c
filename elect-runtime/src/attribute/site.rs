//! Warns when two annotated functions have one key, which is usually a pasted attribute.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{lock, telemetry};

/// The first function that was called with each shape of key.
static FIRST_USERS: Mutex<BTreeMap<String, &Site>> = Mutex::new(BTreeMap::new());

/// One annotated function. It is a `static` in the body, which all instances of a generic share.
pub struct Site {
    key: &'static str,
    function: &'static str,
    called: AtomicBool,
}

impl Site {
    #[must_use]
    pub const fn new(key: &'static str, function: &'static str) -> Self {
        Self { key, function, called: AtomicBool::new(false) }
    }

    pub(super) fn warn_if_key_is_shared(&'static self) {
        if self.called.load(Ordering::Relaxed) || self.called.swap(true, Ordering::Relaxed) {
            return;
        }
        let first = *lock(&FIRST_USERS).entry(shape(self.key)).or_insert(self);
        if !std::ptr::eq(first, self) {
            telemetry::warning(format_args!(
                "{} and {} share the key {:?}, so a run of one makes the other skip; \
                 give each its own key unless that is intended",
                first.function, self.function, self.key
            ));
        }
    }
}

/// The key without its placeholders' names: `a:{x}` and `a:{y}` make the same keys.
fn shape(key: &str) -> String {
    let text_between_placeholders: Vec<_> = key.split(['{', '}']).step_by(2).collect();
    text_between_placeholders.join("{}")
}
