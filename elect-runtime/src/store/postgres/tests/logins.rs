use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, io};

use elect_harness::{Certificates, Postgres};

use super::{assert_fails, store, wait_until, write};
use crate::error::Cause;
use crate::store::{Credentials, Store};

/// Adds the role `ada`, who has no rights, and gives her URL with no password.
fn add_ada(server: &Postgres) -> String {
    server.sql("CREATE ROLE ada LOGIN PASSWORD 's3cret'");
    server.url().replace("jobs", "ada")
}

fn with_password(url: &str, password: &str) -> String {
    url.replace('@', &format!(":{password}@"))
}

#[tokio::test]
async fn a_refused_login_names_its_cause() {
    let server = Postgres::start();
    let ada = add_ada(&server);
    let wrong = write(&store(&with_password(&ada, "wr0ng"))).await;
    assert!(!assert_fails(wrong, Cause::Login, "password authentication failed").contains("wr0ng"));
    assert_fails(write(&store(&ada)).await, Cause::Login, "needs a password");
    let url = |rest| server.url() + rest;
    assert_fails(
        write(&store(&url("2"))).await,
        Cause::Unsupported,
        "\"postgres2\" does not exist",
    );
    assert_fails(write(&store(&url("?sslmode=require"))).await, Cause::Unsupported, "TLS");
    assert_fails(
        write(&store(&url("?schema=none"))).await,
        Cause::Unsupported,
        "\"none\" does not",
    );
    assert_fails(write(&store(&url("?channel_binding=require"))).await, Cause::Login, "binding");
}

#[tokio::test]
async fn a_role_that_may_not_make_the_table_is_given_sql_that_is_enough() {
    let server = Postgres::start();
    server.sql("REVOKE ALL ON SCHEMA public FROM PUBLIC");
    let store = store(&with_password(&add_ada(&server), "s3cret"));
    let reason = assert_fails(write(&store).await, Cause::Permission, "permission denied");
    server.sql(&reason[reason.find("CREATE TABLE").expect(&reason)..]);
    write(&store).await.unwrap();

    server.sql("REVOKE UPDATE ON elect FROM ada");
    assert_fails(write(&store).await, Cause::Permission, "permission denied for table elect");
}

#[tokio::test]
async fn a_rotated_password_is_fetched_for_the_next_connection() {
    let server = Postgres::start();
    let ada = add_ada(&server);
    server.sql("GRANT jobs TO ada");
    let file = tempfile::NamedTempFile::new().unwrap();
    let fetches = Arc::new(AtomicUsize::new(0));
    let (path, counter) = (file.path().to_owned(), fetches.clone());
    let from_code = store(&server.url()).credentials(move || {
        counter.fetch_add(1, Ordering::Relaxed);
        let password = fs::read_to_string(&path).unwrap();
        async move { io::Result::Ok(Credentials::password(password.trim()).user("ada")) }
    });
    let from_file = store(&format!("{ada}?password_file={}", file.path().display()));

    for password in ["first", "second"] {
        server.sql(&format!("ALTER ROLE ada PASSWORD '{password}'"));
        server.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'ada'");
        fs::write(&file, format!("{password}\n")).unwrap();
        for store in [&from_code, &from_file] {
            wait_until("the password works", async || write(store).await.is_ok()).await;
        }
    }
    assert!(fetches.load(Ordering::Relaxed) >= 2);
}

#[tokio::test]
async fn each_sslmode_verifies_what_libpqs_does() {
    let (ours, others) = (Certificates::generate(), Certificates::generate());
    let server = Postgres::start_tls(&ours);
    let [certificate, key, ca] = ["client.crt", "client.key", "ca.crt"].map(|it| ours.path(it));
    let url =
        format!("{}?sslcert={}&sslkey={}", server.url(), certificate.display(), key.display());
    let [ca, other_ca] =
        [ca, others.path("ca.crt")].map(|it| format!("&sslrootcert={}", it.display()));
    let misnamed = format!("{ca}&tls_server_name=elsewhere.test");
    let by_address = format!("{ca}&host=elsewhere.test&hostaddr=127.0.0.1");

    for (mode, rest, refusal) in [
        ("disable", "", Some(Cause::Login)),
        ("allow", "", None),
        ("", "", None),
        ("prefer", &other_ca, Some(Cause::Certificate)),
        ("require", "", None),
        ("require", &misnamed, None),
        ("require", &other_ca, Some(Cause::Certificate)),
        ("require", "&sslcert=&sslkey=", Some(Cause::Login)),
        ("verify-ca", &by_address, None),
        ("verify-ca", &other_ca, Some(Cause::Certificate)),
        ("verify-full", &ca, None),
        ("verify-full", &misnamed, Some(Cause::Certificate)),
        ("verify-full", &by_address, Some(Cause::Certificate)),
        ("", "&sslrootcert=system", Some(Cause::Certificate)),
    ] {
        let answer = store(&format!("{url}&sslmode={mode}{rest}")).connect("").await;
        assert_eq!(answer.clone().err().map(|it| it.cause), refusal, "{mode}{rest}: {answer:?}");
    }

    let ada = with_password(&add_ada(&server), "s3cret");
    store(&(ada + "?sslmode=require&channel_binding=require")).connect("").await.unwrap();
}
