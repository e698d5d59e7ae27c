//! The few stored facts that the simulation reads, as docs/format.md describes them.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::Deserialize;

use super::time::{Micros, since_1970};
use crate::Ending;
use crate::store::Fields;

#[derive(Debug, Clone, Copy, Default)]
pub struct Stored {
    /// Until its first win, a `cron` job has 1 here, so that the loss of its record shows.
    pub fence: u64,
    pub hold: Micros,
    pub paused: Option<Micros>,
    pub resumed: Option<Micros>,
    pub win: Option<StoredWin>,
    pub plan: Option<StoredPlan>,
}

/// A `cron` plan. It shows when a calendar came and went.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct StoredPlan {
    /// A hash of the expression and the zone.
    pub text: u64,
    pub due: Micros,
}

#[derive(Debug, Clone, Copy)]
pub struct StoredWin {
    pub fence: u64,
    pub at: Micros,
    /// When its lease runs out, or when its run ended.
    pub lease: Micros,
    pub once_per_due: Micros,
    pub ending: Option<Ending>,
    pub tick: Option<Micros>,
    pub attempt: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateText<'a> {
    hold: Option<&'a str>,
    orders: OrdersText<'a>,
    latest: Option<WinText<'a>>,
    plan: Option<PlanText<'a>>,
}

#[derive(Default, Deserialize)]
struct OrdersText<'a> {
    paused: Option<&'a str>,
    resumed: Option<&'a str>,
}

#[derive(Deserialize)]
struct WinText<'a> {
    fence: u64,
    started: &'a str,
    until: &'a str,
    ending: Option<&'a str>,
    tick: Option<&'a str>,
    earlier_attempts: Option<u32>,
}

#[derive(Deserialize)]
struct PlanText<'a> {
    #[serde(borrow)]
    schedule: ScheduleText<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ScheduleText<'a> {
    Cron { ticks: &'a str, due: &'a str },
    OncePer { due: &'a str },
    Always,
    Once,
}

impl Stored {
    pub fn read(fields: &Fields) -> Self {
        let state: StateText = serde_json::from_str(fields.get("state").unwrap()).unwrap();
        let (plan, once_per_due) = match state.plan.map(|plan| plan.schedule) {
            Some(ScheduleText::Cron { ticks, due }) => {
                let text = BuildHasherDefault::<DefaultHasher>::new().hash_one(ticks);
                (Some(StoredPlan { text, due: time(due) }), 0)
            }
            Some(ScheduleText::OncePer { due }) => (None, time(due)),
            _ => (None, 0),
        };
        let win = state.latest.map(|it| StoredWin {
            fence: it.fence,
            at: time(it.started),
            lease: time(it.until),
            once_per_due,
            ending: it.ending.map(ending),
            tick: it.tick.map(time),
            attempt: it.earlier_attempts.unwrap_or(0) + 1,
        });
        let fence = fields.get("fence").unwrap().parse::<u64>().unwrap().max(plan.is_some().into());
        let (paused, resumed) = (state.orders.paused.map(time), state.orders.resumed.map(time));
        Self { fence, hold: state.hold.map_or(0, time), paused, resumed, win, plan }
    }
}

fn time(text: &str) -> Micros {
    since_1970(humantime::parse_rfc3339(text).unwrap())
}

fn ending(word: &str) -> Ending {
    match word {
        "finished" => Ending::Finished,
        "failed" => Ending::Failed,
        "panicked" => Ending::Panicked,
        "timed_out" => Ending::TimedOut,
        "cancelled" => Ending::Cancelled,
        "lease_lost" => Ending::LeaseLost,
        _ => panic!("no node stores the ending `{word}`"),
    }
}

/// Whether a load with no history may leave this field out.
pub fn is_in_history(name: &str) -> bool {
    name.starts_with("past:") || name.starts_with("note:") || name.starts_with("success")
}
