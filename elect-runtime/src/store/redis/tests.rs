//! What the store does beyond the contract, on real servers.

use elect_harness::{Sentinels, Server, Setup};

use super::RedisStore;
use crate::error::{Cause, StoreError};
use crate::format::fields::Fields;
use crate::store::contract::{Expiry, Store, Swap, Swapped};

async fn write(
    store: &RedisStore,
    name: &str,
    version: Option<&str>,
    expiry: Expiry,
) -> Result<Swapped, StoreError> {
    let fence = fastrand::u64(..).to_string();
    let changes = &Fields::from_iter([("fence", fence.as_str()), ("v", "1"), ("success", "yes")]);
    store.swap(&Swap { name, version, deadline: u64::MAX, changes, expiry, replicas: 0 }).await
}

async fn assert_loads_swaps_and_lists(url: &str) {
    let store = RedisStore::new(url).unwrap();
    for name in ["elect:*:a", "elect:*:b", "elect:*:c", "elect:other"] {
        let Ok(Swapped::Written { version, .. }) = write(&store, name, None, Expiry::Never).await
        else {
            panic!("{name} was not written");
        };
        assert_eq!(store.load(name, true).await.unwrap().version.as_ref(), Some(&version));
        let again = write(&store, name, None, Expiry::Never).await.unwrap();
        assert!(matches!(again, Swapped::Conflict(found) if found.version == Some(version)));
    }
    let version = store.load("elect:*:c", false).await.unwrap().version;
    write(&store, "elect:*:c", version.as_deref(), Expiry::At(0)).await.unwrap();

    let (mut names, mut cursor) = (Vec::new(), None);
    loop {
        let page = store.list("elect:*:", cursor.as_deref()).await.unwrap();
        for (name, found) in page.records {
            assert_eq!(found.unwrap().fields.get("success"), Some("yes"));
            names.push(name);
        }
        cursor = page.next;
        if cursor.is_none() {
            break;
        }
    }
    names.sort();
    assert_eq!(names, ["elect:*:a", "elect:*:b"]);
}

#[tokio::test]
async fn each_topology_loads_swaps_and_lists() {
    let rights = format!("~elect:* {} +scan +cluster|slots", super::RIGHTS);
    let setup = Setup::new().user("jobs", "secret", &rights);
    #[cfg(feature = "tls")]
    let setup = setup.mutual_tls(&elect_harness::Certificates::generate());
    let server = Server::start_with(setup.clone());
    assert_loads_swaps_and_lists(&server.url()).await;
    let sentinels = Sentinels::start_with(setup.clone());
    assert_loads_swaps_and_lists(&sentinels.url()).await;
    #[cfg(feature = "cluster")]
    {
        let cluster = elect_harness::Cluster::start_with(setup);
        assert_loads_swaps_and_lists(&cluster.url()).await;
    }
}

#[tokio::test]
async fn a_refusal_inside_the_script_keeps_its_cause_and_names_the_command() {
    let rights = format!("~* {} -persist", super::RIGHTS);
    let server = Server::start_with(Setup::new().user("jobs", "secret", &rights));
    let store = RedisStore::new(&server.url()).unwrap();
    let refusal = async |name| write(&store, name, None, Expiry::Never).await.unwrap_err();

    let error = refusal("a").await;
    assert!(error.cause == Cause::Permission && error.reason.contains("+persist "), "{error}");
    assert_eq!(server.query::<Vec<String>>(&["HKEYS", "a"]), ["v"]);
    server.run(&["HSET", "foreign", "colour", "red"]);
    assert_eq!(refusal("foreign").await.cause, Cause::Record);
    server.run(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_eq!(refusal("b").await.cause, Cause::Full);
}

#[tokio::test]
async fn a_login_that_expires_on_an_open_connection_is_worth_a_retry() {
    let server = Server::start_with(Setup::new().password("secret"));
    let store = RedisStore::new(&server.url()).unwrap();
    let primaries = store.router().unwrap().primaries(false).await.unwrap();
    primaries[0].ask(redis::pipe().cmd("RESET")).await.unwrap();

    assert!(!store.load("job", false).await.unwrap_err().cause.is_lasting());
    store.load("job", false).await.unwrap();
}

#[tokio::test]
async fn an_expiry_that_has_only_just_passed_removes_the_record() {
    let server = Server::start();
    let store = RedisStore::new(&server.url()).unwrap();
    // Many times, as the case needs a swap that comes within a millisecond of the load.
    for _ in 0..500 {
        let found = store.load("job", false).await.unwrap();
        assert_eq!(found.version, None);
        let swapped = write(&store, "job", None, Expiry::At(found.now)).await.unwrap();
        assert!(matches!(swapped, Swapped::Written { .. }));
    }
}

#[cfg(feature = "cluster")]
#[test]
fn slots_agree_with_a_real_server() {
    let setup = elect_harness::Setup::new().config("cluster-enabled yes");
    let server = elect_harness::Server::start_with(setup);
    for key in ["elect:job", "elect:é", "a{b}c", "a{}{b}", "a{{b}}", "a{b", "}a{b}{c}"] {
        assert_eq!(
            super::cluster::slot_of(key),
            server.query::<u16>(&["CLUSTER", "KEYSLOT", key]),
            "{key}"
        );
    }
}
