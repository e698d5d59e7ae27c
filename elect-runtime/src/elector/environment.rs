//! The store that a URL or the environment names.

use std::env::{self, VarError};
use std::sync::{Arc, LazyLock};

use crate::error::Error;
use crate::store::shared::SharedStore;
use crate::store::{MemoryStore, RedisStore};
use crate::telemetry;

const URL_VARIABLE: &str = "ELECT_URL";
const REDIS_URL_VARIABLE: &str = "ELECT_REDIS_URL";

static PROCESS_MEMORY: LazyLock<MemoryStore> = LazyLock::new(|| {
    telemetry::warning(format_args!(
        "memory:// keeps elections inside this process, so every process runs every job: use it only for local work"
    ));
    MemoryStore::new()
});

pub(super) fn store(expects_callback: bool) -> Result<SharedStore, Error> {
    let (name, url) = match (variable(URL_VARIABLE)?, variable(REDIS_URL_VARIABLE)?) {
        (Some(url), Some(other)) if url != other => {
            return Err(Error::config(format!(
                "{URL_VARIABLE} and {REDIS_URL_VARIABLE} are both set, and differ: unset one"
            )));
        }
        (Some(url), _) => (URL_VARIABLE, url),
        (None, Some(url)) => (REDIS_URL_VARIABLE, url),
        (None, None) => {
            return Err(Error::config(format!(
                "{URL_VARIABLE} or {REDIS_URL_VARIABLE} is not set: set one to the store that all nodes share, \
                 such as redis://host:6379 or postgres://user:password@host/database"
            )));
        }
    };
    store_at(&url, expects_callback).map_err(|error| match error {
        Error::Config { reason } => Error::config(format!("{name}: {reason}")),
        other => other,
    })
}

pub(super) fn store_at(url: &str, expects_callback: bool) -> Result<SharedStore, Error> {
    let url = url.trim();
    if url.starts_with(['"', '\'', '`']) {
        return Err(Error::config(
            "the URL is in quotes: remove them, as files such as Docker's --env-file keep them in the value",
        ));
    }
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    match scheme.to_ascii_lowercase().as_str() {
        "memory" if rest.is_empty() => Ok(Arc::new(PROCESS_MEMORY.clone())),
        "memory" => Err(Error::config("the URL memory:// takes nothing after its scheme")),
        #[cfg(feature = "postgres")]
        _ if is_meant_for_postgres(url) => Ok(Arc::new(crate::PostgresStore::new(url)?)),
        #[cfg(not(feature = "postgres"))]
        _ if is_meant_for_postgres(url) => {
            Err(Error::config("the URL needs the cargo feature `postgres` of elect-runtime"))
        }
        _ => Ok(Arc::new(RedisStore::open(url, expects_callback)?)),
    }
}

/// Also in other clients' spellings, such as `jdbc:postgresql://` and `host=db dbname=app`, so that
/// the error is about PostgreSQL.
fn is_meant_for_postgres(url: &str) -> bool {
    let url = url.to_ascii_lowercase();
    match url.split_once("://") {
        Some((scheme, _)) => scheme == "pg" || scheme.contains("postg") || scheme.contains("pgsql"),
        None => ["postg", "pgsql:", "host=", "dbname="].iter().any(|word| url.contains(word)),
    }
}

/// A blank variable counts as unset, since that is what deployment templates leave behind.
pub(super) fn variable(name: &str) -> Result<Option<String>, Error> {
    match env::var(name) {
        Ok(value) => Ok(Some(value.trim().to_owned()).filter(|value| !value.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(Error::config(format!("{name} is not valid UTF-8"))),
    }
}
