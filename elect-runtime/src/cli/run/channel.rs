//! What `elect` and its watchdog tell each other, as lines of JSON over a pair of sockets.
//!
//! The watchdog's end is its standard input. The command's standard input is sent over the channel
//! first. When `elect` closes its end, or dies, the command must stop.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use rustix::time::{ClockId, clock_gettime};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::exit::Exit;

/// A time on the clock of [`now`]. An `Instant` cannot be sent, and a span would grow by however
/// long its message had waited.
pub(super) type SharedInstant = Duration;

/// On Linux, the monotonic clock stands still while the machine is suspended.
#[cfg(target_os = "linux")]
const CLOCK: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const CLOCK: ClockId = ClockId::Monotonic;

/// A clock that all of the machine's processes share.
pub(super) fn now() -> SharedInstant {
    clock_gettime(CLOCK).try_into().unwrap_or_default()
}

/// When the command's processes get each signal, unless a later deadline comes first.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Deadline {
    pub terminate: SharedInstant,
    pub kill: SharedInstant,
}

/// What becomes of a command's output, and of the terminal.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Streams {
    /// Whether the end of standard error is kept.
    pub keeps_errors: bool,
    /// Put before each line of both outputs.
    pub prefix: Option<String>,
    /// Whether the command may have the terminal before it asks.
    pub is_interactive: bool,
}

/// What becomes of the processes that outlive a command which has succeeded.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Leftovers {
    Stop,
    /// Until the next run is due, if that is known. Then they are stopped, and the run has failed.
    Wait(Option<SharedInstant>),
}

/// From `elect` to the watchdog. `Prepare` comes first, and the first deadline starts the command.
#[derive(Serialize, Deserialize)]
pub(super) enum ToWatchdog {
    Prepare { streams: Streams, leftovers: Leftovers },
    RunUntil(Deadline),
    Signal(i32),
}

/// From the watchdog to `elect`.
#[derive(Serialize, Deserialize)]
pub(super) enum FromWatchdog {
    /// The command has started, in the process group with this id.
    Started(i32),
    /// The command has succeeded, and this process of it goes on.
    WaitingFor(String),
    /// The command has ended, and so has all that it started. `output` is the end of its standard error.
    Ended { exit: Exit, output: String },
}

pub(super) struct Channel {
    socket: tokio::net::UnixStream,
    /// What has come, and has not been received yet.
    unread: Vec<u8>,
}

impl Channel {
    /// Gives `elect`'s end, and the socket that is to be the watchdog's standard input.
    pub fn open(stdin: &OwnedFd) -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut space = room_for_a_descriptor();
        let (descriptors, mut control) = ([stdin.as_fd()], SendAncillaryBuffer::new(&mut space));
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        sendmsg(&ours, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
        Ok((Self::new(ours)?, theirs.into()))
    }

    /// Gives the watchdog's end, and the command's standard input.
    pub fn accept() -> io::Result<(Self, OwnedFd)> {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let mut space = room_for_a_descriptor();
        let mut control = RecvAncillaryBuffer::new(&mut space);
        recvmsg(&socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
        let stdin = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        // Unlike the original, a copy is closed on `exec`, so the command gets it only as its input.
        let stdin = stdin.ok_or(io::ErrorKind::UnexpectedEof)?.try_clone()?;
        Ok((Self::new(socket)?, stdin))
    }

    fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self { socket: tokio::net::UnixStream::from_std(socket)?, unread: Vec::new() })
    }

    /// If the other end is gone, the next [`receive`](Self::receive) says so.
    pub async fn send(&mut self, message: &impl Serialize) {
        if let Ok(line) = serde_json::to_string(message) {
            _ = self.socket.write_all((line + "\n").as_bytes()).await;
        }
    }

    /// `None` once the other end is closed. Nothing is lost if the future is dropped.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        while !self.unread.contains(&b'\n') {
            self.socket.read_buf(&mut self.unread).await.ok().filter(|count| *count > 0)?;
        }
        self.take_line()
    }

    /// For a destructor, which cannot await. Also gives `None` at `limit`.
    pub fn receive_blocking<T: DeserializeOwned>(&mut self, limit: SharedInstant) -> Option<T> {
        let mut buffer = [0; 4096];
        while !self.unread.contains(&b'\n') {
            match rustix::io::read(&self.socket, &mut buffer) {
                Ok(count @ 1..) => self.unread.extend(&buffer[..count]),
                Err(Errno::AGAIN) if now() < limit => thread::sleep(Duration::from_millis(5)),
                _ => return None,
            }
        }
        self.take_line()
    }

    fn take_line<T: DeserializeOwned>(&mut self) -> Option<T> {
        let end = self.unread.iter().position(|byte| *byte == b'\n')?;
        serde_json::from_slice(self.unread.drain(..=end).as_slice()).ok()
    }

    pub fn close(&mut self) {
        _ = rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Write);
    }
}

fn room_for_a_descriptor() -> [MaybeUninit<u8>; rustix::cmsg_space!(ScmRights(1))] {
    [MaybeUninit::uninit(); _]
}
