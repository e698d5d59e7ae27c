//! What `INFO` says of a server's age and replicas. A load asks for it now and then, in its own round trip.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use redis::{InfoDict, Pipeline, Value};

use super::connection::{Connection, KeyRequest};
use super::errors::{self, Setback};
use crate::lock;
use crate::record::time::{Micros, micros};
use crate::store::server::{Replicas, ServerState};

/// After this long one load asks again, and after twice as long every load does.
const REFRESH_AFTER: Duration = Duration::from_millis(250);
/// Each refusal is an entry in the server's `ACL LOG`.
const REFUSAL_LASTS: Duration = Duration::from_secs(60);
const SECOND: Micros = 1_000_000;

/// One connection's. A restart breaks the connection, so the uptime is read only once.
#[derive(Default)]
pub(super) struct Vitals(Mutex<Known>);

#[derive(Default)]
struct Known {
    heard: Option<Instant>,
    is_asking: bool,
    is_refused: bool,
    is_replica: bool,
    /// Only for a server with no append-only file.
    started: Option<Moment>,
    promotion: Option<u64>,
    replicas: Option<Replicas>,
}

/// A past moment that is kept on this node's clock, as the server's may step.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    noted: Instant,
    age_then: Micros,
}

impl Moment {
    pub fn ago(age: Micros) -> Self {
        Self { noted: Instant::now(), age_then: age }
    }

    /// On a clock that reads `now`.
    pub fn time(self, now: Micros) -> Micros {
        now.saturating_sub(self.age_then.saturating_add(micros(self.noted.elapsed())))
    }
}

impl Vitals {
    /// The sections of `INFO` that a load should ask for.
    pub fn wanted(&self) -> &'static [&'static str] {
        let mut known = lock(&self.0);
        match known.heard.map(|heard| heard.elapsed()) {
            Some(age) if known.is_refused && age < REFUSAL_LASTS => &[],
            Some(age) if !known.is_refused => {
                let is_first =
                    age > REFRESH_AFTER && !std::mem::replace(&mut known.is_asking, true);
                // A replica may be promoted at any moment.
                let is_stale = age > REFRESH_AFTER * 2 || known.is_replica;
                if is_first || is_stale { &["replication"] } else { &[] }
            }
            _ => &["replication", "persistence", "server"],
        }
    }

    /// Takes in the replies for those sections, which came just before the server's clock read `now`.
    pub fn update(&self, replies: Vec<Value>, now: Micros) -> ServerState {
        let mut known = lock(&self.0);
        if !replies.is_empty() {
            let text: Result<Vec<String>, _> = replies.into_iter().map(errors::parse).collect();
            let info = InfoDict::new(&text.as_deref().unwrap_or_default().join("\n"));
            *known = Known {
                heard: Some(Instant::now()),
                is_asking: false,
                is_refused: text.is_err(),
                is_replica: info.get::<String>("role").is_some_and(|role| role != "master"),
                started: known.started.or_else(|| started(&info, now)),
                promotion: promotion(&info),
                replicas: replicas(&info, now),
            };
        }
        ServerState {
            started: known.started.map(|moment| moment.time(now)),
            promotion: known.promotion.filter(|_| !known.is_replica),
            promoted: None,
            replicas: known.replicas,
        }
    }
}

/// The latest that it can have been. Redis subtracts two whole seconds, so an uptime of 1 at 12:00:05.1
/// may mean a start at 12:00:04.9.
fn started(info: &InfoDict, now: Micros) -> Option<Moment> {
    let uptime: u64 = info.get("uptime_in_seconds")?;
    let age = uptime.saturating_mul(SECOND).saturating_add(now % SECOND).saturating_sub(SECOND);
    (!info.get::<bool>("aof_enabled")?).then(|| Moment::ago(age))
}

/// A promoted replica keeps its old primary's random ID as its second, and takes a new one.
fn promotion(info: &InfoDict) -> Option<u64> {
    let id = |field| u64::from_str_radix(info.get::<String>(field)?.get(..16)?, 16).ok();
    id("master_replid2").filter(|former| *former != 0).and(id("master_replid"))
}

/// Each is a line such as `slave0:ip=10.0.0.2,port=6379,state=online,offset=1442,lag=0`.
fn replicas(info: &InfoDict, now: Micros) -> Option<Replicas> {
    let offset_if_online = |number: usize| {
        let line: String = info.get(&format!("slave{number}"))?;
        let offset = line.split(',').find_map(|part| part.strip_prefix("offset="))?;
        offset.parse::<u64>().ok().filter(|_| line.contains("state=online"))
    };
    let connected = info.get::<usize>("connected_slaves")?.min(info.len());
    let offsets: Vec<_> = (0..connected).filter_map(offset_if_online).collect();
    Some(Replicas {
        online: offsets.len(),
        confirmed: offsets.into_iter().min()?,
        written: info.get("master_repl_offset")?,
        as_of: now,
    })
}

/// Redis does not say when it was promoted. So the first node to notice writes the time down for all.
pub(super) struct NotePromotion {
    pub key: String,
    pub promotion: u64,
    pub now: Micros,
}

impl NotePromotion {
    pub fn key_for(root: &str) -> String {
        format!("{root}all promotions")
    }
}

impl KeyRequest for NotePromotion {
    /// When the promotion was first noticed.
    type Answer = Micros;
    const WRITES: bool = true;

    fn key(&self) -> &str {
        &self.key
    }

    async fn send(&self, connection: &Connection, is_asking: bool) -> Result<Micros, Setback> {
        let (mut commands, id) = (Pipeline::new(), format!("{:016x}", self.promotion));
        let seconds = Duration::from_micros(self.now).as_secs_f64();
        let mut note = redis::cmd("ZADD");
        note.arg((&self.key, "NX", seconds, &id));
        for command in [note, redis::cmd("ZSCORE").arg((&self.key, &id)).clone()] {
            if is_asking {
                commands.cmd("ASKING");
            }
            commands.add_command(command);
        }
        let first = errors::parse(connection.send(&commands).await?.pop().unwrap_or(Value::Nil))?;
        Ok(Duration::try_from_secs_f64(first).map_or(self.now, micros))
    }
}
