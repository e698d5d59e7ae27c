//! A connection hangs while the runtime that made it is blocked, and dies with it. So each runtime
//! gets its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;

use crate::error::{Cause, StoreError};
use crate::lock;

/// Dropping a sender ends the task that watches its runtime.
type Values<T> = Mutex<HashMap<runtime::Id, (Arc<T>, oneshot::Sender<()>)>>;

/// One value for each tokio runtime, dropped when that runtime ends.
pub(crate) struct PerRuntime<T>(Arc<Values<T>>);

impl<T: Send + Sync + 'static> PerRuntime<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    /// The current runtime's value, which `make` gives if there is none yet.
    pub fn get(&self, make: impl FnOnce() -> T) -> Result<Arc<T>, StoreError> {
        let runtime =
            Handle::try_current().map_err(|error| StoreError::new(Cause::Unsupported, error))?;
        let mut values = lock(&self.0);
        if let Some((value, _)) = values.get(&runtime.id()) {
            return Ok(value.clone());
        }
        let (value, (sender, dropped)) = (Arc::new(make()), oneshot::channel());
        values.insert(runtime.id(), (value.clone(), sender));
        // A runtime that is ending drops a new task at once, and `Forget` then takes the lock.
        drop(values);

        let forget = Forget { values: Arc::downgrade(&self.0), id: runtime.id() };
        runtime.spawn(async move {
            _ = dropped.await;
            drop(forget);
        });
        Ok(value)
    }

    #[cfg(feature = "postgres")]
    pub fn all(&self) -> Vec<Arc<T>> {
        lock(&self.0).values().map(|(value, _)| value.clone()).collect()
    }
}

/// Removes a runtime's value. An idle task holds this, and a runtime drops its tasks as it ends.
struct Forget<T> {
    values: Weak<Values<T>>,
    id: runtime::Id,
}

impl<T> Drop for Forget<T> {
    fn drop(&mut self) {
        if let Some(values) = self.values.upgrade() {
            let value = lock(&values).remove(&self.id);
            // Outside the lock, as it may close connections.
            drop(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runtime_has_its_own_value_until_it_ends() {
        let values = PerRuntime::new();
        let runtimes = [(); 2].map(|()| runtime::Builder::new_current_thread().build().unwrap());
        let get = |index: usize, made| runtimes[index].block_on(async { values.get(|| made) });
        let seen = [get(0, 'a'), get(1, 'b'), get(0, 'c')].map(Result::unwrap);
        assert_eq!(seen.each_ref().map(|value| **value), ['a', 'b', 'a']);

        let watched = seen.map(|value| Arc::downgrade(&value));
        let [first, _second] = runtimes;
        drop(first);
        assert_eq!(watched.map(|value| value.upgrade().is_some()), [false, true, false]);
    }
}
