//! Requests that are made at one moment, and so share their statements.

use std::collections::BTreeMap;
use std::process::Stdio;

use elect_harness::{PgBouncer, Postgres, Process, Relay};
use futures_util::future::join_all;

use super::super::PostgresStore;
use super::super::request::{self, RowChange, SqlRequest};
use super::{assert_fails, put, store, swap, wait_until};
use crate::error::Cause;
use crate::store::{Expiry, Fields, Store, Swap, Swapped};

const FAR: u64 = 4_000_000_000_000_000;

async fn put_all(store: &PostgresStore, names: &[String], expiry: Expiry) -> Vec<String> {
    let versions = join_all(names.iter().map(|name| put(store, name, expiry))).await;
    versions.into_iter().map(Result::unwrap).collect()
}

fn numbered(count: u32) -> Vec<String> {
    (0..count).map(|number| format!("job:'{number:02}")).collect()
}

#[tokio::test]
async fn twenty_updates_take_one_select_and_one_update() {
    let server = Postgres::start();
    let relay = Relay::to(&server);
    let (store, names) = (store(&relay.url()), numbered(20));
    put_all(&store, &names, Expiry::Never).await;
    let before = relay.requests().len();
    put_all(&store, &names, Expiry::Never).await;
    let sent: String = relay.requests().drain(before..).flat_map(|request| request.words).collect();
    let count = |words| sent.matches(words).count();
    assert_eq!((count("SET version"), count("SELECT version")), (1, 1), "{sent}");
}

#[tokio::test]
async fn each_swap_of_a_shared_statement_has_its_own_outcome() {
    let server = Postgres::start();
    let pooler = PgBouncer::to(&server);
    let (store, names) = (store(&pooler.url()), numbered(8));
    let versions = put_all(&store, &names, Expiry::At(FAR)).await;
    server.sql("UPDATE elect SET expires = 1 WHERE name LIKE '%05'");
    let changes: Vec<_> = (0..8)
        .map(|it| Fields::from_iter([("name", format!("'{it}")), ("past:0", format!("\\{it}"))]))
        .collect();
    let usual = |it: usize| Swap {
        deadline: FAR - 1,
        ..swap(&names[it], Some(&versions[it]), &changes[it])
    };
    let swaps = [
        usual(0),
        Swap { expiry: Expiry::Unchanged, ..usual(1) },
        Swap { expiry: Expiry::At(FAR + 2), ..usual(2) },
        Swap { version: Some("1"), ..usual(3) },
        Swap { deadline: 1, ..usual(4) },
        usual(5),
        Swap { expiry: Expiry::At(1), ..usual(6) },
        usual(7),
        usual(7),
    ];
    let answers = join_all(swaps.iter().map(|swap| store.swap(swap))).await;
    let mut answers: Vec<_> = (answers.into_iter())
        .map(|answer| match answer.unwrap() {
            Swapped::Written { .. } => "written",
            Swapped::Conflict(found) if found.version.is_none() => "missing",
            Swapped::Conflict(_) => "conflict",
            Swapped::Late(_) => "late",
        })
        .collect();
    answers[7..].sort_unstable();
    let expected = "written written written conflict late missing written conflict written";
    assert_eq!(answers.join(" "), expected);

    let rows = "SELECT right(name, 1), expires - 4000000000000000, head ->> 'name', \
                history ->> 'past:0' FROM elect WHERE name NOT LIKE '%05' ORDER BY name";
    let expected = "0||%270|%5C0 1|0|%271|%5C1 2|2|%272|%5C2 3|0|| 4|0|| 7||%277|%5C7";
    assert_eq!(server.sql(rows).replace('\n', " "), expected);
}

#[tokio::test]
async fn a_swap_that_leaves_a_column_alone_keeps_it_beside_one_that_changes_it() {
    let server = Postgres::start();
    let (store, names) = (store(&server.url()), numbered(2));
    let rounds = [
        [vec![("state", "a"), ("past:0", "b")], vec![("state", "c"), ("past:0", "d")]],
        [vec![("state", "e")], vec![("past:0", ""), ("past:1", "f")]],
    ];
    for changes in rounds {
        let write = async |(name, changes): (&String, _)| {
            let (found, changes) =
                (store.load(name, true).await.unwrap(), Fields::from_iter(changes));
            store.swap(&swap(name, found.version.as_deref(), &changes)).await.unwrap();
        };
        join_all(names.iter().zip(changes).map(write)).await;
    }
    let expected = [r#"{"state": "e"}|{"past:0": "b"}"#, r#"{"state": "c"}|{"past:1": "f"}"#];
    assert_eq!(server.sql("SELECT head, history FROM elect ORDER BY name"), expected.join("\n"));
}

#[tokio::test]
async fn text_that_would_end_a_literal_stays_text() {
    let server = Postgres::start();
    let (store, text) = (store(&server.url()), r#"$$); DROP TABLE elect; --'"]\"#);
    let changes = Fields::from_iter([("state", text), (text, text)]);
    for names in [vec![text.to_owned()], numbered(3)] {
        // First the rows are made, and then they are changed.
        for _ in 0..2 {
            let write = async |name: &String| {
                let found = store.load(name, true).await.unwrap();
                let swapped = store.swap(&swap(name, found.version.as_deref(), &changes)).await;
                assert!(matches!(swapped, Ok(Swapped::Written { .. })), "{swapped:?}");
                let fields = store.load(name, true).await.unwrap().fields;
                assert_eq!([fields.get("state"), fields.get(text)], [Some(text); 2]);
            };
            join_all(names.iter().map(write)).await;
        }
    }
}

#[tokio::test]
async fn a_row_that_the_server_refuses_fails_no_other() {
    let server = Postgres::start();
    let (store, names) = (store(&server.url()), numbered(10));
    put_all(&store, &names, Expiry::Never).await;
    server.sql("ALTER TABLE elect ADD CONSTRAINT picky CHECK (name NOT LIKE '%04') NOT VALID");
    let mut answers = join_all(names.iter().map(|name| put(&store, name, Expiry::Never))).await;
    assert_fails(answers.remove(4), Cause::Other, "picky");
    assert!(answers.iter().all(Result::is_ok), "{answers:?}");
}

/// So no two nodes can deadlock.
#[tokio::test]
async fn rows_are_locked_in_the_order_of_their_ids_whatever_plan_the_server_prefers() {
    // The first makes a scan of the table the cheapest, and the second a bitmap.
    for plan in ["random_page_cost = 1000", "enable_seqscan = off"] {
        let server = Postgres::start_with(&[plan]);
        let (store, names) = (store(&server.url()), numbered(12));
        let mut versions = Vec::new();
        for name in names.iter().rev() {
            versions.push((name, put(&store, name, Expiry::Never).await.unwrap()));
        }
        let changes = Fields::from_iter([("v", "2")]);
        let request = |(name, version): &(&String, String)| {
            let swap = Swap { deadline: FAR, ..swap(name, Some(version), &changes) };
            SqlRequest::Swap(RowChange::new(&swap, 1))
        };
        let requests: Vec<_> = versions.iter().map(request).collect();
        let sql = requests[0].access().settings()
            + "SET lock_timeout = 0; SET statement_timeout = 0;"
            + &request::sql(store.table(), requests.iter());
        let in_order = server.sql("SELECT right(name, 2) FROM elect ORDER BY id");
        let in_order: Vec<_> = in_order.lines().collect();

        // With no limit on its wait, the statement stays at the row that the rival has.
        let mut rival = server.session();
        rival.sql(&format!(
            "BEGIN; SELECT FROM elect WHERE name LIKE '%{}' FOR UPDATE",
            in_order[6]
        ));
        let _waiting =
            Process::spawn(server.tool("psql").args(["-Xqc", &sql]).stdout(Stdio::null()));
        let waits = "SELECT count(*) FROM pg_locks WHERE NOT granted";
        wait_until("the statement waits", async || server.sql(waits) == "1").await;
        let free = "SELECT right(name, 2) FROM elect ORDER BY id FOR UPDATE SKIP LOCKED";
        assert_eq!(server.sql(free), in_order[7..].join("\n"), "{plan}");
    }
}

#[tokio::test]
async fn nodes_that_race_for_the_same_rows_each_win_a_row_alone() {
    let server = Postgres::start();
    let (stores, names) = ([(); 3].map(|()| store(&server.url())), numbered(30));
    let changes = Fields::from_iter([("v", "2")]);
    for _ in 0..10 {
        let versions = put_all(&stores[0], &names, Expiry::Never).await;
        let mut tries = Vec::new();
        for store in &stores {
            tries.extend(names.iter().zip(&versions).map(|record| (store, record)));
        }
        fastrand::Rng::with_seed(7).shuffle(&mut tries);
        let mut wins = BTreeMap::<_, u32>::new();
        let answers = tries.into_iter().map(async |(store, (name, version))| {
            (name, store.swap(&swap(name, Some(version), &changes)).await)
        });
        for (name, answer) in join_all(answers).await {
            *wins.entry(name).or_default() +=
                u32::from(matches!(answer, Ok(Swapped::Written { .. })));
        }
        assert!(wins.values().all(|wins| *wins == 1), "{wins:?}");
    }
}
