//! Tables for people and JSON for scripts. Text from the store reaches the terminal only escaped.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;
use tabwriter::TabWriter;

use crate::operator::words::escape;

/// An error is printed as one line.
pub(super) type CliResult<T = ExitCode> = Result<T, Box<dyn std::error::Error>>;

/// What a command prints without `--json`.
#[derive(Default)]
pub(super) struct Printout(String);

/// A heading, whether to show it, and a row's value.
pub(super) type Column<T> = (&'static str, Shown, fn(&T) -> Option<String>);

#[derive(PartialEq)]
pub(super) enum Shown {
    Always,
    /// Only if some row has a value for the column.
    IfUsed,
}

impl Printout {
    /// Cells line up with those of the rows around them, as far as a row that has fewer.
    pub fn row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) {
        let cells: Vec<_> = cells.into_iter().map(|cell| escape(cell.as_ref())).collect();
        _ = writeln!(self.0, "{}", cells.join("\t"));
    }

    /// Writes nothing for no rows, and leaves an empty line after any text above.
    pub fn table<T>(&mut self, columns: &[Column<T>], rows: &[T]) {
        if rows.is_empty() {
            return;
        }
        if !self.0.is_empty() {
            self.row([""]);
        }
        let is_used = |(_, _, value): &Column<T>| rows.iter().any(|row| value(row).is_some());
        let shown: Vec<_> =
            columns.iter().filter(|it| it.1 == Shown::Always || is_used(it)).collect();
        self.row(shown.iter().map(|(heading, ..)| heading));
        for row in rows {
            self.row(shown.iter().map(|(_, _, value)| cell(value(row))));
        }
    }

    /// Prints the text, or with `json` the `data` that the text was made from.
    pub fn print(self, json: bool, data: &impl Serialize) -> CliResult<()> {
        let bytes = if json {
            to_json(data)?.into_bytes()
        } else {
            let mut aligned = TabWriter::new(Vec::new());
            aligned.write_all(self.0.as_bytes())?;
            aligned.into_inner()?
        };
        match io::stdout().write_all(&bytes) {
            // A reader such as `head` closes the pipe once it has seen enough.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(format!("cannot write the output: {error}").into())
            }
            _ => Ok(()),
        }
    }
}

/// JSON itself lets the control characters from U+007F to U+009F through.
fn to_json(data: &impl Serialize) -> CliResult<String> {
    let mut line = String::new();
    for c in serde_json::to_string(data)?.chars() {
        if c.is_control() {
            write!(line, "\\u{:04x}", u32::from(c))?;
        } else {
            line.push(c);
        }
    }
    Ok(line + "\n")
}

pub(super) fn cell(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

pub(super) fn fails_if(has_fault: bool) -> ExitCode {
    ExitCode::from(u8::from(has_fault))
}

pub(super) fn complain(line: impl Display) {
    // `eprintln!` would panic on a closed pipe.
    _ = writeln!(io::stderr(), "elect: {}", escape(&line.to_string()));
}
