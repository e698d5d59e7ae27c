//! `elect show` gives what earlier releases stored on each kind of server, before and after the
//! call that converts it. The server's clock is set to the time of each record.

use std::time::Duration;

use elect_harness::{Clock, Postgres, Server};

use crate::fixtures::Fixture;
use crate::programs::elect_json;
use crate::support::node;

/// As both a3fbe41 and ec3d2b2 made it.
const OLD_TABLE: &str = "\
    CREATE TABLE elect (id bytea PRIMARY KEY, name text NOT NULL, version int8 NOT NULL, \
    expires int8, head jsonb NOT NULL, history jsonb NOT NULL); \
    COMMENT ON TABLE elect IS 'elect format 1'; \
    ALTER TABLE elect OWNER TO jobs";

#[derive(Clone, Copy, PartialEq)]
enum FirstCall {
    Skips,
    Runs,
}

async fn show_and_call(url: &str, clock: &Clock, fixture: &Fixture, first_call: FirstCall) {
    let show = || elect_json(url, &["show", &fixture.key]);
    clock.set(fixture.now);
    fixture.assert_shown(&show());

    // A `ttl` that gives a busy machine time.
    let job = fixture.job().ttl(Duration::from_secs(30));
    let has_run = node(url, "new").run(&job, async {}).await.unwrap().ran().is_some();
    assert_eq!(has_run, first_call == FirstCall::Runs, "{}", fixture.name);
    if has_run {
        fixture.assert_shown_after_a_success(&show());
    } else {
        fixture.assert_shown(&show());
    }
}

#[tokio::test]
async fn a_hash_of_each_release_is_shown_whole_before_and_after_its_first_call() {
    let mut server = Server::start();
    let clock = Clock::at(Fixture::read("de92bdf/history").now);
    server.restart_on(&clock);
    for (name, first_call) in [
        ("de92bdf/history", FirstCall::Skips),
        ("a3fbe41/handed_over", FirstCall::Runs),
        ("a3fbe41/not_yet_run", FirstCall::Skips),
        ("a3fbe41/paused", FirstCall::Skips),
        ("a3fbe41/retry", FirstCall::Runs),
        ("a3fbe41/triggered", FirstCall::Runs),
        ("ec3d2b2/missed", FirstCall::Skips),
        ("ec3d2b2/once", FirstCall::Skips),
        ("ec3d2b2/reruns", FirstCall::Runs),
        ("ec3d2b2/retry_after", FirstCall::Skips),
    ] {
        let fixture = Fixture::read(name);
        let hash = format!("elect:{}", fixture.key);
        server.run(&["FLUSHALL"]);
        for (field, value) in fixture.fields() {
            server.run(&["HSET", &hash, field, value]);
        }
        show_and_call(&server.url(), &clock, &fixture, first_call).await;
        assert_eq!(server.record(&hash)["v"], "2", "{name}");
    }
}

#[tokio::test]
async fn a_row_of_each_release_is_shown_whole_before_and_after_its_first_call() {
    let mut server = Postgres::start();
    let clock = Clock::at(Fixture::read("a3fbe41/retry_on_postgres").now);
    server.restart_on(&clock);
    server.sql(OLD_TABLE);
    for (name, first_call) in [
        ("a3fbe41/retry_on_postgres", FirstCall::Runs),
        ("ec3d2b2/missed_on_postgres", FirstCall::Skips),
    ] {
        let fixture = Fixture::read(name);
        let row = &fixture.file["row"];
        server.sql(&format!(
            "TRUNCATE elect; \
             INSERT INTO elect SELECT * FROM json_populate_record(NULL::elect, $row${row}$row$)"
        ));
        show_and_call(&server.url(), &clock, &fixture, first_call).await;
        assert_eq!(server.record(&format!("elect:{}", fixture.key))["v"], "2", "{name}");
    }
}
