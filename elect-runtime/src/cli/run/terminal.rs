//! Lends the terminal to a command that needs it.
//!
//! Only one process group may read a terminal or change its settings, and any other is stopped when
//! it tries. The terminal stays with `elect` until that happens, since a pager in the same pipeline
//! may be using it.

use std::fs::File;

use rustix::process::{Pid, Signal, WaitStatus, getpgid, getppid, kill_process_group};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

/// Dropping this gives the terminal back.
pub(super) struct Terminal {
    /// The controlling terminal, and the process group of `elect`.
    owned: Option<(File, Pid)>,
    command: Pid,
    /// Whether the command is stopped until `elect` is in the foreground.
    pub is_wanted: bool,
}

impl Terminal {
    pub fn for_group(command: Pid) -> Self {
        let owner = getppid().and_then(|elect| getpgid(Some(elect)).ok());
        Self { owned: File::open("/dev/tty").ok().zip(owner), command, is_wanted: false }
    }

    /// Called when the command has stopped or ended.
    pub fn notice(&mut self, status: WaitStatus) {
        let Some((terminal, owner)) = &self.owned else { return };
        let is_lent = tcgetpgrp(terminal) == Ok(self.command);
        let signal = status.stopping_signal().or(status.terminating_signal());
        match signal.and_then(Signal::from_named_raw) {
            Some(Signal::TTIN | Signal::TTOU) => self.is_wanted = true,
            // The shell cannot see this Ctrl-Z, and so would never take the terminal back.
            Some(Signal::TSTP) if is_lent => _ = kill_process_group(self.command, Signal::CONT),
            // Ctrl-C is also meant for `elect`, and for a script that called it.
            Some(Signal::INT) if is_lent => _ = kill_process_group(*owner, Signal::INT),
            _ => {}
        }
    }

    pub fn lend_if_wanted(&mut self) {
        if let Some((terminal, owner)) = self.owned.as_ref().filter(|_| self.is_wanted)
            && tcgetpgrp(terminal) == Ok(*owner)
            && tcsetpgrp(terminal, self.command).is_ok()
        {
            self.is_wanted = false;
            _ = kill_process_group(self.command, Signal::CONT);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Some((terminal, owner)) = &self.owned
            && tcgetpgrp(terminal) == Ok(self.command)
        {
            _ = tcsetpgrp(terminal, *owner);
        }
    }
}
