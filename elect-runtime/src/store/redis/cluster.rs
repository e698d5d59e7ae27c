//! Sends each request to its key's primary. Each has its own link, so one that fails delays no other.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, Shared};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use redis::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::connection::{Connection, KeyRequest};
use super::dial::Dialer;
use super::errors::{self, Setback, shutting_down};
use super::link::Link;
use super::url::Endpoint;
use crate::error::{Cause, StoreError};
use crate::lock;

const SLOTS: u16 = 16_384;
const MAX_REDIRECTS: usize = 5;
/// How long one server gets to give the slots before another is asked as well.
const HEAD_START: Duration = Duration::from_millis(50);
const REFRESH_GAP: Duration = Duration::from_millis(50);

type Ranges = Vec<(RangeInclusive<u16>, Endpoint)>;
type Refresh = Shared<BoxFuture<'static, Result<(), StoreError>>>;

pub(super) struct Cluster {
    seeds: Vec<Endpoint>,
    dialer: Arc<Dialer>,
    links: Mutex<HashMap<Endpoint, Arc<Link>>>,
    /// In the order of the slots.
    owners: watch::Sender<Vec<(RangeInclusive<u16>, Arc<Link>)>>,
    refreshes: Mutex<Refreshes>,
}

#[derive(Default)]
struct Refreshes {
    current: Option<Refresh>,
    last_ended: Option<Instant>,
}

impl Cluster {
    pub fn new(seeds: &[Endpoint], dialer: Arc<Dialer>) -> Arc<Self> {
        Arc::new(Self {
            seeds: seeds.to_vec(),
            dialer,
            links: Mutex::default(),
            owners: watch::Sender::default(),
            refreshes: Mutex::default(),
        })
    }

    pub async fn send<R: KeyRequest>(
        self: &Arc<Self>,
        request: &R,
    ) -> Result<R::Answer, StoreError> {
        let (mut connection, mut is_asking) = (self.connection(request.key()).await?, false);
        for _ in 0..MAX_REDIRECTS {
            let (is_temporary, target) = match request.send(&connection, is_asking).await {
                Ok(answer) => return Ok(answer),
                Err(Setback::Redirect { is_temporary, target }) => (is_temporary, target),
                Err(failure) => return Err(at(&connection.address, failure.into())),
            };
            if !is_temporary {
                drop(self.refresh());
            }
            let target = read_target(&target, &connection.address);
            let link = self.link(target.ok_or_else(errors::unexpected_reply)?);
            connection = link.connection().await.map_err(|error| at(&link.address, error))?;
            is_asking = is_temporary;
        }
        Err(StoreError::new(Cause::Unreachable, "the servers disagree on who has the key's slot"))
    }

    pub async fn connection(self: &Arc<Self>, key: &str) -> Result<Arc<Connection>, StoreError> {
        let slot = slot_of(key);
        loop {
            let link = self.find_owner(slot).await?;
            if let Some(connection) = link.open() {
                return Ok(connection);
            }
            // A failover may have given the slot to another server, so the slots are read as we dial.
            let refresh = self.refresh();
            let dial = async {
                let outcome = link.connection().await;
                if outcome.is_err() {
                    _ = refresh.await;
                }
                outcome.map_err(|error| at(&link.address, error))
            };
            let outcome = tokio::select! {
                outcome = dial => outcome,
                () = self.replaced(slot, &link) => continue,
            };
            if outcome.is_ok() || self.is_owner(slot, &link) {
                return outcome;
            }
        }
    }

    pub async fn primaries(self: &Arc<Self>, afresh: bool) -> Result<Vec<Arc<Link>>, StoreError> {
        if afresh || self.owners.borrow().is_empty() {
            self.refresh().await?;
        }
        let owners = self.owners.borrow();
        let distinct: BTreeMap<_, _> = owners.iter().map(|(_, it)| (&it.address, it)).collect();
        Ok(distinct.into_values().cloned().collect())
    }

    /// The first of `keys` that each primary has.
    pub async fn one_for_each_primary(
        self: &Arc<Self>,
        keys: impl Iterator<Item = String>,
    ) -> Result<Vec<String>, StoreError> {
        let primaries = self.primaries(true).await?.len();
        let mut chosen = HashMap::new();
        for key in keys {
            let owner = self.owner(slot_of(&key)).map(|link| link.address.clone());
            chosen.entry(owner).or_insert(key);
            if chosen.len() >= primaries {
                break;
            }
        }
        Ok(chosen.into_values().collect())
    }

    fn owner(&self, slot: u16) -> Option<Arc<Link>> {
        let owners = self.owners.borrow();
        let (slots, link) = owners.get(owners.partition_point(|(slots, _)| *slots.end() < slot))?;
        slots.contains(&slot).then(|| link.clone())
    }

    fn is_owner(&self, slot: u16, link: &Link) -> bool {
        self.owner(slot).is_some_and(|owner| owner.address == link.address)
    }

    async fn find_owner(self: &Arc<Self>, slot: u16) -> Result<Arc<Link>, StoreError> {
        if let Some(link) = self.owner(slot) {
            return Ok(link);
        }
        self.refresh().await?;
        self.owner(slot).ok_or_else(|| {
            StoreError::new(Cause::Unreachable, format!("no server has the key's slot, {slot}"))
        })
    }

    async fn replaced(&self, slot: u16, link: &Link) {
        let mut changes = self.owners.subscribe();
        while self.is_owner(slot, link) {
            _ = changes.changed().await;
        }
    }

    fn link(&self, address: Endpoint) -> Arc<Link> {
        let new = |address: &Endpoint| Link::new(address.clone(), self.dialer.clone());
        lock(&self.links).entry(address).or_insert_with_key(new).clone()
    }

    /// Reads the slots again, in a task that callers share and need not wait for.
    fn refresh(self: &Arc<Self>) -> Refresh {
        let mut refreshes = lock(&self.refreshes);
        let earliest = refreshes.last_ended.map(|ended| ended + REFRESH_GAP);
        let refresh = refreshes.current.get_or_insert_with(|| {
            let cluster = self.clone();
            let task = tokio::spawn(async move {
                if let Some(earliest) = earliest {
                    sleep_until(earliest).await;
                }
                let outcome = cluster.ask_for_slots().await.map(|ranges| cluster.adopt(ranges));
                *lock(&cluster.refreshes) =
                    Refreshes { current: None, last_ended: Some(Instant::now()) };
                outcome
            });
            task.map(|outcome| outcome.unwrap_or_else(|_| Err(shutting_down()))).boxed().shared()
        });
        refresh.clone()
    }

    /// Takes the first answer. The order is random, so that a stale server is not asked every time.
    async fn ask_for_slots(&self) -> Result<Ranges, StoreError> {
        for seed in &self.seeds {
            self.link(seed.clone());
        }
        let mut unasked: Vec<_> = lock(&self.links).values().cloned().collect();
        fastrand::shuffle(&mut unasked);
        unasked.sort_by_cached_key(|link| link.open().is_some());
        let mut answers = FuturesUnordered::new();
        let mut failure: Option<StoreError> = None;
        loop {
            // In tasks, because a question that is dropped unanswered retires its connection.
            answers.extend(unasked.pop().map(|link| tokio::spawn(slots_from(link))));
            match timeout(HEAD_START, answers.next()).await {
                Ok(Some(Ok(Ok(ranges)))) => return Ok(ranges),
                // A refusal says more than a server that is down.
                Ok(Some(Ok(Err(error)))) if failure.is_none() || error.cause.is_lasting() => {
                    failure = Some(error);
                }
                Ok(None) => return Err(failure.unwrap_or_else(shutting_down)),
                _ => {}
            }
        }
    }

    fn adopt(&self, ranges: Ranges) {
        let is_needed = |address: &Endpoint| {
            self.seeds.contains(address) || ranges.iter().any(|(_, primary)| primary == address)
        };
        // A server that has no slot yet may still be the target of `ASK`.
        lock(&self.links).retain(|address, link| is_needed(address) || link.open().is_some());
        let owners = ranges.into_iter().map(|(slots, primary)| (slots, self.link(primary)));
        self.owners.send_replace(owners.collect());
    }
}

async fn slots_from(link: Arc<Link>) -> Result<Ranges, StoreError> {
    let ranges = async {
        let reply = link.ask(redis::pipe().cmd("CLUSTER").arg("SLOTS")).await?.pop();
        read_ranges(reply.unwrap_or(Value::Nil), &link.address)
    };
    ranges.await.map_err(|error| at(&link.address, error))
}

/// Names the server, unless only a record is at fault.
fn at(address: &Endpoint, error: StoreError) -> StoreError {
    if error.cause == Cause::Record { error } else { errors::at(address, &error) }
}

/// In a key such as `a{b}c`, only the part in the first `{}` is hashed.
pub(super) fn slot_of(key: &str) -> u16 {
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}')).map(|(tag, _)| tag);
    let hashed = tag.filter(|tag| !tag.is_empty()).unwrap_or(key);
    crc16::State::<crc16::XMODEM>::calculate(hashed.as_bytes()) % SLOTS
}

/// The primary of each range in a reply to `CLUSTER SLOTS`, in the order of the slots.
fn read_ranges(reply: Value, from: &Endpoint) -> Result<Ranges, StoreError> {
    let mut ranges = Vec::new();
    // A range is its first slot, its last slot, its primary, and then its replicas.
    for range in errors::parse::<Vec<Vec<Value>>>(reply)? {
        let [first, last, Value::Array(primary), ..] = range.as_slice() else {
            return Err(errors::unexpected_reply());
        };
        let [host, port, ..] = primary.as_slice() else {
            return Err(errors::unexpected_reply());
        };
        let host: Option<String> = errors::parse(host.clone())?;
        let primary = announced(&host.unwrap_or_default(), errors::parse(port.clone())?, from);
        ranges.push((errors::parse(first.clone())?..=errors::parse(last.clone())?, primary));
    }
    if ranges.is_empty() {
        return Err(StoreError::new(Cause::Unreachable, "the cluster has no slots assigned"));
    }
    ranges.sort_by_key(|(slots, _)| *slots.start());
    Ok(ranges)
}

/// Reads what follows `MOVED` or `ASK`, such as `3999 10.0.0.7:6379`.
fn read_target(target: &str, from: &Endpoint) -> Option<Endpoint> {
    let (host, port) = target.split_once(' ')?.1.rsplit_once(':')?;
    Some(announced(host.trim_matches(['[', ']']), port.parse().ok()?, from))
}

/// A server that names no host means the one that it was reached on.
fn announced(host: &str, port: u16, from: &Endpoint) -> Endpoint {
    let host = match (host, from) {
        ("" | "?", Endpoint::Tcp { host, .. }) => host,
        _ => host,
    };
    Endpoint::Tcp { host: host.to_owned(), port }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_names_any_kind_of_host_or_none() {
        let from = Endpoint::Tcp { host: "seed".into(), port: 1 };
        for (target, address) in [
            ("7 db:2", "db:2"),
            ("7 :2", "seed:2"),
            ("7 ::1:2", "[::1]:2"),
            ("7 [::1]:2", "[::1]:2"),
        ] {
            assert_eq!(read_target(target, &from).unwrap().to_string(), address);
        }
        assert_eq!(read_target("7", &from), None);
    }
}
