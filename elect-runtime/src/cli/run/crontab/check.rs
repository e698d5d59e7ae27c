//! `elect crontab --check`: what each line would do.

use std::iter::successors;
use std::time::SystemTime;

use serde::Serialize;

use super::line::CronLine;
use super::table::CronTable;
use crate::cli::output::{CliResult, Column, Printout, Shown, fails_if};
use crate::record::time::store_time;

const TICKS_SHOWN: usize = 3;

#[derive(Serialize)]
struct CheckedLine {
    line: usize,
    key: String,
    schedule: Option<String>,
    next: Vec<String>,
    error: Option<String>,
}

const COLUMNS: [Column<CheckedLine>; 4] = [
    ("LINE", Shown::Always, |it| Some(it.line.to_string())),
    ("KEY", Shown::Always, |it| Some(it.key.clone())),
    ("SCHEDULE", Shown::Always, |it| it.schedule.clone()),
    ("NEXT", Shown::Always, |it| match &it.error {
        Some(error) => Some(format!("invalid: {error}")),
        None if it.next.is_empty() => Some("at the start, on each host".into()),
        None => Some(it.next.join(", ")),
    }),
];

pub(super) fn print(table: &CronTable, json: bool) -> CliResult {
    let now = store_time(SystemTime::now());
    let check = |number: usize, line: &CronLine| {
        let task = line.task();
        let calendar = task.as_ref().ok().and_then(|task| task.options.calendar());
        let next = calendar.iter().flat_map(|calendar| {
            let ticks = successors(calendar.next(now), |tick| calendar.next(*tick));
            ticks.take(TICKS_SHOWN).map(|tick| calendar.format_time(tick))
        });
        CheckedLine {
            line: number,
            key: line.key.clone(),
            schedule: calendar.map(|it| it.as_str().into()),
            next: next.collect(),
            error: task.as_ref().err().cloned(),
        }
    };
    let lines: Vec<_> = table.lines.iter().map(|(number, line)| check(*number, line)).collect();
    let mut printout = Printout::default();
    printout.table(&COLUMNS, &lines);
    printout.print(json, &lines)?;
    Ok(fails_if(lines.iter().any(|line| line.error.is_some())))
}
