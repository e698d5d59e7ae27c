//! Reads a crontab from its file, and again when that has changed.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread;
use std::time::Duration;

use super::host::ThisHost;
use super::table::{self, CronTable};
use crate::cli::output::complain;

const MOST_BYTES: u64 = 1024 * 1024;
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Differs after a write, and after a rename or a link has put another file at the path.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp([u64; 3], [i64; 2]);

/// `None` unless there is a regular file. A pipe could not be read twice.
pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some(Stamp([file.dev(), file.ino(), file.size()], [file.ctime(), file.ctime_nsec()]))
}

pub(super) fn read(path: &Path) -> Result<CronTable, String> {
    let table =
        text(path).map_err(|it| it.to_string()).and_then(|it| table::read(&it, &ThisHost::this()));
    let table = table.map_err(|reason| format!("cannot read {}: {reason}", path.display()))?;
    if table.asks_for_mail {
        complain("MAILTO sends no mail: to hear of failures, see `elect serve --notify-file`");
    }
    Ok(table)
}

fn text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES {
        return Err(io::Error::other("it is over 1 MiB: split it"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Tells of each new version, and at each look while there is an error. It blocks for ever.
///
/// A version counts once it has stood still for a look, so that half of a file is not taken for all of it.
pub(super) fn follow(path: &Path, first: Stamp, tell: impl Fn(Result<CronTable, String>)) -> ! {
    let (mut known, mut seen) = (Some(first), Some(first));
    loop {
        thread::sleep(LOOK_EVERY);
        let before = std::mem::replace(&mut seen, stamp(path));
        if seen.is_none() {
            known = None;
            tell(Err(format!("there is no file at {}", path.display())));
        } else if seen == before && seen != known {
            let table = read(path);
            if stamp(path) == seen {
                known = seen.filter(|_| table.is_ok());
                tell(table);
            }
        }
    }
}
