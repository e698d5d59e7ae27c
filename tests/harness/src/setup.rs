use std::fmt::Display;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Certificates;

/// How the servers of a deployment are configured, and so what its URL holds.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Setup {
    lines: Vec<String>,
    pub(crate) password: Option<String>,
    user: Option<(String, String)>,
    pub(crate) sentinel_password: Option<String>,
    certificates: Option<Certificates>,
    client_certificates: bool,
    pub(crate) is_persistent: bool,
}

impl Setup {
    /// No password, no TLS and an append-only file that a restart deletes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a line of `redis.conf`, such as `maxmemory 2mb`. Sentinels do not get it.
    pub fn config(mut self, line: impl Into<String>) -> Self {
        self.lines.push(line.into());
        self
    }

    /// Keeps the data across restarts.
    pub fn persistent(self) -> Self {
        Self { is_persistent: true, ..self }
    }

    /// As Redis is by default. Such a server holds each job for its `ttl` after a start.
    pub fn no_append_only_file(self) -> Self {
        self.config("appendonly no")
    }

    /// Gives the default user a password.
    pub fn password(mut self, password: &str) -> Self {
        self.password = Some(password.to_owned());
        self.config(format!("requirepass {password:?}")).config(format!("masterauth {password:?}"))
    }

    /// Adds an ACL user for the URL to name, and locks the default user behind another password.
    pub fn user(mut self, name: &str, password: &str, rules: &str) -> Self {
        self.user = Some((name.to_owned(), password.to_owned()));
        self.password("for-the-harness-only")
            .config(format!("user {name} on \">{password}\" {rules}"))
    }

    /// Gives the Sentinels a password of their own.
    pub fn sentinel_password(mut self, password: &str) -> Self {
        self.sentinel_password = Some(password.to_owned());
        self
    }

    /// Speaks only TLS on TCP.
    pub fn tls(mut self, certificates: &Certificates) -> Self {
        self.certificates = Some(certificates.clone());
        self
    }

    /// Speaks only TLS on TCP, and only to clients that show a certificate.
    pub fn mutual_tls(mut self, certificates: &Certificates) -> Self {
        self.client_certificates = true;
        self.tls(certificates)
    }

    /// The setup of a Sentinel that watches servers with this one.
    pub(crate) fn for_sentinel(&self) -> Self {
        let mut lines = Vec::new();
        if let Some(password) = &self.sentinel_password {
            lines.push(format!("requirepass {password:?}"));
        }
        Self { lines, password: self.sentinel_password.clone(), user: None, ..self.clone() }
    }

    pub(crate) fn config_lines(&self, port: u16) -> Vec<String> {
        let mut lines = match &self.certificates {
            None => vec![format!("port {port}")],
            Some(certificates) => {
                let path = |file| certificates.path(file).display().to_string();
                let demand = if self.client_certificates { "yes" } else { "no" };
                vec![
                    "port 0".to_owned(),
                    format!("tls-port {port}"),
                    format!("tls-ca-cert-file {:?}", path("ca.crt")),
                    format!("tls-cert-file {:?}", path("server.crt")),
                    format!("tls-key-file {:?}", path("server.key")),
                    format!("tls-auth-clients {demand}"),
                    "tls-replication yes".to_owned(),
                    "tls-cluster yes".to_owned(),
                ]
            }
        };
        lines.extend_from_slice(&self.lines);
        lines
    }

    /// `topology` is empty, `+sentinel` or `+cluster`, and `location` is the hosts and the path.
    pub(crate) fn url(&self, topology: &str, location: impl Display) -> String {
        let login = self.login().map_or_else(String::new, |(user, password)| {
            format!("{}:{}@", escape(user), escape(password))
        });
        let mut scheme = "redis";
        let mut options = Vec::new();
        if let Some(certificates) = &self.certificates {
            let path = |file| certificates.path(file).display().to_string();
            scheme = "rediss";
            options.push(("ca", path("ca.crt")));
            if self.client_certificates {
                options.extend([("cert", path("client.crt")), ("key", path("client.key"))]);
            }
        }
        options.extend(self.sentinel_password.clone().map(|it| ("sentinel_pass", it)));
        format!("{scheme}{topology}://{login}{location}{}", query(&options))
    }

    pub(crate) fn unix_url(&self, socket: impl Display) -> String {
        let options: Vec<_> = self
            .login()
            .into_iter()
            .flat_map(|(user, password)| [("user", user), ("pass", password)])
            .filter(|(_, value)| !value.is_empty())
            .collect();
        format!("unix://{socket}{}", query(&options))
    }

    fn login(&self) -> Option<(&str, &str)> {
        match &self.user {
            Some((name, password)) => Some((name, password)),
            None => Some(("", self.password.as_ref()?)),
        }
    }
}

/// The rules of the ACL line in the manual.
pub fn documented_rights() -> &'static str {
    let mut lines = include_str!("../../../docs/deployment.md").lines();
    lines.find_map(|line| line.strip_prefix("ACL SETUSER jobs on >password ")).expect("an ACL line")
}

fn query(options: &[(&str, impl AsRef<str>)]) -> String {
    let pairs: Vec<_> =
        options.iter().map(|(name, value)| format!("{name}={}", escape(value.as_ref()))).collect();
    let mark = if pairs.is_empty() { "" } else { "?" };
    format!("{mark}{}", pairs.join("&"))
}

fn escape(text: &str) -> impl Display {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}
