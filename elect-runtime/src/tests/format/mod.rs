//! Format 2. Fleets have these records in their stores, so the spellings here never change.

mod random;
mod v1;

use std::collections::BTreeMap;
use std::time::Duration;

use elect_harness::Server;
use serde_json::{Value, json};

use super::seeds;
use crate::format::{self, Stored};
use crate::record::Record;
use crate::store::Fields;
use crate::{Elector, Ending, Health, Job, JobState, MissReason, current};

const PAST: &str = r#"{"tick":"2023-11-13T02:00:00Z","started":"2023-11-13T02:00:00.000250Z","until":"2023-11-13T02:00:07Z","ending":"finished","node":"web 2 (node-b)","call":3,"fence":1699840800000250,"term":"10s"}"#;
const STATE: &str = concat!(
    r#"{"plan":{"schedule":{"cron":{"ticks":"0 2 * * * UTC","due":"2023-11-15T02:00:00Z","moved_on":"2023-11-14T02:00:00Z"}},"ttl":"10s"},"#,
    r#""policy":{"retries":2,"takeover":true,"catch_up":"1h","backfill":"2days","spread":{"limit":"10m","share":7}},"#,
    r#""latest":{"tick":"2023-11-14T02:00:00Z","started":"2023-11-14T02:00:00Z","until":"2023-11-14T02:00:01Z","#,
    r#""ending":"failed","error":"no \"disk\"","node":"web 1 (node-a)","call":8,"fence":1699927200000000,"term":"10s","#,
    r#""kind":"watched","reason":"retry","earlier_attempts":1,"is_rerun":true,"used_trigger":true,"is_revoked":true,"#,
    r#""backoff":"20s","handover":"0s","timer":"2023-11-14T01:59:59Z","period_before":{"length":"1m","due":"2023-11-14T01:00:00Z"}},"#,
    r#""orders":{"paused":"2023-11-14T03:00:00Z","is_pause_restored":true,"resumed":"2023-11-01T00:00:00Z","triggered":"2023-11-14T04:00:00Z","#,
    r#""reruns":[{"tick":"2023-11-10T02:00:00Z","attempt":2,"not_before":"2023-11-14T05:00:00Z"}],"retired":"2023-11-14T06:00:00Z"},"#,
    r#""tally":{"last_success":"2023-11-13T02:00:00Z","last_tick":"2023-11-13T02:00:00Z","#,
    r#""failure":{"runs":2,"since":"2023-11-11T02:00:00Z","fence":5,"ending":"timed_out","error":""},"has_run_once":true,"has_latest":true},"#,
    r#""missed":[{"first":"2023-11-09T02:00:00Z","last":"2023-11-10T02:00:00Z","count":2,"reason":"too_old","is_dismissed":true,"calendar":"0 2 * * * UTC"}],"#,
    r#""change":{"at":"2023-11-01T00:00:00Z","schedules":["always","cron 0 2 * * * UTC"],"conflict_since":"2023-10-31T23:00:00Z"},"#,
    r#""hold":"2023-11-02T00:00:00Z","vote":{"closes":"2023-11-03T00:00:00Z","ballot":77,"leader":"node-b:9"},"#,
    r#""pace":{"first":"2023-10-01T00:00:00Z","last":"2023-10-02T00:00:00Z","gaps_ms":[86400000],"is_steady":true,"#,
    r#""longest":{"length":"1day","seen":"2023-10-02T00:00:00Z"},"late":{"length":"3days","seen":"2023-10-01T00:00:00Z"}},"#,
    r#""runner":"app::bill","runner_change":{"at":"2023-11-01T00:00:00Z","schedules":["app::bill","old::bill"],"conflict_since":"2023-10-31T23:00:00Z"},"#,
    r#""has_scheduler":true,"invalid":{"reason":"no such zone","since":"2023-11-05T00:00:00Z","is_dismissed":true},"#,
    r#""written":"2023-11-14T06:00:00Z","gap":{"from":"2023-09-01T00:00:00Z","until":"2023-09-02T00:00:00Z"},"past_runs":1}"#,
);
const EVERY_FACT: [(&str, &str); 6] = [
    ("state", STATE),
    ("v", "2"),
    ("fence", "1699927200000000"),
    ("checkpoint", r#"{"text":"page 40","fence":1699927200000000,"tick":"2023-11-14T02:00:00Z"}"#),
    ("success", PAST),
    ("past:0", PAST),
];

fn node_on(server: &Server) -> Elector {
    Elector::builder().url(server.url()).namespace("elect").node_name("web-1").build().unwrap()
}

fn stored(server: &Server) -> BTreeMap<String, String> {
    server.query(&["HGETALL", "elect:job"])
}

#[test]
fn every_fact_is_read_and_written_as_it_is_spelt_here() {
    let (record, _) = format::read(&Fields::from_iter(EVERY_FACT), true).unwrap();
    let last = record.win.as_ref().unwrap();
    assert_eq!(
        (last.tick, last.attempt(), last.node.id()),
        (Some(1_699_927_200_000_000), 2, "node-a")
    );
    assert_eq!((record.past[0].at, last.backoff), (1_699_840_800_000_250, Some(20_000_000)));
    let (written, _) = format::changes(&Stored::Nothing, &Record::default(), &record);
    assert_eq!(written.iter().collect::<Vec<_>>(), EVERY_FACT);
}

#[test]
fn any_record_comes_back_equal_after_a_write_and_a_read() {
    for seed in seeds(500) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (mut fields, mut before, mut stored) =
            (Fields::default(), Record::default(), Stored::Nothing);
        // Each write holds only what has changed since the one before.
        for _ in 0..4 {
            let after = random::successor(rng, &before);
            fields.merge(&format::changes(&stored, &before, &after).0);
            (before, stored) = format::read(&fields, true).unwrap();
            assert_eq!(before, after, "ELECT_SEEDS={seed}");
        }
    }
}

#[tokio::test]
async fn fields_and_words_from_a_later_release_are_kept_through_a_win() {
    let server = Server::start();
    let (elector, job) = (node_on(&server), Job::new("job"));
    elector.run(&job, async {}).await.unwrap();
    let mut state: Value = serde_json::from_str(&stored(&server)["state"]).unwrap();
    let missed = json!({
        "first": "2023-11-09T02:00:00Z", "last": "2023-11-09T02:00:00Z", "count": 1, "reason": "moon", "calendar": ""
    });
    (state["colour"], state["missed"]) = (json!({"is": "red"}), json!([missed]));
    (state["orders"]["snoozed"], state["tally"]["cost"]) = (json!(true), json!(7));
    (state["latest"]["ending"], state["latest"]["output"]) = (json!("evicted"), json!("bye"));
    server.run(&["HSET", "elect:job", "state", &state.to_string(), "extra", "field"]);

    assert!(elector.run(&job, async {}).await.unwrap().ran().is_some());
    elector.pause("job").await.unwrap();
    let fields = stored(&server);
    let [now, past] =
        ["state", "past:0"].map(|it| serde_json::from_str::<Value>(&fields[it]).unwrap());
    for path in ["/colour", "/missed", "/orders/snoozed", "/tally/cost"] {
        assert_eq!(now.pointer(path), state.pointer(path), "{path}");
    }
    assert_eq!((past, fields["extra"].as_str()), (state["latest"].clone(), "field"));
    assert_eq!(
        (&now["latest"]["ending"], &now["latest"]["output"]),
        (&json!("finished"), &Value::Null)
    );

    let status = elector.status("job").await.unwrap();
    assert_eq!(status.runs()[1].ending(), Some(Ending::Failed));
    assert_eq!(status.missed()[0].reason(), MissReason::Unrecorded);
}

#[tokio::test]
async fn a_newer_or_damaged_record_is_unreadable_with_its_cause_and_is_left_alone() {
    let server = Server::start();
    let elector = node_on(&server);
    for (field, value, cause) in [
        ("v", "3", "format version 3"),
        ("state", "{not JSON", "`state` cannot be read: key must be a string"),
        ("state", "", "`state` cannot be read"),
        ("state", r#"{"latest":{"call":1}}"#, "missing field `started`"),
        ("state", r#"{"hold":"soon"}"#, "timestamp"),
        ("fence", "-1", "`fence` cannot be read"),
        ("checkpoint", "page 40", "`checkpoint` cannot be read"),
    ] {
        redis::cmd("HSET").arg("elect:job").arg(&EVERY_FACT[..]).exec(&mut server.admin()).unwrap();
        server.run(&["HSET", "elect:job", "version", "7", field, value]);
        let before = stored(&server);
        let error = elector.run(&Job::new("job"), async {}).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        elector.force_forget("job").await.unwrap_err();
        let listed = &elector.list().await.unwrap()[0];
        assert_eq!(
            (listed.state(), listed.health(Duration::ZERO)),
            (JobState::Unreadable, Health::Unreadable)
        );
        assert!(listed.diagnosis(Duration::ZERO).contains(cause));
        assert_eq!(stored(&server), before);
    }
}

#[tokio::test]
async fn a_cron_job_with_a_full_history_takes_no_more_room_than_in_format_1() {
    let server = Server::start();
    let (elector, job) = (node_on(&server), Job::new("job").cron("0 0 1 1 *").attempts(3));
    elector.run(&job, async {}).await.unwrap();
    for _ in 0..30 {
        elector.trigger("job").await.unwrap();
        let tick = elector.run(&job, async { current().unwrap().tick() }).await.unwrap();
        assert!(tick.ran().flatten().is_some());
    }
    // A triggered run has two facts more than a tick's own.
    for (name, value) in stored(&server) {
        let plain = value.replace(r#","reason":"trigger","used_trigger":true"#, "");
        server.run(&["HDEL", "elect:job", &name]);
        server.run(&["HSET", "elect:job", &name, &plain]);
    }
    let bytes: u64 = server.query(&["MEMORY", "USAGE", "elect:job", "SAMPLES", "0"]);
    println!("{bytes} bytes");
    assert!(bytes <= 8048, "{bytes}");
}
