//! A store in memory that a test can put out of reach.

use std::sync::Arc;

use crate::error::StoreError;
use crate::forced::{Force, Rig, outage};
use crate::store::{MemoryStore, Page, Snapshot, Store, Swap, Swapped};

#[derive(Debug, Clone)]
pub(super) struct Rigged {
    pub inner: MemoryStore,
    pub rig: Arc<Rig>,
}

impl Rigged {
    fn reach(&self) -> Result<&MemoryStore, StoreError> {
        if self.rig.force() == Some(Force::Outage) { Err(outage()) } else { Ok(&self.inner) }
    }
}

impl Store for Rigged {
    async fn load(&self, name: &str, history: bool) -> Result<Snapshot, StoreError> {
        self.reach()?.load(name, history).await
    }

    async fn swap(&self, swap: &Swap<'_>) -> Result<Swapped, StoreError> {
        self.reach()?.swap(swap).await
    }

    async fn list(&self, prefix: &str, cursor: Option<&str>) -> Result<Page, StoreError> {
        self.reach()?.list(prefix, cursor).await
    }
}
