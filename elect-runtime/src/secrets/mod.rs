//! Masks the secrets in an error or in a command's output, before that text is stored or logged.

mod places;
#[cfg(test)]
mod tests;

use std::env;
use std::ffi::OsString;

use percent_encoding::percent_decode_str;

use self::places::{is_secret_name, logins, named_values, queries};

/// With `TOKEN_RETRIES=3` set, masking each `3` would ruin the text and hide nothing.
const SHORTEST_SECRET: usize = 4;

/// The secrets that a program was given, which it may print with nothing around them to tell by.
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn of_this_process() -> Self {
        Self::among(env::args_os(), env::vars_os())
    }

    pub fn among(
        arguments: impl IntoIterator<Item = OsString>,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Self {
        let text = |it: OsString| it.to_string_lossy().into_owned();
        let arguments: Vec<_> = arguments.into_iter().map(text).collect();
        let variables: Vec<_> = variables.into_iter().map(|(a, b)| (text(a), text(b))).collect();
        let line = arguments.join(" ");

        // These keep a value whole, even if it has spaces.
        let flags = arguments.windows(2).map(|pair| (&*pair[0], &*pair[1]));
        let settings = (flags.filter(|(flag, _)| flag.starts_with('-') && !flag.contains('=')))
            .chain(arguments.iter().filter_map(|argument| argument.split_once('=')))
            .chain(variables.iter().map(|(name, value)| (&**name, &**value)));
        let settings = settings.filter(|(name, _)| is_secret_name(name));
        let mut found: Vec<_> = settings.flat_map(|(_, value)| value.lines()).collect();

        for text in variables.iter().map(|(_, value)| value).chain([&line]) {
            for value in named_values(text).into_iter().map(|place| &text[place]) {
                // As in `Bearer secret`, `user:secret` and `secret&sslmode=require`.
                found.extend([value, value.split('&').next().unwrap_or(value)]);
                found.extend(value.split_once([' ', ':']).map(|(_, rest)| rest));
            }
            found.extend(logins(text).filter_map(|place| Some(text[place].split_once(':')?.1)));
        }
        let spellings = |it: &str| [it.into(), percent_decode_str(it).decode_utf8_lossy().into()];
        let is_telling =
            |it: &String| it.trim().len() >= SHORTEST_SECRET && it != "true" && it != "false";
        Self(found.into_iter().flat_map(spellings).filter(is_telling).collect())
    }

    /// Puts `***` for these secrets, and for whatever stands where secrets do.
    pub fn mask(&self, text: &str) -> String {
        let known = self.0.iter().flat_map(|secret| text.match_indices(secret));
        let mut places: Vec<_> = known.map(|(at, secret)| at..at + secret.len()).collect();
        places.extend(logins(text).chain(queries(text)).chain(named_values(text)));
        places.retain(|place| !place.is_empty());
        places.sort_by_key(|place| place.start);

        let (mut masked, mut done) = (String::new(), 0);
        for place in places {
            if place.start > done || masked.is_empty() {
                masked.extend([&text[done..place.start], "***"]);
            }
            done = done.max(place.end);
        }
        masked + &text[done..]
    }
}
