//! Lends the terminal to a command.
//!
//! Only one process group may read a terminal or change its settings, and any other is stopped when
//! it tries. In a pipeline the terminal stays with `elect` until that happens, since a pager may be
//! using it. Otherwise the command has it from the start, as `openssl` fails instead of stopping.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use nix::sys::signal::{SIGTTOU, SigSet, SigmaskHow};
use nix::unistd::{getpgid, getppid};
use rustix::fs::{FileType, fstat};
use rustix::process::{Pid, Signal, WaitStatus, kill_process_group};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

/// Dropping this gives the terminal back.
pub(super) struct Terminal {
    /// The controlling terminal, and the process group of `elect`.
    owned: Option<(File, Pid)>,
    borrower: Option<Pid>,
    /// Whether the command is stopped until `elect` is in the foreground.
    pub is_wanted: bool,
}

/// Whether `elect` is in no pipeline, and not in the background of a script, where its input is `/dev/null`.
pub(super) fn is_alone(stdin: &OwnedFd) -> bool {
    let kind = |stream: BorrowedFd<'_>| fstat(stream).map(|it| FileType::from_raw_mode(it.st_mode));
    let outputs = [kind(io::stdout().as_fd()), kind(io::stderr().as_fd())];
    (stdin.is_terminal() || kind(stdin.as_fd()) == Ok(FileType::RegularFile))
        && !outputs.iter().any(|kind| matches!(kind, Ok(FileType::Fifo | FileType::Socket)))
}

impl Terminal {
    pub fn open() -> Self {
        // Not rustix's, which panics at the 0 that stands for a group outside this container.
        let owner = getpgid(Some(getppid())).ok().and_then(|group| Pid::from_raw(group.as_raw()));
        Self { owned: File::open("/dev/tty").ok().zip(owner), borrower: None, is_wanted: false }
    }

    /// Whether `elect` has the terminal.
    pub fn is_free(&self) -> bool {
        self.owned.as_ref().is_some_and(|(terminal, owner)| tcgetpgrp(terminal) == Ok(*owner))
    }

    pub fn lend(&mut self, group: Pid) {
        self.borrower = Some(group);
        self.give_to(group);
    }

    /// Called when the command has stopped or ended. Gives whether Ctrl-C has ended it.
    pub fn notice(&mut self, status: WaitStatus) -> bool {
        let Some((_, owner)) = self.owned else { return false };
        let signal = status.stopping_signal().or(status.terminating_signal());
        match (signal.and_then(Signal::from_named_raw), self.lent_to()) {
            (Some(Signal::TTIN | Signal::TTOU), _) => self.is_wanted = true,
            // The shell cannot see this Ctrl-Z, and so would never take the terminal back.
            (Some(Signal::TSTP), Some(group)) => _ = kill_process_group(group, Signal::CONT),
            // Ctrl-C is also meant for `elect`, and for a script that called it.
            (Some(Signal::INT), Some(_)) => return kill_process_group(owner, Signal::INT).is_ok(),
            _ => {}
        }
        false
    }

    pub fn lend_if_wanted(&mut self, group: Pid) {
        if self.is_wanted && self.is_free() {
            self.is_wanted = false;
            self.lend(group);
            _ = kill_process_group(group, Signal::CONT);
        }
    }

    fn lent_to(&self) -> Option<Pid> {
        let (terminal, _) = self.owned.as_ref()?;
        self.borrower.filter(|group| tcgetpgrp(terminal) == Ok(*group))
    }

    fn give_to(&self, group: Pid) {
        // The watchdog is in the background, where it would be stopped for this.
        if let Some((terminal, _)) = &self.owned
            && let Ok(before) = SigSet::from(SIGTTOU).thread_swap_mask(SigmaskHow::SIG_BLOCK)
        {
            _ = tcsetpgrp(terminal, group);
            _ = before.thread_set_mask();
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let (Some((_, owner)), Some(_)) = (&self.owned, self.lent_to()) {
            self.give_to(*owner);
        }
    }
}
