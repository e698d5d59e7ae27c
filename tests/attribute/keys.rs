//! Placeholders.

use std::collections::HashSet;

use elect_runtime::{Error, current, single_node};

use crate::isolate;

fn key() -> Option<String> {
    current().map(|run| run.key().to_owned())
}

#[single_node(key = "keys:{left}:{right}")]
async fn pair(left: &str, right: &str) -> Result<Option<String>, Error> {
    Ok(key())
}

#[tokio::test(start_paused = true)]
async fn placeholders_name_parameters_and_their_fields() {
    struct Tenant {
        r#type: &'static str,
        shard: ((u8, u8),),
    }

    #[single_node(key = "請求:{r}:{tenant.type}:{tenant.shard.0.1}:{match}:{größe}:{r}")]
    async fn job(tenant: &Tenant, r#match: char, größe: u8, r: String) -> Option<String> {
        drop(r);
        key()
    }

    let _guard = isolate();
    let tenant = Tenant { r#type: "paid", shard: ((1, 2),) };
    assert_eq!(job(&tenant, 'm', 3, "eu".into()).await.unwrap(), "請求:eu:paid:2:m:3:eu");
}

#[tokio::test(start_paused = true)]
async fn different_values_never_share_a_key() {
    let values = ["", "a", ":", "a:", ":a", "%3A", "%", " ", "%20", "\n", "{right}", "}", "日"];
    let _guard = isolate();
    let mut keys = HashSet::new();
    for left in values {
        for right in values {
            let key = pair(left, right).await.unwrap().unwrap();
            assert!(!key.contains(|c: char| c.is_whitespace() || c.is_control()), "{key:?}");
            assert!(keys.insert(key), "{left:?} and {right:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn each_value_has_its_own_election() {
    let guard = isolate();
    let ttl = std::time::Duration::from_secs(10);
    let rival = guard.node("rival");
    assert!(rival.elect("keys:a:taken", ttl).await.unwrap().won());
    assert_eq!(pair("a", "taken").await.unwrap(), None);
    assert_eq!(pair("a", "free").await.unwrap().unwrap(), "keys:a:free");
}

#[tokio::test(start_paused = true)]
async fn a_finished_key_above_4_kib_is_an_error() {
    let _guard = isolate();
    let fits = "a".repeat(4096 - "keys::".len());
    assert_eq!(pair(&fits, "").await.unwrap().unwrap().len(), 4096);
    assert!(matches!(pair(&fits, "a").await, Err(Error::InvalidJob { .. })));
}
