//! Format 1, spelt out, and its conversion. `tests/fixtures/` has records that the releases wrote.

use std::collections::BTreeMap;
use std::time::Duration;

use elect_harness::{Server, Setup};

use crate::store::Fields;
use crate::{Elector, Ending, Error, Job, MissReason, Outcome, SkipReason, format};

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

fn stored(server: &Server) -> BTreeMap<String, String> {
    server.query(&["HGETALL", "elect:job"])
}

#[tokio::test]
async fn a_call_that_loses_converts_the_record_and_keeps_unknown_fields() {
    let rights = "~elect:* +eval +evalsha +time +exists +hmget +hset +pexpire +persist";
    for may_delete in [true, false] {
        let rights = format!("{rights} {}hdel", if may_delete { '+' } else { '-' });
        let server = Server::start_with(Setup::new().user("jobs", "secret", &rights));
        store(&server, "elect:job");
        let elector = Elector::builder().url(server.url()).namespace("elect").build().unwrap();
        let before = elector.status("job").await.unwrap();
        assert_eq!(stored(&server)["v"], "1", "a status converts nothing");
        assert!(elector.run(&Job::new("job"), async {}).await.unwrap().ran().is_none());

        let mut fields = stored(&server);
        fields.retain(|_, value| may_delete || !value.is_empty());
        let names = ["fence", "from-a-later-release", "past:0", "state", "success", "v", "version"];
        assert_eq!(fields.keys().collect::<Vec<_>>(), names);
        assert_eq!(fields["v"], "2");
        assert_eq!(elector.status("job").await.unwrap().runs(), before.runs());
        assert_eq!(server.query::<i64>(&["TTL", "elect:job"]), -1, "a literal key has no expiry");
    }
}

#[tokio::test]
async fn nothing_is_written_while_an_older_node_has_the_lease() {
    let server = Server::start();
    store(&server, "elect:job");
    server.run(&["HSET", "elect:job", "state", "running", "lease", "4100000000000000"]);
    let elector = Elector::builder().url(server.url()).namespace("elect").build().unwrap();
    let before = stored(&server);
    assert!(elector.run(&Job::new("job").cron("@daily"), async {}).await.unwrap().ran().is_none());
    let refusal = elector.force_forget("job").await.unwrap_err();
    assert!(refusal.to_string().contains("older release is running it"), "{refusal}");
    assert_eq!(stored(&server), before);
}

#[tokio::test]
async fn conversion_neither_loses_nor_shortens_a_redis_expiry() {
    for (by_order, may_read_it) in [(true, true), (false, true), (true, false)] {
        let rights = if may_read_it { "~* +@all" } else { "~* +@all -pttl" };
        let server = Server::start_with(Setup::new().user("jobs", "secret", rights));
        store(&server, "elect:job");
        server.run(&["EXPIREAT", "elect:job", "5000000000"]);
        let elector = Elector::builder().url(server.url()).build().unwrap();
        if by_order {
            elector.convert("job").await.unwrap();
        } else {
            elector.run(&Job::new(String::from("job")), async {}).await.unwrap();
        }
        let fields = stored(&server);
        let kept_until = fields.get("kept_until").map(|it| it.parse::<u64>().unwrap() / 1_000_000);
        assert_eq!((&*fields["v"], kept_until), ("2", may_read_it.then_some(5_000_000_000)));
        assert_eq!(server.query::<i64>(&["TTL", "elect:job"]) > 0, !may_read_it);
    }
}

#[tokio::test]
async fn an_order_converts_a_record_only_by_force() {
    let server = Server::start();
    store(&server, "elect:job");
    let elector = Elector::builder().url(server.url()).namespace("elect").build().unwrap();
    let before = stored(&server);
    for refused in [elector.pause("job").await, elector.resume("job").await] {
        assert!(
            matches!(refused, Err(Error::Refused { reason, .. }) if reason.contains("--force"))
        );
    }
    assert_eq!(stored(&server), before);
    elector.convert("job").await.unwrap();
    elector.pause("job").await.unwrap();
    assert_eq!(elector.status("job").await.unwrap().runs().len(), 2);
}

#[tokio::test]
async fn a_conversion_fails_if_an_older_node_has_written_since_the_load() {
    use crate::store::{Expiry, Swap, Swapped};
    use crate::{RedisStore, Store};

    let server = Server::start();
    store(&server, "elect:job");
    let redis = RedisStore::new(&server.url()).unwrap();
    let version = redis.load("elect:job", true).await.unwrap().version;
    server.run(&["HSET", "elect:job", "win", "1700000070000000"]);
    let (changes, expiry) = (&Fields::from_iter([("v", "2")]), Expiry::Never);
    let (name, version) = ("elect:job", version.as_deref());
    let swap = Swap { name, version, deadline: u64::MAX, changes, expiry, replicas: 0 };
    assert!(matches!(redis.swap(&swap).await.unwrap(), Swapped::Conflict(_)));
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

const EXTRAS: &str = "\
tally 1 1699999980000000 1699999980000000 1700000100000000 2 1699990000000000 1700000050000000 timed_out too%0Aslow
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
fn extras_open_whole() {
    let fields =
        VERSION_1.into_iter().chain(LATER_FIELDS).chain([("extras", EXTRAS)]).collect::<Fields>();
    let (record, _) = format::read(&fields, true).unwrap();
    let (tally, orders, last) = (&record.tally, &record.orders, record.win.as_ref().unwrap());
    assert_eq!((tally.has_latest, tally.last_success), (false, Some(1_699_999_980_000_000)));
    assert_eq!(
        tally.failure.as_ref().map(|it| (it.runs, it.error.as_str())),
        Some((2, "too\nslow"))
    );
    assert_eq!((record.policy.retries, record.policy.backfill), (2, Some(2_592_000_000_000)));
    assert_eq!(record.change.as_ref().unwrap().schedules[0], "once_per 1m");
    assert_eq!((last.is_rerun, last.backoff), (true, Some(5_000_000)));
    assert_eq!((record.missed.0[0].count, record.missed.0[0].is_dismissed), (3, true));
    assert_eq!((orders.reruns[0].attempt, orders.retired), (2, Some(1_700_000_090_000_000)));
    assert_eq!(record.checkpoint.as_ref().unwrap().text, "page\n\0 40%");
}

#[test]
fn ticks_that_a_node_of_the_second_release_passed_are_listed() {
    let tally = ("extras", "tally 1 0 0 1699999860000000 \n");
    let fields = VERSION_1.into_iter().chain(LATER_FIELDS).chain([tally]).collect::<Fields>();
    let (record, _) = format::read(&fields, true).unwrap();
    let missed: Vec<_> = record.missed.0.iter().map(|it| (it.first, it.count, it.reason)).collect();
    assert_eq!(missed, [(1_699_999_860_000_000, 2, MissReason::Skipped)]);
}
