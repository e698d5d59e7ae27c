//! Lets the examples run with no Redis. A real program needs none of this: it sets
//! `ELECT_REDIS_URL`, and must never fall back to memory, where every process would win.

use std::sync::LazyLock;

use elect_runtime::{Builder, Elector, MemoryStore};

static MEMORY: LazyLock<Option<MemoryStore>> = LazyLock::new(|| {
    if std::env::var_os("ELECT_REDIS_URL").is_some_and(|url| !url.is_empty()) {
        println!("Using the Redis in ELECT_REDIS_URL.\n");
        None
    } else {
        println!("Using MemoryStore, inside this process. Set ELECT_REDIS_URL to use Redis.\n");
        Some(MemoryStore::new())
    }
});

/// Starts to set up a node on the store that all nodes of the example share.
pub fn node() -> Builder {
    match &*MEMORY {
        Some(store) => Elector::builder().store(store.clone()),
        None => Elector::builder(),
    }
}
