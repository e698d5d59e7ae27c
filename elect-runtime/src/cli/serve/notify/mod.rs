//! `elect serve --notify-file`: a message for each change of health.

mod courier;
mod message;
mod rule;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use self::courier::Courier;
pub(super) use self::courier::Webhook;
use self::rule::{Delivery, Survey};
use crate::client::request::{Lane, Lifetime, Reading, Request};
use crate::operator::words::{count, no_jobs};
use crate::record::Record;
use crate::record::news::{HealthChange, News};
use crate::record::time::micros;
use crate::web::listing::Listing;
use crate::web::reads::Reads;
use crate::{Ending, Error, Health, RunRecord, Status};

/// It has a space, which no job's key can have.
const NEWS: &str = "all news";
const SHORTEST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(10);

/// Tells of jobs, with the news that the servers share.
struct JobWatch {
    reads: Arc<Reads>,
    courier: Courier,
    /// Until the store has taken note of it.
    delivery: Option<Delivery>,
}

/// Never ends. The news of the store itself cannot be kept in the store, so each server has its own.
pub(super) async fn watch(reads: Arc<Reads>, webhook: Webhook) {
    let namespace = reads.elector.namespace().to_owned();
    let mut jobs = JobWatch { reads, courier: Courier::new(webhook.clone()), delivery: None };
    let (mut news, mut courier, start) = (News::default(), Courier::new(webhook), Instant::now());
    loop {
        let began = Instant::now();
        let outage = jobs.report().await.err();
        // The news of 100,000 failing tenants takes long to load.
        let rest = if outage.is_some() { SHORTEST_REST } else { began.elapsed() * 5 };
        let (health, standing) = match outage {
            Some(_) => ("unreachable", "The store cannot be used."),
            None => ("ok", "The store answers again."),
        };
        let describe = |_: &str| {
            let advice = "If the nodes cannot use it either, no job runs. Try `elect check`.";
            let diagnosis = outage.as_ref().map_or(standing.into(), |it| format!("{it}. {advice}"));
            HealthChange { key: None, health: health.into(), diagnosis }
        };
        let faults = Vec::from_iter(outage.is_some().then(|| ("", health.to_owned())));
        let now = micros(start.elapsed());
        let survey = Survey { during: now..now, faults: &faults, describe: &describe };
        if let Some(errand) = rule::step(&mut news, &survey, courier.delivery(), now) {
            courier.send(errand.ticket, message::json(&errand.bulletin, &namespace, standing));
        }
        // A delivery is noted at once, or a restart would repeat it.
        _ = timeout(rest.clamp(SHORTEST_REST, LONGEST_REST), jobs.courier.returned.notified())
            .await;
    }
}

impl JobWatch {
    async fn report(&mut self) -> Result<(), Error> {
        let Reads { elector, grace, .. } = &*self.reads;
        let (list, namespace) = (self.reads.list().await?, elector.namespace());
        let unwell = list.judged().filter(|(_, health)| health.is_fault());
        let mut faults: Vec<_> = unwell.map(|(job, it)| (job.key(), it.to_string())).collect();
        faults.extend(list.jobs.is_empty().then(|| ("", "no_jobs".to_owned())));
        let describe = |key: &str| describe(&list, key, namespace, *grace);

        self.delivery = self.courier.delivery().or(self.delivery);
        let step = |record: &mut Record, at: &Reading| {
            let during = at.earliest(list.read.start)..at.earliest(list.read.end);
            let survey = Survey { during, faults: &faults, describe: &describe };
            rule::step(record.news.get_or_insert_default(), &survey, self.delivery, at.now)
        };
        let name = elector.0.name(NEWS);
        let mut request =
            Request { lifetime: Lifetime::Forever, ..Request::new(&name, Lane::Operator) };
        let (errand, _) = elector.0.client.update(&mut request, step).await?;
        self.delivery = None;
        if let Some(errand) = errand {
            let standing = match faults.len() {
                0 => "All is well now.".to_owned(),
                faults => format!("{} now.", count(faults, "fault")),
            };
            self.courier.send(errand.ticket, message::json(&errand.bulletin, namespace, &standing));
        }
        Ok(())
    }
}

fn describe(list: &Listing, key: &str, namespace: &str, grace: Duration) -> HealthChange {
    let (health, diagnosis) = match list.judged().find(|(job, _)| job.key() == key) {
        // "All is well" would pass for a recovery, after an operator has only dismissed the failure.
        Some((job, Health::Ok)) if has_just_failed(job) => {
            ("ok".into(), "It is no fault now, though its last run did not succeed.".into())
        }
        Some((job, health)) => (health.to_string(), without_output(job, grace)),
        None if !key.is_empty() => ("unknown".into(), "It was forgotten, or has expired.".into()),
        None if list.jobs.is_empty() => {
            let advice = "Check that the nodes are up, and have this store and namespace.";
            ("no_jobs".into(), format!("{} {advice}", no_jobs(namespace, "")))
        }
        None => ("ok".into(), "The namespace has jobs now.".into()),
    };
    HealthChange { key: (!key.is_empty()).then(|| key.to_owned()), health, diagnosis }
}

fn has_just_failed(job: &Status) -> bool {
    job.runs().first().and_then(RunRecord::ending).is_some_and(|it| it != Ending::Finished)
}

/// A command's error is such as "`pg_dump` exited with 1: its last line". That line is not for a chat.
fn without_output(job: &Status, grace: Duration) -> String {
    let (diagnosis, error) = (job.diagnosis(grace), job.failure().unwrap_or_default());
    match error.split_once(": ").filter(|_| error.starts_with('`')) {
        Some((how, _)) => diagnosis.replace(error, how) + " `elect show` has what it printed.",
        None => diagnosis,
    }
}
