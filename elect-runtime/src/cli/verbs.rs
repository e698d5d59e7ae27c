//! An order, for one key or for all under a prefix.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::future::ready;
use std::io;

use futures_util::{StreamExt, stream};
use serde::Serialize;

use super::arguments::Target;
use super::output::{Failure, Page, Report};
use crate::elector::Elector;
use crate::error::{Cause, Error};
use crate::operator::order::{Order, Receipt};

/// Enough to hide a network's latency, and few enough that elections do not queue for long.
const IN_FLIGHT: usize = 32;

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Done {
    One(Receipt),
    Each(Vec<Receipt>),
}

/// Under a prefix some jobs may fail. The others are still reported, as a trigger must not be repeated.
pub(super) async fn run(
    elector: &Elector,
    order: &Order,
    target: Target,
) -> Result<(Done, Option<Failure>), Failure> {
    match target {
        Target { key: Some(key), .. } => {
            Ok((Done::One(order.give(elector, &elector.status(&key).await?).await?), None))
        }
        Target { prefix, .. } => apply_under(elector, order, &prefix.unwrap_or_default()).await,
    }
}

async fn apply_under(
    elector: &Elector,
    order: &Order,
    prefix: &str,
) -> Result<(Done, Option<Failure>), Failure> {
    let jobs = elector.list_prefix(prefix).await?;
    if jobs.is_empty() {
        let namespace = elector.namespace();
        return Err(format!(
            "no key starts with `{prefix}` in the namespace `{namespace}`: `elect list` names the jobs"
        )
        .into());
    }
    let store_works = Cell::new(true);
    let mut answers = stream::iter(&jobs)
        .take_while(|_| ready(store_works.get()))
        .map(async |job| (job.key(), order.give(elector, job).await))
        .buffered(IN_FLIGHT);

    let (mut receipts, mut expired, mut first_failure) = (Vec::new(), 0, None);
    while let Some((key, answer)) = answers.next().await {
        match answer {
            Ok(receipt) => receipts.push(receipt),
            Err(Error::UnknownJob { .. }) => expired += 1,
            Err(error) => {
                store_works.set(store_works.get() && concerns_one_record(&error));
                first_failure.get_or_insert((key, error));
            }
        }
    }
    let (total, failed) = (jobs.len(), jobs.len() - receipts.len() - expired);
    let failure = first_failure.map(|(key, error)| {
        format!("failed for {failed} of {total} jobs, starting with `{key}`: {error}").into()
    });
    Ok((Done::Each(receipts), failure))
}

fn concerns_one_record(error: &Error) -> bool {
    !matches!(error, Error::Store { cause, .. } if !matches!(cause, Cause::Record | Cause::Permission))
}

impl Report for Done {
    fn write(&self, page: &mut Page) -> io::Result<()> {
        let receipts = match self {
            Self::One(receipt) => std::slice::from_ref(receipt),
            Self::Each(receipts) => receipts,
        };
        for line in receipts.iter().flat_map(|receipt| &receipt.lines) {
            page.row(&[line])?;
        }
        let notes: BTreeSet<_> = receipts.iter().filter_map(|receipt| receipt.note).collect();
        notes.into_iter().try_for_each(|note| page.row(&[note]))
    }
}
