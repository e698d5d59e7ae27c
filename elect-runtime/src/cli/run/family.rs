//! Finds the processes that descend from one. Only Linux can tell, so elsewhere a run is its process group.

use std::io;

use rustix::process::Pid;

pub(super) struct Relative {
    pub id: Pid,
    pub group: Option<Pid>,
    pub name: String,
}

/// Makes this process the parent of each descendant whose own parent ends, so that none is lost from sight.
pub(super) fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    Ok(())
}

/// The live descendants, parents first, by way of those that `is_followed`. A daemon, which has left
/// this session, is not among them.
#[cfg(target_os = "linux")]
pub(super) fn descendants(ancestor: Pid, is_followed: impl Fn(Pid) -> bool) -> Vec<Relative> {
    use procfs::process::{Process, all_processes};

    // The `/proc` of another namespace has other ids.
    let own = Process::myself().and_then(|it| it.stat()).ok();
    let Some(own) = own.filter(|own| own.pid.cast_unsigned() == std::process::id()) else {
        return Vec::new();
    };
    // A process that ends meanwhile gives an error.
    let all = all_processes().into_iter().flatten().filter_map(|it| it.ok()?.stat().ok());
    let mut others: Vec<_> = all.collect();
    let (mut parents, mut found) = (vec![ancestor.as_raw_pid()], Vec::new());
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |it| it.ppid == parent) {
            let Some(id) = Pid::from_raw(child.pid).filter(|id| is_followed(*id)) else { continue };
            parents.push(child.pid);
            // A process whose first thread has ended shows as a zombie too.
            if child.session == own.session && (child.state != 'Z' || child.num_threads > 1) {
                found.push(Relative { id, group: Pid::from_raw(child.pgrp), name: child.comm });
            }
        }
    }
    found
}

#[cfg(not(target_os = "linux"))]
pub(super) fn descendants(_: Pid, _: impl Fn(Pid) -> bool) -> Vec<Relative> {
    Vec::new()
}
