//! Reads the records of the jobs in `after`, and tells those that wait when a job has succeeded.

use super::Call;
use super::engine::Engine;
use crate::client::request::{Lane, Lifetime, Reading, Request};
use crate::error::StoreError;
use crate::format::Stored;
use crate::record::Record;
use crate::record::time::Micros;
use crate::rules::after::{self, Standing};

/// How the jobs stand for a tick.
pub(super) struct LookUp {
    pub tick: Micros,
    pub standing: Standing,
    /// The first job that is not done.
    pub key: String,
    /// Whether that job's success will ring the bell.
    pub will_ring: bool,
}

pub(super) async fn look_up(
    engine: &Engine,
    call: &Call,
    tick: Micros,
) -> Result<LookUp, StoreError> {
    for key in &call.options.after {
        let rule = |record: &mut Record, at: &Reading| {
            // A mark would convert a record of format 1, which the job's own nodes may not be able to read.
            let (standing, will_ring) =
                (after::standing(record, tick, at.now), at.stored != Stored::Format1);
            if standing != Standing::Done && will_ring {
                after::mark_as_awaited(record);
            }
            LookUp { tick, standing, key: key.clone(), will_ring }
        };
        let (name, lifetime) =
            (engine.name(key), Lifetime::UnknownUnlessBlank(engine.settings.retention));
        let mut request =
            Request { name: &name, lifetime, history: true, ..call.request(Lane::Call) };
        let (found, _) = engine.client.update(&mut request, rule).await?;
        if found.standing != Standing::Done {
            return Ok(found);
        }
    }
    Ok(LookUp { tick, standing: Standing::Done, key: String::new(), will_ring: true })
}

/// The winner does this after its release. If it dies first, the next node that looks at the job does.
pub(super) async fn ring_if_awaited(engine: &Engine, call: &Call, record: &Record) {
    if after::must_ring(record) {
        let unmark = |record: &mut Record, _: &Reading| record.awaited_after = None;
        // The mark goes first, or it could take with it a new one from a job that has heard the ring.
        _ = Box::pin(engine.client.update(&mut call.request(Lane::Call), unmark)).await;
        Box::pin(engine.ring([call.key().to_owned()])).await;
    }
}
