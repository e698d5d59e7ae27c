use clap::error::{ContextKind, ContextValue};
use clap::{Parser, Subcommand};

/// See and manage the jobs that a fleet elects through Redis.
// The library reads the variables, so that both agree on them and the help cannot show a password.
#[derive(Parser)]
#[command(name = "elect", version)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[arg(long, global = true, help = "The fleet's Redis [default: $ELECT_REDIS_URL]")]
    pub url: Option<String>,
    #[arg(
        long,
        global = true,
        help = "The fleet's namespace [default: $ELECT_NAMESPACE, or elect]"
    )]
    pub namespace: Option<String>,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// List every job with its state, holder and last run
    List,
    /// Show a job's record and its last 20 runs
    Show {
        /// The job's key, as `list` prints it
        key: String,
    },
    /// Cancel a stuck run, so that the job can run again
    Release {
        /// The job's key, as `list` prints it
        key: String,
    },
    /// Check that Redis is fit for elections
    Check,
}

impl Arguments {
    pub fn parse_or_exit() -> Self {
        Self::try_parse().unwrap_or_else(|error| without_urls(error).exit())
    }
}

/// A usage error quotes the stray argument, which may be a URL that lacks its `--url`.
fn without_urls(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidSubcommand, ContextKind::InvalidValue]
    {
        if let Some(ContextValue::String(text)) = error.get(kind)
            && text.contains([':', '@'])
        {
            error.insert(kind, ContextValue::String("<hidden>".into()));
            error.remove(ContextKind::Suggested);
        }
    }
    error
}
