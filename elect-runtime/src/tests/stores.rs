//! Every store passes the public conformance suite, however it is deployed.

use crate::store::Store;
use crate::testing::conformance;

#[track_caller]
fn conforms(store: impl Store) {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.unwrap().block_on(conformance(store)).unwrap();
}

#[test]
fn memory() {
    conforms(crate::store::MemoryStore::new());
}

#[cfg(feature = "postgres")]
mod postgres {
    use elect_harness::{Certificates, PgBouncer, Postgres};

    fn conforms(url: &str) {
        super::conforms(crate::PostgresStore::new(url).unwrap());
    }

    #[test]
    fn plain() {
        let server = Postgres::start();
        conforms(&server.url());
        assert_eq!(server.sql("SELECT count(*) FROM elect"), "0");
    }

    #[test]
    fn unix_socket_and_odd_defaults() {
        let server = Postgres::start_with(&[
            "default_transaction_isolation = serializable",
            "standard_conforming_strings = off",
            "bytea_output = escape",
            "search_path = ''",
        ]);
        server.sql("CREATE DATABASE latin OWNER jobs ENCODING 'LATIN1' TEMPLATE template0");
        conforms(&(server.unix_url() + "?dbname=latin"));
    }

    #[test]
    fn tls() {
        let certificates = Certificates::generate();
        let server = Postgres::start_tls(&certificates);
        let [ca, certificate, key] = ["ca.crt", "client.crt", "client.key"]
            .map(|file| certificates.path(file).display().to_string());
        let tls =
            format!("?sslmode=verify-full&sslrootcert={ca}&sslcert={certificate}&sslkey={key}");
        conforms(&(server.url() + &tls));
    }

    #[test]
    fn pgbouncer() {
        let server = Postgres::start();
        conforms(&PgBouncer::to(&server).url());
    }
}

mod redis {
    use elect_harness::{Sentinels, Server, Setup};

    fn conforms(url: &str) {
        super::conforms(crate::store::redis::RedisStore::new(url).unwrap());
    }

    #[test]
    fn standalone() {
        let server = Server::start();
        conforms(&server.url());
        assert_eq!(server.records(), [""; 0]);
        assert_eq!(
            server.query::<Vec<String>>(&["ZRANGE", "elect:all names", "0", "-1"]),
            ["scanned"]
        );
    }

    #[test]
    fn unix_socket() {
        conforms(&Server::start().unix_url());
    }

    #[test]
    fn password() {
        conforms(&Server::start_with(Setup::new().password("p@ss/w#rd")).url());
    }

    #[test]
    fn acl_user() {
        let rights = "~elect:* +eval +evalsha +time +exists +hmget +hset +pexpire +persist +scan";
        conforms(&Server::start_with(Setup::new().user("jobs", "secret", rights)).url());
    }

    #[test]
    #[cfg(feature = "tls")]
    fn tls() {
        let certificates = elect_harness::Certificates::generate();
        conforms(&Server::start_with(Setup::new().mutual_tls(&certificates)).url());
    }

    #[test]
    fn sentinel() {
        conforms(&Sentinels::start().url());
    }

    #[test]
    #[cfg(feature = "cluster")]
    fn cluster() {
        conforms(&elect_harness::Cluster::start().url());
    }
}
