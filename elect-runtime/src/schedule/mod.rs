//! Calls a function whenever a job that it calls is due. This is the loop for one function that may
//! borrow, and `scheduler` is that for many. Both make each call as a [`Pass`].

mod pass;

use std::sync::{Arc, Once};

use futures_util::future::select_all;
use tokio::time::{Instant, timeout_at};

pub(crate) use self::pass::{EntryCall, Findings, Pass};
use crate::call::shared::Engine;
use crate::error::Error;

/// `default` gives the node whose shutdown ends the loop when a pass calls no job.
pub(crate) async fn repeat<F: Future>(
    engine: Option<Arc<Engine>>,
    default: impl Fn() -> Result<Arc<Engine>, Error>,
    mut jobs: impl FnMut() -> F,
) -> Result<(), Error> {
    let always_warning = Arc::new(Once::new());
    loop {
        let (pass, began) =
            (Pass::new(engine.clone(), always_warning.clone(), None), Instant::now());
        let Findings { pace, mut engines, fatal, .. } = pass.make(&mut jobs).await;
        if let Some(error) = fatal {
            return Err(error);
        }
        engines.extend(engine.clone());
        if engines.is_empty() {
            engines.push(default()?);
        }
        let shutdowns = engines.iter().map(|engine| Box::pin(engine.shutdown.begun.cancelled()));
        let next_pass = pace.next_pass(began, Instant::now());
        if timeout_at(next_pass, select_all(shutdowns)).await.is_ok() {
            return Ok(());
        }
    }
}
