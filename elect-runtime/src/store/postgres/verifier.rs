//! Checks a server's certificate against a file of roots, as libpq does.
//!
//! rustls alone refuses the certificate that PostgreSQL's manual makes: it is its own root, and
//! has its host only in the common name.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::CertificateError::{
    BadEncoding, Expired, NotValidForName, NotValidForNameContext, NotValidYet, UnknownIssuer,
};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, Error, SignatureScheme};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::{Certificate, TbsCertificate};

use crate::store::tls::{PemFile, provider};

/// What a server's certificate is checked against.
pub(super) struct Trust {
    pub roots: PemFile,
    pub revoked: Option<PemFile>,
    pub checks_name: bool,
}

#[derive(Debug)]
struct Verifier {
    roots: Vec<CertificateDer<'static>>,
    standard: Arc<WebPkiServerVerifier>,
    checks_name: bool,
}

impl Trust {
    /// Reads the files. The error names the one at fault.
    pub fn verifier(&self) -> Result<Arc<dyn ServerCertVerifier>, String> {
        let mut builder =
            WebPkiServerVerifier::builder_with_provider(self.roots.root_store()?, provider());
        if let Some(file) = &self.revoked {
            let lists: Result<Vec<_>, _> =
                CertificateRevocationListDer::pem_slice_iter(&file.read()?).collect();
            let lists = lists.ok().filter(|lists| !lists.is_empty());
            let lists =
                lists.ok_or_else(|| file.flaw("has no revocation list", "it must be PEM"))?;
            builder = builder.with_crls(lists).enforce_revocation_expiration();
        }
        let at_fault = self.revoked.as_ref().unwrap_or(&self.roots);
        let standard = builder.build().map_err(|error| at_fault.flaw("cannot be used", error))?;
        let roots = self.roots.certificates()?;
        Ok(Arc::new(Verifier { roots, standard, checks_name: self.checks_name }))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let standard =
            self.standard.verify_server_cert(certificate, intermediates, host, ocsp_response, now);
        let Err(refusal) = standard else { return standard };
        let fields = Certificate::from_der(certificate).map(|parsed| parsed.tbs_certificate);
        match (&refusal, &fields) {
            // The name is checked last, so all else is sound.
            (Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }), _) => {}
            (_, Ok(fields)) if fields.issuer == fields.subject => {
                self.verify_own_root(certificate, fields, now)?;
            }
            _ => return Err(refusal),
        }
        if self.checks_name && !has_name_for_libpq(&fields.map_err(|_| BadEncoding)?, host) {
            verify_server_name(&ParsedCertificate::try_from(certificate)?, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}

impl Verifier {
    fn verify_own_root(
        &self,
        certificate: &CertificateDer<'_>,
        fields: &TbsCertificate,
        now: UnixTime,
    ) -> Result<(), Error> {
        let [from, until] = [fields.validity.not_before, fields.validity.not_after]
            .map(|time| UnixTime::since_unix_epoch(time.to_unix_duration()));
        match now {
            _ if !self.roots.contains(certificate) => Err(UnknownIssuer.into()),
            _ if now < from => Err(NotValidYet.into()),
            _ if now > until => Err(Expired.into()),
            _ => Ok(()),
        }
    }
}

/// libpq also takes an address that is written as a DNS name, and the common name if there is no
/// alternative name of the host's kind.
fn has_name_for_libpq(fields: &TbsCertificate, host: &ServerName<'_>) -> bool {
    let Ok(alternatives) = fields.get::<SubjectAltName>() else { return false };
    let alternatives = alternatives.map(|(_, names)| names.0).unwrap_or_default();
    let host = host.to_str();
    let is_address = host.parse::<IpAddr>().is_ok();
    let mut reads_common_name = true;
    for alternative in &alternatives {
        match alternative {
            GeneralName::DnsName(name) if fits(name.as_str(), &host) => return true,
            GeneralName::DnsName(_) if !is_address => reads_common_name = false,
            GeneralName::IpAddress(_) if is_address => reads_common_name = false,
            _ => {}
        }
    }
    let mut parts = fields.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = parts.find(|part| part.oid == COMMON_NAME);
    let common_name = common_name.and_then(|part| str::from_utf8(part.value.value()).ok());
    reads_common_name && common_name.is_some_and(|name| fits(name, &host))
}

/// A leading `*` stands for the host's first label.
fn fits(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, hosts_domain))) => domain.eq_ignore_ascii_case(hosts_domain),
        _ => name.eq_ignore_ascii_case(host),
    }
}
