//! Tables for people and JSON for scripts. Text from Redis reaches the terminal only escaped.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use tabwriter::TabWriter;

use super::Failure;

/// The cell of a value that is absent.
pub(super) const NONE: &str = "-";

/// What a command has to say.
pub(super) trait Report: Serialize {
    fn write(&self, page: &mut Page) -> io::Result<()>;

    fn exit_code(&self) -> ExitCode {
        ExitCode::SUCCESS
    }
}

pub(super) struct Page(TabWriter<Vec<u8>>);

impl Page {
    /// Cells line up with those of the rows around them, as far as a row that has fewer.
    pub fn row(&mut self, cells: &[&str]) -> io::Result<()> {
        let cells: Vec<_> = cells.iter().map(|cell| escape(cell)).collect();
        writeln!(self.0, "{}", cells.join("\t"))
    }
}

pub(super) fn print(report: &impl Report, json: bool) -> Result<ExitCode, Failure> {
    let bytes = if json {
        to_json(report)?.into_bytes()
    } else {
        let mut page = Page(TabWriter::new(Vec::new()));
        report.write(&mut page)?;
        page.0.into_inner()?
    };
    match io::stdout().write_all(&bytes) {
        // A reader such as `head` closes the pipe once it has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the output: {error}").into())
        }
        _ => Ok(report.exit_code()),
    }
}

/// JSON itself lets the control characters from U+007F to U+009F through.
fn to_json(report: &impl Serialize) -> Result<String, Failure> {
    let mut line = String::new();
    for c in serde_json::to_string(report)?.chars() {
        if c.is_control() {
            write!(line, "\\u{:04x}", u32::from(c))?;
        } else {
            line.push(c);
        }
    }
    Ok(line + "\n")
}

/// Escapes what is not printable. Quotes and backslashes stay, so that a key can be copied.
pub(super) fn escape(text: &str) -> String {
    const KEPT: [char; 3] = ['\'', '"', '\\'];
    let mut escaped = String::with_capacity(text.len());
    for piece in text.split_inclusive(KEPT) {
        let (plain, kept) = piece.split_at(piece.trim_end_matches(KEPT).len());
        escaped.extend(plain.escape_debug());
        escaped.push_str(kept);
    }
    escaped
}

/// A span of time in its two largest units, such as `3h 12m`.
pub(super) fn span(millis: u64) -> String {
    let exact = humantime::format_duration(Duration::from_millis(millis)).to_string();
    exact.split(' ').take(2).collect::<Vec<_>>().join(" ")
}

pub(super) fn ago(millis: u64) -> String {
    format!("{} ago", span(millis - millis % 1000))
}

pub(super) fn timestamp(millis: u64) -> String {
    // A damaged record may hold any number, and the format ends with the year 9999.
    const LAST: u64 = 253_402_300_799_000;
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(millis.min(LAST));
    humantime::format_rfc3339_seconds(time).to_string()
}
