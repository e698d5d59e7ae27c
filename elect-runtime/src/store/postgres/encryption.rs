//! libpq's `sslmode` and its relatives.

use std::sync::Arc;

use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::Parameters;
use super::verifier::Trust;
use crate::store::tls::{PemFile, Tls, Verify};

#[derive(Clone)]
pub(super) struct Encryption {
    pub first_try: SslMode,
    /// For a server that turns the first try away.
    pub second_try: Option<SslMode>,
    pub negotiation: SslNegotiation,
    /// The name to verify, if not the host's.
    pub server_name: Option<String>,
    tls: Tls,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    /// As `require`, but the usual file of roots is not read.
    NoVerify,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 7] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("no-verify", Mode::NoVerify),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

impl Encryption {
    pub fn take_from(url: &mut Parameters) -> Result<Self, String> {
        let short_modes = [&[("true", Mode::Require), ("false", Mode::Disable)][..], &MODES];
        let short_mode = url.choose("ssl", &short_modes.concat())?;
        let mode = url.choose("sslmode", &MODES)?.or(short_mode);
        let (mode, trust) = trust(mode, url)?;
        let client = match (url.take("sslcert"), url.take("sslkey")) {
            (Some(certificate), Some(key)) => Some((
                PemFile { setting: "the PostgreSQL URL's `sslcert`", path: certificate.into() },
                PemFile { setting: "the PostgreSQL URL's `sslkey`", path: key.into() },
            )),
            (None, None) => None,
            _ => return Err("needs both `sslcert` and `sslkey`, or neither".into()),
        };
        let ways = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
        let negotiation = url.choose("sslnegotiation", &ways)?.unwrap_or(SslNegotiation::Postgres);
        if negotiation == SslNegotiation::Direct && mode < Mode::NoVerify {
            return Err("has sslnegotiation=direct, which needs sslmode=require or above".into());
        }

        let (first_try, second_try) = match mode {
            Mode::Disable => (SslMode::Disable, None),
            Mode::Allow => (SslMode::Disable, Some(SslMode::Require)),
            Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            _ => (SslMode::Require, None),
        };
        let verify = match trust {
            Some(trust) => Verify::With(Arc::new(move || trust.verifier())),
            None if mode == Mode::VerifyFull => Verify::ChainAndName(None),
            None => Verify::Nothing,
        };
        let tls = Tls { verify, client: client.filter(|_| mode != Mode::Disable) };
        let server_name = url.take("tls_server_name");
        Ok(Self { first_try, second_try, negotiation, server_name, tls })
    }

    /// Reads the files. The error names the one at fault.
    pub fn connector(&self) -> Result<MakeRustlsConnect, String> {
        let mut config = self.tls.client_config()?;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

/// The mode, and the files that a certificate is checked against.
fn trust(mode: Option<Mode>, url: &mut Parameters) -> Result<(Mode, Option<Trust>), String> {
    let (roots, revoked) = (url.take("sslrootcert"), url.take("sslcrl"));
    let uses_system = roots.as_deref() == Some("system");
    let mode = match mode {
        None | Some(Mode::VerifyFull) if uses_system => Mode::VerifyFull,
        _ if uses_system => {
            return Err("has sslrootcert=system, which needs sslmode=verify-full".into());
        }
        mode => mode.unwrap_or(Mode::Prefer),
    };
    let named = |setting, path: String| PemFile { setting, path: path.into() };
    let roots = match roots {
        _ if uses_system || mode == Mode::Disable => None,
        Some(path) => Some(named("the PostgreSQL URL's `sslrootcert`", path)),
        // Below `require`, a root that does not fit would only turn TLS into plain text.
        None => usual_file("root.crt").filter(|_| mode >= Mode::Require),
    };
    let revoked = revoked.map(|path| named("the PostgreSQL URL's `sslcrl`", path));
    match roots {
        Some(roots) => {
            let revoked = revoked.or_else(|| usual_file("root.crl"));
            Ok((mode, Some(Trust { roots, revoked, checks_name: mode == Mode::VerifyFull })))
        }
        // Anyone can get a certificate that the system's roots accept, for a name of their own.
        None if mode == Mode::VerifyCa => {
            Err("has sslmode=verify-ca, which needs `sslrootcert`".into())
        }
        None if revoked.is_some() && mode != Mode::Disable => {
            Err("has `sslcrl`, which needs a file in `sslrootcert`".into())
        }
        None => Ok((mode, None)),
    }
}

/// A file that libpq reads without being told to, if it exists.
fn usual_file(name: &str) -> Option<PemFile> {
    let path = std::env::home_dir()?.join(".postgresql").join(name);
    path.is_file().then_some(PemFile { setting: "libpq's default", path })
}
