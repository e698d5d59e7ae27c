//! `elect pause` and the other orders, for one key or for all under a prefix.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::future::ready;
use std::sync::atomic::Ordering;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args};
use futures_util::{StreamExt, stream};

use super::output::{CliResult, Printout};
use crate::operator::order::{Order, Receipt};
use crate::{Cause, Elector, Error};

/// Enough to hide a network's latency, and few enough that elections do not queue for long.
const IN_FLIGHT: usize = 32;
pub(super) const FORCE: &str =
    "Also a job whose record is still in format 1, which nodes of older releases then cannot read";

#[derive(Args)]
#[command(group = ArgGroup::new("jobs").args(["key", "prefix"]).required(true))]
pub(super) struct OrderFlags {
    /// The job's key, as `list` prints it
    key: Option<String>,
    /// Every job whose key starts with this
    // Not empty, so that an unset shell variable cannot reach every job.
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    prefix: Option<String>,
    #[arg(long, help = FORCE)]
    force: bool,
}

pub(super) async fn give(
    elector: &Elector,
    order: Order,
    to: OrderFlags,
    json: bool,
) -> CliResult<()> {
    let OrderFlags { key, prefix, force } = to;
    if let Some(key) = key {
        let receipt = order.give(elector, &elector.status(&key).await?, force).await?;
        return describe(std::slice::from_ref(&receipt)).print(json, &receipt);
    }
    let (prefix, namespace) = (prefix.unwrap_or_default(), elector.namespace());
    let jobs = elector.list_prefix(&prefix).await?;
    if jobs.is_empty() {
        let reason = format!("no key starts with `{prefix}` in the namespace `{namespace}`");
        return Err(format!("{reason}: `elect list` names the jobs").into());
    }
    elector.0.saves_up_rings.store(true, Ordering::Relaxed);
    let store_works = Cell::new(true);
    let mut answers = stream::iter(&jobs)
        .take_while(|_| ready(store_works.get()))
        .map(async |job| (job.key(), order.give(elector, job, force).await))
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
    elector.0.saves_up_rings.store(false, Ordering::Relaxed);
    elector.0.ring([]).await;
    // Even if some jobs failed, so that nobody triggers the others a second time.
    describe(&receipts).print(json, &receipts)?;
    let Some((key, error)) = first_failure else { return Ok(()) };
    let (total, failed) = (jobs.len(), jobs.len() - receipts.len() - expired);
    Err(format!("failed for {failed} of {total} jobs, starting with `{key}`: {error}").into())
}

fn concerns_one_record(error: &Error) -> bool {
    !matches!(error, Error::Store { cause, .. } if !matches!(cause, Cause::Record | Cause::Permission))
}

fn describe(receipts: &[Receipt]) -> Printout {
    let lines = receipts.iter().flat_map(|receipt| &receipt.lines).map(String::as_str);
    let notes: BTreeSet<_> = receipts.iter().filter_map(|receipt| receipt.note).collect();
    let mut out = Printout::default();
    lines.chain(notes).for_each(|line| out.row([line]));
    out
}
