//! Makes one request at a time, as a call would.

use std::sync::Arc;
use std::time::Duration;

use elect_grammar::{Due, Options};
use elect_harness::PATIENCE;

use crate::client::Client;
use crate::client::request::{Lane, Lifetime, Request};
use crate::format::{self, Stored};
use crate::record::Record;
use crate::record::plan::Policy;
use crate::record::time::Micros;
use crate::record::win::Win;
use crate::rules::claim::{self, Caller, OwnRuns, Start, Verdict};
use crate::rules::election;
use crate::rules::holder::{self, Conclusion, Renewal};
use crate::rules::recover::{Held, Seen};
use crate::store::shared::SharedStore;
use crate::store::{Expiry, Swap, Swapped};
use crate::{Ending, Node, SkipReason};

pub const MILLISECOND: Micros = 1000;
pub const MINUTE: Micros = 60_000 * MILLISECOND;
pub const BRIEF: Micros = 20 * MILLISECOND;
pub const LONG: Micros = 10 * MINUTE;

/// A claim and its job's options, in one flat value. Zero stands for none.
#[derive(Clone)]
pub struct Claim {
    pub node: Node,
    pub call: u64,
    pub caller: Caller,
    pub ttl: Micros,
    pub period: Micros,
    pub sticky: bool,
    /// The window and the ballot.
    pub vote: Option<(Micros, u32)>,
    pub takeover: bool,
    pub watching: u64,
    /// The time since the call began.
    pub age: Micros,
    /// The earliest that the request can have been sent, if it was slow.
    pub sent: Option<Micros>,
    pub seen_fence: u64,
    pub hold_if_missing: bool,
}

/// A plain claim. The node's name has spaces, as a stored one may.
pub fn claim(node: &str, call: u64, ttl: Micros) -> Claim {
    Claim {
        node: Node::new(node, &format!(" nœud {node} ")),
        call,
        caller: Caller::Direct,
        ttl,
        period: 0,
        sticky: false,
        vote: None,
        takeover: false,
        watching: 0,
        age: 0,
        sent: None,
        seen_fence: 0,
        hold_if_missing: false,
    }
}

impl Claim {
    pub fn decide(&self, record: &mut Record, now: Micros) -> Verdict {
        let span = Duration::from_micros;
        let options = Options {
            ttl: span(self.ttl),
            due: if self.period > 0 { Due::OncePer(span(self.period)) } else { Due::EveryCall },
            sticky: self.sticky,
            vote: self.vote.map(|(window, _)| span(window)),
            takeover: self.takeover,
            ..Options::default()
        };
        let claim = claim::Claim {
            node: &self.node,
            call: self.call,
            options: &options,
            caller: self.caller,
            start: Start { earliest: self.sent.unwrap_or(now) - self.age, latest: now - self.age },
            ballot: self.vote.map_or(0, |(_, ballot)| ballot),
            hold_if_missing: self.hold_if_missing,
            server_since: None,
            watching: Some(self.watching).filter(|fence| *fence > 0),
            own_runs: OwnRuns::default(),
            key: "job",
            may_start: true,
            looked_up: None,
            has_permit: false,
            runner: None,
            timer: None,
            trouble_for: 0,
        };
        let mut seen = Seen::default();
        seen.learn(&Record { fence: self.seen_fence, ..Record::default() }, None, now);
        election::acquire(record, &claim, &seen, now, &mut Vec::new())
    }
}

/// One key of the store under test.
pub struct Key {
    client: Arc<Client>,
    name: String,
    pub lifetime: Lifetime,
}

impl Key {
    pub fn new(store: SharedStore, key: &str) -> Self {
        let client = Arc::new(Client::new(store, 0));
        Self { client, name: format!("elect:{key}"), lifetime: Lifetime::Forever }
    }

    /// The same job after the store has lost its state.
    pub fn forgotten(&self) -> Self {
        Self { client: self.client.clone(), name: format!("{}:forgotten", self.name), ..*self }
    }

    pub async fn update<T>(&self, mut rule: impl FnMut(&mut Record, Micros) -> T) -> T {
        let request = Request::new(&self.name, Lane::Call);
        let mut request =
            Request { history: true, lifetime: self.lifetime, patience: PATIENCE, ..request };
        let settled = self.client.update(&mut request, |record, at| rule(record, at.now));
        settled.await.unwrap().0
    }

    /// The swap of a call that found no record.
    pub async fn create(&self, record: &Record, deadline: Micros) -> Swapped {
        let changes = &format::changes(&Stored::Nothing, &Record::default(), record).0;
        let (name, expiry) = (&self.name, Expiry::Never);
        let swap = Swap { name, version: None, deadline, changes, expiry, replicas: 0 };
        self.client.store.swap(&swap).await.unwrap()
    }

    pub async fn ask(&self, claim: Claim) -> Verdict {
        self.update(|record, now| claim.decide(record, now)).await
    }

    pub async fn win(&self, claim: Claim) -> Win {
        match self.update(|record, now| (claim.decide(record, now), record.win.clone())).await {
            (Verdict::Won { .. }, Some(win)) => win,
            other => panic!("{}: expected a win, got {other:?}", self.name),
        }
    }

    pub async fn lose(&self, claim: Claim) -> SkipReason {
        match self.ask(claim).await {
            Verdict::Lost { skip, .. } => skip.reason(),
            other => panic!("{}: expected a loss, got {other:?}", self.name),
        }
    }

    pub async fn waits(&self, claim: Claim) -> bool {
        matches!(self.ask(claim).await, Verdict::Poll(_))
    }

    pub async fn renew(&self, win: &Win, ttl: Micros) -> Renewal {
        let held = Held { win: win.clone(), plan: None, policy: Policy::default(), ttl };
        self.update(|record, now| holder::renew(record, &held, None, now)).await
    }

    pub async fn release(&self, win: &Win, ending: Ending) -> bool {
        let held = Held { win: win.clone(), plan: None, policy: Policy::default(), ttl: BRIEF };
        let conclusion = Conclusion {
            ending,
            handover: None,
            gave_up: false,
            error: String::new(),
            output: String::new(),
            checkpoint: None,
        };
        self.changes_win(|record, now| holder::release(record, &held, &conclusion, now, now)).await
    }

    pub async fn undo(&self, node: &Node, call: u64) -> bool {
        self.changes_win(|record, _| holder::undo(record, node, call)).await
    }

    async fn changes_win(&self, rule: impl Fn(&mut Record, Micros)) -> bool {
        let compare = |record: &mut Record, now| {
            let before = record.win.clone();
            rule(record, now);
            record.win != before
        };
        self.update(compare).await
    }

    pub async fn finish(&self, claim: Claim) -> Win {
        let win = self.win(claim).await;
        assert!(self.release(&win, Ending::Finished).await);
        win
    }

    pub async fn read(&self) -> (Record, Micros) {
        self.update(|record, now| (record.clone(), now)).await
    }

    pub async fn record(&self) -> Record {
        self.read().await.0
    }

    pub async fn wait_past(&self, time: Micros) {
        while self.read().await.1 <= time {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}
