//! Operations as calls of the Lua scripts, and the scripts' answers as replies.

use std::sync::LazyLock;

use redis::{Arg, Cmd, FromRedisValue, Value};

use super::errors::{damaged, is_denial};
use crate::rules::protocol::{
    Claim, Fault, Kind, Micros, Operation, Preference, Reply, State, StoreError, Verdict, Win,
    micros,
};
use crate::rules::record::{Record, Vote};
use crate::store::Place;
use crate::{Ending, Node, Skip, SkipReason};

struct Script {
    text: &'static str,
    hash: LazyLock<String>,
}

/// Redis scripts cannot import, so each is the files that it needs, one after another.
macro_rules! script {
    ($($file:literal),+) => {{
        const TEXT: &str = concat!($(include_str!(concat!("lua/", $file, ".lua"))),+);
        Script { text: TEXT, hash: LazyLock::new(|| redis::Script::new(TEXT).get_hash().to_owned()) }
    }};
}

static ACQUIRE: Script = script!("record", "write", "acquire", "install", "win");
static RENEW: Script = script!("record", "write", "install", "own_run", "renew");
static RELEASE: Script = script!("record", "write", "install", "own_run", "release");
static UNDO: Script = script!("record", "write", "install", "undo");
#[cfg(any(feature = "cli", test))]
static REVOKE: Script = script!("record", "write", "revoke");
static READ: Script = script!("record", "write", "read");
static PROBE: Script = script!("probe");

/// One call of a script.
pub(crate) struct Request {
    script: &'static Script,
    by_hash: Cmd,
}

impl Request {
    fn new(script: &'static Script, place: &Place) -> Self {
        let mut by_hash = Cmd::with_capacity(10, 320 + place.name.len());
        let retention_millis =
            place.retention.map_or(0, |retention| micros(retention).div_ceil(1000));
        by_hash.arg("EVALSHA").arg(&*script.hash).arg(1).arg(&place.name).arg(retention_millis);
        Self { script, by_hash }
    }

    fn with(mut self, arguments: impl redis::ToRedisArgs) -> Self {
        self.by_hash.arg(arguments);
        self
    }

    fn with_claim(self, claim: &Claim) -> Self {
        let (preference, window, ballot) = match claim.preference {
            Preference::First => ("first", 0, 0),
            Preference::Sticky => ("sticky", 0, 0),
            Preference::Vote { window, ballot } => ("vote", window, ballot),
        };
        let Claim {
            attempt,
            ttl,
            age,
            sent,
            patience,
            seen_fence,
            hold_if_missing,
            period,
            watching,
            ..
        } = *claim;
        let numbers = [
            attempt,
            ttl,
            age,
            sent,
            patience,
            seen_fence,
            hold_if_missing.into(),
            period,
            watching,
            window,
            ballot.into(),
        ];
        #[expect(clippy::cast_precision_loss, reason = "times stay below 2^53 until the year 2255")]
        let doubles = numbers.map(|number| (number as f64).to_be_bytes());
        self.with((
            doubles.as_flattened(),
            claim.node.id(),
            claim.node.name(),
            kind_name(claim.kind),
            preference,
        ))
    }

    pub fn by_hash(&self) -> &Cmd {
        &self.by_hash
    }

    pub fn by_text(&self) -> Cmd {
        let mut command = redis::cmd("EVAL");
        command.arg(self.script.text).arg(1).arg(self.key_and_arguments().collect::<Vec<_>>());
        command
    }

    #[cfg(feature = "cluster")]
    pub fn key(&self) -> &[u8] {
        self.key_and_arguments().next().unwrap_or_default()
    }

    fn key_and_arguments(&self) -> impl Iterator<Item = &[u8]> {
        self.by_hash.args_iter().skip(3).filter_map(|argument| match argument {
            Arg::Simple(bytes) => Some(bytes),
            _ => None,
        })
    }
}

pub(crate) fn encode(place: &Place, operation: &Operation) -> Request {
    match operation {
        Operation::Acquire(claim) => Request::new(&ACQUIRE, place).with_claim(claim),
        Operation::Renew { win, ttl } => Request::new(&RENEW, place).with((pack(win), ttl)),
        Operation::Release { win, ttl, ending, age } => {
            Request::new(&RELEASE, place).with((pack(win), ttl, ending.label(), age))
        }
        Operation::Undo { node, attempt } => Request::new(&UNDO, place).with((node.id(), attempt)),
        #[cfg(any(feature = "cli", test))]
        Operation::Revoke { fence } => Request::new(&REVOKE, place).with(fence),
    }
}

pub(crate) fn read(place: &Place, past: usize) -> Request {
    Request::new(&READ, place).with(past)
}

pub(super) fn probe(place: &Place) -> Request {
    Request::new(&PROBE, place)
}

pub(crate) fn decode_reply(operation: &Operation, answer: Value) -> Result<Reply, StoreError> {
    let Value::BulkString(bytes) = answer else {
        return Err(damaged());
    };
    reply(operation, &bytes).ok_or_else(damaged)
}

pub(crate) fn decode_record(answer: Value) -> Result<(Record, Micros), StoreError> {
    record(&mut Fields::of(answer)).ok_or_else(damaged)
}

pub(super) fn decode_probe(answer: Value) -> Result<(), StoreError> {
    let mut fields = Fields::of(answer);
    match fields.text().zip(fields.text()) {
        None => Ok(()),
        Some((command, error)) if is_denial(&error) => {
            let right = command.to_lowercase();
            Err(StoreError::new(
                Fault::Rejected,
                format!("the Redis user lacks the ACL right +{right} ({error})"),
            ))
        }
        Some((command, error)) => {
            Err(StoreError::new(Fault::Unavailable, format!("Redis refused {command}: {error}")))
        }
    }
}

struct Fields(std::vec::IntoIter<Value>);

impl Fields {
    fn of(answer: Value) -> Self {
        Self(answer.into_sequence().unwrap_or_default().into_iter())
    }

    fn next<T: FromRedisValue>(&mut self) -> Option<T> {
        T::from_redis_value(self.0.next()?).ok()
    }

    fn text(&mut self) -> Option<String> {
        self.next()
    }
}

fn reply(operation: &Operation, bytes: &[u8]) -> Option<Reply> {
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "they are whole numbers"
    )]
    let number = |double: &[u8; 8]| f64::from_be_bytes(*double) as u64;
    let (now, rest) = bytes.split_first_chunk()?;
    let (fence, rest) = rest.split_first_chunk()?;
    let (now, fence, text) = (number(now), number(fence), str::from_utf8(rest).ok()?);
    let (verdict, details) = text.split_once(' ').unwrap_or((text, ""));
    let verdict = match (verdict, operation) {
        ("won", Operation::Acquire(claim)) => {
            let [at, term, lease, due, period, kind] = words(details)?;
            Verdict::Won(Win {
                fence,
                node: claim.node.clone(),
                attempt: claim.attempt,
                at: at.parse().ok()?,
                term: term.parse().ok()?,
                lease: lease.parse().ok()?,
                due: due.parse().ok()?,
                period: period.parse().ok()?,
                kind: named(&KINDS, kind_name, kind)?,
                state: State::Running,
            })
        }
        ("lost", _) => {
            let [reason, unfinished, node, name] = words(details)?;
            Verdict::Lost {
                skip: Skip::to(
                    Node::new(node, name),
                    named(&SKIP_REASONS, SkipReason::label, reason)?,
                ),
                unfinished: Some(unfinished.parse().ok()?).filter(|fence| *fence > 0),
            }
        }
        ("wait", _) => Verdict::Wait(details.parse().ok()?),
        ("late", _) => Verdict::Late,
        ("done", _) => Verdict::Done,
        ("refused", _) => Verdict::Refused,
        ("revoked", _) => Verdict::Revoked,
        _ => return None,
    };
    Some(Reply { now, fence, verdict })
}

/// Splits at spaces. The last word keeps any that remain.
fn words<const COUNT: usize>(text: &str) -> Option<[&str; COUNT]> {
    let mut pieces = text.splitn(COUNT, ' ');
    let mut words = [""; COUNT];
    for word in &mut words {
        *word = pieces.next()?;
    }
    Some(words)
}

fn record(fields: &mut Fields) -> Option<(Record, Micros)> {
    let (now, fence, hold) = (fields.next()?, fields.next()?, fields.next()?);
    let mut record = Record { fence, hold, ..Record::default() };
    let (vote, win, success) = (fields.text()?, fields.text()?, fields.text()?);
    if !vote.is_empty() {
        let [closes, ballot, leader] = words(&vote)?;
        record.vote = Some(Vote {
            closes: closes.parse().ok()?,
            ballot: ballot.parse().ok()?,
            leader: leader.into(),
        });
    }
    if !win.is_empty() {
        record.win = Some(unpack(&win)?);
    }
    if !success.is_empty() {
        record.success = Some(unpack(&success)?);
    }
    while let Some(past) = fields.text().filter(|past| !past.is_empty()) {
        record.past.push_back(unpack(&past)?);
    }
    Some((record, now))
}

/// A win as one piece of text. The name comes last, as it may have spaces.
fn pack(win: &Win) -> String {
    let Win { fence, node, attempt, at, term, lease, due, period, kind, state } = win;
    let (id, name, kind, state) = (node.id(), node.name(), kind_name(*kind), state_name(*state));
    format!("{fence} {id} {attempt} {at} {term} {lease} {due} {period} {kind} {state} {name}")
}

fn unpack(packed: &str) -> Option<Win> {
    let [fence, node, attempt, at, term, lease, due, period, kind, state, name] = words(packed)?;
    Some(Win {
        fence: fence.parse().ok()?,
        node: Node::new(node, name),
        attempt: attempt.parse().ok()?,
        at: at.parse().ok()?,
        term: term.parse().ok()?,
        lease: lease.parse().ok()?,
        due: due.parse().ok()?,
        period: period.parse().ok()?,
        kind: named(&KINDS, kind_name, kind)?,
        state: named(&STATES, state_name, state)?,
    })
}

const SKIP_REASONS: [SkipReason; 3] =
    [SkipReason::Running, SkipReason::TermOpen, SkipReason::NotDue];
const KINDS: [Kind; 4] = [Kind::Term, Kind::Run, Kind::Takeover, Kind::Heir];
const STATES: [State; 8] = [
    State::Running,
    State::Revoked,
    State::Ended(Ending::Finished),
    State::Ended(Ending::Failed),
    State::Ended(Ending::Panicked),
    State::Ended(Ending::TimedOut),
    State::Ended(Ending::Cancelled),
    State::Ended(Ending::LeaseLost),
];

fn named<T: Copy>(all: &[T], name_of: fn(T) -> &'static str, name: &str) -> Option<T> {
    all.iter().copied().find(|value| name_of(*value) == name)
}

fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Term => "term",
        Kind::Run => "run",
        Kind::Takeover => "takeover",
        Kind::Heir => "heir",
    }
}

fn state_name(state: State) -> &'static str {
    match state {
        State::Running => "running",
        State::Revoked => "revoked",
        State::Ended(ending) => ending.label(),
    }
}
