//! Spells a record as `ec3d2b2` would have left it, so that a fleet can start from format 1.

use std::fmt::Write;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::record::plan::{Period, Schedule};
use crate::record::win::{Kind, Reason, Win};
use crate::record::{Checkpoint, Failure, Record, Rerun};
use crate::store::Fields;

pub fn spell(record: &Record) -> Fields {
    let Record { orders, archived, .. } = record;
    let first_tick = record.cron().filter(|_| record.fence == 0).map(|cron| cron.due);
    let fence = first_tick.map_or(record.fence, |it| 10_000_000_000 - it / 1_000_000);
    let mut fields = vec![
        ("v".to_owned(), "1".to_owned()),
        ("fence".into(), fence.to_string()),
        ("hold".into(), or_zero(record.hold).to_string()),
        ("archived".into(), archived.to_string()),
        ("orders".into(), format!("{} {}", or_zero(orders.paused), or_zero(orders.triggered))),
        ("extras".into(), extras(record)),
    ];
    let mut set = |name: &str, value| fields.push((name.to_owned(), value));
    if let Some(vote) = &record.vote {
        set("vote", format!("{} {} {}", vote.closes, vote.ballot, vote.leader));
    }
    match record.plan.as_ref().map(|plan| (plan.ttl, &plan.schedule)) {
        Some((ttl, Schedule::Cron(it))) => {
            set("plan", format!("{fence} {ttl} cron {} {}", it.due, it.text));
        }
        Some((ttl, it @ (Schedule::Always | Schedule::Once))) => {
            set("plan", format!("{fence} {ttl} {it}"));
        }
        _ => {}
    }
    if let Some(win) = &record.win {
        let names = "win node attempt at term lease due period kind state name".split(' ');
        names
            .zip(packed(win, record.period()).split(' '))
            .for_each(|(name, it)| set(name, it.into()));
        set("note", note(win));
    }
    if let Some(win) = &record.success {
        set("success", packed(win, None));
        set("success_note", note(record.last_success().unwrap()));
    }
    for (number, win) in (0..*archived).rev().zip(&record.past) {
        set(&format!("past:{}", number % 20), packed(win, None));
        set(&format!("note:{}", number % 21), note(win));
    }
    Fields::from_iter(fields)
}

fn packed(win: &Win, period: Option<Period>) -> String {
    let Win { fence, node, call, at, until, .. } = win;
    let Period { length, due } = period.unwrap_or(Period { length: 0, due: 0 });
    let kind = match (win.reason, win.kind) {
        (Reason::Takeover, _) => "heir",
        (_, Kind::Watched) => "takeover",
        _ => "run",
    };
    let state = win.ending.map_or("running".to_owned(), |ending| ending.to_string());
    let (id, term) = (node.id(), at + win.term);
    format!("{fence} {id} {call} {at} {term} {until} {due} {length} {kind} {state} {node}")
}

fn note(win: &Win) -> String {
    let reason = format!("{:?}", win.reason).to_lowercase().replace("takeover", "retry");
    let backoff = or_zero(win.backoff.filter(|_| !win.is_rerun));
    let flags = [win.used_trigger, win.handover.is_some() && !win.is_rerun].map(u8::from);
    let (tick, attempt) = (or_zero(win.tick), win.attempt());
    format!(
        "{} {tick} {attempt} {backoff} {reason} {} {} {}",
        win.fence, flags[0], flags[1], win.error
    )
}

fn extras(record: &Record) -> String {
    let (Record { tally, policy, orders, .. }, mut text) = (record, String::new());
    let escaped = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    let mut line = |line: std::fmt::Arguments<'_>| writeln!(text, "{line}").unwrap();
    let failure = tally.failure.as_ref().map(|Failure { runs, since, fence, ending, error }| {
        format!("{runs} {since} {fence} {ending} {}", escaped(error))
    });
    let counted = record.archived + u64::from(tally.has_latest);
    let [success, tick, due] =
        [tally.last_success, tally.last_tick, record.cron().map(|it| it.due)].map(or_zero);
    line(format_args!("tally {counted} {success} {tick} {due} {}", failure.unwrap_or_default()));
    let (limit, share) = policy.spread.map_or((0, 0), |it| (it.limit, it.share));
    let (attempts, takeover) = (policy.retries + 1, u8::from(policy.takeover));
    let [catch_up, backfill] = [policy.catch_up, policy.backfill].map(or_zero);
    line(format_args!("policy {attempts} {takeover} {catch_up} {backfill} {limit} {share}"));
    if let Some(it) = &record.change {
        let (since, schedules) = (or_zero(it.conflict_since), it.schedules.join("\t"));
        line(format_args!("change {} {} {since} {schedules}", it.at, record.fence));
    }
    if let Some(it) = &record.win {
        let [rerun, handed_over] = [it.is_rerun, it.handover.is_some()].map(u8::from);
        let [backoff, wait] = [it.backoff, it.handover].map(or_zero);
        line(format_args!("win {} {rerun} {backoff} {handed_over} {wait}", it.fence));
    }
    for it in &record.missed.0 {
        let (reason, dismissed) = (serde_json::json!(it.reason), u8::from(it.is_dismissed));
        let reason = reason.as_str().unwrap();
        line(format_args!(
            "missed {} {} {} {reason} {dismissed} {}",
            it.first, it.last, it.count, it.calendar
        ));
    }
    for Rerun { tick, attempt, not_before } in &orders.reruns {
        line(format_args!("rerun {tick} {attempt} {not_before}"));
    }
    orders.resumed.inspect(|at| line(format_args!("resumed {at}")));
    let latest = record.win.as_ref().map_or(0, |last| last.fence);
    orders.retired.inspect(|at| line(format_args!("retired {latest} {at}")));
    if orders.is_forgotten {
        line(format_args!("forgotten {}", record.fence));
    }
    if let Some(Checkpoint { text, fence, tick }) = &record.checkpoint {
        line(format_args!("checkpoint {fence} {} {}", or_zero(*tick), escaped(text)));
    }
    text
}

fn or_zero(number: Option<u64>) -> u64 {
    number.unwrap_or(0)
}
