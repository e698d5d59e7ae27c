//! Our URLs: the usual ones, and forms with several hosts for Sentinel and Cluster.
//!
//! No error repeats any part of the URL, because in a malformed one any part may be the password.

use std::collections::HashMap;
use std::fmt;

use url::{Host, Url};

use crate::store::login::{Login, Password, percent_decode};

const SCHEMES: &str = "redis://, rediss://, unix://, redis+sentinel:// or redis+cluster://";
const ESCAPES: &str = "write @ as %40, / as %2F, ? as %3F, # as %23, % as %25 and a space as %20";

/// What a URL says.
#[derive(Clone)]
pub(crate) struct RedisSettings {
    pub deployment: Deployment,
    pub db: u32,
    pub login: Login,
    pub sentinel_login: Login,
    pub tls: Option<TlsSettings>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Deployment {
    Server(Endpoint),
    Sentinel { sentinels: Vec<Endpoint>, service: String },
    Cluster(Vec<Endpoint>),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Endpoint {
    Tcp { host: String, port: u16 },
    Socket(String),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct TlsSettings {
    pub ca: Option<String>,
    /// The certificate and its key.
    pub client: Option<(String, String)>,
    pub server_name: Option<String>,
    pub is_insecure: bool,
}

/// With a callback for the password, the URL may name a user alone.
pub(crate) fn parse(url: &str, has_callback: bool) -> Result<RedisSettings, String> {
    parse_trimmed(url.trim(), has_callback).map_err(|flaw| format!("the Redis URL {flaw}"))
}

fn parse_trimmed(url: &str, has_callback: bool) -> Result<RedisSettings, String> {
    let (url, says_insecure) = url.strip_suffix("#insecure").map_or((url, false), |it| (it, true));
    let (scheme, rest) =
        url.split_once("://").ok_or(format!("has no scheme: start it with {SCHEMES}"))?;
    let scheme = scheme.to_ascii_lowercase().replace("valkey", "redis");
    let (userinfo, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    let is_unescaped = |c: char| "@/?#".contains(c) || c.is_whitespace();
    if userinfo.contains(is_unescaped) || rest.contains('#') {
        return Err(format!("has an unescaped character, perhaps in its password: {ESCAPES}"));
    }
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
    // Hosts and paths are shown in errors, so a misplaced `password=` must not pass for one.
    if rest.contains(['=', '&']) {
        return Err("has `=` or `&` before its parameters, which must follow a `?`".into());
    }
    let mut query = Query::parse(query)?;
    let has_source = has_callback || query.has("password_file");
    let (mut login, mut sentinel_login) = (parse_login(userinfo, has_source)?, Login::default());

    let mut db = path.to_owned();
    let deployment = match scheme.as_str() {
        "redis" | "rediss" => {
            let several = "has several hosts: start it with redis+sentinel:// or redis+cluster://";
            let [address] = addresses(hosts, 6379)?.try_into().map_err(|_| several)?;
            Deployment::Server(address)
        }
        "unix" | "redis+unix" => {
            if !userinfo.is_empty() || !hosts.is_empty() || path.is_empty() {
                let form = "unix:///path/to/socket?db=0&user=name&pass=password";
                return Err(format!("must have the form {form}"));
            }
            login = query.login("user", "pass", has_source)?;
            db = query.take("db").unwrap_or_default();
            Deployment::Server(Endpoint::Socket(format!("/{}", decode(path)?)))
        }
        "redis+sentinel" | "rediss+sentinel" => {
            let (service, number) = path.split_once('/').unwrap_or((path, ""));
            if service.is_empty() {
                return Err("names no service: write redis+sentinel://host1,host2/service".into());
            }
            let has_file = query.has("sentinel_password_file");
            sentinel_login = query.login("sentinel_user", "sentinel_pass", has_file)?;
            query.password_file("sentinel_password_file", &mut sentinel_login)?;
            number.clone_into(&mut db);
            Deployment::Sentinel { sentinels: addresses(hosts, 26379)?, service: decode(service)? }
        }
        "redis+cluster" | "rediss+cluster" => Deployment::Cluster(addresses(hosts, 6379)?),
        _ => Err(format!("has an unknown scheme: start it with {SCHEMES}, and with no quotes"))?,
    };
    let db = match db.trim_end_matches('/') {
        "" => 0,
        db => db.parse().map_err(|_| "has a database that is not a number")?,
    };
    if db != 0 && matches!(deployment, Deployment::Cluster(_)) {
        return Err("names a database, and a cluster has only database 0".into());
    }
    query.password_file("password_file", &mut login)?;
    let tls = scheme.starts_with("rediss").then(|| query.tls(says_insecure)).transpose()?;
    if says_insecure && tls.is_none() {
        return Err("ends in #insecure, which is for TLS: start it with rediss".into());
    }
    query.finish()?;
    Ok(RedisSettings { deployment, db, login, sentinel_login, tls })
}

fn addresses(hosts: &str, default_port: u16) -> Result<Vec<Endpoint>, String> {
    let address = |text: &str| {
        let url = Url::parse(&format!("redis://{}", text.trim()))
            .map_err(|error| format!("has a bad host or port: {error}"))?;
        let host = match url.host().ok_or("has no host")? {
            Host::Ipv6(ip) => ip.to_string(),
            host => host.to_string(),
        };
        Ok(Endpoint::Tcp { host, port: url.port().unwrap_or(default_port) })
    };
    hosts.split(',').map(address).collect()
}

fn decode(text: &str) -> Result<String, String> {
    percent_decode(text).ok_or(format!("has an unescaped %, perhaps in its password: {ESCAPES}"))
}

/// `has_source` says that the password comes from a file or a callback. Without either, the word in
/// `redis://word@host` could be a user or a password, and is refused.
fn parse_login(login: &str, has_source: bool) -> Result<Login, String> {
    let (user, password) = match login.split_once(':') {
        // As left by a template whose variables were empty.
        Some(("", "")) => ("", Password::None),
        Some((user, "")) if has_source => (user, Password::None),
        Some((user, password)) => (user, Password::Given(decode(password)?)),
        None if login.is_empty() || has_source => (login, Password::None),
        None => {
            return Err("has no `:` before its `@`: write :password@host, user:password@host or \
                        user@host?password_file=PATH"
                .into());
        }
    };
    let user = Some(decode(user)?).filter(|user| !user.is_empty());
    Ok(Login { user, password })
}

/// The parameters that nothing has taken yet.
struct Query(HashMap<String, String>);

impl Query {
    // Not as a form, which would turn the `+` of a Base64 password into a space.
    fn parse(query: &str) -> Result<Self, String> {
        let mut parameters = HashMap::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            if parameters.insert(name.to_owned(), decode(value)?).is_some() {
                return Err("has a parameter twice".into());
            }
        }
        Ok(Self(parameters))
    }

    fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The login in the parameters named `user` and `pass`.
    fn login(&mut self, user: &str, pass: &str, has_source: bool) -> Result<Login, String> {
        if self.has(user) && !self.has(pass) && !has_source {
            return Err(format!("has `{user}` without `{pass}`"));
        }
        let password = self.take(pass).map_or(Password::None, Password::Given);
        Ok(Login { user: self.take(user), password })
    }

    fn password_file(&mut self, name: &str, login: &mut Login) -> Result<(), String> {
        let Some(path) = self.take(name) else { return Ok(()) };
        if matches!(login.password, Password::Given(_)) {
            return Err(format!("has both a password and `{name}`: keep one"));
        }
        login.password = Password::File(path.into());
        Ok(())
    }

    fn tls(&mut self, says_insecure: bool) -> Result<TlsSettings, String> {
        let (ca, cert, key) = (self.take("ca"), self.take("cert"), self.take("key"));
        if cert.is_some() != key.is_some() {
            return Err("needs both `cert` and `key`, or neither".into());
        }
        // Celery spells the values as Python's constants.
        let requirement = self.take("ssl_cert_reqs").map(|word| word.to_ascii_lowercase());
        let is_insecure = match requirement.as_ref().map(|word| word.trim_start_matches("cert_")) {
            None => says_insecure,
            Some("none") => true,
            Some("required") if says_insecure => {
                return Err("has both ssl_cert_reqs=required and #insecure: keep one".into());
            }
            Some("required") => false,
            Some(_) => return Err("has an `ssl_cert_reqs` that is not `none` or `required`".into()),
        };
        if is_insecure && ca.is_some() {
            return Err("names a `ca`, and also turns verification off: keep one".into());
        }
        let server_name = self.take("tls_server_name");
        Ok(TlsSettings { ca, client: cert.zip(key), server_name, is_insecure })
    }

    fn finish(self) -> Result<(), String> {
        if self.0.is_empty() {
            return Ok(());
        }
        Err("has a parameter that its scheme does not take: all take password_file; \
             rediss takes ca, cert, key, tls_server_name and ssl_cert_reqs; \
             unix takes db, user and pass; \
             +sentinel takes sentinel_user, sentinel_pass and sentinel_password_file; \
             in a value, write & as %26"
            .into())
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp { host, port } => write!(f, "{}:{port}", host.escape_debug()),
            Self::Socket(path) => path.escape_debug().fmt(f),
        }
    }
}

impl fmt::Display for Deployment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |addresses: &[Endpoint]| {
            addresses.iter().map(Endpoint::to_string).collect::<Vec<_>>().join(",")
        };
        match self {
            Self::Server(address) => address.fmt(f),
            Self::Sentinel { sentinels, service } => {
                write!(f, "{}/{}", list(sentinels), service.escape_debug())
            }
            Self::Cluster(seeds) => f.write_str(&list(seeds)),
        }
    }
}
