//! Splits a URL into parameters, as libpq does: `u@db/app` is short for `user`, `host` and `dbname`.
//!
//! No error repeats a value, because in a malformed URL any part may be the password.

use std::collections::BTreeMap;

use crate::store::login::percent_decode;

const ESCAPES: &str = "write @ as %40, / as %2F, ? as %3F, # as %23, & as %26 and % as %25";

/// `SQLAlchemy` names its driver in the scheme. The rest of its URLs is libpq's.
const DRIVERS: [&str; 6] =
    ["asyncpg", "pg8000", "psycopg", "psycopg_async", "psycopg2", "psycopg2cffi"];

/// The parameters that nothing has taken yet.
pub(super) struct Parameters {
    values: BTreeMap<String, String>,
    /// Whether a password with a stray `&` or `?` could have spilled into the names.
    names_may_be_secret: bool,
}

impl Parameters {
    pub fn parse(url: &str) -> Result<Self, String> {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        check_scheme(&scheme.to_ascii_lowercase())?;
        let authority = rest.split('/').next().unwrap_or_default();
        let (login, rest) = match authority.rfind('@') {
            Some(at) => (&rest[..at], &rest[at + 1..]),
            None => ("", rest),
        };
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        // An `@` in a parameter looks like the end of a login if no `/` comes before it.
        let is_ambiguous = login.split_once('?').is_some_and(|(_, after)| after.contains('='));
        if is_ambiguous || place.contains(['@', '=', '&']) || rest.contains('#') {
            return Err(format!("has an unescaped character, perhaps in its password: {ESCAPES}"));
        }
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (addresses, database) = place.split_once('/').unwrap_or((place, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = addresses.split(',').map(host_and_port).unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let short_forms = [
            ("user", user),
            ("password", password),
            ("host", &hosts),
            ("port", &ports),
            ("dbname", database),
        ];

        let mut values = BTreeMap::new();
        for (name, value) in short_forms {
            values.insert(name.to_owned(), decode(value)?);
        }
        // Not as a form, which would turn the `+` of a Base64 password into a space.
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) =
                pair.split_once('=').ok_or(format!("has a parameter with no `=`: {ESCAPES}"))?;
            values.insert(decode(name)?, decode(value)?);
        }
        Ok(Self { values, names_may_be_secret: query.contains('@') || query.contains("password=") })
    }

    /// An empty value counts as none.
    pub fn take(&mut self, name: &str) -> Option<String> {
        self.values.remove(name).filter(|value| !value.is_empty())
    }

    /// A value that stays for [`take`](Self::take). It is empty if there is none.
    pub fn peek(&self, name: &str) -> &str {
        self.values.get(name).map_or("", String::as_str)
    }

    /// Takes a parameter that has one of a few values.
    pub fn choose<T: Copy>(
        &mut self,
        name: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, String> {
        let Some(value) = self.take(name) else { return Ok(None) };
        let choice = choices.iter().find(|(word, _)| *word == value);
        choice.map(|(_, meaning)| Some(*meaning)).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            format!("has a `{name}` that is none of {}", words.join(", "))
        })
    }

    /// Refuses what is left: a misspelled `sslmode` or `table` must not pass unseen.
    pub fn finish(self) -> Result<(), String> {
        match self.values.keys().next() {
            None => Ok(()),
            Some(_) if self.names_may_be_secret => {
                Err(format!("has a parameter that elect does not know: in a password, {ESCAPES}"))
            }
            Some(name) => Err(format!("has the parameter {name:?}, which elect does not know")),
        }
    }
}

fn check_scheme(scheme: &str) -> Result<(), String> {
    let without_driver = scheme.split_once('+').filter(|(_, driver)| DRIVERS.contains(driver));
    match without_driver.map_or(scheme, |(scheme, _)| scheme) {
        "postgres" | "postgresql" => Ok(()),
        // Taking it as it is would quietly verify less than JDBC does.
        "jdbc:postgresql" => Err("is for JDBC: leave out `jdbc:`, and write `ssl=true` as \
                                  `sslmode=verify-full` and `currentSchema` as `schema`"
            .into()),
        _ => Err("must start with postgres:// or postgresql://, and have no quotes: \
                  write postgres://user:password@host:5432/database"
            .into()),
    }
}

fn host_and_port(address: &str) -> (&str, &str) {
    match address.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((ipv6, port)) => (ipv6, port.strip_prefix(':').unwrap_or(port)),
        None => address.split_once(':').unwrap_or((address, "")),
    }
}

fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode(text).filter(|decoded| !decoded.contains('\0'));
    decoded.ok_or(format!("has an unescaped %, perhaps in its password: {ESCAPES}"))
}
