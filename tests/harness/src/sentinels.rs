use std::net::SocketAddr;

use crate::server::host_list;
use crate::{Server, Setup, wait_until};

const SERVICE: &str = "jobs";

/// A primary, its replica and three Sentinels, which fail over only when told to.
#[derive(Debug)]
pub struct Sentinels {
    watchers: Vec<Server>,
    primary: Server,
    replica: Server,
    setup: Setup,
}

impl Sentinels {
    /// Starts them with no password and no TLS.
    pub fn start() -> Self {
        Self::start_with(Setup::new())
    }

    /// Starts them, and waits until the replica is in sync.
    pub fn start_with(setup: Setup) -> Self {
        let primary = Server::start_with(setup.clone());
        let replica = primary.start_replica();
        let port = primary.address().port();
        let mut watcher = setup
            .for_sentinel()
            .config(format!("sentinel monitor {SERVICE} 127.0.0.1 {port} 2"))
            .config(format!("sentinel down-after-milliseconds {SERVICE} 600000"));
        if let Some(password) = &setup.password {
            watcher = watcher.config(format!("sentinel auth-pass {SERVICE} {password:?}"));
        }
        let watchers: Vec<_> = (0..3).map(|_| Server::start_sentinel(watcher.clone())).collect();
        wait_until("every Sentinel has found the replica", || {
            let has_found = |watcher: &Server| watcher.info("sentinel").contains("slaves=1");
            watchers.iter().all(has_found)
        });
        Self { watchers, primary, replica, setup }
    }

    /// The `redis+sentinel://` or `rediss+sentinel://` URL, with the credentials of the setup.
    pub fn url(&self) -> String {
        let location = format!("{}/{SERVICE}", host_list(&self.watchers));
        self.setup.url("+sentinel", location)
    }

    /// The server that is the primary now.
    pub fn primary(&mut self) -> &mut Server {
        &mut self.primary
    }

    /// The other server.
    pub fn replica(&mut self) -> &mut Server {
        &mut self.replica
    }

    /// A Sentinel, by its place in the URL.
    pub fn sentinel(&mut self, index: usize) -> &mut Server {
        &mut self.watchers[index]
    }

    /// Has the first Sentinel begin to promote the replica.
    pub fn start_failover(&self) {
        wait_until("a Sentinel starts the failover", || {
            let command = ["SENTINEL", "FAILOVER", SERVICE];
            self.watchers[0].try_query::<()>(&command).is_ok()
        });
    }

    /// Has the first Sentinel promote the replica, and waits until all three name it.
    ///
    /// The old primary may be stopped. If it is not, it takes writes for several seconds more.
    pub fn fail_over(&mut self) {
        self.start_failover();
        let promoted = self.replica.address().port();
        wait_until("every Sentinel names the new primary", || {
            self.watchers.iter().all(|watcher| {
                let command = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", SERVICE];
                watcher.query::<(String, u16)>(&command).1 == promoted
            })
        });
        std::mem::swap(&mut self.primary, &mut self.replica);
    }

    /// Makes the old primary a replica now, which the Sentinels would do some seconds later.
    pub fn rejoin(&self) {
        self.replica.follow(&self.primary);
        // A Sentinel asks a server for its role only every 10 s, so it can miss the time as a replica.
        // When the next failover promotes the server, that Sentinel takes it for a deposed primary, and
        // undoes the promotion. So the Sentinels ask every second. Redis 6 lacks the command.
        for watcher in &self.watchers {
            _ = watcher.try_query::<()>(&["SENTINEL", "DEBUG", "INFO-PERIOD", "1000"]);
        }
    }

    /// Has one Sentinel name another server as the primary.
    pub fn mislead(&self, index: usize, primary: SocketAddr) {
        let (watcher, port) = (&self.watchers[index], primary.port().to_string());
        watcher.run(&["SENTINEL", "REMOVE", SERVICE]);
        watcher.run(&["SENTINEL", "MONITOR", SERVICE, "127.0.0.1", &port, "2"]);
    }
}
