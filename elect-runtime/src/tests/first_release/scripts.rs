//! Calls the first release's scripts as its nodes did, and reads their answers as strictly.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use redis::{Connection, FromRedisValue, ToRedisArgs};

use super::shared_redis::TTL;
use crate::record::time::micros;

/// The files that a script needs, after lines that put `TIME` ahead by the last argument.
macro_rules! script {
    ($($file:literal),+) => {
        concat!(
            "local server = redis
            local redis = { pcall = server.pcall, error_reply = server.error_reply }
            function redis.call(command, ...)
              local reply = server.call(command, ...)
              if command == 'TIME' then reply[2] = reply[2] + ARGV[#ARGV] end
              return reply
            end\n",
            include_str!("lua/record.lua"),
            include_str!("lua/write.lua"),
            $(include_str!(concat!("lua/", $file, ".lua"))),+
        )
    };
}

const KINDS: [&str; 4] = ["term", "run", "takeover", "heir"];
const STATES: [&str; 8] = [
    "running",
    "revoked",
    "finished",
    "failed",
    "panicked",
    "timed_out",
    "cancelled",
    "lease_lost",
];

pub struct OldNode {
    pub name: String,
    connection: Connection,
    ahead: Arc<AtomicU64>,
    record: String,
    id: String,
    calls: u64,
    began: Instant,
    seen_fence: u64,
}

/// The options of a call.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ask {
    pub once_per: Option<Duration>,
    pub sticky: bool,
    pub vote: Option<Duration>,
    pub ballot: u32,
    pub takeover: bool,
    pub is_term: bool,
    pub watching: Option<u64>,
}

#[derive(Debug, PartialEq)]
pub enum Answer {
    Won(Win),
    Lost { reason: String, unfinished: Option<u64> },
    Wait,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Win {
    pub fence: u64,
    pub kind: String,
    pub state: String,
    pub node: String,
    packed: String,
}

#[derive(Debug)]
pub struct History {
    /// Newest first.
    pub wins: Vec<Win>,
    /// The last success before the latest win.
    pub success: Option<Win>,
}

impl OldNode {
    pub fn new(url: &str, ahead: Arc<AtomicU64>, name: &str, key: &str) -> Self {
        Self {
            name: name.to_owned(),
            connection: redis::Client::open(url).unwrap().get_connection().unwrap(),
            ahead,
            record: format!("elect:{key}"),
            id: uuid::Uuid::new_v4().to_string(),
            calls: 0,
            began: Instant::now(),
            seen_fence: 0,
        }
    }

    pub fn begin_call(&mut self) {
        (self.calls, self.began) = (self.calls + 1, Instant::now());
    }

    /// A new call's first request.
    pub fn call(&mut self, ask: Ask) -> Answer {
        self.begin_call();
        self.acquire(ask)
    }

    pub fn win(&mut self, ask: Ask) -> Win {
        match self.call(ask) {
            Answer::Won(win) => win,
            other => panic!("{} did not win: {other:?}", self.name),
        }
    }

    pub fn acquire(&mut self, ask: Ask) -> Answer {
        let (kind, preference) = match ask {
            Ask { watching: Some(_), .. } => ("run", "first"),
            Ask { is_term: true, .. } => ("term", "first"),
            _ => (
                if ask.takeover { "takeover" } else { "run" },
                if ask.sticky { "sticky" } else { ask.vote.map_or("first", |_| "vote") },
            ),
        };
        // With this as the time of sending, no request is late.
        let (sent, patience, hold_if_missing) = (1 << 52, 0, 0);
        let numbers = [
            self.calls,
            micros(TTL),
            micros(self.began.elapsed()),
            sent,
            patience,
            self.seen_fence,
            hold_if_missing,
            ask.once_per.map_or(0, micros),
            ask.watching.unwrap_or(0),
            ask.vote.map_or(0, micros),
            ask.ballot.into(),
        ];
        #[expect(clippy::cast_precision_loss, reason = "all are below 2^53")]
        let doubles = numbers.map(|number| (number as f64).to_be_bytes());
        let (id, name) = (self.id.clone(), self.name.clone());
        let arguments = (doubles.as_flattened(), &id, &name, kind, preference);
        let reply = self.operate(script!("acquire", "install", "win"), arguments);
        match reply.split(' ').collect::<Vec<_>>()[..] {
            ["won", ref details @ ..] => {
                let (fence, call, details) = (self.seen_fence, self.calls, details.join(" "));
                Answer::Won(unpack(&format!("{fence} {id} {call} {details} running {name}")))
            }
            ["lost", reason, unfinished, _, _, ..] => Answer::Lost {
                reason: reason.to_owned(),
                unfinished: Some(unfinished.parse().unwrap()).filter(|fence| *fence > 0),
            },
            ["wait", _] => Answer::Wait,
            _ => panic!("unexpected answer {reply:?}"),
        }
    }

    pub fn renew(&mut self, win: &Win) -> String {
        self.operate(script!("install", "own_run", "renew"), (&win.packed, micros(TTL)))
    }

    pub fn release(&mut self, win: &Win, ending: &str) {
        let arguments = (&win.packed, micros(TTL), ending, 0);
        assert_eq!(self.operate(script!("install", "own_run", "release"), arguments), "done");
    }

    pub fn undo(&mut self) {
        let arguments = (self.id.clone(), self.calls);
        assert_eq!(self.operate(script!("install", "undo"), arguments), "done");
    }

    pub fn revoke(&mut self, fence: u64) {
        assert_eq!(self.operate(script!("revoke"), fence), "done");
    }

    pub fn read(&mut self) -> History {
        let fields: Vec<String> = self.eval(script!("read"), 20);
        let [_now, _fence, _hold, _vote, win, success, past @ ..] = &fields[..] else {
            panic!("unexpected answer {fields:?}")
        };
        let wins = [win].into_iter().chain(past).take_while(|packed| !packed.is_empty());
        History {
            wins: wins.map(|packed| unpack(packed)).collect(),
            success: (!success.is_empty()).then(|| unpack(success)),
        }
    }

    /// The words of the reply, which come after the time and the fence.
    fn operate(&mut self, script: &str, arguments: impl ToRedisArgs) -> String {
        let reply: Vec<u8> = self.eval(script, arguments);
        let fence = f64::from_be_bytes(reply[8..16].try_into().unwrap());
        self.seen_fence = fence.to_string().parse().unwrap();
        String::from_utf8(reply[16..].to_vec()).unwrap()
    }

    fn eval<T: FromRedisValue>(&mut self, script: &str, arguments: impl ToRedisArgs) -> T {
        let (mut eval, never_expires) = (redis::cmd("EVAL"), 0);
        eval.arg(script).arg(1).arg(&self.record).arg(never_expires).arg(arguments);
        eval.arg(self.ahead.load(Relaxed)).query(&mut self.connection).unwrap()
    }
}

fn unpack(packed: &str) -> Win {
    let words: Vec<_> = packed.splitn(11, ' ').collect();
    let [fence, _id, ref numbers @ .., kind, state, node] = words[..] else { panic!("{packed:?}") };
    assert!(numbers.len() == 6 && numbers.iter().all(|it| it.parse::<u64>().is_ok()), "{packed:?}");
    assert!(KINDS.contains(&kind) && STATES.contains(&state), "{packed:?}");
    Win {
        fence: fence.parse().unwrap(),
        kind: kind.to_owned(),
        state: state.to_owned(),
        node: node.to_owned(),
        packed: packed.to_owned(),
    }
}
