//! What an error means for the request, and for the connection that it came on.

use std::error::Error as _;
use std::{fmt, io};

use rustls::{AlertDescription as Alert, CertificateError};
use tokio_postgres::Error;
use tokio_postgres::error::{DbError, Severity, SqlState};

use crate::error::{Cause, StoreError};

const OVER_LIMIT: &str = ": the limit on connections is reached";

#[derive(Debug, Clone)]
pub(super) struct SqlFailure {
    pub cause: Cause,
    pub reason: String,
    pub code: Option<SqlState>,
    /// Whether the next request needs a new connection.
    pub ends_link: bool,
    /// Whether rustls could not check a certificate that libpq might accept.
    pub is_unverifiable: bool,
}

impl SqlFailure {
    pub fn new(cause: Cause, reason: impl fmt::Display) -> Self {
        let reason = reason.to_string();
        Self { cause, reason, code: None, ends_link: true, is_unverifiable: false }
    }

    pub fn read_only() -> Self {
        Self::new(Cause::ReadOnly, "the server is read-only, as a standby is")
    }

    /// Whether the server undid the transaction for a reason that a single row can give.
    pub fn may_come_from_one_row(&self) -> bool {
        self.code.is_some() && !self.ends_link
    }

    /// The same failure, of a step that comes before any request is sent.
    pub fn before_request(self) -> Self {
        let cause = if self.cause.leaves_doubt() { Cause::Unreachable } else { self.cause };
        Self { cause, ..self }
    }

    /// This failure, and that of a second try.
    pub fn and(mut self, second: &Self) -> Self {
        if second.reason != self.reason {
            self.reason = format!("{}; then {}", self.reason, second.reason);
        }
        // If the second try failed only for now, as by a timeout, the whole is worth another try.
        Self { cause: if second.cause.is_lasting() { self.cause } else { second.cause }, ..self }
    }

    pub fn at(self, address: impl fmt::Display) -> StoreError {
        StoreError::new(self.cause, format!("PostgreSQL at {address}: {}", self.reason))
    }

    fn from_server(error: &DbError) -> Self {
        let code = error.code();
        // Only a plain error says that the transaction was rolled back. A pooler's may come at any time.
        let rolled_back =
            error.parsed_severity() == Some(Severity::Error) && !code.code().starts_with("08");
        let (cause, hint) = match code.code() {
            "28000" | "28P01" => (Cause::Login, ""),
            "08P01" if error.message().contains("authentication failed") => (Cause::Login, ""),
            "53300" => (Cause::NoAnswer, OVER_LIMIT),
            "08P01" if error.message().contains("connections") => (Cause::NoAnswer, OVER_LIMIT),
            "42501" => (Cause::Permission, ""),
            "25006" => (Cause::ReadOnly, ": the server is read-only, as a standby is"),
            "3D000" | "3F000" | "0A000" => (Cause::Unsupported, ""),
            "42703" | "42804" | "42809" | "42883" => {
                (Cause::Unsupported, ": if the table is not elect's, give the URL another `table`")
            }
            "53100" | "53200" if rolled_back => (Cause::Full, ""),
            "55P03" if rolled_back => {
                (Cause::Unreachable, ": another session has locked the table or the row")
            }
            "42P10" if rolled_back => (
                Cause::Unreachable,
                ": the table has no primary key, as while it is being restored",
            ),
            "40001" | "40P01" | "42P01" | "57014" if rolled_back => (Cause::Unreachable, ""),
            _ if rolled_back => (Cause::Other, ""),
            _ => (Cause::NoAnswer, ""),
        };
        Self {
            cause,
            reason: format!("{} ({}){hint}", printable(error.message()), code.code()),
            code: Some(code.clone()),
            // A new connection looks for the primary, and for the table.
            ends_link: !rolled_back
                || cause == Cause::ReadOnly
                || *code == SqlState::UNDEFINED_TABLE,
            is_unverifiable: false,
        }
    }
}

impl From<Error> for SqlFailure {
    fn from(error: Error) -> Self {
        if let Some(error) = error.as_db_error() {
            return Self::from_server(error);
        }
        // The driver tells its kinds of error apart only in their text.
        let (kind, source) = (error.to_string(), error.source());
        let detail = source.map(ToString::to_string).unwrap_or_default();
        let tls =
            source.and_then(|source| source.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref());
        let cause = match tls {
            Some(rustls::Error::InvalidCertificate(CertificateError::Other(flaw))) => {
                let reason = format!(
                    "{kind}: cannot verify the certificate ({flaw}): it must be of version 3, \
                     and no CA unless it is its own root"
                );
                return Self { is_unverifiable: true, ..Self::new(Cause::Certificate, reason) };
            }
            Some(
                rustls::Error::InvalidCertificate(_)
                | rustls::Error::AlertReceived(
                    Alert::BadCertificate
                    | Alert::CertificateExpired
                    | Alert::CertificateRequired
                    | Alert::CertificateRevoked
                    | Alert::UnknownCA,
                ),
            ) => Cause::Certificate,
            Some(
                rustls::Error::PeerIncompatible(_)
                | rustls::Error::AlertReceived(Alert::HandshakeFailure | Alert::ProtocolVersion),
            ) => Cause::Unsupported,
            _ if detail == "password missing" => {
                return Self::new(Cause::Login, "authentication needs a password, and none is set");
            }
            _ if kind == "authentication error" => Cause::Login,
            _ if detail == "server does not support TLS" => Cause::Unsupported,
            _ => Cause::NoAnswer,
        };
        Self::new(
            cause,
            if detail.is_empty() { kind } else { format!("{kind}: {}", printable(&detail)) },
        )
    }
}

impl From<io::Error> for SqlFailure {
    fn from(error: io::Error) -> Self {
        Self::new(Cause::Unreachable, error)
    }
}

/// Whether the server, or a pooler, has no connection left for this role.
pub(super) fn is_over_limit(error: &StoreError) -> bool {
    error.reason.contains(OVER_LIMIT)
}

/// A server's words may reach a terminal.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
