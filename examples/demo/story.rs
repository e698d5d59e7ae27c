//! What happened to the demo's fleet before you looked.

use std::time::{Duration, SystemTime};

use elect_runtime::{Job, MemoryStore, Run};

use super::fleet::{self, NEW_CLEANUP, OLD_CLEANUP, RATES_ERROR, TENANTS};
use super::past::{Act, DAY, HOUR, MINUTE, Past};

pub async fn tell(store: &MemoryStore) -> anyhow::Result<()> {
    let now = SystemTime::now();
    // Just after a multiple of 5 minutes, since a call that comes shortly before a tick waits for it.
    let round = now - Duration::from_secs(SystemTime::UNIX_EPOCH.elapsed()?.as_secs() % 300);
    let since = |age| Past::at(round + Duration::from_secs(1) - age, store);

    // ok
    for tenant in TENANTS {
        since(HOUR * 6).play(&fleet::sync(tenant), now, sync).await;
    }
    since(DAY * 4).play(&fleet::reindex(), now, smooth).await;
    since(DAY * 9).play(&Job::new("migrate:42").once(), now, smooth).await;

    // paused
    let past = since(DAY * 60);
    past.play(&fleet::newsletter(), now - DAY * 2, smooth).await;
    past.clock.go_to(now - DAY * 2);
    past.node("web-1").pause(fleet::newsletter().key()).await?;

    // failing: the bank has been down for two hours.
    let rates = |count, run: &Run| match run.tick() {
        Some(tick) if tick > now - HOUR * 2 => (2 + count % 2, Some(RATES_ERROR)),
        _ => smooth(count, run),
    };
    since(DAY).play(&fleet::rates(), now, rates).await;

    // waiting: this hour's prices need this hour's rates.
    let this_hour = now - Duration::from_secs(SystemTime::UNIX_EPOCH.elapsed()?.as_secs() % 3600);
    let deployed = this_hour - MINUTE * 30;
    Past::at(deployed, store).play(&fleet::prices(), deployed, smooth).await;

    // missed: one night used up its attempts.
    let invoices = |count, run: &Run| match count {
        5 | 11 | 12 => (3, Some("cannot send invoice 20417: the mail server refused the login")),
        8 => (52, None),
        _ => (smooth(count, run).0 * 3, None),
    };
    since(DAY * 17).play(&fleet::invoices(), now, invoices).await;

    // late: the node that called it is gone.
    let backup = Job::new("db:backup").cron("0 */2 * * *");
    since(DAY * 2).play(&backup, now - HOUR * 3, smooth).await;

    // conflicting: a deploy stopped half way, an hour ago.
    for minutes in (1..=12).rev().map(|step| MINUTE * 5 * step) {
        for schedule in [OLD_CLEANUP, NEW_CLEANUP] {
            since(minutes).play(&fleet::cleanup(schedule), round - minutes, |_, _| (0, None)).await;
        }
    }

    // ahead: the store's clock jumped, and came back.
    let renewal = Job::new("certificates:renew").once_per(DAY);
    Past::at(now + DAY * 365, store).play(&renewal, now, smooth).await;

    // unreadable: a later release wrote it.
    let mut past = Past::at(now, store);
    past.clock.writes_newer_format = true;
    _ = past.node("web-1").elect("reports:export", MINUTE).await?;
    Ok(())
}

fn smooth(count: u64, _: &Run) -> Act {
    ([5, 6, 5, 7, 6, 4, 6][usize::try_from(count % 7).unwrap_or_default()], None)
}

fn sync(count: u64, run: &Run) -> Act {
    match count {
        12 => (1, Some("the CRM answered 429 Too Many Requests")),
        18 => (19, None),
        _ => smooth(count, run),
    }
}
