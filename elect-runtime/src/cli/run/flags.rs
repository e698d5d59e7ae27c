//! The attribute's options, as flags.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use clap::Args;
use elect_grammar::{Calendar, Name, duration};

use crate::{Builder, Job};

#[derive(Args)]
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

    /// Once for each tick, such as "0 2 * * *"
    #[arg(long, value_name = "EXPRESSION", help_heading = DUE)]
    cron: Option<String>,
    /// The IANA time zone of --cron [default: UTC]
    #[arg(long, value_name = "ZONE", help_heading = DUE)]
    tz: Option<String>,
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
    /// Count a lease only once this many of the store's replicas have it
    #[arg(long, value_name = "COUNT", help_heading = FAILURES)]
    replica_acks: Option<usize>,
    /// Wait one ttl if the job has no record, in case the store has lost a run in progress
    #[arg(long, help_heading = FAILURES)]
    hold_missing_records: bool,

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
    pub(super) command: Vec<OsString>,
}

const DUE: &str = "When the job is due [default: at every call, unless it started within the ttl]";
const FAILURES: &str = "Failures";
const HOST: &str = "Which host [default: the first to call]";

impl RunFlags {
    pub(super) fn program(&self) -> &OsStr {
        &self.command[0]
    }

    pub(super) fn configure(&self, builder: Builder) -> Builder {
        let builder = builder.replica_acks(self.replica_acks.unwrap_or(0));
        if self.hold_missing_records { builder.hold_missing_records() } else { builder }
    }

    /// The job and its `ttl`. Whether its options go together is checked at its call, like any job's.
    pub(super) fn job(&self) -> Result<(Job, Duration), String> {
        self.refuse_what_does_not_apply()?;
        // A literal key, so that its record never expires, as for a key in the attribute.
        let key: &'static str = self.key.clone().leak();
        let ttl = self.ttl.as_deref().map(|text| duration::from_flag(Name::Ttl, text));
        let ttl = ttl.transpose()?.unwrap_or(elect_grammar::DEFAULT_TTL);
        let mut job = Job::new(key).ttl(ttl);

        for (name, text, set) in [
            (Name::Timeout, &self.timeout, Job::timeout as fn(Job, Duration) -> Job),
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
        job = self.tz.iter().fold(job, Job::tz);
        job = self.attempts.into_iter().fold(job, Job::attempts);
        for (is_on, set) in [
            (self.always, Job::always as fn(Job) -> Job),
            (self.once, Job::once),
            (self.takeover, Job::takeover),
            (self.sticky, Job::sticky),
        ] {
            job = if is_on { set(job) } else { job };
        }
        Ok((job, ttl))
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
        } else {
            Ok(())
        }
    }
}
