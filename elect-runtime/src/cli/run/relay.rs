//! Passes a command's output on as it comes, and keeps the end of it.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;
use std::{mem, thread};

use tokio::net::unix::pipe::Receiver;
use tokio::sync::watch;
use tokio::task::spawn_blocking;

const CHUNK: usize = 64 * 1024;
/// Twice what is stored, so that a secret which straddles that cut is still masked whole.
const TAIL: usize = 8192;

pub(super) struct Relay {
    pipe: Arc<Receiver>,
    progress: watch::Receiver<RelayProgress>,
}

#[derive(Default)]
struct RelayProgress {
    read: u64,
    written: u64,
    tail: Vec<u8>,
}

impl Relay {
    /// Also gives the end of the pipe for the command to write to.
    pub fn to(target: impl AsFd, prefix: Option<String>) -> io::Result<(Self, PipeWriter)> {
        let (target, (reader, writer)) = (target.as_fd().try_clone_to_owned()?, io::pipe()?);
        let pipe = Arc::new(Receiver::from_owned_fd(reader.into())?);
        let (reports, progress) = watch::channel(RelayProgress::default());
        let lines = prefix.map(|prefix| PrefixedLines { prefix, unfinished: Vec::new() });
        tokio::spawn(pass_on(pipe.clone(), Arc::new(target.into()), lines, reports));
        Ok((Self { pipe, progress }, writer))
    }

    /// Waits until all that is in the pipe now has been passed on. A daemon may be adding more.
    pub async fn flush(&mut self) {
        let unread = rustix::io::ioctl_fionread(&self.pipe).unwrap_or(0);
        let total = self.progress.borrow().read + unread;
        _ = self.progress.wait_for(|progress| progress.written >= total).await;
    }

    /// Waits until no process is left that could write.
    pub async fn closed(&mut self) {
        _ = self.progress.wait_for(|_| false).await;
    }

    pub fn tail(&self) -> String {
        String::from_utf8_lossy(&self.progress.borrow().tail).into_owned()
    }
}

async fn pass_on(
    pipe: Arc<Receiver>,
    target: Arc<File>,
    mut lines: Option<PrefixedLines>,
    progress: watch::Sender<RelayProgress>,
) {
    let mut buffer = vec![0; CHUNK];
    while pipe.readable().await.is_ok() {
        let chunk = match pipe.try_read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
            read => &buffer[..read.unwrap_or(0)],
        };
        progress.send_modify(|RelayProgress { read, tail, .. }| {
            *read += chunk.len() as u64;
            tail.extend_from_slice(chunk);
            tail.drain(..tail.len().saturating_sub(TAIL));
        });
        let bytes = lines.as_mut().map_or_else(|| chunk.to_vec(), |lines| lines.push(chunk));
        // On another thread, as a slow reader must not keep the watchdog from its deadline.
        let target = target.clone();
        _ = spawn_blocking(move || write_or_drop(&target, &bytes)).await;
        progress.send_modify(|progress| progress.written = progress.read);
        if chunk.is_empty() {
            break;
        }
    }
}

/// If nobody reads any more, the bytes are dropped, so that no writer dies of SIGPIPE.
fn write_or_drop(mut target: &File, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        match target.write(bytes).map_err(|error| error.kind()) {
            Ok(written @ 1..) => bytes = &bytes[written..],
            // Whoever shares the descriptor may have made it non-blocking.
            Err(io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                thread::sleep(Duration::from_millis(1));
            }
            _ => return,
        }
    }
}

/// Holds a line back until it is whole, so that the lines of several commands do not mix.
struct PrefixedLines {
    prefix: String,
    unfinished: Vec<u8>,
}

impl PrefixedLines {
    /// Gives what is ready to be written. An empty chunk is the end.
    fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        let (all, mut ready) = ([&mem::take(&mut self.unfinished), chunk].concat(), Vec::new());
        for line in all.split_inclusive(|byte| *byte == b'\n') {
            let whole = line.strip_suffix(b"\n");
            match whole.or((chunk.is_empty() || line.len() >= CHUNK).then_some(line)) {
                Some(line) => ready.extend([self.prefix.as_bytes(), line, b"\n"].concat()),
                None => self.unfinished = line.to_vec(),
            }
        }
        ready
    }
}

#[test]
fn each_line_gets_the_prefix_once_and_an_endless_one_is_broken() {
    let mut lines = PrefixedLines { prefix: "a: ".into(), unfinished: Vec::new() };
    assert_eq!(lines.push(b"one\n\ntw"), b"a: one\na: \n");
    assert_eq!(lines.push(b"o\nthree"), b"a: two\n");
    assert_eq!(lines.push(b""), b"a: three\n");
    assert_eq!(lines.push(&vec![b'x'; CHUNK]).len(), CHUNK + 4);
}
