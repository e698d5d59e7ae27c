//! `elect crontab`: a scheduler whose list is read from a file.

mod check;
mod file;
mod host;
mod line;
mod rollout;
mod syntax;
mod table;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use clap::Args;
use futures_util::future::join_all;

use self::line::CronLine;
use self::rollout::Rollout;
use self::table::CronTable;
use super::flags::StoreFlags;
use super::supervisor::Supervisor;
use crate::cli::output::{CliResult, complain};
use crate::cli::passwords::Misplaced;
use crate::operator::words::count;
use crate::{Builder, Elector, Job, MemoryStore, Scheduler, lock};

/// The scheduler is told of each change, so it need not go through 5,000 lines to find none.
const REFRESH: Duration = Duration::from_secs(24 * 3600);

#[derive(Args)]
#[command(after_help = include_str!("help.txt"))]
pub(in crate::cli) struct CrontabFlags {
    /// A user's crontab, as `crontab -l` prints it
    file: PathBuf,
    /// Only print each line's key and next ticks, and exit with 1 if a line is bad. Needs no store
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    store: StoreFlags,
}

#[derive(Clone)]
struct Crontab {
    elector: Elector,
    supervisor: Supervisor,
    /// The file's latest version, or why that cannot be read.
    table: Arc<Mutex<Result<CronTable, String>>>,
    rollout: Arc<Rollout>,
}

pub(in crate::cli) async fn main(
    flags: CrontabFlags,
    builder: Builder,
    misplaced: &Misplaced,
    json: bool,
) -> CliResult {
    misplaced.refuse(None).await?;
    let CrontabFlags { file: path, check, store } = flags;
    if check {
        return check::print(&file::read(&path)?, json);
    } else if json {
        return Err("`--json` needs `--check`".into());
    }
    let stamp = file::stamp(&path).ok_or(format!("there is no file at {}", path.display()))?;
    let first = file::read(&path)?;
    let (elector, supervisor) = (store.configure(builder).build()?, Supervisor::start()?);

    // A host that wins no tick would otherwise never show a sign of life.
    complain(format_args!("sharing {} with the other hosts", count(first.lines.len(), "line")));

    // With a store of its own, each host wins its `@reboot` lines.
    let alone = Elector::builder().store(MemoryStore::new()).build()?;
    let at_start = first.lines.iter().map(|(_, line)| line.clone()).filter(|it| runs_at_start(it));
    let at_start = join_all(at_start.map(|line| run_at_start(&supervisor, &alone, line)));

    let table = Arc::new(Mutex::new(Ok(first)));
    let crontab = Crontab {
        elector: elector.clone(),
        supervisor: supervisor.clone(),
        table: table.clone(),
        rollout: Arc::default(),
    };
    let scheduler = Scheduler::new(crontab).elector(elector.clone()).concurrency(usize::MAX);
    let scheduler = scheduler.refresh(REFRESH).each(lines, call);
    let changed = scheduler.list_changed();
    thread::spawn(move || {
        file::follow(&path, stamp, |version| {
            *lock(&table) = version;
            changed.notify_one();
        })
    });

    tokio::select! {
        (stopped, _) = async { tokio::join!(scheduler.run(), at_start) } => stopped?,
        never = supervisor.shut_down_on_signal(&elector) => match never {},
    }
    // Waits for a release that has not got through yet.
    elector.shutdown(Duration::ZERO).await;
    Ok(ExitCode::SUCCESS)
}

/// A bad `@reboot` line goes to the scheduler instead, which shows it as invalid.
fn runs_at_start(line: &CronLine) -> bool {
    line.is_for_reboot() && line.fault.is_none()
}

async fn lines(
    Crontab { elector, table, rollout, .. }: Crontab,
) -> Result<Vec<Arc<CronLine>>, String> {
    let mut lines: Vec<_> =
        lock(&table).as_ref()?.lines.iter().map(|(_, line)| line.clone()).collect();
    lines.retain(|line| !runs_at_start(line));
    rollout.begin(&elector, lines.iter().map(|line| line.key.clone()).collect()).await;
    Ok(lines)
}

/// The library logs each error and each failed run. A line that calls no job is called again in 10 s.
async fn call(Crontab { elector, supervisor, rollout, .. }: Crontab, line: Arc<CronLine>) {
    match line.task() {
        Ok(_) if rollout.holds_back(&elector, &line.key).await => {}
        Ok(task) => _ = supervisor.call(&elector, &task).await,
        Err(fault) => _ = elector.run(&Job::new(line.key.clone()).invalid(fault), async {}).await,
    }
}

async fn run_at_start(supervisor: &Supervisor, alone: &Elector, line: Arc<CronLine>) {
    if let Ok(task) = line.task()
        && let Ok(Some(exit)) = supervisor.call(alone, &task).await
        && exit.code() != 0
    {
        complain(format_args!("`{}` failed: {}", line.key, exit.describe(task.program())));
    }
}
