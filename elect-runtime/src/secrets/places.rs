//! Where secrets stand in a text. Nothing is parsed, as a URL that is malformed still has its password.

use std::ops::Range;

const QUOTES: [char; 2] = ['"', '\''];
const SECRET_WORDS: [&str; 6] = ["PASS", "TOKEN", "SECRET", "KEY", "CREDENTIAL", "_PWD"];

/// How a program's name starts, and its short flag for a password. To `mkdir`, `-p` is no secret.
const PASSWORD_FLAGS: [(&str, &str); 12] = [
    ("curl", "-u"),
    ("curl", "--user"),
    ("ldap", "-w"),
    ("mariadb", "-p"),
    ("mongo", "-p"),
    ("mysql", "-p"),
    ("openssl", "-k"),
    ("redis-cli", "-a"),
    ("sqlcmd", "-P"),
    ("sshpass", "-p"),
    ("valkey-cli", "-a"),
    ("zip", "-P"),
];

/// Whether a variable, flag or setting of this name holds a secret. A job's key is none.
pub(super) fn is_secret_name(name: &str) -> bool {
    let capitals = name.to_ascii_uppercase();
    SECRET_WORDS.iter().any(|word| capitals.contains(word))
        && !matches!(name, "key" | "--key" | "ELECT_KEY")
        && !name.starts_with("--no-")
}

/// The `user:password` of each URL.
pub(super) fn logins(text: &str) -> impl Iterator<Item = Range<usize>> {
    urls(text).filter_map(|(start, url)| {
        let (login, _) = url.rsplit_once('@')?;
        // `https://example.com/@name` has a path there.
        (login.contains(':') || !login.contains('/')).then_some(start..start + login.len())
    })
}

pub(super) fn queries(text: &str) -> impl Iterator<Item = Range<usize>> {
    urls(text).filter_map(|(start, url)| Some(start + url.find('?')? + 1..start + url.len()))
}

/// The values in `PGPASSWORD=…`, `"token": "…"`, `Authorization: …`, `--password …` and `mysql -p…`.
pub(super) fn named_values(text: &str) -> Vec<Range<usize>> {
    let mut places: Vec<Range<usize>> = Vec::new();
    for (at, sign) in text.match_indices(['=', ':']) {
        if places.last().is_some_and(|last| at < last.end) {
            continue;
        }
        let before = text[..at].trim_end_matches([' ', '"', '\'', '\\']);
        let name = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').next();
        let name = name.unwrap_or_default();
        // "invalid token: expired" is a sentence, but `X-Api-Key: …` is a header.
        let is_setting = sign == "="
            || name.contains('-')
            || text[at + 1..].trim_start_matches([' ', '\\']).starts_with(QUOTES);
        if name.to_ascii_lowercase().ends_with("authorization") {
            places.push(value(text, at + 1, |c| c == '\n' || QUOTES.contains(&c)));
        } else if is_setting && is_secret_name(name) {
            places.push(value(text, at + 1, char::is_whitespace));
        }
    }

    let mut flags = Vec::new();
    for (start, word) in words(text) {
        let is_long = word.starts_with('-') && !word.contains('=') && is_secret_name(word);
        let short = flags.iter().copied().find(|flag| word.starts_with(flag));
        if let Some(flag) = short.or(is_long.then_some(word)) {
            places.push(value(text, start + flag.len(), char::is_whitespace));
        }
        let program = word.rsplit(['/', '`', '(', '"', '\'']).next().unwrap_or(word);
        for (name, flag) in PASSWORD_FLAGS {
            if program.starts_with(name) && !flags.contains(&flag) {
                flags.push(flag);
            }
        }
    }
    places
}

/// The value that follows `at`: what is in quotes, or else all up to where it `ends`.
fn value(text: &str, at: usize, ends: fn(char) -> bool) -> Range<usize> {
    let rest = text[at..].trim_start_matches([' ', '\\']);
    let quote = rest.chars().next().filter(|c| QUOTES.contains(c));
    let rest = &rest[usize::from(quote.is_some())..];
    let mut is_escaped = false;
    let length = rest.find(|c| {
        let is_end = quote.map_or(ends(c), |quote| c == '\n' || (c == quote && !is_escaped));
        is_escaped = c == '\\' && !is_escaped;
        is_end
    });
    let start = text.len() - rest.len();
    start..start + length.unwrap_or(rest.len())
}

/// What follows the `://` of each URL, without the punctuation of the sentence around it.
fn urls(text: &str) -> impl Iterator<Item = (usize, &str)> {
    words(text).filter_map(|(start, word)| {
        let after_scheme = word.find("://")? + "://".len();
        let url = word[after_scheme..].trim_end_matches([')', '"', '\'', '`', '>', ',', '.', ':']);
        Some((start + after_scheme, url))
    })
}

/// Each word, after the offset of its start.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive(char::is_whitespace).scan(0, |next, piece| {
        let start = std::mem::replace(next, *next + piece.len());
        Some((start, piece.trim_end()))
    })
}
