//! What all the calls of one node share.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use elect_grammar::Options;
use tokio::sync::broadcast;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use super::Call;
use super::cleanup::Cleanups;
use super::course::error_line;
use super::executor::Executor;
use super::memory::NodeMemory;
use super::permits::pool::PermitPools;
use super::rig::{Force, Rig};
use super::run::Shutdown;
use super::slots::Slot;
use crate::client::Client;
use crate::client::request::{Lane, Lifetime, Reading, Request};
use crate::client::retry::ROUND_TRIPS_TO_CONNECT;
use crate::error::{Error, StoreError};
use crate::job::Job;
use crate::record::Record;
use crate::record::bell::{self, Bell};
use crate::record::node::Node;
use crate::record::time::Micros;
use crate::rules::claim::Caller;
use crate::store::shared::SharedStore;
use crate::{lock, telemetry};

/// How often, while calls are made, the connection for renewals is opened if it is not open.
const RECONNECT_EVERY: Duration = Duration::from_secs(10);

/// A scheduler that is further behind than this hears the rest from the bell.
const OWN_RINGS: usize = 64;

pub(crate) struct NodeSettings {
    pub node: Node,
    pub namespace: String,
    pub retention: Duration,
    pub hold_missing_records: bool,
    /// `None` has wins wait for the replicas that are online.
    pub replica_acks: Option<usize>,
    pub stores_errors: bool,
}

pub(crate) struct Engine {
    pub settings: NodeSettings,
    pub client: Arc<Client>,
    pub executor: Executor,
    pub shutdown: Shutdown,
    pub calls: TaskTracker,
    /// Only a test's elector has one.
    pub rig: Option<Arc<Rig>>,
    pub(super) cleanups: Arc<Cleanups>,
    pub(super) pools: Arc<PermitPools>,
    /// The tone of each key that this node rings, for its own schedulers.
    pub own_rings: broadcast::Sender<u32>,
    calls_begun: AtomicU64,
    memory: Mutex<NodeMemory>,
    reconnected: Mutex<Option<Instant>>,
    /// Keys that wait to be rung. They go in one write.
    unrung: Mutex<Vec<String>>,
    /// Set during an order over many keys, which then rings once.
    pub saves_up_rings: AtomicBool,
    /// Keeps this node's writes to the bell in order, and from conflicting.
    pub bell_turn: tokio::sync::Mutex<()>,
}

impl Engine {
    pub fn new(
        store: SharedStore,
        executor: Executor,
        settings: NodeSettings,
        rig: Option<Arc<Rig>>,
    ) -> Self {
        let client = Arc::new(Client::new(store, settings.replica_acks.unwrap_or(0)));
        Self {
            settings,
            cleanups: Cleanups::new(client.clone(), executor.clone()),
            client,
            executor,
            shutdown: Shutdown::default(),
            calls: TaskTracker::new(),
            rig,
            pools: Arc::default(),
            own_rings: broadcast::Sender::new(OWN_RINGS),
            calls_begun: AtomicU64::new(0),
            memory: Mutex::default(),
            reconnected: Mutex::default(),
            unrung: Mutex::default(),
            saves_up_rings: AtomicBool::new(false),
            bell_turn: tokio::sync::Mutex::default(),
        }
    }

    /// The name of a key's record.
    pub fn name(&self, key: &str) -> String {
        [&self.settings.namespace, ":", key].concat()
    }

    pub fn begin(
        &self,
        job: &Job,
        options: Options,
        caller: Caller,
        slot: Option<Arc<Slot>>,
        function: Option<&'static str>,
    ) -> Result<Arc<Call>, Error> {
        tokio::runtime::Handle::try_current().map_err(|error| Error::config(error.to_string()))?;
        let number = self.calls_begun.fetch_add(1, Ordering::Relaxed) + 1;
        let call = Arc::new(Call {
            node: self.settings.node.clone(),
            number,
            name: match self.forced() {
                // A forced win has a record of its own, so that it meets no other run.
                Some(Force::Win) => format!("forced:{number}:{}", job.key()),
                _ => self.name(job.key()),
            },
            key_length: job.key().len(),
            retention: (!job.has_literal_key()).then_some(self.settings.retention),
            options,
            caller,
            label: job.label(),
            slot,
            runner: job.runner.clone().or(function.map(Into::into)),
            _awaited: self.calls.token(),
        });
        self.connect_for_renewals(&call);
        Ok(call)
    }

    /// Tells schedulers that the records of these keys have changed. A failure is only logged, as the
    /// change itself is stored.
    pub async fn ring(&self, keys: impl IntoIterator<Item = String>) {
        lock(&self.unrung)
            .extend(keys.into_iter().inspect(|key| _ = self.own_rings.send(bell::tone(key))));
        if self.saves_up_rings.load(Ordering::Relaxed) {
            return;
        }
        let _turn = self.bell_turn.lock().await;
        let keys = std::mem::take(&mut *lock(&self.unrung));
        if let Some(first) = keys.first()
            && let Err(error) = self.change_bell(|bell, _| bell.ring(&keys)).await
        {
            telemetry::ring_failed(first, keys.len(), &error.reason);
        }
    }

    /// Makes the bell if that is missing, so that its loss can be noticed.
    pub async fn change_bell<T>(
        &self,
        mut change: impl FnMut(&mut Bell, Micros) -> T,
    ) -> Result<(T, Reading), StoreError> {
        let rule = |record: &mut Record, at: &Reading| {
            change(record.bell.get_or_insert_with(|| Bell::new(at.now).into()), at.now)
        };
        let name = self.name(bell::KEY);
        let mut request =
            Request { lifetime: Lifetime::Forever, ..Request::new(&name, Lane::Operator) };
        self.client.update(&mut request, rule).await
    }

    /// The text of an error, as a record may have it.
    pub fn error_to_store(&self, text: &str) -> String {
        if self.settings.stores_errors { error_line(text) } else { String::new() }
    }

    /// No scheduler's entry calls the key any more, so the node may forget it in time.
    pub fn stop_keeping(&self, key: &str) {
        self.memory().stop_keeping(&self.name(key));
    }

    /// What a test has forced on this node's elections.
    pub(super) fn forced(&self) -> Option<Force> {
        self.rig.as_ref()?.force().filter(|_| !self.shutdown.begun.is_cancelled())
    }

    pub(super) fn memory(&self) -> MutexGuard<'_, NodeMemory> {
        lock(&self.memory)
    }

    /// By the first renewal, the server or this process may be out of connections.
    fn connect_for_renewals(&self, call: &Call) {
        let Executor::Thread(_) = self.executor else { return };
        let now = Instant::now();
        let mut last = lock(&self.reconnected);
        if last.is_some_and(|last| now - last < RECONNECT_EVERY) {
            return;
        }
        *last = Some(now);
        let patience = call.request(Lane::Background).patience * ROUND_TRIPS_TO_CONNECT;
        let (client, name) = (self.client.clone(), call.name.clone());
        self.executor.spawn(Box::pin(async move {
            // A renewal tries again, and reports the failure.
            _ = tokio::time::timeout(patience, client.store.connect(&name)).await;
        }));
    }
}
