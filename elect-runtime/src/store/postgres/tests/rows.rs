use elect_harness::Postgres;
use futures_util::future::join_all;
use tokio::time::Instant;

use super::super::exchange::WAIT_FOR_RESTORE;
use super::super::pools::sweep;
use super::{assert_fails, put, store, swap, wait_until, write};
use crate::error::Cause;
use crate::store::{Expiry, Fields, Store, Swap, Swapped};

/// A table of format 1, with one record. This text must never change.
const FORMAT_1: &str = r#"
    CREATE TABLE old (id bytea PRIMARY KEY, name text NOT NULL, version int8 NOT NULL,
        expires int8, head jsonb NOT NULL, history jsonb NOT NULL) WITH (fillfactor = 50);
    ALTER TABLE old ALTER head SET STORAGE MAIN, ALTER history SET STORAGE MAIN;
    COMMENT ON TABLE old IS 'elect format 1';
    ALTER TABLE old OWNER TO jobs;
    INSERT INTO old VALUES (sha256('elect:l%27%C3%A9t%C3%A9 1'), 'elect:l%27%C3%A9t%C3%A9 1', -7,
        4000000000000000, '{"v": "1", "name": "%22a%5C%0A%25"}', '{"past:0": "b c"}')"#;

#[tokio::test]
async fn the_table_has_format_1() {
    let server = Postgres::start();
    server.sql(FORMAT_1);
    let name = "elect:l'été 1";
    let found = store(&(server.url() + "?table=old")).load(name, true).await.unwrap();
    assert_eq!(found.version.as_deref(), Some("-7"));
    let fields = [("name", "\"a\\\n%"), ("past:0", "b c"), ("v", "1")];
    assert_eq!(found.fields.iter().collect::<Vec<_>>(), fields);

    let expiry = Expiry::At(4_000_000_000_000_000);
    store(&server.url()).swap(&Swap { expiry, ..swap(name, None, &found.fields) }).await.unwrap();
    let describe = |table| {
        server.sql(&format!(
            "SELECT attname, atttypid::regtype, attnotnull, attstorage FROM pg_attribute \
             WHERE attrelid = '{table}'::regclass AND attnum > 0 ORDER BY attnum; \
             SELECT reloptions, obj_description(oid) FROM pg_class WHERE relname = '{table}'; \
             SELECT indkey, indisprimary FROM pg_index WHERE indrelid = '{table}'::regclass; \
             SELECT id, name, expires, head, history FROM {table}"
        ))
    };
    assert_eq!(describe("elect"), describe("old").replace("%22", "'"));
}

#[tokio::test]
async fn a_newer_or_a_foreign_table_is_refused_and_a_damaged_row_spoils_no_other() {
    let server = Postgres::start();
    let ours = store(&server.url());
    write(&ours).await.unwrap();
    put(&ours, "sound", Expiry::Never).await.unwrap();
    server.sql("UPDATE elect SET head = '[1]' WHERE name = 'job'");
    assert_fails(write(&ours).await, Cause::Record, "damaged");
    let page = ours.list("", None).await.unwrap();
    let sound = page.records.iter().filter(|(_, record)| record.is_ok());
    assert_eq!((page.records.len(), sound.count()), (2, 1));

    server.sql("COMMENT ON TABLE elect IS 'elect format 2'");
    assert_fails(write(&store(&server.url())).await, Cause::Unsupported, "format 2");
    server.sql("SET ROLE jobs; CREATE TABLE votes (id int)");
    let foreign = store(&(server.url() + "?table=votes"));
    assert_fails(write(&foreign).await, Cause::Unsupported, "another `table`");
}

#[tokio::test]
async fn a_dropped_table_is_made_again_after_a_wait_and_never_in_the_roles_own_schema() {
    let server = Postgres::start();
    server.sql("CREATE SCHEMA jobs AUTHORIZATION jobs");
    let store = store(&server.url());
    write(&store).await.unwrap();
    server.sql("DROP TABLE public.elect");
    wait_until("it says that the table is gone", async || {
        assert_fails(write(&store).await, Cause::Unreachable, "").contains("is gone")
    })
    .await;
    assert_fails(store.list("", None).await, Cause::Unreachable, "is gone");
    assert_eq!(server.sql("SELECT count(*) FROM pg_tables WHERE tablename = 'elect'"), "0");

    let sightings = &store.0.sightings;
    sightings.saw_table();
    sightings.missed_table(Instant::now() - WAIT_FOR_RESTORE);
    write(&store).await.unwrap();
    assert_eq!(server.sql("SELECT schemaname FROM pg_tables WHERE tablename = 'elect'"), "public");
}

#[tokio::test]
async fn sixteen_stores_that_meet_an_empty_database_all_write() {
    let server = Postgres::start();
    let stores = (0..16).map(|number| (store(&server.url()), number.to_string()));
    let writes = stores.map(async |(store, name)| put(&store, &name, Expiry::Never).await);
    for written in join_all(writes).await {
        written.unwrap();
    }
}

#[tokio::test]
async fn a_load_and_a_lost_swap_write_nothing() {
    let server = Postgres::start_with(&["autovacuum = off"]);
    let store = store(&server.url());
    write(&store).await.unwrap();
    let next_transaction = || server.sql("SELECT pg_snapshot_xmax(pg_current_snapshot())");
    let (before, changes) = (next_transaction(), Fields::from_iter([("v", "2")]));
    store.load("job", true).await.unwrap();
    for version in [None, Some("1"), Some("'")] {
        let answer = store.swap(&swap("job", version, &changes)).await;
        assert!(matches!(answer, Ok(Swapped::Conflict(_))));
    }
    assert_eq!(next_transaction(), before);
}

#[tokio::test]
async fn expired_rows_are_swept_but_not_one_that_is_being_renewed() {
    let server = Postgres::start();
    put(&store(&server.url()), "trial", Expiry::At(1)).await.unwrap();
    let store = store(&server.url());
    server.sql(
        "INSERT INTO elect SELECT sha256(n::text::bytea), n, n, 1, '{}', '{}' \
         FROM generate_series(1, 2500) n",
    );
    let mut renewal = server.session();
    renewal.sql("BEGIN; UPDATE elect SET expires = 4000000000000000 WHERE name = '7'");
    write(&store).await.unwrap();
    let rows = || server.sql("SELECT name FROM elect ORDER BY name LIMIT 3");
    wait_until("the rest is swept", async || rows() == "7\njob").await;
    renewal.sql("COMMIT");
    sweep(store.0.current().unwrap(), store.table().sweep()).await;
    assert_eq!(rows(), "7\njob");

    put(&store, "job", Expiry::At(1)).await.unwrap();
    put(&store, "trial", Expiry::At(1)).await.unwrap();
    assert_eq!(rows(), "7");
}

#[tokio::test]
async fn a_job_with_a_full_history_does_not_grow_the_table() {
    let server = Postgres::start_with(&["autovacuum = off"]);
    let store = store(&server.url());
    let mut version = write(&store).await.unwrap();
    let mut sizes = Vec::new();
    for run in 1..=600 {
        let win = format!(
            "{0} {1} {0} {0} {0} 0 0 run finished node",
            fastrand::u64(..),
            uuid::Uuid::new_v4()
        );
        let changes = Fields::from_iter([(format!("past:{}", run % 20), win)]);
        let answer = store.swap(&swap("job", Some(&version), &changes)).await;
        let Ok(Swapped::Written { version: next, .. }) = answer else { panic!("{answer:?}") };
        version = next;
        if run % 100 == 0 {
            sizes
                .push(server.sql("SELECT pg_total_relation_size('elect')").parse::<u32>().unwrap());
        }
    }
    assert!(sizes[5] <= sizes[0] + 2 * 8192, "{sizes:?}");
}
