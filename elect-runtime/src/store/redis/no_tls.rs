//! Takes the place of `tls.rs` when the feature is off.

use std::future::Ready;

use tokio::net::TcpStream;

use super::settings::TlsSettings;
use crate::error::StoreError;

#[derive(Clone)]
pub(super) enum Connector {}

impl Connector {
    pub fn new(_: TlsSettings) -> Result<Self, String> {
        Err("the Redis URL needs the cargo feature `tls` of elect-runtime".into())
    }

    pub fn secure(&self, _: &str, _: TcpStream) -> Ready<Result<TcpStream, StoreError>> {
        match *self {}
    }
}
