use std::collections::BTreeMap;
use std::io::BufReader;
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use redis::{Connection, FromRedisValue, RedisResult};
use tempfile::TempDir;

use crate::{PATIENCE, Port, Process, Relay, Request, Setup, Upstream, wait_until};

/// With these a replica syncs at once, and no snapshot is saved. With no append-only file, each test
/// would first wait out the hold of a new server.
const DATA_DEFAULTS: [&str; 4] =
    ["save \"\"", "appendonly yes", "repl-diskless-sync no", "appendfsync no"];

/// One real server, on a loopback port and a Unix socket.
#[derive(Debug)]
pub struct Server {
    // Declared first, so that it ends before its port and its files are given up.
    process: Option<Process>,
    port: Port,
    directory: TempDir,
    setup: Setup,
    is_sentinel: bool,
    variables: Vec<(&'static str, std::path::PathBuf)>,
}

impl Server {
    /// Starts an empty server that anyone on loopback may use.
    pub fn start() -> Self {
        Self::start_with(Setup::new())
    }

    /// Starts an empty server.
    pub fn start_with(setup: Setup) -> Self {
        Self::create(setup, false)
    }

    pub(crate) fn start_sentinel(setup: Setup) -> Self {
        Self::create(setup, true)
    }

    fn create(setup: Setup, is_sentinel: bool) -> Self {
        let mut server = Self {
            process: None,
            port: Port::reserve(),
            directory: TempDir::with_prefix("elect-").expect("a temporary directory"),
            setup,
            is_sentinel,
            variables: Vec::new(),
        };
        let mut lines = vec![
            "bind 127.0.0.1".to_owned(),
            format!("unixsocket \"{}\"", server.path("socket").display()),
            format!("logfile \"{}\"", server.path("log").display()),
        ];
        if !is_sentinel {
            lines.extend(DATA_DEFAULTS.map(String::from));
        }
        lines.extend(server.setup.config_lines(server.address().port()));
        fs::write(server.path("config"), lines.join("\n") + "\n").expect("a writable directory");
        server.restart();
        server
    }

    /// Starts a replica of this server, and waits until it has the data.
    #[must_use]
    pub fn start_replica(&self) -> Self {
        let replica = Self::start_with(self.setup.clone());
        replica.follow(self);
        replica
    }

    /// Starts a replica whose link to this server is `relay`, and waits until it has the data.
    #[must_use]
    pub fn start_replica_through(&self, relay: &Relay) -> Self {
        let replica = Self::start_with(self.setup.clone());
        replica.replicate(relay.address());
        self.wait_for_replica(&replica);
        replica
    }

    /// Makes this server a replica of `primary`, and waits until it has the data.
    pub fn follow(&self, primary: &Self) {
        self.replicate(primary.address());
        primary.wait_for_replica(self);
    }

    /// Makes this replica a primary.
    pub fn promote(&self) {
        self.run(&["REPLICAOF", "NO", "ONE"]);
    }

    fn replicate(&self, primary: SocketAddr) {
        self.run(&["REPLICAOF", "127.0.0.1", &primary.port().to_string()]);
    }

    pub(crate) fn wait_for_replica(&self, replica: &Self) {
        let online = format!("port={},state=online", replica.address().port());
        wait_until("the replica is in sync", || {
            self.info("replication").contains(&online)
                && replica.info("replication").contains("link_status:up")
        });
    }

    /// `127.0.0.1` and the port.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// The `redis://` or `rediss://` URL, with the credentials of the setup.
    pub fn url(&self) -> String {
        self.url_at(self.address())
    }

    /// The `unix://` URL, with the credentials of the setup.
    pub fn unix_url(&self) -> String {
        self.setup.unix_url(self.path("socket").display())
    }

    /// A new connection with every permission. It uses the Unix socket, so it needs no TLS.
    pub fn admin(&self) -> Connection {
        self.connect().expect("a connection to the server")
    }

    /// Sends one command as the administrator, and returns its reply.
    #[track_caller]
    pub fn query<T: FromRedisValue>(&self, command: &[&str]) -> T {
        match self.try_query(command) {
            Ok(reply) => reply,
            Err(error) => panic!("{} failed: {error}", command.join(" ")),
        }
    }

    /// Sends one command as the administrator, and checks that it worked.
    #[track_caller]
    pub fn run(&self, command: &[&str]) {
        self.query::<()>(command);
    }

    /// Sends one command as the administrator.
    ///
    /// # Errors
    ///
    /// If the server is down or refuses the command.
    pub fn try_query<T: FromRedisValue>(&self, command: &[&str]) -> RedisResult<T> {
        redis::Cmd::new().arg(command).query(&mut self.connect()?)
    }

    /// The fields of the record with this name.
    pub fn record(&self, name: &str) -> BTreeMap<String, String> {
        self.query(&["HGETALL", name])
    }

    /// Every key but elect's sorted set of names.
    pub fn records(&self) -> Vec<String> {
        let keys: Vec<String> = self.query(&["KEYS", "*"]);
        keys.into_iter().filter(|key| !key.ends_with(":all names")).collect()
    }

    /// One section of `INFO`.
    pub fn info(&self, section: &str) -> String {
        self.query(&["INFO", section])
    }

    /// How many commands the server has run since its start, for all clients.
    pub fn commands_processed(&self) -> u64 {
        let stats = self.info("stats");
        let count = stats.lines().find_map(|it| it.strip_prefix("total_commands_processed:"));
        count.and_then(|count| count.parse().ok()).expect("INFO counts the commands")
    }

    /// Kills the server. Its port stays reserved, and refuses connections.
    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Kills the server if it runs, and starts it on the same port: empty, unless it is
    /// [`Setup::persistent`] or has no append-only file and has been told to `SAVE`.
    pub fn restart(&mut self) {
        self.stop();
        if !self.setup.is_persistent {
            // A folder since Redis 7, and one file before.
            _ = fs::remove_dir_all(self.path("appendonlydir"));
            _ = fs::remove_file(self.path("appendonly.aof"));
        }
        let mut process = Process::spawn(
            Command::new(program())
                .arg(self.path("config"))
                .args(self.is_sentinel.then_some("--sentinel"))
                .envs(self.variables.iter().cloned())
                .current_dir(self.directory.path())
                .stdin(Stdio::null()),
        );
        wait_until("the server answers", || {
            assert_eq!(process.exit_status(), None, "the server did not start");
            self.try_query::<()>(&["PING"]).is_ok()
        });
        self.process = Some(process);
    }

    /// Restarts the server on a clock that the test can set.
    pub fn restart_on(&mut self, clock: &crate::Clock) {
        self.variables = clock.variables();
        self.restart();
    }

    /// Pauses the server. The system still accepts connections and requests for it.
    pub fn freeze(&mut self) {
        self.process.as_mut().expect("a running server").freeze();
    }

    /// Resumes the server, which then runs what it was sent meanwhile.
    pub fn thaw(&mut self) {
        self.process.as_mut().expect("a running server").thaw();
    }

    fn connect(&self) -> RedisResult<Connection> {
        let url = format!("unix://{}", self.path("socket").display());
        let mut connection = redis::Client::open(url)?.get_connection()?;
        connection.set_read_timeout(Some(PATIENCE))?;
        if let Some(password) = &self.setup.password {
            redis::cmd("AUTH").arg(password).exec(&mut connection)?;
        }
        Ok(connection)
    }

    fn path(&self, file: &str) -> PathBuf {
        self.directory.path().join(file)
    }
}

impl Upstream for Server {
    fn address(&self) -> SocketAddr {
        self.port.address()
    }

    fn url_at(&self, address: SocketAddr) -> String {
        self.setup.url("", address)
    }

    fn read_request(stream: &mut BufReader<&TcpStream>) -> Option<Request> {
        Request::read(stream)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if thread::panicking() {
            let log = fs::read_to_string(self.path("log")).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(8)..].join("\n");
            eprintln!("--- end of the log of {}\n{tail}", self.address());
        }
    }
}

fn program() -> PathBuf {
    if let Some(chosen) = env::var_os("ELECT_TEST_SERVER").filter(|it| !it.is_empty()) {
        // The server starts in another directory, where a relative path would mean something else.
        return Path::new(&chosen).canonicalize().unwrap_or(chosen.into());
    }
    let path = env::var_os("PATH").unwrap_or_default();
    ["redis-server", "valkey-server"]
        .iter()
        .flat_map(|name| env::split_paths(&path).map(move |directory| directory.join(name)))
        .find(|candidate| candidate.is_file())
        .expect("no redis-server or valkey-server on PATH; run tests/run or set ELECT_TEST_SERVER")
}

/// The servers' addresses, as a URL lists them.
pub(crate) fn host_list(servers: &[Server]) -> String {
    let hosts: Vec<_> = servers.iter().map(|it| it.address().to_string()).collect();
    hosts.join(",")
}
