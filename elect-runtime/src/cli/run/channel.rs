//! What `elect` and its watchdog tell each other, as lines of JSON over a pair of sockets.
//!
//! The watchdog's end is its standard input. The real standard input is sent over the channel
//! first, for the command to use. When `elect` closes its end, or dies, the command must stop.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use rustix::time::{ClockId, clock_gettime};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};

use super::exit::Exit;

/// A time on the clock of [`now`]. An `Instant` cannot be sent, and a span would grow by however
/// long its message had waited.
pub(super) type Moment = Duration;

/// The machine's monotonic clock, which all of its processes share.
pub(super) fn now() -> Moment {
    clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default()
}

/// When the command's group gets each signal, unless a later deadline comes first.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Deadline {
    pub terminate: Moment,
    pub kill: Moment,
}

/// From `elect` to the watchdog. The first deadline starts the command.
#[derive(Serialize, Deserialize)]
pub(super) enum ToWatchdog {
    RunUntil(Deadline),
    Signal(i32),
}

/// From the watchdog to `elect`.
#[derive(Serialize, Deserialize)]
pub(super) enum FromWatchdog {
    /// The command has started, in the process group with this id.
    Started(i32),
    /// The command has ended, and so has the rest of its group.
    Ended(Exit),
}

pub(super) struct Channel(Lines<BufReader<tokio::net::UnixStream>>);

impl Channel {
    /// Gives `elect`'s end, and the socket that is to be the watchdog's standard input.
    pub fn open() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = UnixStream::pair()?;
        let (stdin, mut space) = (io::stdin(), room_for_a_descriptor());
        let (descriptors, mut control) = ([stdin.as_fd()], SendAncillaryBuffer::new(&mut space));
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        sendmsg(&ours, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
        Ok((Self::new(ours)?, theirs.into()))
    }

    /// Gives the watchdog's end, and the standard input of `elect`.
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
        Ok(Self(BufReader::new(tokio::net::UnixStream::from_std(socket)?).lines()))
    }

    /// If the other end is gone, the next [`receive`](Self::receive) says so.
    pub async fn send(&mut self, message: &impl Serialize) {
        if let Ok(line) = serde_json::to_string(message) {
            _ = self.0.get_mut().write_all((line + "\n").as_bytes()).await;
        }
    }

    /// `None` once the other end is closed. Nothing is lost if the future is dropped.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_str(&self.0.next_line().await.ok()??).ok()
    }

    pub fn close(&mut self) {
        _ = rustix::net::shutdown(self.0.get_ref().get_ref(), rustix::net::Shutdown::Write);
    }
}

fn room_for_a_descriptor() -> [MaybeUninit<u8>; rustix::cmsg_space!(ScmRights(1))] {
    [MaybeUninit::uninit(); _]
}
