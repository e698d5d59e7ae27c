//! Any store behind one pointer.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::contract::{Page, Snapshot, Store, Swap, Swapped};
use super::login::Callback;
use super::server::{Capabilities, Server, StoreFuture};

pub(crate) type SharedStore = Arc<dyn AnyStore>;

/// [`Store`] with boxed futures.
pub(crate) trait AnyStore: fmt::Debug + Send + Sync {
    fn load<'a>(&'a self, name: &'a str, history: bool) -> StoreFuture<'a, Snapshot>;
    fn swap<'a>(&'a self, swap: &'a Swap<'a>) -> StoreFuture<'a, Swapped>;
    fn list<'a>(&'a self, prefix: &'a str, cursor: Option<&'a str>) -> StoreFuture<'a, Page>;
    fn connect<'a>(&'a self, name: &'a str) -> StoreFuture<'a, ()>;
    fn capabilities(&self) -> Capabilities;
    fn with_login(&self, login: Callback) -> Option<SharedStore>;
}

impl<S: Store> AnyStore for S {
    fn load<'a>(&'a self, name: &'a str, history: bool) -> StoreFuture<'a, Snapshot> {
        Box::pin(Store::load(self, name, history))
    }

    fn swap<'a>(&'a self, swap: &'a Swap<'a>) -> StoreFuture<'a, Swapped> {
        Box::pin(Store::swap(self, swap))
    }

    fn list<'a>(&'a self, prefix: &'a str, cursor: Option<&'a str>) -> StoreFuture<'a, Page> {
        Box::pin(Store::list(self, prefix, cursor))
    }

    fn connect<'a>(&'a self, name: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(Store::connect(self, name))
    }

    fn capabilities(&self) -> Capabilities {
        Store::capabilities(self)
    }

    fn with_login(&self, login: Callback) -> Option<SharedStore> {
        Some(Arc::new(Store::with_login(self, login)?))
    }
}

impl dyn AnyStore {
    /// The database server behind the store, if it is one that this crate knows.
    pub fn server(&self) -> Option<Arc<dyn Server>> {
        self.capabilities().server
    }

    pub fn follows_callers_clock(&self) -> bool {
        self.capabilities().follows_callers_clock
    }

    pub fn connect_timeout(&self) -> Duration {
        self.server().map_or(Duration::ZERO, |server| server.connect_timeout())
    }

    /// What error messages call it.
    pub fn label(&self) -> String {
        self.server().map_or_else(|| "the store".to_owned(), |server| server.label())
    }
}
