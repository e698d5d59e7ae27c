//! The grammar of keys. `elect-macros` checks the same one at compile time.

use std::borrow::Cow;
use std::fmt::{Display, Write};

const MAX_WRITTEN_BYTES: usize = 200;
const MAX_FINISHED_BYTES: usize = 4096;

/// Checks a key with no placeholders. A borrowed key is a literal.
#[expect(clippy::ptr_arg, reason = "the variant decides the limit")]
pub(crate) fn check(key: &Cow<'static, str>) -> Result<(), String> {
    match key {
        Cow::Borrowed(literal) => check_name("key", literal),
        Cow::Owned(finished) => check_finished(finished),
    }
}

pub(crate) fn check_finished(key: &str) -> Result<(), String> {
    check_text("key", key, MAX_FINISHED_BYTES)?;
    check_no_braces("key", key)
}

/// Checks a literal key, or a namespace, which `what` then says.
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), String> {
    check_text(what, name, MAX_WRITTEN_BYTES)?;
    check_no_braces(what, name)
}

/// Puts `values` in the place of the template's placeholders.
pub(crate) fn fill(
    template: &'static str,
    values: &[&dyn Display],
) -> Result<Cow<'static, str>, String> {
    check_text("key", template, MAX_WRITTEN_BYTES)?;
    let pieces = split_at_placeholders(template)?;
    if pieces.len() - 1 != values.len() {
        return Err(format!(
            "the key {template:?} needs {} value(s) and was given {}",
            pieces.len() - 1,
            values.len()
        ));
    }
    if values.is_empty() {
        return Ok(Cow::Borrowed(template));
    }
    let mut key = pieces[0].to_owned();
    for (value, piece) in values.iter().zip(&pieces[1..]) {
        write!(Escaping(&mut key), "{value}")
            .map_err(|_| format!("a value for the key {template:?} failed to display"))?;
        key.push_str(piece);
    }
    Ok(Cow::Owned(key))
}

fn check_text(what: &str, text: &str, max_bytes: usize) -> Result<(), String> {
    if text.is_empty() {
        Err(format!("the {what} is empty"))
    } else if text.len() > max_bytes {
        Err(format!("the {what} is {} bytes long, and the limit is {max_bytes}", text.len()))
    } else if text.contains(is_invisible) {
        Err(format!("the {what} {text:?} has white space or a control character"))
    } else {
        Ok(())
    }
}

// A forgotten `format!` would otherwise give every tenant the one key "sync:{tenant}".
fn check_no_braces(what: &str, text: &str) -> Result<(), String> {
    if text.contains(['{', '}']) {
        return Err(format!(
            "the {what} {text:?} has a brace; only the attribute and `Job::from_template` fill placeholders"
        ));
    }
    Ok(())
}

/// The text before, between and after the placeholders.
fn split_at_placeholders(template: &str) -> Result<Vec<&str>, String> {
    let ill_formed = || {
        format!(
            "the key {template:?} has a brace that is not part of a `{{name}}` or `{{name.field}}`"
        )
    };
    let mut parts = template.split('{');
    let mut pieces = Vec::from_iter(parts.next());
    for part in parts {
        let (path, piece) = part.split_once('}').ok_or_else(ill_formed)?;
        if !path.split('.').all(is_path_segment) {
            return Err(ill_formed());
        }
        if pieces.len() > 1 && pieces.last().is_some_and(|between| !between.contains(':')) {
            return Err(format!("the key {template:?} needs a `:` between its placeholders"));
        }
        pieces.push(piece);
    }
    if pieces.iter().any(|piece| piece.contains('}')) {
        return Err(ill_formed());
    }
    Ok(pieces)
}

fn is_path_segment(segment: &str) -> bool {
    !segment.is_empty() && segment.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn is_invisible(c: char) -> bool {
    c.is_whitespace() || c.is_control()
}

/// Percent-encodes what a key cannot hold, and the `:` that keeps two values apart.
/// Other text stays readable, in any script.
struct Escaping<'a>(&'a mut String);

impl Write for Escaping<'_> {
    fn write_str(&mut self, value: &str) -> std::fmt::Result {
        for c in value.chars() {
            if is_invisible(c) || matches!(c, '%' | ':' | '{' | '}') {
                self.0.extend(
                    c.encode_utf8(&mut [0; 4]).bytes().map(percent_encoding::percent_encode_byte),
                );
            } else {
                self.0.push(c);
            }
        }
        Ok(())
    }
}
