//! Format version 1, spelt out. Fleets have these records in Redis, so this file only ever grows.

use std::time::Duration;

use elect_harness::Server;

use crate::record::codec;
use crate::record::record::{Checkpoint, Record};
use crate::record::win::Win;
use crate::store::Fields;
use crate::{Elector, Ending, Job, Outcome, SkipReason};

const VERSION_1: [(&str, &str); 19] = [
    ("v", "1"),
    ("fence", "1700000060000000"),
    ("hold", "1700000001000000"),
    ("vote", "1700000120500000 77 node-b:9"),
    ("win", "1700000060000000"),
    ("node", "node-a"),
    ("name", "web 1"),
    ("attempt", "8"),
    ("at", "1700000060000000"),
    ("term", "4100000000000000"),
    ("lease", "1700000062500000"),
    ("due", "1700000120000000"),
    ("period", "60000000"),
    ("kind", "takeover"),
    ("state", "failed"),
    ("archived", "1"),
    ("past:0", PACKED),
    ("success", PACKED),
    ("from-a-later-release", "is left alone"),
];
const PACKED: &str = "1700000000000000 node-b 3 1700000000000000 1700000010000000 1700000001000000 1700000060000000 60000000 run finished web 2";

fn store(server: &Server, key: &str) {
    redis::cmd("HSET").arg(key).arg(&VERSION_1[..]).exec(&mut server.admin()).unwrap();
}

#[tokio::test]
async fn a_version_1_record_opens_whole() {
    let server = Server::start();
    store(&server, "elect:job");
    let elector = Elector::builder().url(server.url()).namespace("elect").build().unwrap();

    let status = elector.status("job").await.unwrap();
    let runs = status
        .runs()
        .iter()
        .map(|run| (run.node().name(), run.fence(), run.duration(), run.ending()))
        .collect::<Vec<_>>();
    assert_eq!(
        runs,
        [
            ("web 1", 1_700_000_060_000_000, Duration::from_millis(2500), Some(Ending::Failed)),
            ("web 2", 1_700_000_000_000_000, Duration::from_secs(1), Some(Ending::Finished)),
        ]
    );
    assert_eq!(status.last_success(), status.runs().last());
    assert_eq!(status.due(), Some(std::time::UNIX_EPOCH + Duration::from_secs(1_700_000_120)));

    let Outcome::Skipped(skip) = elector.run(&Job::new("job"), async {}).await.unwrap() else {
        panic!("ran")
    };
    assert_eq!((skip.reason(), skip.holder().unwrap().id()), (SkipReason::TermOpen, "node-a"));
}

#[tokio::test]
async fn a_win_writes_only_version_1_fields_and_keeps_unknown_ones() {
    let server = Server::start();
    store(&server, "elect:job");
    server.run(&["HSET", "elect:job", "term", "1700000070000000"]);
    let elector = Elector::builder().url(server.url()).namespace("elect").build().unwrap();
    assert_eq!(elector.run(&Job::new("job"), async {}).await.unwrap(), Outcome::Ran(()));

    let mut expected = VERSION_1
        .iter()
        .map(|(field, _)| *field)
        .chain(["past:1", "plan", "extras"])
        .collect::<Vec<_>>();
    let mut fields: Vec<String> = server.query(&["HKEYS", "elect:job"]);
    expected.sort_unstable();
    fields.sort_unstable();
    assert_eq!(fields, expected);
    assert_eq!(server.query::<String>(&["HGET", "elect:job", "v"]), "1");
    assert_eq!(server.query::<i64>(&["TTL", "elect:job"]), -1, "a literal key has no expiry");
}

#[tokio::test]
async fn a_record_that_lacks_a_field_is_called_damaged_and_left_alone() {
    let server = Server::start();
    store(&server, "elect:job");
    server.run(&["HDEL", "elect:job", "lease"]);
    let elector = Elector::builder().url(server.url()).namespace("elect").build().unwrap();
    let error = elector.run(&Job::new("job"), async {}).await.unwrap_err();
    assert!(error.to_string().contains("damaged"), "{error}");
    assert_eq!(server.query::<String>(&["HGET", "elect:job", "node"]), "node-a");
}

const NOTE: &str =
    "1700000060000000 1700000040000000 2 600000000 retry 0 0 the disk is full: no space";
const LATER_FIELDS: [(&str, &str); 7] = [
    ("note", NOTE),
    ("note:1", NOTE),
    ("note:0", "1700000000000000 1699999980000000 1 0 due 1 0 "),
    ("success_note", "1700000000000000 1699999980000000 1 0 due 1 0 "),
    ("plan", "1700000060000000 10000000 cron 1700000100000000 * * * * * Europe/Berlin"),
    ("orders", "1700000070000000 1700000080000000"),
    ("stamp", "3"),
];

#[tokio::test]
async fn notes_a_plan_and_orders_open_whole() {
    let server = Server::start();
    store(&server, "elect:job");
    redis::cmd("HSET").arg("elect:job").arg(&LATER_FIELDS[..]).exec(&mut server.admin()).unwrap();
    let elector = Elector::builder().url(server.url()).namespace("elect").build().unwrap();

    let status = elector.status("job").await.unwrap();
    let at = |seconds| Some(std::time::UNIX_EPOCH + Duration::from_secs(seconds));
    let runs: Vec<_> =
        status.runs().iter().map(|run| (run.tick(), run.attempt(), run.error())).collect();
    assert_eq!(
        runs,
        [(at(1_700_000_040), 2, Some("the disk is full: no space")), (at(1_699_999_980), 1, None)]
    );
    assert_eq!(status.last_success(), status.runs().last());
    assert_eq!(status.schedule(), Some("cron * * * * * Europe/Berlin"));
    assert_eq!((status.paused_since(), status.due()), (at(1_700_000_070), at(1_700_000_080)));
    assert!(status.is_triggered());
}

#[tokio::test]
async fn notes_a_plan_and_orders_are_written_as_documented() {
    let server = Server::start();
    let elector = Elector::builder().url(server.url()).namespace("elect").build().unwrap();
    let field = |key: &str, name| server.query::<String>(&["HGET", &format!("elect:{key}"), name]);
    for (key, job) in [("always", Job::new("always").always()), ("once", Job::new("once").once())] {
        let body = async {
            let run = crate::current().unwrap();
            run.set_error("not yet");
            run.hand_over();
        };
        _ = elector.run(&job, body).await;
        let fence = field(key, "win");
        assert_eq!(field(key, "plan"), format!("{fence} 10000000 {key}"));
        assert_eq!(field(key, "note"), format!("{fence} 0 1 0 due 0 1 not yet"));
        assert_eq!(field(key, "note:0"), field(key, "note"));
    }

    elector.pause("once").await.unwrap();
    let paused = elector.status("once").await.unwrap().paused_since().unwrap();
    let paused = paused.duration_since(std::time::UNIX_EPOCH).unwrap().as_micros();
    assert_eq!(field("once", "orders"), format!("{paused} 0"));
}

const EXTRAS: &str = "\
tally 1 1699999980000000 1699999980000000 1700000100000000 2 1699990000000000 1699995000000000 timed_out too%0Aslow
policy 3 0 0 2592000000000 600000000 7
change 1700000050000000 1700000000000000 1700000020000000 once_per 1m\tcron * * * * * Europe/Berlin
win 1700000060000000 1 5000000 0 0
missed 1699990020000000 1699990140000000 3 too_old 1 * * * * * Europe/Berlin
rerun 1699990080000000 2 1700000065000000
resumed 1700000030000000
retired 1700000060000000 1700000090000000
checkpoint 1700000060000000 1700000040000000 page%0A%00 40%25
";

#[test]
fn extras_are_read_and_written_as_documented() {
    let fields =
        VERSION_1.into_iter().chain(LATER_FIELDS).chain([("extras", EXTRAS)]).collect::<Fields>();
    let mut record = codec::read(&fields, true).unwrap();
    let (tally, orders, last) = (&record.tally, &record.orders, record.win.as_ref().unwrap());
    assert_eq!((tally.counted, tally.last_success), (1, Some(1_699_999_980_000_000)));
    assert_eq!(
        tally.failure.as_ref().map(|it| (it.runs, it.error.as_str())),
        Some((2, "too\nslow"))
    );
    assert_eq!((record.policy.attempts, record.policy.backfill), (3, Some(2_592_000_000_000)));
    assert_eq!(record.change.as_ref().unwrap().schedules[0], "once_per 1m");
    assert_eq!((last.is_rerun, last.backoff), (true, Some(5_000_000)));
    assert_eq!((record.missed.0[0].count(), record.missed.0[0].is_dismissed()), (3, true));
    assert_eq!((orders.reruns[0].attempt, orders.retired), (2, Some(1_700_000_090_000_000)));
    assert_eq!(record.checkpoint.as_ref().unwrap().text, "page\n\0 40%");

    let written = codec::changes(&Record::default(), &mut record, true);
    assert_eq!(written.get("extras"), Some(EXTRAS));
}

#[test]
fn a_change_to_extras_alone_changes_the_version_on_redis() {
    let before = codec::read(&VERSION_1.into_iter().chain(LATER_FIELDS).collect(), true).unwrap();
    let changes: [fn(&mut Record); 3] = [
        |it| it.tally.last_tick = Some(1),
        |it| it.orders.retired = Some(1),
        |it| it.checkpoint = Some(Checkpoint { fence: 1, tick: None, text: String::new() }),
    ];
    for change in changes {
        let mut after = before.clone();
        change(&mut after);
        assert_eq!(codec::changes(&before, &mut after, false).get("stamp"), Some("4"));
    }
}

#[test]
fn a_run_that_gave_up_has_no_attempt_left_when_it_comes_back_from_the_history() {
    let mut fields: Fields = VERSION_1.into_iter().collect();
    let mut write = |change: fn(&mut Record)| {
        let before = codec::read(&fields, true).unwrap();
        let mut after = before.clone();
        change(&mut after);
        fields.merge(&codec::changes(&before, &mut after, false));
        codec::read(&fields, true).unwrap().win.unwrap().backoff
    };
    assert_eq!(write(|it| it.win.as_mut().unwrap().backoff = Some(5)), Some(5));
    assert_eq!(write(|it| it.win.as_mut().unwrap().backoff = None), None);
    write(|it| it.install(Win { fence: it.fence + 1, ..it.win.clone().unwrap() }));
    assert_eq!(write(Record::uninstall), None);
}
