//! Collects the events of the whole test process. Tests tell theirs apart by key.

use std::io::{self, Write};
use std::sync::{Mutex, Once};

static TEXT: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Collector;

impl Write for Collector {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        TEXT.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn collect() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| tracing_subscriber::fmt().with_writer(|| Collector).init());
}

pub fn lines_with(needles: &[&str]) -> Vec<String> {
    let text = String::from_utf8(TEXT.lock().unwrap().clone()).unwrap();
    let matches = |line: &&str| needles.iter().all(|needle| line.contains(needle));
    text.lines().filter(matches).map(str::to_owned).collect()
}
