//! What a URL's parameters mean. Those that libpq has mean the same here.

use std::fmt;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::ChannelBinding;

use super::encryption::Encryption;
use super::table::Table;
use super::url::Parameters;
use crate::store::login::{Login, Password};

const DEFAULT_PORT: u16 = 5432;
const DEFAULT_SOCKETS: &str =
    if cfg!(target_os = "linux") { "/var/run/postgresql" } else { "/tmp" };
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// These tune other clients that share the URL, or say what elect does anyway.
const IGNORED: &str = "client_encoding connection_limit fallback_application_name keepalives \
    keepalives_count keepalives_idle keepalives_interval load_balance_hosts pgbouncer pool_timeout \
    prepareThreshold prepared_statements prepared_statement_cache_size socket_timeout sslcompression sslsni \
    statement-cache-capacity statement_cache_size supa tcp_user_timeout timezone TimeZone \
    uselibpqcompat workaround pool_max_conns pool_min_conns pool_mode default_query_exec_mode";

#[derive(Clone)]
pub(super) struct PostgresSettings {
    pub hosts: Vec<Host>,
    pub login: Login,
    /// All that the driver needs but the login and the TLS mode.
    pub config: Config,
    pub encryption: Encryption,
    /// `None` leaves it to [`CONNECT_TIMEOUT`], and a call may then give up sooner.
    pub connect_timeout: Option<Duration>,
    pub table: Table,
}

#[derive(Clone)]
pub(super) struct Host {
    /// A host's name or address, or the folder of a socket.
    pub name: String,
    /// Where to connect, if not to `name`.
    pub address: Option<String>,
    pub port: u16,
}

impl PostgresSettings {
    pub fn parse(url: &str) -> Result<Self, String> {
        let settings = Parameters::parse(url).and_then(Self::take_from);
        settings.map_err(|flaw| format!("the PostgreSQL URL {flaw}"))
    }

    pub fn label(&self) -> String {
        format!("PostgreSQL at {self}")
    }

    fn take_from(mut url: Parameters) -> Result<Self, String> {
        // Whichever of these it is, only a server that takes writes is used.
        url.choose("target_session_attrs", &[("any", ()), ("read-write", ()), ("primary", ())])?;
        url.choose("gssencmode", &[("disable", ()), ("prefer", ())])?;
        IGNORED.split(' ').for_each(|name| _ = url.take(name));
        check_search_path(&mut url)?;
        let settings = Self {
            hosts: hosts(&mut url)?,
            login: login(&mut url)?,
            config: config(&mut url)?,
            encryption: Encryption::take_from(&mut url)?,
            connect_timeout: connect_timeout(&mut url)?,
            table: table(&mut url)?,
        };
        url.finish().map(|()| settings)
    }
}

fn hosts(url: &mut Parameters) -> Result<Vec<Host>, String> {
    let lists = ["host", "hostaddr", "port"].map(|name| url.take(name).unwrap_or_default());
    let [names, addresses, ports] =
        lists.each_ref().map(|list| list.split(',').map(str::trim).collect::<Vec<_>>());
    let count = names.len().max(addresses.len());
    let fits = |list: &[&str]| list.len() == count || list == [""];
    if !(fits(&names) && fits(&addresses) && (ports.len() == 1 || fits(&ports))) {
        return Err("has lists of hosts, addresses and ports that differ in length".into());
    }
    let host = |index: usize| {
        let [name, address] =
            [&names, &addresses].map(|list| list.get(index).copied().filter(|it| !it.is_empty()));
        let port = match *ports.get(index).unwrap_or(&ports[0]) {
            "" => DEFAULT_PORT,
            port => port.parse().map_err(|_| "has a port that is not a number up to 65535")?,
        };
        let name = name.or(address).unwrap_or(DEFAULT_SOCKETS).to_owned();
        Ok(Host { name, address: address.map(String::from), port })
    };
    (0..count).map(host).collect()
}

fn login(url: &mut Parameters) -> Result<Login, String> {
    let password = match (url.take("password"), url.take("password_file")) {
        (Some(_), Some(_)) => return Err("has both a password and `password_file`".into()),
        (Some(password), None) => Password::Given(password),
        (None, Some(path)) => Password::File(path.into()),
        (None, None) => Password::None,
    };
    Ok(Login { user: url.take("user"), password })
}

fn config(url: &mut Parameters) -> Result<Config, String> {
    use ChannelBinding::{Disable, Prefer, Require};

    let mut config = Config::new();
    config.application_name(url.take("application_name").unwrap_or("elect".into()));
    if let Some(database) = url.take("dbname") {
        config.dbname(database);
    }
    if let Some(options) = url.take("options") {
        config.options(options);
    }
    let bindings = [("disable", Disable), ("prefer", Prefer), ("require", Require)];
    config.channel_binding(url.choose("channel_binding", &bindings)?.unwrap_or(Prefer));
    Ok(config)
}

fn connect_timeout(url: &mut Parameters) -> Result<Option<Duration>, String> {
    match url.take("connect_timeout").map(|seconds| seconds.parse::<u16>()) {
        // libpq would wait for ever, and so never try again.
        None | Some(Ok(0)) => Ok(None),
        Some(Ok(seconds)) => Ok(Some(Duration::from_secs(seconds.into()))),
        Some(Err(_)) => {
            Err("has a `connect_timeout` that is not whole seconds, up to 65535".into())
        }
    }
}

/// Refuses a URL that seems to count on its `search_path` to place the table.
fn check_search_path(url: &mut Parameters) -> Result<(), String> {
    let options = url.peek("options").to_ascii_lowercase().replace("search-path", "search_path");
    let in_options = options.rsplit_once("search_path=").map(|(_, path)| path.to_owned());
    let Some(path) = url.take("search_path").or(in_options) else { return Ok(()) };
    let first_schema = path.split([',', ' ']).next().unwrap_or_default().trim_matches(['"', '\'']);
    if first_schema == "public" || !url.peek("schema").is_empty() || url.peek("table").contains('.')
    {
        return Ok(());
    }
    // Other text is not repeated, as a mistyped URL may have put a password there.
    let name = if Table::new(first_schema, "elect").is_some() { first_schema } else { "NAME" };
    Err(format!(
        "has a `search_path`, which does not move elect's table: add schema={name} for a table of \
         this fleet's own, or schema=public for the one that all fleets on the database share"
    ))
}

fn table(url: &mut Parameters) -> Result<Table, String> {
    let (schema, name) = (url.take("schema"), url.take("table").unwrap_or("elect".into()));
    let (schema, name) =
        name.split_once('.').unwrap_or((schema.as_deref().unwrap_or("public"), &name));
    let rule = "has a `schema` or a `table` that is not 1 to 63 ASCII letters, digits, _ and -";
    Table::new(schema, name).ok_or(rule.into())
}

impl Host {
    pub fn socket(&self) -> Option<String> {
        let is_folder = self.name.starts_with('/') && self.address.is_none();
        is_folder.then(|| format!("{}/.s.PGSQL.{}", self.name, self.port))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, port) = (self.name.escape_debug(), self.port);
        if self.name.contains(':') {
            write!(f, "[{name}]:{port}")
        } else {
            write!(f, "{name}:{port}")
        }
    }
}

/// The hosts.
impl fmt::Display for PostgresSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.hosts.iter().map(Host::to_string).collect::<Vec<_>>().join(","))
    }
}
