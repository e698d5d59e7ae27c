//! Marks keys that no entry calls any more, so that they do not look late.

use std::time::Duration;

use futures_util::future::join_all;

use super::keys::Key;
use crate::call::reading::Reading;
use crate::call::request::{Lane, Lifetime, Request};
use crate::call::shared::Engine;
use crate::error::StoreError;
use crate::record::record::Record;
use crate::{orders, telemetry};

const AT_ONCE: usize = 16;
const PATIENCE: Duration = Duration::from_secs(3);

/// Gives the keys to try again later. It stops at an outage.
pub(super) async fn retire(engine: &Engine, mut keys: Vec<Key>) -> Vec<Key> {
    let (mut marked, mut failed) = (Vec::new(), Vec::new());
    while failed.is_empty() && !keys.is_empty() {
        let batch = keys.split_off(keys.len().saturating_sub(AT_ONCE));
        let answers = join_all(batch.iter().map(|key| mark(engine, key))).await;
        for (key, answer) in batch.into_iter().zip(answers) {
            match answer {
                Ok(false) => {}
                Ok(true) => {
                    telemetry::scheduler::retired(&key);
                    marked.push(key.to_string());
                }
                Err(error) if error.cause.is_lasting() => {
                    telemetry::scheduler::retiring_failed(&key, &error.reason);
                }
                Err(_) => failed.push(key),
            }
        }
    }
    // A node whose list still has the key calls it again, which clears the mark.
    engine.bell.ring(marked).await;
    [failed, keys].concat()
}

/// Whether the mark is new.
async fn mark(engine: &Engine, key: &str) -> Result<bool, StoreError> {
    let name = engine.name(key);
    let mark = |record: &mut Record, at: &Reading| {
        orders::retire(record, at.now);
        ().into()
    };
    let mut request = Request::new(&name, Lifetime::Unknown, Lane::Call, PATIENCE);
    engine.client.update::<()>(&mut request, mark).await?;
    Ok(request.trace.may_have_written)
}
