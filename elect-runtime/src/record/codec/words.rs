//! The pieces of a field. Each reader gives `None` if the text is damaged.

use std::fmt::Display;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

#[expect(clippy::option_option, reason = "the outer one is `None` if the text is damaged")]
pub(super) fn optional<T>(
    text: Option<&str>,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Option<Option<T>> {
    text.filter(|text| !text.is_empty()).map_or(Some(None), |text| parse(text).map(Some))
}

/// Capped far above any real value, so that sums of a damaged record's numbers cannot overflow.
pub(super) fn number(text: &str) -> Option<u64> {
    text.parse().ok().map(|number: u64| number.min(1 << 60))
}

/// The format writes 0 for none.
#[expect(clippy::option_option, reason = "the outer one is `None` if the text is damaged")]
pub(super) fn number_or_none(text: &str) -> Option<Option<u64>> {
    number(text).map(|number| (number > 0).then_some(number))
}

/// Splits at spaces. The last word keeps any that remain.
pub(super) fn words<const COUNT: usize>(text: &str) -> Option<[&str; COUNT]> {
    let mut pieces = text.splitn(COUNT, ' ');
    let mut words = [""; COUNT];
    for word in &mut words {
        *word = pieces.next()?;
    }
    Some(words)
}

/// Users' text as part of a line, which can hold neither a line break nor NUL.
pub(super) fn escaped(text: &str) -> impl Display {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
    utf8_percent_encode(text, ESCAPED)
}

pub(super) fn unescaped(text: &str) -> Option<String> {
    Some(percent_decode_str(text).decode_utf8().ok()?.into_owned())
}
