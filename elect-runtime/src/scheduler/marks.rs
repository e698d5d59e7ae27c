//! What a scheduler writes to records besides its calls: that a key is retired or invalid, or that it has left.

use std::time::Duration;

use elect_grammar::key;
use futures_util::future::join_all;

use super::faults::REPEAT;
use super::queue::Key;
use crate::call::engine::Engine;
use crate::call::pass::{Passed, Report};
use crate::client::request::{Lane, Lifetime, Reading, Request};
use crate::error::{Error, StoreError};
use crate::record::{Record, Writing};
use crate::rules::orders;
use crate::telemetry;

const RETIRED_AT_ONCE: usize = 16;

/// Marks keys that no entry calls any more, so that they do not look late. It stops at an outage, and gives
/// the keys to try again later.
pub(super) async fn retire(engine: &Engine, mut keys: Vec<Key>) -> Vec<Key> {
    let (mut marked, mut failed) = (Vec::new(), Vec::new());
    while failed.is_empty() && !keys.is_empty() {
        let batch = keys.split_off(keys.len().saturating_sub(RETIRED_AT_ONCE));
        let answers = join_all(batch.iter().map(|key| retire_one(engine, key))).await;
        for (key, answer) in batch.into_iter().zip(answers) {
            match answer {
                Ok(false) => {}
                Ok(true) => {
                    telemetry::retired(&key);
                    marked.push(key.to_string());
                }
                Err(error) if error.cause.is_lasting() => {
                    telemetry::retiring_failed(&key, &error.reason);
                }
                Err(_) => failed.push(key),
            }
        }
    }
    // A node whose list still has the key calls it again, which clears the mark.
    engine.ring(marked).await;
    [failed, keys].concat()
}

/// Whether the mark is new.
async fn retire_one(engine: &Engine, key: &str) -> Result<bool, StoreError> {
    let name = engine.name(key);
    let lifetime = Lifetime::Retention(engine.settings.retention);
    let mut request = Request { lifetime, ..Request::new(&name, Lane::Call) };
    engine
        .client
        .update(&mut request, |record, at: &Reading| orders::retire(record, at.now))
        .await?;
    Ok(request.may_have_written.is_some())
}

pub(super) async fn leave_roster(engine: &Engine, seat: u32) -> Result<(), StoreError> {
    let _turn = engine.bell_turn.lock().await;
    engine.change_bell(|bell, _| bell.roster.retain(|it| it.seat != seat)).await.map(drop)
}

/// The error of a job that can have no record, as its key is not valid.
pub(super) fn unmarkable(passed: &Passed) -> Option<&Error> {
    passed
        .invalid()
        .filter(|(report, _)| key::check_finished(&report.key).is_err())
        .map(|(_, error)| error)
}

/// Says why an item's job cannot be called. Its next valid call clears the mark.
pub(super) async fn invalid_job(passed: &Passed) -> Result<(), StoreError> {
    let invalid = passed.invalid().filter(|_| unmarkable(passed).is_none());
    let Some((Report { key, engine: Some(engine), .. }, error)) = invalid else { return Ok(()) };
    let (name, reason) = (engine.name(key), error.to_string());
    let mark = |record: &mut Record, at: &Reading| {
        record.has_scheduler = true;
        orders::mark_invalid(record, Some(&reason), at.now);
    };
    engine.client.update(&mut Request::new(&name, Lane::Call), mark).await.map(drop)
}

/// Says what is wrong with a list or a function, or that nothing is. Gives whether an operator has
/// dismissed the fault.
pub(super) async fn fault(
    engine: &Engine,
    key: &str,
    reason: Option<&str>,
) -> Result<bool, StoreError> {
    let (name, lifetime) =
        (engine.name(key), Lifetime::Retention(Duration::from_micros(3 * REPEAT)));
    let mark = |record: &mut Record, at: &Reading| {
        record.writing = Writing::Always;
        orders::mark_invalid(record, reason, at.now)
    };
    let mut request = Request { lifetime, ..Request::new(&name, Lane::Operator) };
    Ok(engine.client.update(&mut request, mark).await?.0)
}
