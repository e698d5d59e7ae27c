//! The rules about versions, fields and lists.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use tokio::task::JoinSet;

use super::trial::{SECOND, Trial, TrialSwap, Tried, ensure, same};
use crate::format::fields::{FORMAT, HEAD, RING, SUCCESS};
use crate::store::{Expiry, Snapshot, Store, Swapped};

const KEY: &str = "job";
const LONGEST_NAME: usize = 4297;
/// More than most stores put on a page.
const MANY: usize = 1010;

pub(super) async fn round_trip(trial: &Trial<impl Store>) -> Tried {
    trial.expect(KEY, &Snapshot::missing(0)).await?;
    for _ in 0..2 {
        let written = trial.put(KEY, |write| write.setting("state", "running")).await?;
        trial.expect(KEY, &written).await?;
        same(&trial.load_with(KEY, false).await?, &written)?;
    }
    Ok(())
}

pub(super) async fn version(trial: &Trial<impl Store>) -> Tried {
    let missing = trial.load(KEY).await?;
    let first = trial.write(KEY, &missing, |write| write).await?;
    let second = trial.write(KEY, &first, |write| write).await?;
    for (key, stale, current) in
        [(KEY, &missing, &second), (KEY, &first, &second), ("other", &second, &missing)]
    {
        match trial.swap(key, &TrialSwap::over(stale)).await? {
            Swapped::Conflict(state) => same(&state, current)?,
            other => return Err(format!("a swap of another version gave {other:?}")),
        }
        trial.expect(key, current).await?;
    }
    Ok(())
}

pub(super) async fn race(trial: &Arc<Trial<impl Store>>) -> Tried {
    for round in 0..12 {
        // Each record is raced for as it is made, as it exists, and after it has expired.
        let key = format!("job:{}", round / 3);
        if round % 3 == 2 {
            trial.put(&key, |write| write.expiring(Expiry::At(SECOND))).await?;
        }
        let seen = trial.load(&key).await?;
        let mut racers = JoinSet::new();
        for _ in 0..16 {
            let (trial, key, write) = (trial.clone(), key.clone(), TrialSwap::over(&seen));
            racers.spawn(async move { (trial.swap(&key, &write).await, write.changes) });
        }
        let mut winners = Vec::new();
        for (answer, changes) in racers.join_all().await {
            match answer? {
                Swapped::Written { now, version } => {
                    winners.push(Snapshot::new(now, version, changes));
                }
                Swapped::Conflict(state) => {
                    ensure!(state.version != seen.version, "a loser was shown the old version");
                }
                Swapped::Late(_) => return Err("a timely swap was called late".into()),
            }
        }
        ensure!(winners.len() == 1, "{} of 16 were written", winners.len());
        trial.expect(&key, &winners[0]).await?;
    }
    Ok(())
}

pub(super) async fn partial_writes(trial: &Trial<impl Store>) -> Tried {
    let history = RING.iter().map(String::as_str);
    let fields = HEAD.into_iter().chain([SUCCESS]).chain(history).filter(|field| *field != FORMAT);
    let fields: Vec<_> = fields.collect();
    let fill =
        |write: TrialSwap| fields.iter().fold(write, |write, field| write.setting(field, field));
    let mut record = trial.put(KEY, fill).await?;
    trial.expect(KEY, &record).await?;
    for (field, value) in [("state", "7"), ("past:3", "8"), ("checkpoint", ""), ("success", "")] {
        record = trial.write(KEY, &record, |write| write.setting(field, value)).await?;
        trial.expect(KEY, &record).await?;
    }
    Ok(())
}

pub(super) async fn fresh_versions(trial: &Trial<impl Store>) -> Tried {
    let mut versions = HashSet::new();
    for expiry in [Expiry::Never, Expiry::Never, Expiry::At(SECOND)].repeat(3) {
        let Snapshot { version, .. } = trial.put(KEY, |write| write.expiring(expiry)).await?;
        ensure!(versions.insert(version.clone()), "{version:?} came again");
    }
    Ok(())
}

pub(super) async fn text(trial: &Trial<impl Store>) -> Tried {
    // Random, so that compression cannot make it fit an index.
    let random = |length| (0..length).map(|_| fastrand::alphanumeric()).collect::<String>();
    let long = random(LONGEST_NAME - trial.name("1").len());
    let odd = [
        "job",
        "JOB",
        "job ",
        "jób",
        "jo\u{301}b",
        "%6Aob",
        "1",
        "01",
        "1.0",
        "請求 🧾",
        "{a}{b}",
        "'; DROP TABLE elect; --",
        "\"a\": $1 \\",
        "\\x00 \\u0000 %00",
    ];
    let keys = odd.map(String::from).into_iter().chain([format!("{long}1"), format!("{long}2")]);
    let mut records = Vec::new();
    for key in keys {
        trial.expect(&key, &Snapshot::missing(0)).await?;
        let lines = format!(" {key}\r\n\t\u{1b}={key}\n");
        let fill = |write: TrialSwap| write.setting("state", &key).setting("past:0", &lines);
        let record = trial.put(&key, fill).await?;
        records.push((key, record));
    }
    let listed = trial.list("").await?;
    for (key, record) in &records {
        trial.expect(key, record).await?;
        ensure!(listed.contains_key(key), "{key:?} is not listed");
    }
    Ok(())
}

pub(super) async fn prefixes(trial: &Trial<impl Store>) -> Tried {
    let keys =
        ["a", "ab", "abc", "Ab", "a%c", "a_c", "a*c", "a?c", "a[b]c", "a\\c", "a.c", "aé", "b"];
    let mut records = Vec::new();
    for key in keys {
        records.push((key, trial.put(key, |write| write.setting("success", key)).await?));
    }
    for prefix in ["", "a", "ab", "A", "a%", "a_", "a*", "a?", "a[b]", "a\\", "a.", "aé", "c"] {
        let mut listed = trial.list(prefix).await?;
        for (key, record) in records.iter().filter(|(key, _)| key.starts_with(prefix)) {
            same(&listed.remove(*key).ok_or(format!("{prefix:?} left out {key:?}"))?, record)?;
        }
        ensure!(listed.is_empty(), "{prefix:?} also gave {:?}", listed.keys());
    }
    Ok(())
}

pub(super) async fn paging(trial: &Trial<impl Store>) -> Tried {
    let keys: BTreeSet<_> = (0..MANY).map(|number| format!("job:{number}")).collect();
    trial.put_all(keys.clone(), Expiry::Never).await?;
    let listed = trial.list("").await?;
    ensure!(listed.keys().eq(&keys), "it listed {} of {MANY} records", listed.len());
    Ok(())
}
