//! The attribute's options, as flags.

use std::ffi::OsString;
use std::time::Duration;

use clap::{Args, Command, FromArgMatches};
use elect_grammar::{Calendar, Name, duration};

use super::channel::Streams;
use super::task::{CommandJob, program_name};
use crate::cli::passwords::hide_in;
use crate::{Builder, Error, Job};

/// Docker kills a container 10 s after SIGTERM, and the command needs some of that time to stop.
const DEFAULT_GRACE: Duration = Duration::from_secs(5);

#[derive(Args, Default)]
#[command(after_help = include_str!("help.txt"))]
#[expect(clippy::struct_excessive_bools, reason = "each is the flag of its name")]
pub(in crate::cli) struct RunFlags {
    /// Names the job. Hosts that give the same key share it
    #[arg(long)]
    key: String,
    /// Stay up, and run the command whenever it is due. Needs --cron, --once-per or --always
    #[arg(long)]
    pub(super) schedule: bool,
    /// How far apart the hosts' calls may be, and how soon a dead host is replaced. It does not
    /// limit a run [default: 10s]
    #[arg(long, value_name = "TIME")]
    ttl: Option<String>,
    /// Stop a run that lasts this long
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// Under --schedule, how long a run may go on before it gets our SIGTERM [default: 5s]
    #[arg(long, value_name = "TIME")]
    grace: Option<String>,
    /// The exit code of a call that did not run the command [default: 0]
    #[arg(long, value_name = "CODE")]
    pub(super) skip_exit_code: Option<u8>,
    /// Do not store the end of a failed run's standard error
    #[arg(long)]
    no_output: bool,

    /// Once for each tick, such as "0 2 * * *"
    #[arg(long, value_name = "EXPRESSION", help_heading = DUE)]
    cron: Option<String>,
    /// The IANA time zone of --cron. Needed if this host's zone gives other ticks than UTC
    #[arg(long, value_name = "ZONE", help_heading = DUE)]
    pub(super) tz: Option<String>,
    /// How late a tick may first start [default: until the next tick]
    #[arg(long, alias = "catch_up", value_name = "TIME", help_heading = DUE)]
    catch_up: Option<String>,
    /// Run every tick up to this old, oldest first, and not only the latest
    #[arg(long, value_name = "TIME", help_heading = DUE)]
    backfill: Option<String>,
    /// Start at a fixed offset after each tick, below this limit
    #[arg(long, value_name = "TIME", help_heading = DUE)]
    spread: Option<String>,
    /// This long after the last run
    #[arg(long, alias = "once_per", value_name = "TIME", help_heading = DUE)]
    once_per: Option<String>,
    /// Whenever no run is in progress
    #[arg(long, help_heading = DUE)]
    always: bool,
    /// Until one run has succeeded. Every host waits for that
    #[arg(long, help_heading = DUE)]
    once: bool,
    /// At every call, even if the hosts' calls look like timers that are not aligned
    #[arg(long, alias = "every_call", help_heading = DUE)]
    every_call: bool,

    /// How many runs a tick or period may have. Each needs a call, as --schedule makes [default: 1]
    #[arg(long, value_name = "COUNT", help_heading = FAILURES)]
    attempts: Option<u32>,
    /// The wait before the second attempt. It doubles for each later one [default: the ttl]
    #[arg(long, value_name = "TIME", help_heading = FAILURES)]
    backoff: Option<String>,
    /// The other hosts stand by, and one runs the command again if the winner dies
    #[arg(long, help_heading = FAILURES)]
    takeover: bool,
    /// How long to retry a store that is out of reach [default: 3s, or half of the ttl if less]
    #[arg(long, alias = "retry_for", value_name = "TIME", help_heading = FAILURES)]
    retry_for: Option<String>,
    #[command(flatten)]
    pub(super) store: StoreFlags,

    /// Start a tick of --cron only when the job with this key has succeeded for its own. May be repeated
    #[arg(long, value_name = "KEY", help_heading = OTHERS)]
    after: Vec<String>,
    /// The most runs at once on all hosts, among the jobs with one --limit-key
    #[arg(long, value_name = "COUNT", requires = "limit_key", help_heading = OTHERS)]
    limit: Option<u32>,
    /// Names the limit
    #[arg(long, alias = "limit_key", value_name = "NAME", help_heading = OTHERS)]
    limit_key: Option<String>,

    /// Keep the job on the host that ran it last. Needs --schedule
    #[arg(long, help_heading = HOST)]
    sticky: bool,
    /// Draw lots among the hosts that call within this time
    #[arg(long, value_name = "TIME", help_heading = HOST)]
    vote: Option<String>,

    // These are taken only to say why they do not apply.
    #[arg(long, alias = "on_lease_lost", hide = true, num_args = 0..=1, default_missing_value = "")]
    on_lease_lost: Option<String>,
    #[arg(long, aliases = ["map_err", "elector", "crate"], hide = true)]
    #[arg(num_args = 0..=1, default_missing_value = "")]
    map_err: Option<String>,

    /// The program and its arguments. No shell reads them
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

const DUE: &str = "When the job is due [default: at every call, unless it started within the ttl]";
const FAILURES: &str = "Failures";
const OTHERS: &str = "Other jobs";
const HOST: &str = "Which host [default: the first to call]";

/// These hold for all of a process's jobs.
#[derive(Args, Default, PartialEq)]
pub(super) struct StoreFlags {
    /// Count a lease only once this many of the store's replicas have it [default: a win waits for Redis's online replicas]
    #[arg(long, value_name = "COUNT", help_heading = FAILURES)]
    replica_acks: Option<usize>,
    /// Wait one ttl if the job has no record, in case the store has lost a run in progress
    #[arg(long, help_heading = FAILURES)]
    hold_missing_records: bool,
}

impl StoreFlags {
    pub(super) fn configure(&self, builder: Builder) -> Builder {
        let builder = self.replica_acks.into_iter().fold(builder, Builder::replica_acks);
        if self.hold_missing_records { builder.hold_missing_records() } else { builder }
    }
}

impl RunFlags {
    /// The flags of a crontab's `# elect:` comment. Its line gives the key and the command.
    pub(super) fn from_comment(words: &[String]) -> Result<Self, String> {
        let mut flags = Self::default();
        if !words.is_empty() {
            let definition = Command::new("elect").disable_help_flag(true).args_override_self(true);
            let words = ["elect", "--key=line"].into_iter().chain(words.iter().map(|it| &**it));
            let matches =
                Self::augment_args(definition).try_get_matches_from(words.chain(["--", "sh"]));
            flags = matches.and_then(|it| Self::from_arg_matches(&it)).map_err(|error| {
                let text = hide_in(error).to_string();
                let reason = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
                format!("{reason} in the `# elect:` comment: see `elect run --help`")
            })?;
        }
        if flags.cron.is_some() || flags.command.len() > 1 {
            Err("the line has the time and the command: take them out of `# elect:`".into())
        } else if flags.store != StoreFlags::default() {
            Err("`--replica-acks` and `--hold-missing-records` hold for the whole file: \
                 give them to `elect crontab`"
                .into())
        } else {
            Ok(Self { schedule: true, ..flags })
        }
    }

    /// The command, with the variables, directory and standard streams of this process.
    pub(super) fn task(&self) -> Result<CommandJob, Error> {
        // A literal key, so that its record never expires, as for a key in the attribute.
        let key: &'static str = self.key.clone().leak();
        let mut job = Job::new(key);
        job.runner = Some(program_name(&self.command[0].to_string_lossy()).to_owned().into());
        self.task_for(job)
    }

    /// Like [`task`](Self::task), with these flags added to `job`.
    pub(super) fn task_for(&self, job: Job) -> Result<CommandJob, Error> {
        let job = self.add_to(job).map_err(Error::invalid_job)?;
        Ok(CommandJob {
            options: job.check()?,
            job,
            command: self.command.clone(),
            variables: None,
            directory: None,
            input: None,
            streams: Streams {
                keeps_errors: !self.no_output,
                prefix: None,
                is_interactive: !self.schedule,
            },
            grace: self.grace().map_err(Error::invalid_job)?,
        })
    }

    fn grace(&self) -> Result<Duration, String> {
        match (self.grace.as_deref(), self.schedule && !self.always) {
            (None, true) => Ok(DEFAULT_GRACE),
            (None | Some("0" | "0s"), _) => Ok(Duration::ZERO),
            // It is written as a timeout is, except that it may be zero.
            (Some(text), true) => duration::from_flag(Name::Timeout, text)
                .map_err(|reason| reason.replace("timeout", "grace")),
            (Some(_), false) => Err("without `--schedule`, and with `--always`, a command gets \
                                     SIGTERM at once: remove `--grace`"
                .into()),
        }
    }

    fn add_to(&self, mut job: Job) -> Result<Job, String> {
        self.refuse_what_does_not_apply()?;
        for (name, text, set) in [
            (Name::Ttl, &self.ttl, Job::ttl as fn(Job, Duration) -> Job),
            (Name::Timeout, &self.timeout, Job::timeout),
            (Name::CatchUp, &self.catch_up, Job::catch_up),
            (Name::Backfill, &self.backfill, Job::backfill),
            (Name::Spread, &self.spread, Job::spread),
            (Name::OncePer, &self.once_per, Job::once_per),
            (Name::Backoff, &self.backoff, Job::backoff),
            (Name::RetryFor, &self.retry_for, Job::retry_for),
            (Name::Vote, &self.vote, Job::vote),
        ] {
            if let Some(text) = text {
                job = set(job, duration::from_flag(name, text)?);
            }
        }
        if let Some(cron) = &self.cron {
            Calendar::parse(cron, self.tz.as_deref()).map_err(|refusal| refusal.with_flags())?;
        }
        job = self.cron.iter().fold(job, Job::cron);
        job = self.after.iter().fold(job, Job::after);
        job = self.limit.into_iter().fold(job, Job::limit);
        job = self.limit_key.iter().fold(job, Job::limit_key);
        job = self.tz.iter().fold(job, Job::tz);
        job = self.attempts.into_iter().fold(job, Job::attempts);
        for (is_on, set) in [
            (self.always, Job::always as fn(Job) -> Job),
            (self.once, Job::once),
            (self.every_call, Job::every_call),
            (self.takeover, Job::takeover),
            (self.sticky, Job::sticky),
        ] {
            job = if is_on { set(job) } else { job };
        }
        Ok(job)
    }

    fn refuse_what_does_not_apply(&self) -> Result<(), &'static str> {
        if self.on_lease_lost.is_some() {
            Err("a command is always stopped when its lease is lost: remove `--on-lease-lost`")
        } else if self.map_err.is_some() {
            Err(
                "`map_err`, `elector` and `crate` are for Rust functions, not commands: remove them",
            )
        } else if self.sticky && !self.schedule {
            Err("`sticky` keeps a job in one process, and this one ends after a single call: \
                 add `--schedule`, or remove `--sticky`")
        } else if self.skip_exit_code.is_some() && self.schedule {
            Err("`--schedule` does not exit after a call: remove `--skip-exit-code`")
        } else {
            Ok(())
        }
    }
}
