//! The way to one server: a connection, and a new one whenever that is of no more use.

use std::sync::Arc;
use std::time::Duration;

use redis::{Pipeline, Value};
use tokio::sync::watch;
use tokio::time::timeout;

use super::connection::Connection;
use super::dial::Dialer;
use super::url::Endpoint;
use crate::error::{Cause, StoreError};

const DIAL_LIMIT: Duration = Duration::from_secs(10);
/// A dial that hangs may never end, though the network has healed. So a second one starts beside it.
const REDIAL_AFTER: Duration = Duration::from_secs(1);
const QUESTION_LIMIT: Duration = Duration::from_secs(2);

pub(super) struct Link {
    pub address: Endpoint,
    dialer: Arc<Dialer>,
    state: watch::Sender<DialState>,
}

#[derive(Default)]
struct DialState {
    /// What the last dial to end gave.
    latest: Option<Result<Arc<Connection>, StoreError>>,
    dials_ended: u64,
    /// Whether the waiter that began a dial is still waiting.
    is_dialing: bool,
}

impl DialState {
    fn open(&self) -> Option<&Arc<Connection>> {
        self.latest.as_ref()?.as_ref().ok().filter(|connection| connection.is_usable())
    }
}

impl Link {
    pub fn new(address: Endpoint, dialer: Arc<Dialer>) -> Arc<Self> {
        Arc::new(Self { address, dialer, state: watch::Sender::default() })
    }

    /// The connection, if one is ready now.
    pub fn open(&self) -> Option<Arc<Connection>> {
        self.state.borrow().open().cloned()
    }

    pub async fn connection(&self) -> Result<Arc<Connection>, StoreError> {
        match self.open() {
            Some(connection) => Ok(connection),
            None => Box::pin(self.connect()).await,
        }
    }

    /// For the questions that the store asks in its own tasks, where nothing else limits the time.
    /// A reply may be an error.
    pub async fn ask(&self, question: &Pipeline) -> Result<Vec<Value>, StoreError> {
        let timed_out = |what| StoreError::new(Cause::Unreachable, format!("timed out {what}"));
        let connecting = timeout(DIAL_LIMIT, self.connection());
        let connection = connecting.await.map_err(|_| timed_out("connecting"))??;
        let answer = timeout(QUESTION_LIMIT, connection.exchange(question)).await;
        let answer = answer.map_err(|_| timed_out("waiting for an answer"))?;
        answer.map_err(|error| StoreError::new(Cause::Unreachable, error))
    }

    async fn connect(&self) -> Result<Arc<Connection>, StoreError> {
        let mut changes = self.state.subscribe();
        let ended_before = changes.borrow().dials_ended;
        loop {
            let outcome = {
                let state = changes.borrow_and_update();
                let is_news = state.dials_ended > ended_before || state.open().is_some();
                state.latest.as_ref().filter(|_| is_news).cloned()
            };
            if let Some(outcome) = outcome {
                return outcome;
            }
            let _turn = self.dial_unless_dialing();
            _ = timeout(REDIAL_AFTER, changes.changed()).await;
        }
    }

    /// A dial is a task of its own, so that a handshake too slow for one call still serves the next.
    fn dial_unless_dialing(&self) -> Option<Turn<'_>> {
        let mut is_ours = false;
        self.state.send_if_modified(|state| {
            is_ours = state.open().is_none() && !std::mem::replace(&mut state.is_dialing, true);
            false
        });
        if !is_ours {
            return None;
        }
        let (dialer, address, state) =
            (self.dialer.clone(), self.address.clone(), self.state.clone());
        tokio::spawn(async move {
            let Ok(outcome) = timeout(DIAL_LIMIT, dialer.dial(address)).await else {
                return;
            };
            state.send_modify(|state| {
                state.dials_ended += 1;
                if state.open().is_none() {
                    state.latest = Some(outcome.map(Arc::new));
                }
            });
        });
        Some(Turn(&self.state))
    }
}

/// Keeps other waiters from dialling.
struct Turn<'a>(&'a watch::Sender<DialState>);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|state| state.is_dialing = false);
    }
}
