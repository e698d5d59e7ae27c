//! What the `elect` command and the status page have in common, so that both say and do the same.

pub(crate) mod health;
pub(crate) mod order;
pub(crate) mod words;

use crate::{Cause, Elector, Error, JobState, Status};

/// Reads one job, and gives a damaged record as a list would: as a status, and not as an error.
pub(crate) async fn look_up(elector: &Elector, key: &str) -> Result<Status, Error> {
    elector.status(key).await.or_else(|error| match error {
        Error::Store { cause: Cause::Record, .. } => Ok(Status::unreadable(key, error)),
        _ => Err(error),
    })
}

/// Refuses a job that has no record.
pub(crate) fn known(elector: &Elector, job: Status) -> Result<Status, Error> {
    match job.state() {
        JobState::Unknown => Err(Error::unknown_job(job.key(), elector.namespace())),
        _ => Ok(job),
    }
}
