//! The process-wide elector.

use std::sync::OnceLock;
use std::time::Duration;

use crate::{Elector, Error, testing};

static PROCESS_WIDE: OnceLock<Elector> = OnceLock::new();

/// Makes `elector` the one that the attribute uses. Without this, the first call sets one up as
/// [`Elector::from_env`] does.
///
/// ```
/// use elect_runtime::Elector;
///
/// let elector = Elector::builder().url("redis://localhost:6379").build()?;
/// elect_runtime::init(elector)?;
/// # Ok::<(), elect_runtime::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Config`] if there already is one, from an earlier `init` or an earlier call.
pub fn init(elector: Elector) -> Result<(), Error> {
    PROCESS_WIDE.set(elector).map_err(|_| {
        Error::config("the process-wide elector is already set up: call `init` once, before any job is called")
    })
}

/// [Shuts down](Elector::shutdown) the process-wide elector.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// # let _elect = elect_runtime::testing::isolate();
/// elect_runtime::shutdown(std::time::Duration::from_secs(20)).await;
/// # }
/// ```
pub async fn shutdown(grace: Duration) {
    // Set up if need be, so that later calls lose. If it cannot be, they fail anyway.
    if let Ok(elector) = elector() {
        elector.shutdown(grace).await;
    }
}

pub(crate) fn elector() -> Result<Elector, Error> {
    if let Some(elector) = testing::stand_in().or_else(|| PROCESS_WIDE.get().cloned()) {
        return Ok(elector);
    }
    let elector = Elector::from_env()?;
    Ok(PROCESS_WIDE.get_or_init(|| elector).clone())
}
