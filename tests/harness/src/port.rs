use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use socket2::{Domain, Socket, Type};

/// With their bus ports, these lie below the ports that the system gives to outgoing connections.
const POOL: Range<u16> = 12_000..22_000;

/// A cluster node also listens this far above its port.
const BUS_OFFSET: u16 = 10_000;

/// A loopback TCP port that no other test takes, whether or not anything listens on it.
#[derive(Debug)]
pub struct Port {
    /// The UDP port of the same number is a lock that all test processes see and none outlives.
    lock: UdpSocket,
}

impl Port {
    /// Reserves a free port.
    pub fn reserve() -> Self {
        // Moving on through the pool keeps the stragglers of one test away from the next server.
        static RESERVED: AtomicUsize = AtomicUsize::new(0);
        let first = std::process::id() as usize * 997;
        (0..POOL.len())
            .map(|_| (first + RESERVED.fetch_add(1, Ordering::Relaxed)) % POOL.len())
            .filter_map(|index| POOL.clone().nth(index))
            .find_map(Self::try_reserve)
            .expect("a free loopback port")
    }

    fn try_reserve(number: u16) -> Option<Self> {
        let lock = UdpSocket::bind(loopback(number)).ok()?;
        (is_free(number) && is_free(number + BUS_OFFSET)).then_some(Self { lock })
    }

    /// `127.0.0.1` and the port.
    pub fn address(&self) -> SocketAddr {
        self.lock.local_addr().expect("a bound socket")
    }
}

/// Binds without listening: a child forked meanwhile would keep a listener open until its `exec`.
fn is_free(number: u16) -> bool {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).expect("a socket");
    socket.set_reuse_address(true).expect("SO_REUSEADDR");
    socket.bind(&loopback(number).into()).is_ok()
}

fn loopback(number: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, number).into()
}
