//! Keeps a store's password out of the output when its URL is given in the wrong place.
//!
//! Errors quote keys, namespaces and flags, and some commands store them. So such a value is refused
//! before the command starts, and no later message has to take care.

use std::env;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{ArgMatches, Command};

use crate::Elector;
use crate::operator::words::escape;
use crate::secrets::Secrets;

const VARIABLES: [&str; 2] = ["ELECT_NAMESPACE", "ELECT_NODE_NAME"];

/// The values that hold a password and are not the store's URL, each after the name of its place.
pub(super) struct Misplaced(Vec<(String, String)>);

impl Misplaced {
    pub fn find(definition: &Command, matches: &ArgMatches) -> Self {
        let mut values = Vec::new();
        if let Some((name, matches)) = matches.subcommand() {
            let arguments = definition.find_subcommand(name).into_iter();
            for argument in arguments.flat_map(Command::get_arguments) {
                let id = argument.get_id().as_str();
                let is_for_the_child = argument.is_last_set() || argument.is_trailing_var_arg_set();
                if id == "url" || is_for_the_child {
                    continue;
                }
                let place = argument.get_long().map_or("the key".into(), |it| format!("--{it}"));
                let given = matches.try_get_raw(id).into_iter().flatten().flatten();
                values.extend(given.map(|value| (place.clone(), value.to_string_lossy().into())));
            }
        }
        values.extend(VARIABLES.iter().filter_map(|&it| Some((it.into(), env::var(it).ok()?))));
        values.retain(|(_, value): &(_, String)| holds_password(value));
        Self(values)
    }

    /// A job's key may look like a URL too, so a value that some key starts with is let through.
    /// All keys are fetched and compared here, so that the password is sent nowhere.
    pub async fn refuse(&self, elector: Option<&Elector>) -> Result<(), String> {
        let jobs = match elector {
            Some(elector) if !self.0.is_empty() => elector.list().await.unwrap_or_default(),
            _ => Vec::new(),
        };
        let names_a_job = |value: &str| jobs.iter().any(|job| job.key().starts_with(value));
        let stray = self.0.iter().find(|(_, value)| !names_a_job(value));
        stray.map_or(Ok(()), |(place, _)| Err(refusal(place)))
    }
}

/// A usage error quotes the argument that it is about.
pub(super) fn hide_in(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidSubcommand, ContextKind::InvalidValue]
    {
        let Some(ContextValue::String(text)) = error.get(kind) else { continue };
        if holds_password(text) {
            return clap::Error::raw(ErrorKind::InvalidValue, refusal("an argument") + "\n");
        }
        let shown = escape(&Secrets::of_this_process().mask(&without_login(text)));
        if shown != *text {
            error.insert(kind, ContextValue::String(shown));
            error.remove(ContextKind::Suggested);
        }
    }
    error
}

fn refusal(place: &str) -> String {
    format!(
        "{place} looks like a URL with a password, so it is not shown: \
         give the store's URL in ELECT_URL or with --url"
    )
}

/// Does not parse `text`, as a URL that is malformed or in quotes still has its password.
fn holds_password(text: &str) -> bool {
    let after_scheme = text.split_once("://").map(|(_, rest)| rest);
    let login = after_scheme.or(text.strip_prefix(':')).and_then(|rest| rest.rsplit_once('@'));
    // `https://example.com/@name` has a path there.
    let has_login = login.is_some_and(|(login, _)| login.contains(':') || !login.contains('/'));
    // As in `?pass=…`, `sentinel_pass=…` and libpq's `host=db password=…`.
    let has_setting = text.rsplit('=').skip(1).any(|before| {
        let name = before.trim_end().rsplit(|c: char| !c.is_alphanumeric()).next();
        let name = name.unwrap_or_default().to_lowercase();
        name == "pass" || name.ends_with("password")
    });
    has_login || has_setting
}

/// `user:secret@host` cannot be told from the key `mail:bob@host`, so only its middle is hidden.
fn without_login(text: &str) -> String {
    let parts =
        text.split_once(':').and_then(|(user, rest)| Some((user, rest.rsplit_once('@')?.1)));
    parts.map_or_else(|| text.to_owned(), |(user, host)| format!("{user}:***@{host}"))
}
