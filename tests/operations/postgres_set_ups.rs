//! A real `postgres` with restores, row security, limits, other clients' URLs and sleep.

use std::time::Duration;

use elect_harness::Postgres;
use elect_runtime::{Elector, Error, Job};
use tempfile::NamedTempFile;

use crate::programs::{Running, elect, program, run};
use crate::support::{HOUR, TTL, eventually, job, node, succeed};

/// Adds `ada`, with the rights that the docs ask for, and gives her URL.
fn add_ada(server: &Postgres) -> String {
    server.sql(
        "CREATE ROLE ada LOGIN PASSWORD 's3cret'; \
         GRANT SELECT, INSERT, UPDATE, DELETE ON elect TO ada",
    );
    server.url().replace("jobs", "ada:s3cret")
}

async fn runs(node: &Elector, job: &Job) -> Result<bool, Error> {
    Ok(node.run(job, async {}).await?.ran().is_some())
}

#[tokio::test]
async fn a_restore_beside_a_live_node_loses_no_record() {
    let server = Postgres::start();
    let node = node(&server.url(), "a");
    let hourly = |key| job(key).once_per(HOUR).retry_for(Duration::from_secs(1));
    for key in ["bill", "report"] {
        succeed(&node, &hourly(key)).await;
    }
    let dump = NamedTempFile::new().unwrap();
    run(server.tool("pg_dump").arg("-Fc").arg("-f").arg(dump.path())).succeeded();
    let restore = |section| {
        let arguments = ["--exit-on-error", "-dpostgres", "--section", section];
        run(server.tool("pg_restore").args(arguments).arg(dump.path())).succeeded();
    };
    let rows = || server.sql("SELECT name, version FROM elect ORDER BY name");
    let saved = rows();

    server.sql("DROP TABLE elect");
    let error = runs(&node, &hourly("bill")).await.unwrap_err();
    assert!(error.to_string().contains("is gone"), "{error}");
    restore("pre-data");
    for key in ["bill", "new"] {
        let error = runs(&node, &hourly(key)).await.unwrap_err();
        assert!(error.to_string().contains("being restored"), "{error}");
    }
    restore("data");
    restore("post-data");
    assert_eq!(rows(), saved);
    assert!(!runs(&node, &hourly("bill")).await.unwrap());
    assert!(runs(&node, &hourly("new")).await.unwrap());
}

#[test]
fn commands_that_read_make_no_table() {
    let server = Postgres::start_with(&["autovacuum = off"]);
    let next_transaction = || server.sql("SELECT pg_snapshot_xmax(pg_current_snapshot())");
    let before = next_transaction();
    assert_eq!(elect(&server.url(), &["list", "--json"]).succeeded().stdout.trim(), "[]");
    for verb in ["show", "pause"] {
        elect(&server.url(), &[verb, "report"]).assert_failed_with("`report`");
    }
    assert_eq!(next_transaction(), before);
    assert_eq!(server.sql("SELECT to_regclass('elect')"), "");
}

#[tokio::test]
async fn row_security_with_no_policy_is_an_error_and_with_one_is_none() {
    let server = Postgres::start();
    succeed(&node(&server.url(), "owner"), &job("report")).await;
    let url = add_ada(&server);
    let ada = node(&url, "ada");
    succeed(&ada, &job("import")).await;
    let assert_refused = async |key, words| {
        let error = runs(&ada, &job(key)).await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    };

    server.sql(
        "ALTER TABLE elect ENABLE ROW LEVEL SECURITY; \
         CREATE POLICY others ON elect TO jobs USING (true); \
         CREATE POLICY narrow ON elect AS RESTRICTIVE USING (true)",
    );
    assert_refused("report", "row security").await;
    elect(&url, &["list"]).assert_failed_with("row security");
    elect(&url, &["show", "report"]).assert_failed_with("row security");
    let check = elect(&url, &["check"]);
    assert!(check.lines_with("row security is on")[0].starts_with("failed"), "{check:?}");

    server.sql("CREATE POLICY reads ON elect FOR SELECT USING (true)");
    assert_eq!(elect(&url, &["list"]).succeeded().lines_with("report").len(), 1);
    let error = ada.pause("report").await.unwrap_err().to_string();
    assert!(error.contains("no policy lets this role UPDATE"), "{error}");
    assert_refused("new", "row-level security").await;

    server.sql("CREATE ROLE staff ROLE ada; CREATE POLICY elect ON elect TO staff USING (true)");
    ada.pause("report").await.unwrap();
    assert!(runs(&ada, &job("new")).await.unwrap());
    elect(&url, &["check"]).succeeded();
}

#[tokio::test]
async fn a_search_path_with_no_schema_is_refused_and_the_advice_keeps_fleets_apart() {
    let server = Postgres::start();
    server.sql("CREATE SCHEMA staging AUTHORIZATION jobs");
    let hourly = job("report").once_per(HOUR);
    for query in ["search_path=staging", "options=-csearch_path%3Dstaging"] {
        let refusal = elect(&format!("{}?{query}", server.url()), &["list"]);
        assert!(
            refusal.code != Some(0) && refusal.stderr.contains("add schema=staging "),
            "{refusal:?}"
        );
    }
    let staging = format!("{}?search_path=staging&schema=staging", server.url());
    assert!(runs(&node(&staging, "a"), &hourly).await.unwrap());
    assert!(runs(&node(&server.url(), "b"), &hourly).await.unwrap());
}

#[tokio::test]
async fn a_call_and_a_command_wait_for_a_sleeping_server_as_long_as_the_url_says() {
    let mut server = Postgres::start();
    succeed(&node(&server.url(), "a"), &job("report")).await;
    let url = server.url() + "?connect_timeout=40";
    let (patient, hasty) = (node(&url, "b"), node(&(server.url() + "?connect_timeout=2"), "c"));
    server.freeze();
    let list = Running::start(program("elect").args(["list", "--url", &url]));
    let psql = Running::start(server.tool("psql").args([&url, "-Xc", ""]));
    let wake = async {
        let sleep = tokio::time::sleep(Duration::from_secs(15));
        let other = job("other");
        assert!(tokio::join!(sleep, runs(&hasty, &other)).1.is_err());
        server.thaw();
    };
    let new = job("new");
    assert!(tokio::join!(runs(&patient, &new), wake).0.unwrap());
    assert_eq!(list.finish().succeeded().lines_with("report").len(), 1);
    psql.finish().succeeded();
}

#[test]
fn other_clients_urls_work_or_say_what_to_write() {
    let server = Postgres::start();
    let rest = server.url().replace("postgres://jobs", "://jobs:s3cret");
    for scheme in ["postgresql+asyncpg", "postgresql+psycopg2"] {
        elect(&format!("{scheme}{rest}?ssl=prefer"), &["list"]).succeeded();
    }
    for (url, words) in [
        (format!("jdbc:postgresql{rest}"), "leave out `jdbc:`"),
        (format!("\"postgres{rest}\""), "in quotes: remove them"),
        (format!("'redis{rest}'"), "in quotes: remove them"),
        (format!("psql 'postgresql{rest}'"), "must start with postgres://"),
        (format!("DATABASE_URL=postgres{rest}"), "must start with postgres://"),
        (format!("postgis{rest}"), "must start with postgres://"),
        ("host=127.0.0.1 password=s3cret".to_owned(), "write postgres://user:"),
    ] {
        let output = elect(&url, &["list"]);
        output.assert_failed_with(words);
        assert!(!output.stderr.contains("s3cret") && !output.stderr.contains("Redis URL"));
    }
}

#[tokio::test]
async fn a_role_with_one_connection_finishes_a_long_run_even_if_it_blocks() {
    let server = Postgres::start();
    server.sql("ALTER ROLE jobs CONNECTION LIMIT 1");
    let first = node(&server.url(), "a");
    // This runtime takes the connection before the thread for renewals can.
    first.list().await.unwrap();
    let ttl = TTL * 2;
    let body = async { std::thread::sleep(ttl + Duration::from_secs(1)) };
    let outcome = first.run(&job("long").ttl(ttl).retry_for(ttl), body).await.unwrap();
    assert!(outcome.ran().is_some());
    first.check().await.unwrap();

    let error = runs(&node(&server.url(), "b"), &job("report")).await.unwrap_err().to_string();
    assert!(error.contains("too many connections for role \"jobs\""), "{error}");
    drop(first);
    let sessions = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'jobs'";
    eventually("the node has hung up", async || server.sql(sessions) == "0").await;
}
