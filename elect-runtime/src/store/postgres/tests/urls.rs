use std::time::Duration;

use tokio_postgres::config::{ChannelBinding, SslMode};

use super::super::settings::PostgresSettings;
use super::store;
use crate::PostgresStore;

fn parse(url: &str) -> PostgresSettings {
    PostgresSettings::parse(url).unwrap()
}

#[test]
fn hosts_take_each_of_libpqs_forms() {
    for (url, hosts) in [
        ("postgres://db", "db:5432"),
        (" PostgreSQL://u:p@db:6543/app\n", "db:6543"),
        ("postgres://a:1,b,[::1]:3,[::2]/app", "a:1,b:5432,[::1]:3,[::2]:5432"),
        ("postgres:///app?host=a,b&port=7", "a:7,b:7"),
        ("postgres://ignored/app?host=/cloudsql/p:r:i", "[/cloudsql/p:r:i]:5432"),
        ("postgres://u@%2Frun%2Fpg:9/app", "/run/pg:9"),
        ("postgres://?hostaddr=10.0.0.1,10.0.0.2", "10.0.0.1:5432,10.0.0.2:5432"),
    ] {
        assert_eq!(parse(url).to_string(), hosts);
    }
    assert!(parse("postgres:///app").hosts[0].socket().unwrap().ends_with("/.s.PGSQL.5432"));
}

#[tokio::test]
async fn logins_are_decoded() {
    for (url, user, password) in [
        ("postgres://u:p%40%2F+w@db/app", "u", "p@/+w"),
        ("postgres://u@server:p@s:s#?@db/app", "u@server", "p@s:s#?"),
        ("postgres://db/app?user=u@example.com&password=a+b=", "u@example.com", "a+b="),
    ] {
        let login = parse(url).login.fetch().await.unwrap();
        assert_eq!(login, (Some(user.into()), Some(password.into())));
    }
}

#[test]
fn urls_of_providers_and_of_other_clients_are_taken() {
    let neon = parse(
        "postgresql://u:p@db/app?sslmode=require&channel_binding=require&options=endpoint%3Dx",
    );
    assert_eq!((neon.encryption.first_try, neon.encryption.second_try), (SslMode::Require, None));
    assert_eq!(neon.config.get_channel_binding(), ChannelBinding::Require);
    assert_eq!(
        (neon.config.get_dbname(), neon.config.get_options()),
        (Some("app"), Some("endpoint=x"))
    );

    let prisma =
        parse("postgres://db/app?pgbouncer=true&connection_limit=1&schema=s&connect_timeout=15");
    assert_eq!(prisma.table.to_string(), r#""s"."elect""#);
    assert_eq!(prisma.connect_timeout, Some(Duration::from_secs(15)));

    let others = "supa=base-pooler.x&target_session_attrs=primary&ssl=true&keepalives=1&table=a.B";
    assert_eq!(parse(&format!("postgres://db?{others}")).table.to_string(), r#""a"."B""#);
}

#[test]
fn only_a_search_path_that_seems_meant_to_place_the_table_is_refused() {
    for (query, is_refused) in [
        ("search_path=a", true),
        ("search_path=a,public&table=jobs", true),
        ("options=-c%20search_path%3Da", true),
        ("options=-cwork_mem=1MB%20--search-path=a", true),
        ("search_path=public,a", false),
        ("options=-csearch_path=public%20-cwork_mem=1MB", false),
        ("search_path=a&schema=public", false),
        ("search_path=a&table=a.jobs", false),
        ("options=endpoint%3Dx", false),
    ] {
        let refusal = PostgresSettings::parse(&format!("postgres://db/app?{query}")).err();
        assert_eq!(
            refusal.map(|it| it.contains("add schema=a ")),
            is_refused.then_some(true),
            "{query}"
        );
    }
}

#[test]
fn a_bad_url_is_refused_with_the_reason_and_without_the_password() {
    for (url, reason) in [
        ("host=db password=s3cret", "must start with postgres://"),
        ("postgres://u:12/s3cret@db/app", "/ as %2F"),
        ("postgres://u:12/a?s3cret=b@db/app", "does not know"),
        ("postgres://db?user=u@s3cret", "unescaped"),
        ("postgres://u:s3cret%@db", "unescaped %"),
        ("postgres://u:s3cret%00@db", "unescaped %"),
        ("postgres://u:s3cret", "port"),
        ("postgres://db/app&password=s3cret", "unescaped"),
        ("postgres://db/app?password=a&s3cret", "no `=`"),
        ("postgres://db/app?password=a&s3cret=b", "& as %26"),
        ("postgres://u:s3cret@db?sslmod=require", "\"sslmod\""),
        ("postgres://db?sslmode=s3cret", "verify-full"),
        ("postgres://db?sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
        ("postgres://db?sslrootcert=/nowhere", "cannot read"),
        ("postgres://db?sslcert=a", "`sslkey`"),
        ("postgres://db?sslnegotiation=direct", "sslmode=require"),
        ("postgres://db?target_session_attrs=standby", "read-write"),
        ("postgres://u:s3cret@db?password_file=a", "both"),
        ("postgres://?host=a,b,c&port=1,2", "differ in length"),
        ("postgres://db?connect_timeout=5s", "whole seconds"),
        ("postgres://db?table=a%22;b", "letters, digits"),
    ] {
        let error = PostgresStore::new(url).unwrap_err().to_string();
        assert!(error.contains(reason) && !error.contains("s3cret"), "{url}: {error}");
    }
    assert!(!format!("{:?}", store("postgres://u:s3cret@db")).contains("s3cret"));
}
