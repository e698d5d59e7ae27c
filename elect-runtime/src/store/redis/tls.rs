//! TLS on a connection to Redis.

use std::sync::Arc;

use rustls::CertificateError::{NotValidForName, NotValidForNameContext};
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::url::TlsSettings;
use crate::error::{Cause, StoreError};
use crate::store::files::read_aside;
use crate::store::tls::{PemFile, Tls, Verify};

#[derive(Clone)]
pub(super) struct Connector {
    tls: Tls,
    /// The name to verify, in place of each server's host.
    server_name: Option<ServerName<'static>>,
}

impl Connector {
    pub fn new(settings: TlsSettings) -> Result<Self, String> {
        let file = |setting, path: String| PemFile { setting, path: path.into() };
        let ca = settings.ca.map(|ca| file("the Redis URL's `ca`", ca));
        let tls = Tls {
            verify: if settings.is_insecure { Verify::Nothing } else { Verify::ChainAndName(ca) },
            client: settings.client.map(|(cert, key)| {
                (file("the Redis URL's `cert`", cert), file("the Redis URL's `key`", key))
            }),
        };
        // A bad file fails now, and not at the first call.
        tls.client_config()?;
        let server_name = settings.server_name.map(ServerName::try_from).transpose();
        let server_name =
            server_name.map_err(|_| "the Redis URL's `tls_server_name` is not a host name")?;
        Ok(Self { tls, server_name })
    }

    pub async fn secure(
        &self,
        host: &str,
        stream: TcpStream,
    ) -> Result<TlsStream<TcpStream>, StoreError> {
        let tls = self.tls.clone();
        let config = read_aside(move || tls.client_config()).await?;
        let name = match &self.server_name {
            Some(name) => name.clone(),
            None => ServerName::try_from(host.to_owned()).map_err(|_| {
                let reason = "no certificate can have that host's name: set `tls_server_name`";
                StoreError::new(Cause::Certificate, reason)
            })?,
        };
        TlsConnector::from(Arc::new(config)).connect(name, stream).await.map_err(|error| {
            let remedy = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(
                    NotValidForName | NotValidForNameContext { .. },
                )) => "set `tls_server_name` to a name that it has",
                Some(rustls::Error::InvalidCertificate(_)) => {
                    "name its issuer's PEM file with `ca`, or end the URL in #insecure or \
                     ?ssl_cert_reqs=none to verify nothing"
                }
                _ => {
                    let reason = format!("the TLS handshake failed: {error}");
                    return StoreError::new(Cause::Unreachable, reason);
                }
            };
            let reason = format!("the server's certificate was refused ({error}): {remedy}");
            StoreError::new(Cause::Certificate, reason)
        })
    }
}
