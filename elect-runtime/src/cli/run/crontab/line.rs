//! One job of a crontab.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cli::run::channel::Streams;
use crate::cli::run::flags::RunFlags;
use crate::cli::run::task::CommandJob;
use crate::{Error, Job};

pub(super) type Variables = BTreeMap<String, String>;

/// It has no number, so that a line which has only moved is the same item to the scheduler.
#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct CronLine {
    pub key: String,
    pub program: String,
    pub time: String,
    /// `None` if the host's zone has no name, and the file sets none.
    pub zone: Option<String>,
    pub flags: Vec<String>,
    pub command: String,
    pub input: String,
    pub variables: Arc<Variables>,
    /// Why it cannot run.
    pub fault: Option<String>,
}

impl CronLine {
    pub fn is_for_reboot(&self) -> bool {
        self.time.eq_ignore_ascii_case("@reboot")
    }

    pub fn task(&self) -> Result<CommandJob, String> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let flags = RunFlags::from_comment(&self.flags)?;
        let mut job = Job::new(self.key.clone());
        job.runner = Some(self.program.clone().into());
        if !self.is_for_reboot() {
            let zone = flags.tz.as_ref().or(self.zone.as_ref());
            let zone =
                zone.ok_or("this host's time zone has no name: set CRON_TZ above the line")?;
            job = job.crontab(&self.time).tz(zone);
        } else if !self.flags.is_empty() {
            return Err("`@reboot` runs on each host, and is no job: remove its `# elect:`".into());
        }
        let task = flags.task_for(job).map_err(|error| match error {
            Error::InvalidJob { reason } => reason,
            other => other.to_string(),
        })?;
        Ok(CommandJob {
            command: [&self.variables["SHELL"], "-c", &self.command].map(Into::into).into(),
            variables: Some(self.variables.iter().map(|(a, b)| (a.into(), b.into())).collect()),
            directory: Some((&self.variables["HOME"]).into()),
            input: Some(self.input.clone().into()),
            streams: Streams { prefix: Some(format!("{}: ", self.key)), ..task.streams },
            ..task
        })
    }
}
