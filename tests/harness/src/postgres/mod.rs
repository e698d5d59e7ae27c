mod bouncer;
mod files;
mod session;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::BufReader;
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rustix::process::{Pid, kill_process};
use tempfile::TempDir;

pub use self::bouncer::PgBouncer;
use self::files::{as_owner, program, run, write};
pub use self::session::Session;
use crate::{Certificates, Port, Process, Request, Signal, Upstream, wait_until};

/// Without `fsync` only a crash of the machine loses a commit, and no test has one.
const DEFAULTS: &str = "\
listen_addresses = '127.0.0.1'
fsync = off
shared_buffers = 16MB
dynamic_shared_memory_type = mmap
password_encryption = scram-sha-256
wal_keep_size = 64MB
max_logical_replication_workers = 0
";

const ACCESS: &str = "\
local all all trust
local replication all trust
host all jobs 127.0.0.1/32 trust
host all all 127.0.0.1/32 scram-sha-256
";

/// One real PostgreSQL server, on a loopback port and a Unix socket.
///
/// Its URL names `jobs`, an ordinary role that owns the database and needs no password. Roles that
/// a test adds need one. The programs are in `$ELECT_TEST_POSTGRES`, on `PATH`, or in Debian's place.
#[derive(Debug)]
pub struct Postgres {
    process: Option<Process>,
    frozen: Vec<Pid>,
    port: Port,
    directory: TempDir,
    variables: Vec<(&'static str, std::path::PathBuf)>,
}

impl Postgres {
    /// Starts a server with an empty database.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// The same, with more lines of `postgresql.conf`, such as `fsync = on`.
    pub fn start_with(config: &[&str]) -> Self {
        Self::create(ACCESS, config, files::copy_template)
    }

    /// Starts a server that speaks only TLS on TCP. Clients of `jobs` must show a certificate.
    pub fn start_tls(certificates: &Certificates) -> Self {
        let access = ACCESS
            .replace("host ", "hostssl ")
            .replace("32 trust", "32 trust clientcert=verify-ca");
        Self::with_certificates(&access, certificates)
    }

    /// Starts a server that speaks TLS or plain text, as a client chooses.
    pub fn start_offering_tls(certificates: &Certificates) -> Self {
        Self::with_certificates(ACCESS, certificates)
    }

    fn with_certificates(access: &str, certificates: &Certificates) -> Self {
        Self::create(access, &["ssl = on", "ssl_ca_file = 'ca.crt'"], |folder| {
            files::copy_template(folder);
            for file in ["ca.crt", "server.crt", "server.key"] {
                let pem = fs::read(certificates.path(file)).expect("a certificate");
                write(&folder.join("data").join(file), pem);
            }
        })
    }

    /// Starts a standby of this server, and waits until it streams.
    #[must_use]
    pub fn start_standby(&self) -> Self {
        let standby = Self::create(ACCESS, &[], |folder| {
            let options = ["-Ddata", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"];
            run(as_owner(program("pg_basebackup"), folder).args(self.login()).args(options));
        });
        let state = "SELECT state FROM pg_stat_replication";
        wait_until("the standby streams", || self.sql(state) == "streaming");
        standby
    }

    /// Makes every commit wait for the standby.
    pub fn require_standby(&self) {
        self.set("synchronous_standby_names", "*");
        let state = "SELECT sync_state FROM pg_stat_replication";
        wait_until("the standby is synchronous", || self.sql(state) == "sync");
    }

    /// Makes this standby a primary.
    pub fn promote(&self) {
        assert_eq!(self.sql("SELECT pg_promote()"), "t");
    }

    /// Changes a setting, and waits until new sessions have it.
    pub fn set(&self, name: &str, value: &str) {
        self.sql(&format!("ALTER SYSTEM SET {name} = '{value}'"));
        self.sql("SELECT pg_reload_conf()");
        wait_until("the setting applies", || self.sql(&format!("SHOW {name}")) == value);
    }

    fn create(access: &str, config: &[&str], fill: impl FnOnce(&Path)) -> Self {
        let (port, directory) = (Port::reserve(), files::directory());
        let mut server =
            Self { process: None, frozen: Vec::new(), port, directory, variables: Vec::new() };
        fill(server.folder());
        let (port, folder) = (server.address().port(), server.folder().display());
        let place = format!("port = {port}\nunix_socket_directories = '{folder}'\n");
        write(&server.data("postgresql.conf"), place + DEFAULTS + &config.join("\n"));
        write(&server.data("pg_hba.conf"), access);
        server.restart();
        server
    }

    /// `127.0.0.1` and the port.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// The `postgres://` URL. It has no parameters.
    pub fn url(&self) -> String {
        url_at(self.address())
    }

    /// The URL of the Unix socket.
    pub fn unix_url(&self) -> String {
        let folder = self.folder().to_string_lossy();
        let folder = utf8_percent_encode(&folder, NON_ALPHANUMERIC);
        url_at(format!("{folder}:{}", self.address().port()))
    }

    /// The path of one of the programs that came with the server, such as `pg_dump`.
    pub fn program(name: &str) -> std::path::PathBuf {
        files::program(name)
    }

    /// Runs SQL as the superuser. Returns a line for each row, with `|` between the columns.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        run(self.psql().args(["-c", sql]))
    }

    /// A program such as `pg_dump`, which logs in as the superuser unless it is given a URL.
    pub fn tool(&self, name: &str) -> Command {
        let mut tool = files::bare_command(program(name));
        tool.env("PGHOST", self.folder()).env("PGPORT", self.address().port().to_string());
        tool.env("PGUSER", "postgres").env("PGDATABASE", "postgres");
        tool
    }

    /// Opens a superuser's session, in which a transaction can stay open.
    pub fn session(&self) -> Session {
        Session::open(self.psql())
    }

    /// The fields of the record with this plain name. There are none before the table is made.
    pub fn record(&self, name: &str) -> BTreeMap<String, String> {
        if self.sql("SELECT to_regclass('public.elect') IS NULL") == "t" {
            return BTreeMap::new();
        }
        let fields = format!(
            "SELECT it.* FROM elect, jsonb_each_text(head || history) it WHERE name = '{name}'"
        );
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let rows = self.sql(&fields);
        let pairs = rows.lines().filter_map(|row| row.split_once('|'));
        pairs.map(|(field, value)| (decode(field), decode(value).replace('\'', "\""))).collect()
    }

    /// What the server has logged.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder().join("log")).expect("a log file")
    }

    /// Ends the server as a crash does. Its port stays reserved, and refuses connections.
    pub fn stop(&mut self) {
        self.thaw();
        if let Some(mut process) = self.process.take() {
            // `SIGKILL` would leave its shared memory behind.
            process.signal(Signal::QUIT);
            wait_until("the server is gone", || {
                // It would wait a minute for a client that connects now and says nothing.
                for child in children(process.id()) {
                    // This fails only if the child has just ended.
                    _ = kill_process(child, Signal::KILL);
                }
                process.exit_status().is_some()
            });
        }
    }

    /// Crashes the server if it runs, and starts it on the same port with what it had committed.
    pub fn restart(&mut self) {
        self.stop();
        let log = File::options().create(true).append(true).open(self.folder().join("log"));
        let mut command = as_owner(program("postgres"), self.folder());
        command.envs(self.variables.iter().cloned());
        let mut process = Process::spawn(command.arg("-Ddata").stderr(log.expect("a log file")));
        wait_until("the server is ready", || {
            assert_eq!(process.exit_status(), None, "the server did not start");
            let state = fs::read_to_string(self.data("postmaster.pid")).unwrap_or_default();
            state.trim_end().ends_with("ready")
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
        let process = self.process.as_mut().expect("a running server");
        process.freeze();
        // Each child leads a process group of its own.
        self.frozen = children(process.id());
        self.frozen.extend(Pid::from_raw(process.id().cast_signed()));
        for &member in &self.frozen {
            kill_process(member, Signal::STOP).expect("a frozen parent reaps no child");
        }
    }

    /// Resumes the server, which then runs what it was sent meanwhile.
    pub fn thaw(&mut self) {
        for member in self.frozen.drain(..) {
            kill_process(member, Signal::CONT).expect("a frozen process");
        }
    }

    fn psql(&self) -> Command {
        let mut psql = as_owner(program("psql"), self.folder());
        psql.args(self.login())
            .args(["-XAtq", "-vON_ERROR_STOP=1"])
            .env("PGCLIENTENCODING", "UTF8");
        psql
    }

    fn login(&self) -> [String; 3] {
        let (folder, port) = (self.folder().display(), self.address().port());
        [format!("-h{folder}"), format!("-p{port}"), "-Upostgres".to_owned()]
    }

    fn folder(&self) -> &Path {
        self.directory.path()
    }

    fn data(&self, file: &str) -> PathBuf {
        self.folder().join("data").join(file)
    }
}

impl Upstream for Postgres {
    fn address(&self) -> SocketAddr {
        self.port.address()
    }

    fn url_at(&self, address: SocketAddr) -> String {
        url_at(address) + "?sslmode=disable"
    }

    fn read_request(stream: &mut BufReader<&TcpStream>) -> Option<Request> {
        Request::read_postgres(stream)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        files::show_log_on_panic(self.folder());
        self.stop();
    }
}

fn children(parent: u32) -> Vec<Pid> {
    let ids = fs::read(format!("/proc/{parent}/task/{parent}/children")).unwrap_or_else(|_| {
        Command::new("pgrep").args(["-P", &parent.to_string()]).output().expect("pgrep runs").stdout
    });
    let ids = String::from_utf8_lossy(&ids);
    ids.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}

fn url_at(hosts: impl std::fmt::Display) -> String {
    format!("postgres://jobs@{hosts}/postgres")
}
