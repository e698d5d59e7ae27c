//! Where a password comes from. It is fetched for each new connection, so that it can rotate.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::files::read_aside;
use super::server::BoxFuture;
use crate::error::{Cause, StoreError};
use crate::telemetry;

const CALLBACK_LIMIT: Duration = Duration::from_secs(5);

/// A password or token, and perhaps a user name, from [`Builder::credentials`](crate::Builder::credentials).
///
/// ```
/// let credentials = elect_runtime::Credentials::password("s3cret").user("jobs");
/// assert!(!format!("{credentials:?}").contains("s3cret"));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Credentials {
    user: Option<String>,
    password: String,
}

impl Credentials {
    /// This password, for the user that the URL names.
    pub fn password(password: impl Into<String>) -> Self {
        Self { user: None, password: password.into() }
    }

    /// This user, in place of the URL's.
    pub fn user(self, user: impl Into<String>) -> Self {
        Self { user: Some(user.into()), ..self }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").field("user", &self.user).finish_non_exhaustive()
    }
}

type Fetched = Result<Credentials, Box<dyn Error + Send + Sync>>;

/// Public only because a hidden method of `Store` takes it. Nothing outside can name it.
#[derive(Clone)]
pub struct Callback(Arc<dyn Fn() -> BoxFuture<'static, Fetched> + Send + Sync>);

impl Callback {
    pub(crate) fn new<F, E>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Credentials, E>> + Send + 'static,
        E: Into<Box<dyn Error + Send + Sync>>,
    {
        Self(Arc::new(move || {
            let fetching = fetch();
            Box::pin(async { fetching.await.map_err(Into::into) })
        }))
    }

    async fn call(&self) -> Result<Credentials, StoreError> {
        // The caller may be the thread that renews every lease of the process, and a callback can
        // block, or panic and take seconds to print a backtrace. So the callback gets a thread of its
        // own. Nothing can abort a thread, so `given_up` ends the callback once nobody waits for it.
        let (fetch, runtime, given_up) =
            (self.0.clone(), Handle::current(), CancellationToken::new());
        let _give_up_on_drop = given_up.clone().drop_guard();
        let task = spawn_blocking(move || runtime.block_on(given_up.run_until_cancelled(fetch())));
        let problem = match timeout(CALLBACK_LIMIT, task).await {
            Ok(Ok(Some(Ok(credentials)))) => return Ok(credentials),
            Ok(Ok(Some(Err(error)))) => format!("failed: {}", error.to_string().escape_debug()),
            Ok(Err(_)) => "panicked".to_owned(),
            Ok(Ok(None)) | Err(_) => {
                // A call with a short `ttl` has given up by now, and knows only that it timed out.
                let problem = format!("gave no answer in {CALLBACK_LIMIT:?}");
                telemetry::warning(format_args!("the credentials callback {problem}"));
                problem
            }
        };
        Err(StoreError::new(Cause::Unreachable, format!("the credentials callback {problem}")))
    }
}

/// Who logs in, and where the password is to be found.
#[derive(Clone, Default)]
pub(crate) struct Login {
    pub user: Option<String>,
    pub password: Password,
}

#[derive(Clone, Default)]
pub(crate) enum Password {
    #[default]
    None,
    Given(String),
    File(PathBuf),
    Callback(Callback),
}

impl Login {
    /// The user and the password, as they are now.
    pub async fn fetch(&self) -> Result<(Option<String>, Option<String>), StoreError> {
        let (user, password) = match &self.password {
            Password::None => (None, None),
            Password::Given(password) => (None, Some(password.clone())),
            Password::File(path) => {
                let path = path.clone();
                let unreadable = |error| format!("cannot read the URL's `password_file`: {error}");
                let text = read_aside(move || fs::read_to_string(path).map_err(unreadable)).await?;
                (None, Some(text.trim_end_matches(['\r', '\n']).to_owned()))
            }
            Password::Callback(callback) => {
                let Credentials { user, password } = callback.call().await?;
                (user, Some(password))
            }
        };
        Ok((user.or_else(|| self.user.clone()), password))
    }
}

/// Decodes a part of a URL. A `%` that starts no escape gives `None`, as it is most likely a
/// character of a password that was not escaped.
pub(crate) fn percent_decode(text: &str) -> Option<String> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8().ok()?;
    text.split('%').skip(1).all(is_escape).then(|| decoded.into_owned())
}
