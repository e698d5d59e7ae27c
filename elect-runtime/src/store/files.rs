//! Reads the files that a new connection needs: passwords, certificates and keys.

use tokio::task::spawn_blocking;

use crate::error::{Cause, StoreError};

/// Calls `read` on another thread. The caller may be the thread that renews every lease of the
/// process, so a file on a mount that hangs would cost all runs their leases.
///
/// An error counts as one that may pass, as with a secret that is being replaced.
pub(crate) async fn read_aside<T: Send + 'static>(
    read: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, StoreError> {
    let read = spawn_blocking(read).await.unwrap_or_else(|error| Err(error.to_string()));
    read.map_err(|reason| StoreError::new(Cause::Unreachable, reason))
}
