//! What a scheduler's tasks tell its driver.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::mpsc::UnboundedSender;

use super::id::Id;
use super::keys::Key;
use crate::call::bell::Heard;
use crate::call::executor::Task;
use crate::call::slots::Slot;
use crate::error::StoreError;
use crate::schedule::Findings;

/// An entry's function, with its state and its item.
pub(super) type Function = Arc<dyn Fn() -> Task + Send + Sync>;

pub(super) fn function<F: Future + Send + 'static>(
    call: impl Fn() -> F + Send + Sync + 'static,
) -> Function {
    Arc::new(move || Box::pin(call().map(drop)))
}

/// Sending fails only once the driver is gone, and then nobody needs to know.
pub(super) type Events = UnboundedSender<Event>;

pub(super) enum Event {
    ListChanged { added: Vec<(Id, Function)>, removed: Vec<Id> },
    NewKey(Id, Key),
    CallEnded(Id, Arc<Slot>, Box<Findings>),
    BellRead(Result<Heard, StoreError>),
    NotRetired(Vec<Key>),
}
