use std::pin::pin;
use std::time::Duration;

use tokio::time::timeout;

const SLICES: u32 = 8;

/// A timeout that counts only the time in which its runtime is at work. It waits in slices, so that
/// however long the runtime is blocked, that uses up one.
pub(crate) async fn within<T>(patience: Duration, request: impl Future<Output = T>) -> Option<T> {
    let mut request = pin!(request);
    for _ in 0..SLICES {
        if let Ok(answer) = timeout(patience / SLICES, &mut request).await {
            return Some(answer);
        }
    }
    None
}
