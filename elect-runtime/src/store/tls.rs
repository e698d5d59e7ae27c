//! TLS settings. Their files are read for each new connection, so that they can be renewed.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

#[derive(Clone)]
pub(crate) struct Tls {
    pub verify: Verify,
    /// A client certificate and its key.
    pub client: Option<(PemFile, PemFile)>,
}

/// What a server's certificate must prove.
#[derive(Clone)]
pub(crate) enum Verify {
    Nothing,
    /// Against the roots in this file, or else the system's.
    ChainAndName(Option<PemFile>),
    /// What a verifier asks for. It is made anew for each connection.
    #[cfg(feature = "postgres")]
    With(Arc<dyn Fn() -> Result<Arc<dyn ServerCertVerifier>, String> + Send + Sync>),
}

#[derive(Clone)]
pub(crate) struct PemFile {
    /// How errors refer to it, such as "the Redis URL's `ca`".
    pub setting: &'static str,
    pub path: PathBuf,
}

impl Tls {
    /// Reads the files. The error names the one at fault.
    pub fn client_config(&self) -> Result<ClientConfig, String> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| format!("the process's rustls provider cannot be used: {error}"))?;
        let builder = match &self.verify {
            Verify::Nothing => {
                let lenient = Lenient(provider().signature_verification_algorithms);
                builder.dangerous().with_custom_certificate_verifier(Arc::new(lenient))
            }
            Verify::ChainAndName(Some(ca)) => builder.with_root_certificates(ca.root_store()?),
            Verify::ChainAndName(None) => builder.with_root_certificates(system_roots()),
            #[cfg(feature = "postgres")]
            Verify::With(make) => builder.dangerous().with_custom_certificate_verifier(make()?),
        };
        let Some((certificate, key)) = &self.client else {
            return Ok(builder.with_no_client_auth());
        };
        builder
            .with_client_auth_cert(certificate.certificates()?, key.private_key()?)
            .map_err(|error| key.flaw("does not go with the client certificate", error))
    }
}

/// The application's provider. rustls itself picks none if the build has two, so this installs one.
pub(crate) fn provider() -> Arc<CryptoProvider> {
    loop {
        if let Some(provider) = CryptoProvider::get_default() {
            return provider.clone();
        }
        _ = aws_lc_rs::default_provider().install_default();
    }
}

/// The roots are kept once any are found, as there are over a hundred files to read.
fn system_roots() -> Arc<RootCertStore> {
    static FOUND: OnceLock<Arc<RootCertStore>> = OnceLock::new();
    if let Some(roots) = FOUND.get() {
        return roots.clone();
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() { Arc::new(roots) } else { FOUND.get_or_init(|| Arc::new(roots)).clone() }
}

impl PemFile {
    pub fn root_store(&self) -> Result<Arc<RootCertStore>, String> {
        let mut roots = RootCertStore::empty();
        for certificate in self.certificates()? {
            roots.add(certificate).map_err(|error| self.flaw("has a bad certificate", error))?;
        }
        Ok(Arc::new(roots))
    }

    pub fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, String> {
        let pem = self.read()?;
        CertificateDer::from_pem_slice(&pem)
            .and_then(|_| CertificateDer::pem_slice_iter(&pem).collect())
            .map_err(|error| self.flaw("has no PEM certificate", error))
    }

    fn private_key(&self) -> Result<PrivateKeyDer<'static>, String> {
        // The parser's own error may quote the key.
        PrivateKeyDer::from_pem_slice(&self.read()?)
            .map_err(|_| self.flaw("has no PEM private key", "it must not be encrypted"))
    }

    pub fn read(&self) -> Result<Vec<u8>, String> {
        std::fs::read(&self.path).map_err(|error| format!("cannot read {}: {error}", self.name()))
    }

    pub fn flaw(&self, flaw: &str, detail: impl std::fmt::Display) -> String {
        format!("{} {flaw}: {detail}", self.name())
    }

    fn name(&self) -> String {
        format!("{} file {:?}", self.setting, self.path.to_string_lossy())
    }
}

/// Accepts any name and any issuer. The server must still prove that it holds its certificate's
/// key, as channel binding relies on that, unless rustls cannot parse the certificate: many
/// home-made ones are of version 1.
#[derive(Debug)]
struct Lenient(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for Lenient {
    fn verify_server_cert(
        &self,
        _certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp_response: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if ParsedCertificate::try_from(certificate).is_err() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if ParsedCertificate::try_from(certificate).is_err() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
