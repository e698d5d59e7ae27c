//! The right to one run under a `limit`.

mod keeper;
pub(super) mod pool;

use std::sync::Arc;

use elect_grammar::Limit;
use tokio::sync::OwnedMutexGuard;

use self::keeper::join_queue;
use self::pool::Leased;
use super::Call;
use super::engine::Engine;
use super::run::Run;
use crate::error::StoreError;
use crate::lock;
use crate::record::waiting::key_of_limit;

/// One at a time, the calls in a body may use that body's permit.
type ParentTurn = Arc<tokio::sync::Mutex<()>>;

tokio::task_local! {
    /// For each limit of which the bodies that are being polled have a permit, innermost last.
    static ENCLOSING: Arc<[(String, ParentTurn)]>;
}

/// The right to one run. Dropping it passes it on.
pub(crate) struct Permit {
    source: PermitSource,
    for_body: Arc<[(String, ParentTurn)]>,
}

enum PermitSource {
    Pool(Leased),
    Parent { _turn: OwnedMutexGuard<()> },
}

/// Waits for a permit. A failure of the store ends the wait, so that the call's own retries apply.
pub(super) async fn obtain(
    engine: &Engine,
    call: &Call,
    limit: &Limit,
) -> Option<Result<Permit, StoreError>> {
    let (name, enclosing) = (
        engine.name(&key_of_limit(&limit.name)),
        ENCLOSING.try_with(Arc::clone).unwrap_or_default(),
    );
    let source = if let Some((_, turn)) = enclosing.iter().rfind(|(known, _)| *known == name) {
        PermitSource::Parent { _turn: turn.clone().lock_owned().await }
    } else {
        match join_queue(engine, call, limit, &name).await.ok()? {
            Ok(leased) => PermitSource::Pool(leased),
            Err(error) => return Some(Err(error)),
        }
    };
    let for_body = enclosing.iter().cloned().chain([(name, ParentTurn::default())]).collect();
    Some(Ok(Permit { source, for_body }))
}

impl Permit {
    /// Cancels the run if the permit is lost, now or later.
    pub(super) fn watch_over(&self, run: &Run) {
        let PermitSource::Pool(leased) = &self.source else { return };
        let mut stock = lock(&leased.pool.stock);
        stock.check_lease();
        if stock.losses == leased.losses {
            stock.in_use.insert(leased.number, Some(run.clone()));
        } else {
            run.lose_lease();
        }
    }

    pub(super) fn enter<T>(&self, step: impl FnOnce() -> T) -> T {
        ENCLOSING.sync_scope(self.for_body.clone(), step)
    }
}
